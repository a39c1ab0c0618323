#include <weft/ir/format.hpp>

#include "loop/gpu/launch.hpp"
#include "loop/gpu/passes.hpp"
#include "loop/gpu/wide_accesses.hpp"
#include "loop/vector/indices.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

constexpr Wide largest_useful_bound = Wide{1} << 24;  // beyond it, a bound from the types alone would fail the launch

/// Bounds that the host can compute. Either may be null.
struct HostBounds {
  Expr low, high;
};

/// Null unless both are known.
Expr of_both(Op op, const Expr& a, const Expr& b) { return a && b ? make(op, Type::index, {a, b}) : Expr(); }
Expr of_either(Op op, const Expr& a, const Expr& b) { return a && b ? of_both(op, a, b) : a ? a : b; }

/// The operations whose result has 32 bits if their operands do.
bool keeps_size(Op op) { return is_extreme(op) || op == Op::select; }

class IndexNarrower {
 public:
  explicit IndexNarrower(Launch& launch) : launch_(launch) { facts_.learn(launch.body); }

  /// Returns what must hold at the launch.
  Expr run() {
    variables_[thread_id(launch_.threads)] = cast(Type::i32, thread_id(launch_.threads));
    for (size_t axis = 0; axis < 3; ++axis) {
      require_fit({{}, launch_.grid[axis]});
      bounds_[block_id(axis)] = {index(0), launch_.grid[axis] - 1};
      variables_[block_id(axis)] = cast(Type::i32, block_id(axis));
    }
    narrow(launch_.body);
    Expr condition = boolean(true);
    for (const auto& [sum, most] : limits_) condition = both(condition, le(sum, index(most)));
    return condition;
  }

 private:
  // Statements.

  void narrow(Block& block) {
    for (Stmt& stmt : block) {
      std::visit([&](auto& node) { narrow_parts(node); }, stmt.node);
      for_each_block(stmt, [&](Block& inner) { narrow(inner); });
    }
  }

  template <class Node>
  void narrow_parts(Node& node) {
    if constexpr (requires { node.condition; }) node.condition = exact(node.condition);
    if constexpr (requires { node.details; }) {
      for (Expr& detail : node.details) detail = exact(detail);
    }
    if constexpr (requires { node.indices, node.value; }) {
      node.indices[0] = subscript(node.indices[0]);
      node.value = exact(node.value);
    }
  }

  void narrow_parts(Let& let) {
    let.value = exact(let.value);
    // The two arms of a ragged vector bind the same variables.
    Expr& narrowed = variables_[let.variable];
    if (!narrowed) narrowed = variable_for(let.variable->variable->name, let.value);
    let.variable = narrowed;
  }

  void narrow_parts(For& loop) {
    const Expr last = of_both(Op::sub, bounds(loop.end).high, index(1));
    bounds_[loop.variable] = {bounds(loop.begin).low, last};
    const bool is_narrow = fits(loop.begin) && fits(loop.end);
    for (Expr* bound : {&loop.begin, &loop.end})
      *bound = cast(Type::index, is_narrow ? low_bits(*bound) : wide(*bound));
    variables_[loop.variable] = cast(is_narrow ? Type::i32 : Type::i64, loop.variable);
  }

  // What the host computes.

  bool is_uniform(const Expr& e) {
    if (e->op == Op::load || variables_.contains(e)) return false;
    if (const auto found = uniform_.find(e); found != uniform_.end()) return found->second;
    const bool result = std::ranges::all_of(e->operands, [&](const Expr& operand) { return is_uniform(operand); });
    return uniform_[e] = result;
  }

  Expr word(const Expr& value) {
    Expr& variable = words_[value];
    if (!variable) {
      variable = fresh_variable("word", Type::u32);
      launch_.words.push_back({variable, value});
    }
    return variable;
  }

  /// The kernel's copy of a value of the host's.
  Expr passed(const Expr& e) {
    if (e->type == Type::boolean) return ne(word(cast(Type::u32, e)), integer(Type::u32, 0));
    const Type bits = unsigned_type(e->type);
    const Expr raw = is_integer(e->type) ? cast(bits, e) : reinterpret(bits, e);
    Expr copy = cast(bits, word(cast(Type::u32, raw)));
    if (bits == Type::u64) {
      const int64_t word_count = int64_t{1} << 32;
      copy = copy + cast(bits, word(cast(Type::u32, raw / word_count))) * word_count;
    }
    return is_integer(e->type) ? cast(e->type, copy) : reinterpret(e->type, copy);
  }

  // Bounds.

  HostBounds bounds(const Expr& e) {
    if (is_uniform(e)) return {e, e};
    if (const auto found = bounds_.find(e); found != bounds_.end()) return found->second;
    const IntegerRange range = facts_.range(e);
    HostBounds result;
    if (range.low >= -largest_useful_bound) result.low = index(static_cast<int64_t>(std::min(range.low, Wide{0})));
    if (range.high <= largest_useful_bound) result.high = index(static_cast<int64_t>(std::max(range.high, Wide{0})));
    if (!result.low || !result.high) {
      const HostBounds derived = derive_bounds(e);
      result = {derived.low ? derived.low : result.low, derived.high ? derived.high : result.high};
    }
    return bounds_[e] = result;
  }

