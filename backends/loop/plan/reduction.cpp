#include "loop/plan/reduction.hpp"

namespace weft::ir::loop {
namespace {

bool is_regroupable(Op op, Type type) {
  switch (op) {
    case Op::add:
    case Op::mul:
    case Op::min:
    case Op::max:
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return true;
    case Op::saturating_add: return is_unsigned(type);
    default: return false;
  }
}

class Matcher {
 public:
  explicit Matcher(const PlannedStage& update) : update_(update) {
    for_each_node(update.expressions(), [&](const Expr& e) {
      const bool is_own = e->op == Op::load && std::ranges::count(update.owner->storages, e->storage) != 0;
      if (is_own || std::ranges::any_of(e->operands, [&](const Expr& o) { return reads_self(o); })) own_.insert(e);
    });
  }

  bool reads_self(const Expr& e) const { return own_.contains(e); }

  /// Whether the points that the update visits, and where it writes, are free of what it has written.
  bool has_fixed_targets() const {
    const auto reads = [&](const Expr& e) { return reads_self(e); };
    return std::ranges::none_of(update_.indices, reads) && std::ranges::none_of(update_.predicates, reads);
  }

  Expr held(size_t element) const { return load(update_.owner->storages[element], update_.indices); }

  /// A null term means that `e` is the held value itself.
  std::optional<Accumulation> accumulation(const Expr& e, const Expr& self) const {
    if (e == self) return Accumulation{};
    if (e->op == Op::select && !reads_self(e[0])) return conditional(e, self);
    if (e->op == Op::fma) return fused(e, self);
    const Op op = e->op == Op::sub ? Op::add : e->op;
    if (!is_regroupable(op, e->type) || reads_self(e[0]) == reads_self(e[1])) return std::nullopt;
    const size_t own = reads_self(e[0]) ? 0 : 1;
    const auto inner = accumulation(e[own], self);
    if (!inner || (inner->term && inner->op != op) || (e->op == Op::sub && own == 1)) return std::nullopt;
    const Expr term = e->op == Op::sub ? make(Op::neg, e->type, {e[1]}) : e[1 - own];
    return Accumulation{op, inner->term ? make(op, e->type, {inner->term, term}) : term};
  }

  /// Reads `select(condition, candidate, held)`, either way round, where the condition compares two keys.
  std::optional<Selection> selection() const {
    const auto chooser = std::ranges::find(update_.values, Op::select, [](const Expr& e) { return e->op; });
    if (chooser == update_.values.end()) return std::nullopt;
    const Expr& condition = (*chooser)[0];
    if (condition->op != Op::lt && condition->op != Op::le) return std::nullopt;
    const bool replaces_if_true = !reads_self((*chooser)[1]);
    const size_t held_side = reads_self(condition[0]) ? 0 : 1;
    Selection result{.prefers_less = (held_side == 1) == replaces_if_true,
                     .first_wins = (condition->op == Op::lt) == replaces_if_true};
    const Expr& key = condition[1 - held_side];
    result.key = update_.values.size();
    for (size_t k = 0; k < update_.values.size(); ++k) {
      const Expr& value = update_.values[k];
      if (held(k) == condition[held_side]) result.key = k;
      if (value->op == Op::select && value[0] == condition && value[replaces_if_true ? 2 : 1] == held(k)) {
        result.candidate.push_back(value[replaces_if_true ? 1 : 2]);
      } else if (result.key == k && value->op == (result.prefers_less ? Op::min : Op::max) &&
                 std::ranges::is_permutation(value->operands, condition->operands)) {
        result.candidate.push_back(key);
      } else {
        return std::nullopt;
      }
      if (reads_self(result.candidate.back())) return std::nullopt;
    }
    const bool is_keyed = result.key < result.candidate.size() && result.candidate[result.key] == key;
    return is_keyed ? std::optional(result) : std::nullopt;
  }

 private:
  std::optional<Accumulation> fused(const Expr& e, const Expr& self) const {
    if (reads_self(e[0]) || reads_self(e[1])) return std::nullopt;
    const auto inner = accumulation(e[2], self);
    if (!inner || inner->op != Op::add) return std::nullopt;
    return inner->term ? Accumulation{Op::add, with_operands(e, {e[0], e[1], inner->term})}
                       : Accumulation{Op::add, e[0] * e[1], true};
  }

  std::optional<Accumulation> conditional(const Expr& e, const Expr& self) const {
    const auto a = accumulation(e[1], self);
    const auto b = accumulation(e[2], self);
    if (!a || !b || (a->term && b->term && a->op != b->op)) return std::nullopt;
    const Op op = a->term ? a->op : b->op;
    const Expr nothing = identity_of(op, e->type);
    return Accumulation{op, select(e[0], a->term ? a->term : nothing, b->term ? b->term : nothing)};
  }

  const PlannedStage& update_;
  ExprSet own_;
};

}  // namespace

Expr Accumulation::applied_to(const Expr& held) const {
  return is_fused ? make(Op::fma, held->type, {term[0], term[1], held}) : make(op, held->type, {held, term});
}

std::optional<std::vector<Accumulation>> as_accumulation(const PlannedStage& update) {
  const Matcher matcher(update);
  if (!matcher.has_fixed_targets()) return std::nullopt;
  std::vector<Accumulation> elements;
  for (size_t k = 0; k < update.values.size(); ++k) {
    const Type type = update.values[k]->type;
    auto element = matcher.accumulation(update.values[k], matcher.held(k));
    if (!element || type == Type::pointer || (is_float(type) && size_of(type) == 2)) return std::nullopt;
    if (!element->term) element->op = type == Type::boolean ? Op::bit_or : Op::add;
    if (!element->term) element->term = identity_of(element->op, type);
    elements.push_back(*element);
  }
  return elements;
}

Expr Selection::replaces(const Expr& candidate_key, const Expr& held_key) const {
  const Op op = first_wins ? Op::lt : Op::le;
  return prefers_less ? make(op, Type::boolean, {candidate_key, held_key})
                      : make(op, Type::boolean, {held_key, candidate_key});
}

std::optional<Selection> as_selection(const PlannedStage& update) {
  const Matcher matcher(update);
  return matcher.has_fixed_targets() ? matcher.selection() : std::nullopt;
}

}  // namespace weft::ir::loop
