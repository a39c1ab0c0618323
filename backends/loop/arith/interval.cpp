#include "loop/arith/interval.hpp"

#include <cmath>

namespace weft::ir::loop {
namespace {

// A bound beyond this comes from a type rather than from the algorithm: no one means a table of that size.
constexpr Number widest_useful_range = 0x1p24L;
constexpr size_t few_indices = 8;

Expr if_both(Op op, const Expr& a, const Expr& b) {
  if (!a || !b) return {};
  return a == b && is_extreme(op) ? a : make(op, a->type, {a, b});
}

Expr if_either(Op op, const Expr& a, const Expr& b) { return a && b ? if_both(op, a, b) : (a ? a : b); }

Interval reversed(const Interval& a) { return {a.hi, a.lo, a.inexact}; }

Interval remainder(const Interval& a, const Expr& divisor, const Expr& largest) {
  const Expr one_period = eq(a.lo / divisor, a.hi / divisor);
  return {select(one_period, a.lo % divisor, index(0)), select(one_period, a.hi % divisor, largest)};
}

}  // namespace

Interval map_ends(const Interval& a, const std::function<Expr(const Expr&)>& rising) {
  return {a.lo ? rising(a.lo) : Expr(), a.hi ? rising(a.hi) : Expr(), a.inexact};
}

Interval extreme(Op op, const Interval& a, const Interval& b) {
  const bool inexact = a.inexact || b.inexact;
  if (op == Op::min) return {if_both(op, a.lo, b.lo), if_either(op, a.hi, b.hi), inexact};
  return {if_either(op, a.lo, b.lo), if_both(op, a.hi, b.hi), inexact};
}

Interval sum(const Interval& a, const Interval& b) {
  return {if_both(Op::add, a.lo, b.lo), if_both(Op::add, a.hi, b.hi), a.inexact || b.inexact};
}

Interval difference(const Interval& a, const Interval& b) {
  return {if_both(Op::sub, a.lo, b.hi), if_both(Op::sub, a.hi, b.lo), a.inexact || b.inexact};
}

Interval negated(const Interval& a) {
  return reversed(map_ends(a, [](const Expr& end) { return make(Op::neg, end->type, {end}); }));
}

Interval corners(Op op, const Interval& a, const Interval& b) {
  if (!a.is_bounded() || !b.is_bounded()) return {};
  const auto row = [&](const Expr& end) {
    return hull(Interval::point(if_both(op, end, b.lo)), Interval::point(if_both(op, end, b.hi)));
  };
  Interval result = hull(row(a.lo), row(a.hi));
  result.inexact = a.inexact || b.inexact;
  return result;
}

Interval absolute(const Interval& a, const Expr& zero) {
  return extreme(Op::max, extreme(Op::max, a, negated(a)), Interval::point(zero));
}

Interval hull(const Interval& a, const Interval& b) {
  return {if_both(Op::min, a.lo, b.lo), if_both(Op::max, a.hi, b.hi), a.inexact || b.inexact,
          if_either(Op::bit_or, a.nan, b.nan)};
}

IntervalFinder::IntervalFinder(Facts& facts, const ContentBounds& contents, ExprMap<Interval> variables,
                               std::vector<Linear> constraints, Rules rules)
    : facts_(facts), contents_(contents), variables_(std::move(variables)), rules_(rules) {
  for (const Linear& constraint : constraints) {
    if (const Expr least = of_sum(constraint).lo) conditions_.push_back(le(least, index(0)));
  }
  found_.clear();
  constraints_ = std::move(constraints);
}

bool IntervalFinder::varies(const Expr& e) {
  if (!is_pure(e)) return true;
  if (e->operands.empty()) return variables_.contains(e);
  if (const auto found = varies_.find(e); found != varies_.end()) return found->second;
  const bool result = std::ranges::any_of(e->operands, [&](const Expr& operand) { return varies(operand); });
  varies_.emplace(e, result);
  return result;
}

Linear IntervalFinder::varying_part(const Linear& form) {
  return form.filtered([&](const LinearTerm& term) { return varies(term.atom); });
}

Interval IntervalFinder::operator()(const Expr& e) {
  if (const auto found = found_.find(e); found != found_.end()) return found->second;
  Interval result = find(e);
  found_.emplace(e, result);
  return result;
}

/// A clamp rises with its operand, so the hull of clamp(a) and clamp(b) is the clamp of the hull of a and b. A chain of
/// n stencils with edges of their own reads at 3^n indices, whose bounds this keeps from being as many.
Interval IntervalFinder::of_all(std::span<const Expr> indices, Simplifier& simplify) {
  /// Indices of the form `op(operand, limit) + offset`.
  struct Clamped {
    Op op;
    Expr limit;
    Linear offset;
    std::vector<Expr> operands = {};
  };
  std::vector<Clamped> groups;
  std::optional<Interval> all;
  const auto add = [&](const Interval& more) { all = map_ends(all ? hull(*all, more) : more, std::ref(simplify)); };
  for (const Expr& e : indices) {
    const Linear form(e);
    const Linear varying = varying_part(form);
    const Expr* const atom = indices.size() > few_indices && constraints_.empty() ? varying.as_atom() : nullptr;
    if (atom == nullptr || !is_extreme((*atom)->op) || varies((*atom)[0]) == varies((*atom)[1])) {
      add((*this)(e));
      continue;
    }
    const size_t moving = varies((*atom)[0]) ? 0 : 1;
    const Clamped key{(*atom)->op, (*atom)[1 - moving], form.without(*atom)};
    auto group = std::ranges::find_if(
        groups, [&](const Clamped& g) { return g.op == key.op && g.limit == key.limit && g.offset == key.offset; });
    if (group == groups.end()) group = groups.insert(group, key);
    group->operands.push_back((*atom)[moving]);
  }
  for (const auto& [op, limit, offset, operands] : groups) {
    const Interval clamped = extreme(op, of_all(operands, simplify), Interval::point(limit));
    add(sum(clamped, Interval::point(offset.to_expr())));
  }
  return *all;
}

Interval IntervalFinder::find(const Expr& e) {
  if (e->type == Type::pointer) return {};
  if (is_float(e->type)) return of_float(e);
  if (!varies(e) && (size_of(e->type) < 8 || e->type == Type::index)) return Interval::point(cast(Type::index, e));
  if (const Expr plain = rules_ == Rules::keen ? with_remainder_plain(e) : Expr()) return (*this)(plain);
  return e->type == Type::index ? of_constrained_sum(Linear(e)) : of_atom(e);
}

Interval IntervalFinder::of_sum(const Linear& form) {
  Interval total = Interval::point(index(form.constant()));
  for (const auto& [atom, coefficient] : form.terms()) {
    const int64_t factor = coefficient;
    const Interval values = form.as_atom() != nullptr ? of_atom(atom) : (*this)(atom);
    const Interval scaled = map_ends(values, [&](const Expr& end) { return factor == 1 ? end : end * factor; });
    total = sum(total, factor > 0 ? scaled : reversed(scaled));
  }
  return total;
}

/// Where c <= 0 and k > 0, f <= f - k * c and f >= f + k * c. That helps when it cancels the varying terms of c.
Interval IntervalFinder::of_constrained_sum(const Linear& form) {
  Interval result = of_sum(form);
  bool narrowed = false;
  const std::vector<Linear> constraints = std::exchange(constraints_, {});  // so that no two feed each other forever
  for (const Linear& constraint : constraints) {
    const Linear pivots = varying_part(constraint);
    for (const auto& [atom, coefficient] : pivots.terms()) {
      const int64_t mine = form.coefficient_of(atom);
      if (mine == 0 || mine % coefficient != 0) continue;
      const Linear other = form.plus(constraint, -mine / coefficient);
      if (other.overflowed() || varying_part(other).terms().size() > varying_part(form).terms().size()) continue;
      if (mine / coefficient > 0) {
        result.hi = if_either(Op::min, result.hi, of_sum(other).hi);
      } else {
        result.lo = if_either(Op::max, result.lo, of_sum(other).lo);
      }
      narrowed = true;
      break;
    }
  }
  constraints_ = constraints;
  if (narrowed && result.is_bounded()) conditions_.push_back(le(result.lo, result.hi));
  return result;
}

Interval IntervalFinder::of_atom(const Expr& e) {
  if (const auto found = variables_.find(e); found != variables_.end()) return found->second;
  if (!varies(e) && e->type == Type::index) return Interval::point(e);
  Interval result;
  if (e->op == Op::load || e->op == Op::require || e->op == Op::print || e->op == Op::select) {
    result = of_picked_operand(e);
  } else if (is_float(e->type)) {
    result = is_extreme(e->op) ? of_float_extreme(e) : float_ends(e);
  } else if (is_extreme(e->op)) {
    result = extreme(e->op, (*this)(e[0]), (*this)(e[1]));
  } else if (is_integer(e->type)) {
    result = e->op == Op::cast || e->op == Op::saturating_cast ? of_conversion(e) : of_integer(e);
  }
  if (result.is_bounded()) return result;
  const Interval fallback = from_range(e);
  result = {result.lo ? result.lo : fallback.lo, result.hi ? result.hi : fallback.hi, result.inexact, result.nan};
  const Interval unruly = result.is_bounded() || rules_ == Rules::plain ? Interval{} : of_unruly_integer(e);
  return unruly.is_bounded() ? unruly : result;
}

/// Of an operation that only passes a value on.
Interval IntervalFinder::of_picked_operand(const Expr& e) {
  if (e->op == Op::select) return rules_ == Rules::keen ? of_choice(e) : hull((*this)(e[1]), (*this)(e[2]));
  if (e->op != Op::load) return (*this)(e[e->op == Op::require ? 1 : 0]);
  const auto found = contents_.find(e->storage.get());
  return found != contents_.end() ? found->second : Interval{.nan = is_float(e->type) ? boolean(true) : Expr()};
}

bool IntervalFinder::may_wrap(const Expr& e) {
  return !unwrapped_range(e, [&](const Expr& operand) { return facts_.range(operand); }).within(range_of(e->type));
}

Interval IntervalFinder::of_integer(const Expr& e) {
  if (e->operands.empty() || e->op == Op::call_extern || may_wrap(e)) return {};
  if (e->type != Type::index && facts_.range(e).magnitude() > 0x1.8p62L) return {};
  switch (e->op) {
    case Op::add: return sum((*this)(e[0]), (*this)(e[1]));
    case Op::sub: return difference((*this)(e[0]), (*this)(e[1]));
    case Op::neg: return negated((*this)(e[0]));
    case Op::abs: return absolute((*this)(e[0]), index(0));
    case Op::mul: return of_product(e);
    case Op::div: return of_quotient(e);
    case Op::mod: return of_remainder(e);
    case Op::shift_left:
    case Op::shift_right: {
      const auto amount = constant_of(e[1]);
      if (!amount || *amount < 0 || *amount > 30) return {};
      const int64_t scale = int64_t{1} << *amount;
      return map_ends((*this)(e[0]),
                      [&](const Expr& end) { return e->op == Op::shift_left ? end * scale : end / scale; });
    }
    default: return {};
  }
}

Interval IntervalFinder::of_product(const Expr& e) {
  const Interval a = (*this)(e[0]);
  const Interval b = (*this)(e[1]);
  if (e[0] == e[1] && a.is_bounded()) {
    return map_ends(absolute(a, index(0)), [](const Expr& end) { return end * end; });
  }
  for (const auto& [values, factor] : {std::pair(a, b), std::pair(b, a)}) {
    const Expr scale = factor.lo;
    if (factor.is_point() && !factor.inexact && values.is_bounded() && facts_.range(scale).lo >= 0) {
      return map_ends(values, [&](const Expr& end) { return end * scale; });
    }
  }
  return corners(Op::mul, a, b);
}

Interval IntervalFinder::of_quotient(const Expr& e) {
  const Interval a = (*this)(e[0]);
  if (const auto divisor = constant_divisor(e)) return map_ends(a, [&](const Expr& end) { return end / *divisor; });
  if (!varies(e[1])) return corners(Op::div, a, (*this)(e[1]));
  if (!a.is_bounded()) return {};
  // No divisor makes a quotient larger than the dividend.
  const Expr largest = absolute(a, index(0)).hi;
  return {facts_.range(e).lo >= 0 ? index(0) : index(0) - largest, largest, a.inexact};
}

Interval IntervalFinder::of_remainder(const Expr& e) {
  const Interval b = (*this)(e[1]);
  if (!b.is_bounded()) return {index(0), {}};
  const Expr largest = max(absolute(b, index(0)).hi - 1, index(0));
  const Interval a = (*this)(e[0]);
  if (varies(e[1]) || !a.is_bounded() || a.inexact) return {index(0), largest, b.inexact};
  return remainder(a, b.lo, largest);
}

Interval IntervalFinder::of_conversion(const Expr& e) {
  if (is_float(e[0]->type)) return of_truncation(e);
  Interval a = (*this)(e[0]);
  if (!may_wrap(e) && facts_.range(e[0]).within(range_of(e->type))) return a;
  if (!a.is_bounded() || size_of(e->type) > 4) return {};
  const auto lowest = static_cast<int64_t>(range_of(e->type).lo);
  const auto highest = static_cast<int64_t>(range_of(e->type).hi);
  if (e->op == Op::saturating_cast)
    return map_ends(a, [&](const Expr& end) { return min(max(end, index(lowest)), index(highest)); });
  // A narrow unsigned type takes the remainder of a coordinate.
  const bool is_remainder = is_unsigned(e->type) && !e->reads_memory && !a.inexact;
  return is_remainder ? remainder(a, index(highest + 1), index(highest)) : Interval{};
}

Interval IntervalFinder::from_range(const Expr& e) {
  const Range values = facts_.range(e);
  const bool is_narrow = values.hi - values.lo <= widest_useful_range && values.magnitude() <= 0x1p40L;
  const auto end = [&](Number value) -> Expr {
    if (!is_narrow && std::abs(value) > widest_useful_range) return {};
    return is_float(e->type) ? real(e->type, static_cast<double>(value)) : index(static_cast<int64_t>(value));
  };
  return {end(values.lo), end(values.hi)};
}

}  // namespace weft::ir::loop
