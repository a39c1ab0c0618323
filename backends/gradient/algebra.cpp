#include "gradient/algebra.hpp"

namespace weft::ir::calculus {
namespace {

constexpr int max_parts_of_sum = 128;  // the rest of a longer one stays as it is

thread_local NodeTable* open_table = nullptr;

bool is_same(const Node& a, const Node& b) {
  const bool is_same_place = a.where.line == b.where.line && a.where.file == b.where.file;
  return a.op == b.op && a.type == b.type && a.bits == b.bits && a.operands == b.operands && a.variable == b.variable &&
         a.image == b.image && a.output_id == b.output_id && a.foreign == b.foreign && a.message == b.message &&
         a.domain == b.domain && (is_same_place || !is_effect(a.op));
}

size_t hash_of(const Node& node) {
  size_t hash = static_cast<size_t>(node.op) + 128 * node.bits;
  const auto mix = [&](const void* part) { hash = hash * 0x9E3779B1 + std::hash<const void*>{}(part); };
  for (const E& operand : node.operands) mix(operand.get());
  mix(node.variable.get());
  mix(node.image.get());
  return hash;
}

E plain(Op op, Type type, Es operands, uint64_t bits = 0) {
  const Location where = place_of(operands);
  return open_table->intern({.op = op, .type = type, .bits = bits, .operands = std::move(operands), .where = where});
}

bool is_scaling(const Node& e) {
  return e.op == Op::mul && (e.operands[0]->op == Op::constant || e.operands[1]->op == Op::constant);
}
bool is_affine_step(const Node& e) { return e.type == Type::i32 && (is_sum(e.op) || e.op == Op::neg || is_scaling(e)); }

void add_parts(Affine& sum, const E& e, int64_t scale, int& budget) {
  const auto wrapped = [](int64_t value) -> int64_t { return static_cast<int32_t>(value); };
  if (const auto value = constant_of(e)) {
    sum.constant = wrapped(sum.constant + scale * *value);
  } else if (!is_affine_step(*e) || --budget < 0) {
    const auto known = std::ranges::find(sum.terms, e, &std::pair<E, int64_t>::first);
    if (known == sum.terms.end()) return sum.terms.push_back({e, scale});
    known->second = wrapped(known->second + scale);
  } else if (e->op == Op::mul) {
    const size_t factor = e->operands[0]->op == Op::constant ? 0 : 1;
    add_parts(sum, e->operands[1 - factor], wrapped(scale * *constant_of(e->operands[factor])), budget);
  } else {
    if (e->op != Op::neg) add_parts(sum, e->operands[0], scale, budget);
    add_parts(sum, e->operands.back(), e->op == Op::add ? scale : wrapped(-scale), budget);
  }
}

/// Floats are never folded, since that would change what is fused.
E simplified(const E& e) {
  const Es& x = e->operands;
  const auto is_known = [](const E& operand) { return constant_of(operand).has_value(); };
  if (e->op == Op::select && is_known(x[0]) && e->message.empty()) return x[x[0]->bits != 0 ? 1 : 2];
  if (is_foldable(e->op) && !is_float(e->type) && std::ranges::all_of(x, is_known)) {
    std::array<Type, 3> types{};
    std::array<uint64_t, 3> bits{};
    for (size_t i = 0; i < x.size(); ++i) std::tie(types[i], bits[i]) = std::pair(x[i]->type, x[i]->bits);
    return plain(Op::constant, e->type, {}, evaluate(e->op, e->type, types.data(), bits.data()));
  }
  if (e->op == Op::div && constant_of(x[1]) == 1) return x[0];
  return is_affine_step(*e) ? Affine(e).sum() : e;
}

E joined(Op op, const E& a, const E& b) {
  const int64_t neutral = op == Op::bit_and ? 1 : 0;
  if (const auto known = constant_of(a)) return known == neutral ? b : a;
  if (const auto known = constant_of(b)) return known == neutral ? a : b;
  return a == b ? a : binary(op, a, b);
}

E extreme(Op op, const E& a, const E& b) {
  const auto lead = a->type == Type::i32 ? constant_of(a - b) : std::nullopt;
  if (lead || a == b) return (lead < 0) == (op == Op::min) ? a : b;
  // As when the taps of a stencil are taken in one by one.
  for (size_t i = 0; i < 2 && a->op == op && a->type == Type::i32; ++i) {
    if (constant_of(a->operands[i] - b)) return binary(op, a->operands[1 - i], extreme(op, a->operands[i], b));
  }
  return binary(op, a, b);
}

}  // namespace

NodeTable::Scope::Scope(NodeTable& table) : outer_(std::exchange(open_table, &table)) {}
NodeTable::Scope::~Scope() { open_table = outer_; }

E NodeTable::intern(const Node& node) {
  const size_t hash = hash_of(node);
  for (auto [known, end] = nodes_.equal_range(hash); known != end; ++known) {
    if (is_same(*known->second, node)) return known->second;
  }
  Traits traits{traits_.size(), node.op == Op::load || node.op == Op::load_self || is_effect(node.op),
                node.variable && node.variable->kind != Variable::Kind::parameter};
  for (const E& operand : node.operands) {
    traits.reads |= this->traits(operand).reads;
    traits.varies |= this->traits(operand).varies;
  }
  const E& made = nodes_.emplace(hash, copy_node(node))->second;
  traits_[made.get()] = traits;
  return made;
}

bool reads(const E& e) { return open_table->traits(e).reads; }
bool varies(const E& e) { return open_table->traits(e).varies; }

bool any_node(std::span<const E> roots, const std::function<bool(const E&)>& test) {
  return std::ranges::any_of(NodeOrder(roots), test);
}
bool mentions(std::span<const E> roots, const E& part) {
  return any_node(roots, [&](const E& e) { return e == part; });
}
bool reads_self(std::span<const E> roots) {
  return any_node(roots, [](const E& e) { return e->op == Op::load_self; });
}

Es rewritten(std::span<const E> roots, const std::function<E(const E& now, const E& before)>& rule) {
  const NodeOrder order(roots);
  Es results;
  for (const E& before : order) {
    Node copy = *before;
    for (E& operand : copy.operands) operand = results[order.position(operand)];
    results.push_back(rule(simplified(open_table->intern(copy)), before));
  }
  Es all;
  for (const E& root : roots) all.push_back(results[order.position(root)]);
  return all;
}

Es substituted(std::span<const E> roots, const Replacements& replacements) {
  return rewritten(roots, [&](const E& now, const E& before) {
    const auto found = replacements.find(before);
    return found != replacements.end() ? found->second : now;
  });
}

E node(Op op, Type type, Es operands, uint64_t bits) { return simplified(plain(op, type, std::move(operands), bits)); }
E integer(int64_t value) {
  return plain(Op::constant, Type::i32, {}, scalar::wrap(Type::i32, static_cast<uint64_t>(value)));
}
E real(Type type, double value) { return adopted(cast_constant(type, Type::f64, std::bit_cast<uint64_t>(value))); }
E truth(bool holds) { return plain(Op::constant, Type::boolean, {}, holds ? 1 : 0); }

std::optional<int64_t> constant_of(const E& e) {
  return e && e->op == Op::constant && !is_float(e->type) ? std::optional(static_cast<int64_t>(e->bits)) : std::nullopt;
}

E converted(Type type, const E& e) { return e->type == type ? e : node(Op::cast, type, {e}); }

E new_var(const std::string& name, const Location& where) {
  return adopted(read(make_variable(Variable::Kind::pure, Type::i32, name, where)));
}

E read_of(const ImagePtr& image, const Es& indices, size_t element) {
  return open_table->intern(*load(image, indices, element, image->where));
}

E negated(const E& condition) {
  return condition->op == Op::bit_not ? condition->operands[0] : unary(Op::bit_not, condition);
}
E both(const E& a, const E& b) { return joined(Op::bit_and, a, b); }
E either(const E& a, const E& b) { return joined(Op::bit_or, a, b); }

E all_of(std::span<const E> conditions) {
  E all = truth(true);
  for (auto each = conditions.rbegin(); each != conditions.rend(); ++each)
    all = reads(all) ? pick(*each, all, truth(false)) : both(*each, all);
  return all;
}

E pick(const E& condition, const E& a, const E& b) {
  if (condition->op == Op::bit_not) return pick(condition->operands[0], b, a);
  return a == b ? a : node(Op::select, a->type, {condition, a, b});
}
E blend(const E& condition, const E& a, const E& b) {
  return a == b ? a : node(Op::select, a->type, {condition, a, b}, covers_both_sides);
}

E under(std::span<const E> conditions, E value) {
  for (auto each = conditions.rbegin(); each != conditions.rend(); ++each)
    value = pick(*each, value, zero(value->type));
  return value;
}

E lesser(const E& a, const E& b) { return extreme(Op::min, a, b); }
E greater(const E& a, const E& b) { return extreme(Op::max, a, b); }

Affine::Affine(const E& e) {
  int budget = max_parts_of_sum;
  add_parts(*this, e, 1, budget);
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  std::ranges::sort(terms, {},
                    [](const auto& term) { return std::pair(term.second < 0, open_table->traits(term.first).serial); });
}

int64_t Affine::coefficient_of(const E& atom) const {
  const auto found = std::ranges::find(terms, atom, &std::pair<E, int64_t>::first);
  return found == terms.end() ? 0 : found->second;
}

E Affine::sum() const {
  const bool starts_with_constant = terms.empty() || terms[0].second < 0;
  E all = starts_with_constant ? integer(constant) : nullptr;
  for (const auto& [atom, scale] : terms) {
    const E part = std::abs(scale) == 1 ? atom : plain(Op::mul, Type::i32, {atom, integer(std::abs(scale))});
    all = all ? plain(scale < 0 ? Op::sub : Op::add, Type::i32, {all, part}) : part;
  }
  return starts_with_constant || constant == 0 ? all : plain(Op::add, Type::i32, {all, integer(constant)});
}

}  // namespace weft::ir::calculus