  HostBounds derive_bounds(const Expr& e) {
    if (is_sum(e->op) || e->op == Op::neg) return bounds_of_sum(e);
    if (e->operands.size() < 2 || e->operands.back()->type != Type::index) return {};
    const HostBounds a = bounds(e[e->op == Op::select ? 1 : 0]);
    const HostBounds b = bounds(e->operands.back());
    switch (e->op) {
      case Op::min: return {of_both(Op::min, a.low, b.low), of_either(Op::min, a.high, b.high)};
      case Op::max: return {of_either(Op::max, a.low, b.low), of_both(Op::max, a.high, b.high)};
      case Op::select: return {of_both(Op::min, a.low, b.low), of_both(Op::max, a.high, b.high)};
      case Op::mod: return {index(0), magnitude(b)};
      case Op::div:
        if (is_uniform(e[1]) && facts_.range(e[1]).low > 0) {
          return {of_both(Op::div, a.low, e[1]), of_both(Op::div, a.high, e[1])};
        }
        return up_to(magnitude(a));
      case Op::mul:
        // With factors of 32 bits, the host's own product cannot overflow.
        return fits(e[0]) && fits(e[1]) ? up_to(of_both(Op::mul, magnitude(a), magnitude(b))) : HostBounds{};
      default: return {};
    }
  }

  static Expr magnitude(const HostBounds& a) { return of_both(Op::max, of_both(Op::sub, index(0), a.low), a.high); }
  static HostBounds up_to(const Expr& size) { return {of_both(Op::sub, index(0), size), size}; }

  HostBounds bounds_of_sum(const Expr& e) {
    const Linear sum = indices_.linear(e);
    HostBounds total{index(sum.constant()), index(sum.constant())};
    for (const auto& [atom, factor] : sum.terms()) {
      if (atom == e) return {};
      const HostBounds term = bounds(atom);
      total.low = of_both(Op::add, total.low, of_both(Op::mul, factor > 0 ? term.low : term.high, index(factor)));
      total.high = of_both(Op::add, total.high, of_both(Op::mul, factor > 0 ? term.high : term.low, index(factor)));
    }
    return total;
  }

  /// Unrolled copies differ only in their constants, so they share one limit.
  void require_at_most(const Expr& value, int64_t most) {
    if (facts_.range(value).high <= most) return;
    const Linear sum = indices_.linear(value);
    const auto room = static_cast<int64_t>(Wide{most} - sum.constant());
    const auto [place, is_new] = limit_numbers_.try_emplace(sum.without_constant().to_expr(), limits_.size());
    if (is_new) limits_.emplace_back(place->first, room);
    limits_[place->second].second = std::min(limits_[place->second].second, room);
  }

  void require_fit(const HostBounds& value) {
    if (value.low) require_at_most(index(0) - value.low, -int64_t{INT32_MIN});
    require_at_most(value.high, INT32_MAX);
  }

  /// Whether an index has 32 bits, or can be required to.
  bool fits(const Expr& e) {
    if (facts_.range(e).fits(Type::i32)) return true;
    if (const auto found = variables_.find(e); found != variables_.end()) return found->second->type == Type::i32;
    if (const auto found = fits_.find(e); found != fits_.end()) return found->second;
    const bool result = derive_fit(e);
    return fits_[e] = result;
  }

  bool derive_fit(const Expr& e) {
    if (e->op == Op::constant) return false;
    if (!is_uniform(e) && keeps_size(e->op) && operands_fit(e)) return true;
    const HostBounds known = bounds(e);
    if (known.low && known.high) require_fit(known);
    return known.low && known.high;
  }

  bool operands_fit(const Expr& e) {
    return std::ranges::all_of(e->operands, [&](const Expr& part) { return part->type != Type::index || fits(part); });
  }

  // Expressions.

  Expr subscript(const Expr& e) { return cast(Type::index, low_bits(e)); }

  /// An index as an i32, modulo 2^32.
  Expr low_bits(const Expr& e) {
    if (const auto value = facts_.constant(e)) return integer(Type::i32, *value);
    if (const auto found = variables_.find(e); found != variables_.end()) return cast(Type::i32, found->second);
    if (const auto found = low_bits_.find(e); found != low_bits_.end()) return found->second;
    const Expr result = derive_low_bits(e);
    return low_bits_[e] = result;
  }

