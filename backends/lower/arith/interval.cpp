#include "lower/arith/interval.hpp"

#include <cmath>

namespace weft::ir::loop {
namespace {

// A bound beyond this comes from a type rather than from the algorithm: no one means a table of that size.
constexpr Number widest_useful_range = 0x1p24L;

Expr if_both(Op op, const Expr& a, const Expr& b) {
  if (!a || !b) return {};
  return a == b && (op == Op::min || op == Op::max) ? a : make(op, a->type, {a, b});
}

Expr if_either(Op op, const Expr& a, const Expr& b) { return a && b ? if_both(op, a, b) : (a ? a : b); }

Interval map_ends(const Interval& a, const std::function<Expr(const Expr&)>& rising) {
  return {a.lo ? rising(a.lo) : Expr(), a.hi ? rising(a.hi) : Expr(), a.inexact};
}

Interval reversed(const Interval& a) { return {a.hi, a.lo, a.inexact}; }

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

/// Bounds an operation that is monotonic in each operand.
Interval corners(Op op, const Interval& a, const Interval& b) {
  if (!a.is_bounded() || !b.is_bounded()) return {};
  const auto row = [&](const Expr& end) {
    return hull(Interval::point(if_both(op, end, b.lo)), Interval::point(if_both(op, end, b.hi)));
  };
  Interval result = hull(row(a.lo), row(a.hi));
  result.inexact = a.inexact || b.inexact;
  return result;
}

Interval remainder(const Interval& a, const Expr& divisor, const Expr& largest) {
  const Expr one_period = eq(a.lo / divisor, a.hi / divisor);
  return {select(one_period, a.lo % divisor, index(0)), select(one_period, a.hi % divisor, largest)};
}

/// An end that comes out as NaN says nothing, so it becomes an infinity: min and max give their second operand for it.
Interval without_nan(const Interval& a, Type type) {
  const double most = std::numeric_limits<double>::infinity();
  return {a.lo ? max(a.lo, real(type, -most)) : Expr(), a.hi ? min(a.hi, real(type, most)) : Expr(), a.inexact};
}

Interval absolute(const Interval& a, const Expr& zero) {
  return extreme(Op::max, extreme(Op::max, a, negated(a)), Interval::point(zero));
}

}  // namespace

Interval hull(const Interval& a, const Interval& b) {
  return {if_both(Op::min, a.lo, b.lo), if_both(Op::max, a.hi, b.hi), a.inexact || b.inexact};
}

IntervalFinder::IntervalFinder(Facts& facts, const ContentBounds& contents, ExprMap<Interval> variables,
                               std::vector<Linear> constraints)
    : facts_(facts), contents_(contents), variables_(std::move(variables)) {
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

Interval IntervalFinder::operator()(const Expr& e) {
  if (const auto found = found_.find(e); found != found_.end()) return found->second;
  Interval result = find(e);
  found_.emplace(e, result);
  return result;
}

Interval IntervalFinder::find(const Expr& e) {
  if (e->type == Type::pointer || (is_float(e->type) && size_of(e->type) == 2)) return {};
  const bool fits_index = is_float(e->type) || size_of(e->type) < 8 || e->type == Type::index;
  if (!varies(e) && fits_index) return Interval::point(is_float(e->type) ? e : cast(Type::index, e));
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
  const auto varying = [&](const Linear& f) { return f.filtered([&](const Term& t) { return varies(t.atom); }); };
  bool narrowed = false;
  const std::vector<Linear> constraints = std::exchange(constraints_, {});  // so that no two feed each other forever
  for (const Linear& constraint : constraints) {
    const Linear pivots = varying(constraint);
    for (const auto& [atom, coefficient] : pivots.terms()) {
      const int64_t mine = form.coefficient_of(atom);
      if (mine == 0 || mine % coefficient != 0) continue;
      const Linear other = form.plus(constraint, -mine / coefficient);
      if (other.overflowed() || varying(other).terms().size() > varying(form).terms().size()) continue;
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
  if (e->op == Op::load) {
    if (const auto found = contents_.find(e->storage.get()); found != contents_.end()) result = found->second;
  } else if (e->op == Op::require || e->op == Op::print) {
    result = (*this)(e[e->op == Op::require ? 1 : 0]);
  } else if (e->op == Op::select) {
    result = hull((*this)(e[1]), (*this)(e[2]));
  } else if (e->op == Op::min || e->op == Op::max) {
    result = extreme(e->op, (*this)(e[0]), (*this)(e[1]));
  } else if (is_float(e->type)) {
    result = without_nan(of_float(e), e->type);
  } else if (is_integer(e->type)) {
    result = e->op == Op::cast || e->op == Op::saturating_cast ? of_conversion(e) : of_integer(e);
  }
  if (result.is_bounded()) return result;
  const Interval fallback = from_range(e);
  return {result.lo ? result.lo : fallback.lo, result.hi ? result.hi : fallback.hi, result.inexact || fallback.inexact};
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
  Interval a = (*this)(e[0]);
  const Range whole = range_of(size_of(e->type) > 4 ? Type::i32 : e->type);
  if (!is_float(e[0]->type)) {
    if (!may_wrap(e) && facts_.range(e[0]).within(range_of(e->type))) return a;
    if (!a.is_bounded() || size_of(e->type) > 4) return {};
    // A narrow unsigned type takes the remainder of a coordinate.
    const Expr largest = index(static_cast<int64_t>(whole.hi));
    const bool is_remainder = is_unsigned(e->type) && !e->reads_memory && !a.inexact;
    if (e->op == Op::cast)
      return is_remainder ? remainder(a, index(static_cast<int64_t>(whole.hi) + 1), largest) : Interval{};
    return map_ends(a, [&](const Expr& end) {
      return min(max(end, index(static_cast<int64_t>(whole.lo))), index(static_cast<int64_t>(whole.hi)));
    });
  }
  // Constant bounds account for NaN and for rounding, so they are preferred where the operand comes from memory.
  Interval constant = from_range(e);
  if (!a.is_bounded() || (e->reads_memory && constant.is_bounded() && !may_wrap(e))) return constant;
  const Interval ends = map_ends(a, [&](const Expr& end) {
    if (size_of(e->type) <= 4) return cast(Type::index, make(Op::saturating_cast, e->type, {end}));
    const Expr far = real(end->type, 0x1p61);
    return cast(Type::index, make(Op::saturating_cast, Type::i64, {min(max(end, real(end->type, -0x1p61)), far)}));
  });
  return {min(ends.lo, ends.hi), max(ends.lo, ends.hi), true};
}

Interval IntervalFinder::of_float(const Expr& e) {
  const auto of_end = [&](const Expr& end) { return make(e->op, e->type, {end}); };
  switch (e->op) {
    case Op::add: return sum((*this)(e[0]), (*this)(e[1]));
    case Op::sub: return difference((*this)(e[0]), (*this)(e[1]));
    case Op::mul:
      if (e[0] != e[1]) return corners(Op::mul, (*this)(e[0]), (*this)(e[1]));
      return map_ends(absolute((*this)(e[0]), real(e->type, 0)), [](const Expr& end) { return end * end; });
    case Op::div: {
      const Range divisor = facts_.range(e[1]);
      const bool keeps_sign = !varies(e[1]) || divisor.lo > 0 || divisor.hi < 0;
      return keeps_sign ? corners(Op::div, (*this)(e[0]), (*this)(e[1])) : Interval{};
    }
    case Op::fma: return sum(corners(Op::mul, (*this)(e[0]), (*this)(e[1])), (*this)(e[2]));
    case Op::neg: return negated((*this)(e[0]));
    case Op::abs: return absolute((*this)(e[0]), real(e->type, 0));
    case Op::sin:
    case Op::cos:
    case Op::tanh:
    case Op::erf: return {real(e->type, -1), real(e->type, 1), true};
    case Op::cast:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round:
    case Op::exp: return map_ends((*this)(e[0]), of_end);
    case Op::sqrt:
    case Op::log: return map_ends((*this)(e[0]), [&](const Expr& end) { return of_end(max(end, real(e->type, 0))); });
    default: return {};
  }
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
