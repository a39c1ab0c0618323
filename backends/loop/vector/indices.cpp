#include "loop/vector/indices.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

constexpr size_t max_terms = 32;          // keeps the cost of a long sum linear
constexpr int64_t max_span = 1 << 24;     // so that a few offsets still add up in 32 bits
constexpr uint32_t max_ramp_depth = 100;  // the search for a ramp does not remember nodes

Linear single(const Expr& atom) { return Linear::of({atom, 1}); }

/// The integer that an atom stands for, before it was converted to an index.
Expr unconverted(const Expr& atom) {
  const bool converted = atom->op == Op::cast && is_integer(atom[0]->type) && atom[0]->type != Type::u64;
  return converted ? atom[0] : atom;
}

}  // namespace

const Linear& Indices::linear(const Expr& e) {
  if (const auto found = linears_.find(e); found != linears_.end()) return found->second;
  Linear result = derive_linear(e);
  if (result.terms().size() > max_terms) result = single(cast(Type::index, e));
  return linears_.emplace(e, std::move(result)).first->second;
}

Linear Indices::derive_linear(const Expr& e) {
  if (const auto value = facts_.constant(e)) return Linear(*value);
  // A narrow operation is linear only if it does not wrap.
  const bool exact = bits_of(e->type) == 64 || !facts_.may_wrap(e);
  if (exact) {
    switch (e->op) {
      case Op::add: return linear(e[0]) + linear(e[1]);
      case Op::sub: return linear(e[0]) - linear(e[1]);
      case Op::neg: return linear(e[0]) * -1;
      case Op::mul:
        if (const auto factor = facts_.constant(e[1])) return linear(e[0]) * *factor;
        if (const auto factor = facts_.constant(e[0])) return linear(e[1]) * *factor;
        break;
      case Op::shift_left:
        if (const auto by = facts_.constant(e[1]); by && *by >= 0 && *by < 32)
          return linear(e[0]) * (int64_t{1} << *by);
        break;
      case Op::cast:
        if (is_integer(e[0]->type)) return linear(e[0]);
        break;
      default: break;
    }
  }
  return single(cast(Type::index, e));
}

const LaneSplit& Indices::split(const Expr& e) {
  if (const auto found = splits_.find(e); found != splits_.end()) return found->second;
  const Linear& whole = linear(e);
  LaneSplit result{.uniform = Linear(whole.constant())};
  for (const auto& [atom, factor] : whole.terms()) {
    if (!varies(atom)) {
      result.uniform = result.uniform + single(atom) * factor;
      continue;
    }
    auto found = splits_.find(atom);
    if (found == splits_.end()) {
      found = splits_.emplace(atom, split_atom(atom).value_or(LaneSplit{.varying = single(atom)})).first;
    }
    result.uniform = result.uniform + found->second.uniform * factor;
    result.varying = result.varying + found->second.varying * factor;
  }
  return splits_.emplace(e, std::move(result)).first->second;
}

std::optional<Indices::OffsetWindow> Indices::window(const Expr& e) {
  const LaneSplit& parts = split(e);
  const IntegerRange range = facts_.range(parts.varying.to_expr());
  if (!range.within({-max_span, max_span})) return std::nullopt;
  const auto low = static_cast<int64_t>(range.low);
  return OffsetWindow{parts.uniform + low, parts.varying + -low, static_cast<int64_t>(range.span())};
}

std::optional<LaneSplit> Indices::split_atom(const Expr& atom) {
  if (!facts_.lane_values(atom).empty()) return std::nullopt;
  const Expr e = unconverted(atom);
  std::optional<LaneSplit> result;
  if (is_extreme(e->op)) {
    result = split_extremum(e->op, e[0], e[1]);
    if (!result && e->type == Type::index) return split_clamp(e);
  } else if (e->op == Op::div || e->op == Op::mod || e->op == Op::shift_right) {
    const int64_t operand = facts_.constant(e[1]).value_or(0);
    if (e->op != Op::shift_right) {
      result = split_division(e->op, e[0], operand);
    } else if (operand > 0 && operand < 32) {
      result = split_division(Op::div, e[0], int64_t{1} << operand);
    }
  }
  if (!result) return std::nullopt;
  if (facts_.range(result->varying.to_expr()).span() > facts_.range(atom).span()) return std::nullopt;
  return LaneSplit{result->uniform + result->varying.constant(), result->varying.without_constant()};
}