  Expr derive_low_bits(const Expr& e) {
    const Linear sum = indices_.linear(e);
    if (sum.terms().size() != 1 || sum.terms()[0].atom != e) return low_bits_of_sum(sum);
    if (is_uniform(e)) return passed(cast(Type::i32, e));
    switch (e->op) {
      case Op::add:
      case Op::sub:
      case Op::mul: return make(e->op, Type::i32, {low_bits(e[0]), low_bits(e[1])});
      case Op::select: return select(exact(e[0]), low_bits(e[1]), low_bits(e[2]));
      case Op::cast:
        if (!is_float(e[0]->type)) return cast(Type::i32, exact(e[0]));
        break;
      case Op::min:
      case Op::max:
      case Op::div:
      case Op::mod:
        if (operands_fit(e)) return make(e->op, Type::i32, {low_bits(e[0]), low_bits(e[1])});
        break;
      default: break;
    }
    return cast(Type::i32, in_64_bits(e));
  }

  /// The host's terms become one word. The constant comes last, where an address can take it as an offset.
  Expr low_bits_of_sum(const Linear& sum) {
    const Linear uniform = sum.filtered([&](const LinearTerm& term) { return is_uniform(term.atom); });
    Expr total;
    const auto add = [&](const Expr& term) { total = total ? total + term : term; };
    if (!uniform.terms().empty()) add(passed(cast(Type::i32, uniform.to_expr())));
    for (const auto& [atom, factor] : sum.terms()) {
      if (!is_uniform(atom)) add(factor == 1 ? low_bits(atom) : low_bits(atom) * factor);
    }
    if (sum.constant() != 0 || !total) add(integer(Type::i32, sum.constant()));
    return total;
  }

  /// An index as an i64.
  Expr wide(const Expr& e) {
    if (const auto value = facts_.constant(e)) return integer(Type::i64, *value);
    if (is_uniform(e)) return passed(cast(Type::i64, e));
    return fits(e) ? cast(Type::i64, low_bits(e)) : in_64_bits(e);
  }

  /// Does the node's own operation on whole values.
  Expr in_64_bits(const Expr& e) {
    if (const auto found = variables_.find(e); found != variables_.end()) return found->second;
    if (const auto found = wide_.find(e); found != wide_.end()) return found->second;
    NodeFields fields = *e.get();
    if (fields.type == Type::index) fields.type = Type::i64;
    for (Expr& operand : fields.operands) operand = operand->type == Type::index ? wide(operand) : exact(operand);
    return wide_[e] = make(std::move(fields));
  }

  /// The same value, of any type. An index becomes an i32 or an i64.
  Expr exact(const Expr& e) {
    if (e->op == Op::load) return load(e->storage, {subscript(e[0])});
    if (e->type == Type::index) return fits(e) ? low_bits(e) : wide(e);
    if (e->op == Op::constant) return e;
    if (const auto found = variables_.find(e); found != variables_.end()) return found->second;
    if (const auto found = exact_.find(e); found != exact_.end()) return found->second;
    const Expr result = derive_exact(e);
    return exact_[e] = result;
  }

  Expr derive_exact(const Expr& e) {
    if (const auto value = facts_.constant(e)) return integer(e->type, *value);
    if (is_uniform(e)) return passed(e);
    const bool truncates =
        e->op == Op::cast && e[0]->type == Type::index && is_integer(e->type) && size_of(e->type) <= 4;
    if (truncates) return cast(e->type, low_bits(e[0]));
    if (e->op == Op::reinterpret || e->op == Op::absd || is_bit_count(e->op) || !operands_fit(e)) return in_64_bits(e);
    std::vector<Expr> operands;
    for (const Expr& operand : e->operands) operands.push_back(exact(operand));
    return with_operands(e, std::move(operands));
  }

  Launch& launch_;
  StructuralFacts facts_;
  Indices indices_{facts_};
  ExprMap<Expr> variables_;  // those that the kernel binds, and what each has become
  ExprMap<Expr> words_, low_bits_, wide_, exact_;
  ExprMap<bool> uniform_, fits_;
  ExprMap<HostBounds> bounds_;
  std::vector<std::pair<Expr, int64_t>> limits_;  // a value of the host's, and the most that it may be
  ExprMap<size_t> limit_numbers_;
};

Assert narrowed(Stmt& stmt, const DeviceTraits& device) {
  Launch& launch = *stmt.as<Launch>();
  Expr may_launch = IndexNarrower(launch).run();
  if (device.has_wide_accesses) add_aligned_copy(launch);
  for (const Expr& extent : launch.grid) may_launch = either(may_launch, le(extent, index(0)));
  return {may_launch,
          {Errc::limit, escape_braces(KernelName(stmt).title()) +
                            " would need an index past 32 bits. Use smaller buffers, or coordinates nearer to 0"}};
}

void narrow_launches(Block& block, const DeviceTraits& device) {
  for (Stmt& stmt : std::exchange(block, {})) {
    if (is_a<Launch>(stmt)) {
      block.push_back({narrowed(stmt, device), stmt.where});
    } else {
      for_each_block(stmt, [&](Block& inner) { narrow_launches(inner, device); });
    }
    block.push_back(std::move(stmt));
  }
}

}  // namespace

void narrow_indices(Module& module, const LowerOptions& options) {
  if (options.device) narrow_launches(module.body, *options.device);
}

}  // namespace weft::ir::loop