// The extremum of the first lanes is the new scalar. The other operand then differs from it by a gap, which matters
// only as far as the offsets can make it up.
std::optional<LaneSplit> Indices::split_extremum(Op op, const Expr& a, const Expr& b) {
  const std::optional<OffsetWindow> left = window(a);
  const std::optional<OffsetWindow> right = window(b);
  if (!left || !right || (left->first.terms().empty() && right->first.terms().empty())) return std::nullopt;
  const auto offset = [&](const OffsetWindow& own, const OffsetWindow& other) {
    const Expr gap = op == Op::min ? clamp((own.first - other.first).to_expr(), 0, other.span)
                                   : clamp((own.first - other.first).to_expr(), -own.span, 0);
    return (own.offset + linear(gap)).to_expr();
  };
  const Expr first = make(op, Type::index, {left->first.to_expr(), right->first.to_expr()});
  return LaneSplit{linear(first), linear(make(op, Type::index, {offset(*left, *right), offset(*right, *left)}))};
}

// A scalar limit beyond 32 bits either never matters to a 32-bit vector, or always does. So the vector meets the limit
// saturated, and the scalar part makes up what that leaves.
std::optional<LaneSplit> Indices::split_clamp(const Expr& clamp) {
  if (varies(clamp[0]) == varies(clamp[1])) return std::nullopt;
  const size_t moving = varies(clamp[0]) ? 0 : 1;
  const LaneSplit parts = split(clamp[moving]);
  const Expr offsets = parts.varying.to_expr();
  const Expr limit = (linear(clamp[1 - moving]) - parts.uniform).to_expr();
  if (!facts_.range(offsets).fits(Type::i32) || facts_.may_wrap(clamp[moving]) || facts_.may_wrap(limit))
    return std::nullopt;
  const Expr near = make(Op::saturating_cast, Type::i32, {limit});
  const Expr excess = make(clamp->op, Type::index, {limit - cast(Type::index, near), index(0)});
  return LaneSplit{parts.uniform + linear(excess),
                   linear(make(clamp->op, Type::i32, {cast(Type::i32, offsets), near}))};
}

// Terms that the divisor divides leave no trace in the offsets, which are then often constant or loop-invariant.
std::optional<LaneSplit> Indices::split_division(Op op, const Expr& dividend, int64_t divisor) {
  if (divisor <= 0 || divisor > max_span) return std::nullopt;
  const std::optional<OffsetWindow> parts = window(dividend);
  if (!parts || parts->first.terms().empty()) return std::nullopt;
  Linear quotient(floor_div(parts->first.constant(), divisor));
  Linear rest;
  for (const auto& [atom, factor] : parts->first.terms()) {
    if (factor % divisor == 0) {
      quotient = quotient + Linear::of({atom, factor / divisor});
    } else {
      rest = rest + Linear::of({atom, factor});
    }
  }
  const int64_t leftover = floor_mod(parts->first.constant(), divisor);
  const Expr small = (linear(rest.to_expr() % divisor) + parts->offset + leftover).to_expr();
  if (op == Op::mod) return LaneSplit{.varying = linear(small % divisor)};
  return LaneSplit{quotient + linear(rest.to_expr() / divisor), linear(small / divisor)};
}

Expr Indices::small_comparison(const Expr& comparison) {
  const std::optional<OffsetWindow> difference = window(comparison[0] - comparison[1]);
  if (!difference) return {};
  const Expr limit = clamp((difference->first * -1).to_expr(), -1, difference->span + 1);
  return make(comparison->op, Type::boolean, {difference->offset.to_expr(), limit});
}

bool Indices::are_disjoint(std::span<const Expr> a, std::span<const Expr> b) {
  for (size_t d = 0; d < a.size(); ++d) {
    const Linear apart = linear(a[d]) - linear(b[d]);
    if (a[d]->reads_mutable || !apart.terms().empty() || apart.constant() == 0) continue;
    const Expr offsets = split(a[d]).varying.to_expr();
    const Wide gap = apart.constant() < 0 ? -Wide{apart.constant()} : apart.constant();
    if (gap > facts_.range(offsets).span() || gap % step_of(offsets).value_or(1) != 0) return true;
  }
  return false;
}

std::optional<int64_t> Indices::step_of(const Expr& e) {
  const std::span<const int64_t> values = facts_.lane_values(e);
  if (values.empty() || !facts_.range(e).fits(Type::i32)) return std::nullopt;
  const int64_t step = values[1] - values[0];
  const auto uneven = std::ranges::adjacent_find(values, [&](int64_t a, int64_t b) { return b - a != step; });
  return uneven == values.end() ? std::optional(step) : std::nullopt;
}

std::optional<ConditionalRamp> Indices::as_ramp(const Expr& e, int lanes) {
  if (e->depth > max_ramp_depth) return std::nullopt;
  const Linear& whole = linear(e);
  const auto is_varying = [&](const LinearTerm& term) { return varies(term.atom); };
  if (std::ranges::count_if(whole.terms(), is_varying) != 1) return std::nullopt;
  const auto term = std::ranges::find_if(whole.terms(), is_varying);
  // The normal form of a narrow integer may be just its own cast.
  if (const Expr inner = unconverted(term->atom); inner->op == Op::cast && inner[0]->depth >= e->depth)
    return std::nullopt;
  std::optional<ConditionalRamp> ramp = term->coefficient == 1 ? atom_as_ramp(term->atom, lanes) : std::nullopt;
  if (!ramp) return std::nullopt;
  ramp->first = (whole.without(term->atom) + linear(ramp->first)).to_expr();
  return ramp;
}

Expr Indices::holds_in_no_lane(const Expr& condition) {
  if (condition->op == Op::bit_or && condition->depth <= max_ramp_depth) {
    const Expr first = holds_in_no_lane(condition[0]);
    const Expr second = first ? holds_in_no_lane(condition[1]) : Expr();
    return second ? both(first, second) : Expr();
  }
  if ((condition->op != Op::lt && condition->op != Op::le) || condition[0]->type != Type::index) return {};
  const std::optional<OffsetWindow> lead = window(condition[0] - condition[1]);
  return lead ? negate(make(condition->op, Type::boolean, {lead->first.to_expr(), index(0)})) : Expr();
}

std::optional<ConditionalRamp> Indices::atom_as_ramp(const Expr& atom, int lanes) {
  if (atom == lane_id(lanes)) return ConditionalRamp{index(0), boolean(true)};
  const Expr e = unconverted(atom);
  if (e->op == Op::cast && is_integer(e[0]->type)) {
    std::optional<ConditionalRamp> ramp = as_ramp(e[0], lanes);
    if (!ramp) return std::nullopt;
    const Expr first = cast(Type::index, cast(e->type, ramp->first));
    const auto last = static_cast<int64_t>(std::min(limits_of(e->type).high, limits_of(Type::index).high));
    return ConditionalRamp{first, both(ramp->condition, le(first, index(last - (lanes - 1))))};
  }
  if (e->op == Op::select) {
    std::optional<ConditionalRamp> ramp = as_ramp(e[2], lanes);
    const Expr is_inside = ramp ? holds_in_no_lane(e[0]) : Expr();
    return is_inside ? std::optional(ConditionalRamp{ramp->first, both(ramp->condition, is_inside)}) : std::nullopt;
  }
  if (e->op != Op::mod && !is_extreme(e->op)) return std::nullopt;
  const bool swapped = e->op != Op::mod && !varies(e[0]);
  const Expr limit = cast(Type::index, e[swapped ? 0 : 1]);
  std::optional<ConditionalRamp> ramp = varies(limit) ? std::nullopt : as_ramp(e[swapped ? 1 : 0], lanes);
  if (!ramp) return std::nullopt;
  if (e->op == Op::mod) ramp->first = ramp->first % limit;
  const Expr last = ramp->first + (lanes - 1);
  const Expr holds = e->op == Op::max ? le(limit, ramp->first) : e->op == Op::min ? le(last, limit) : lt(last, limit);
  ramp->condition = both(ramp->condition, holds);
  return ramp;
}

}  // namespace weft::ir::loop
