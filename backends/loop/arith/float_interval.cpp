// The intervals of floats, and of the integers that are made from them.
//
// Rounding is monotonic, so an operation's own results at the ends of its operands bound it. NaN lies between no ends,
// so each interval also says when its value may be one. That matters where a NaN turns into a number again:
//
//   in(x)                            no ends     NaN: always possible
//   tanh(in(x)) * 10 + 20            [10, 30]    NaN: always possible
//   cast<int>(that)                  [0, 30]     since the cast of NaN is 0
//   x * scale, for x in [4, 7]       [min(4 * scale, 7 * scale), max(...)]     NaN: only if scale is not finite
#include "loop/arith/interval.hpp"

#include <cmath>

namespace weft::ir::loop {
namespace {

using Shape = Operation::Shape;

constexpr double most = std::numeric_limits<double>::infinity();

// Conditions, where null is one that never holds.

Expr any_of(const Expr& a, const Expr& b) {
  if (!a || is_constant(b ? b : a, 1)) return b ? b : a;
  return !b || a == b || is_constant(a, 1) ? a : either(a, b);
}

Expr all_of(const Expr& a, const Expr& b) {
  if (!a || !b) return {};
  return is_constant(a, 1) ? b : is_constant(b, 1) ? a : both(a, b);
}

/// An end, or `otherwise` where the condition holds. Either may be null, for no bound; `far` then stands in for it.
Expr unless(const Expr& condition, const Expr& otherwise, const Expr& end, double far) {
  if (!condition || !end) return end;
  if (is_constant(condition, 1)) return otherwise;
  return select(condition, otherwise ? otherwise : real(end->type, far), end);
}

/// An end that comes out as NaN says nothing, so it becomes an infinity: min and max give their second operand for it.
Interval without_nan(const Interval& a, Type type) {
  return {a.lo ? max(a.lo, real(type, -most)) : Expr(), a.hi ? min(a.hi, real(type, most)) : Expr(), a.inexact};
}

/// Makes room for the error of a math function, whose last bits need not rise with its operand.
Interval with_room_for_error(const Interval& a, Type type) {
  const double error = 8 * (type == Type::f32 ? 0x1p-23 : 0x1p-52);
  const auto moved = [&](Op outwards, const Expr& end) {
    return end ? make(outwards, type, {end * real(type, 1 - error), end * real(type, 1 + error)}) : end;
  };
  return {moved(Op::min, a.lo), moved(Op::max, a.hi), true};
}

/// For an operation that rises with each operand.
Interval rising(Op op, Type type, std::initializer_list<Interval> operands) {
  const auto at = [&](Expr Interval::* end) -> Expr {
    std::vector<Expr> ends;
    for (const Interval& operand : operands) ends.push_back(operand.*end);
    return std::ranges::count(ends, Expr()) != 0 ? Expr() : make(op, type, std::move(ends));
  };
  return {at(&Interval::lo), at(&Interval::hi), std::ranges::any_of(operands, &Interval::inexact)};
}

Interval fused_corners(const Interval& a, const Interval& b, const Interval& addend) {
  if (!a.is_bounded() || !b.is_bounded()) return {};
  const auto at = [&](const Expr& p, const Expr& q) {
    return rising(Op::fma, p->type, {Interval::point(p), Interval::point(q), addend});
  };
  Interval result = hull(hull(at(a.lo, b.lo), at(a.lo, b.hi)), hull(at(a.hi, b.lo), at(a.hi, b.hi)));
  result.inexact = a.inexact || b.inexact || addend.inexact;
  return result;
}

/// The part of an operand's interval that gives a number.
Interval in_domain(const Operation& row, Type type, const Interval& a) {
  const auto [low, high] = row.domain;
  const auto inside = [&](Expr end, double farthest) {
    if (!end) return row.has(Operation::bounded) ? real(type, farthest) : end;
    if (row.domain.low) end = max(end, real(type, *row.domain.low));
    return row.domain.high ? min(end, real(type, *row.domain.high)) : end;
  };
  return {inside(a.lo, low.value_or(-most)), inside(a.hi, high.value_or(most)), a.inexact};
}

/// When an operand may be outside the domain.
Expr leaves_domain(const Operation::Domain& domain, Type type, const Interval& a) {
  const Expr below = !domain.low ? Expr() : a.lo ? lt(a.lo, real(type, *domain.low)) : boolean(true);
  const Expr above = !domain.high ? Expr() : a.hi ? lt(real(type, *domain.high), a.hi) : boolean(true);
  return any_of(below, above);
}

/// Of a function of one operand, from the Shape that its row declares.
Interval by_shape(Op op, Type type, const Interval& operand) {
  const Operation& row = operation(op);
  if (row.shape == Shape::sigmoid || row.shape == Shape::wave) return {real(type, -1), real(type, 1), true};
  Interval ends =
      rising(op, type, {row.shape == Shape::valley ? absolute(operand, real(type, 0)) : in_domain(row, type, operand)});
  if (row.shape == Shape::falls_in_domain) std::swap(ends.lo, ends.hi);
  return is_transcendental(op) ? with_room_for_error(ends, type) : ends;
}

/// A fract lies between 0 and its operand.
Interval fraction(const Interval& a, Type type) {
  const Expr lowest = real(type, -scalar::largest_fraction(type));
  const Expr highest = real(type, scalar::largest_fraction(type));
  return {a.lo ? max(min(a.lo, real(type, 0)), lowest) : lowest,
          a.hi ? min(max(a.hi, real(type, 0)), highest) : highest, a.inexact};
}

bool is_square(const Expr& e) { return e->op != Op::div && e[0] == e[1]; }

}  // namespace

Interval IntervalFinder::of_float(const Expr& e) {
  if (is_half(e->type)) return {.nan = boolean(true)};
  const bool may_be_nan = facts_.range(e).may_be_nan;
  if (varies(e)) {
    Interval result = of_atom(e);
    if (!may_be_nan) result.nan = {};
    return result;
  }
  if (!may_be_nan) return Interval::point(e);
  Interval result = without_nan(Interval::point(e), e->type);
  result.nan = make(Op::is_nan, Type::boolean, {e});
  return result;
}

/// Where either operand is NaN, the result is the second.
Interval IntervalFinder::of_float_extreme(const Expr& e) {
  const Interval a = (*this)(e[0]);
  const Interval b = (*this)(e[1]);
  const Interval ordered = extreme(e->op, a, b);
  if (e->op == Op::min) return {ordered.lo, unless(a.nan, b.hi, ordered.hi, most), ordered.inexact, b.nan};
  return {unless(a.nan, b.lo, ordered.lo, -most), ordered.hi, ordered.inexact, b.nan};
}

Expr IntervalFinder::may_be_infinite(const Expr& e) {
  if (std::isfinite(facts_.range(e).magnitude())) return {};
  const Interval a = (*this)(e);
  if (!a.is_bounded()) return boolean(true);
  return either(eq(a.lo, real(e->type, -most)), eq(a.hi, real(e->type, most)));
}

/// When an operation may give NaN although no operand is one.
Expr IntervalFinder::makes_nan(const Expr& e) {
  const Expr zero = real(e->type, 0);
  switch (operation(e->op).shape) {
    case Shape::rises:
    case Shape::valley:
    case Shape::sigmoid: return {};
    case Shape::rises_in_domain:
    case Shape::falls_in_domain: return leaves_domain(operation(e->op).domain, e->type, (*this)(e[0]));
    case Shape::wave: return may_be_infinite(e[0]);
    case Shape::other: break;
  }
  switch (e->op) {
    case Op::add:
    case Op::sub: return all_of(may_be_infinite(e[0]), may_be_infinite(e[1]));
    case Op::mul:
    case Op::fma:
      if (!is_square(e)) return any_of(may_be_infinite(e[0]), may_be_infinite(e[1]));
      return e->op == Op::fma ? all_of(may_be_infinite(e[0]), may_be_infinite(e[2])) : Expr();
    case Op::div: {
      const Interval divisor = (*this)(e[1]);
      const bool keeps_sign = facts_.range(e[1]).lo > 0 || facts_.range(e[1]).hi < 0;
      const Expr holds_zero = divisor.is_bounded() ? both(le(divisor.lo, zero), le(zero, divisor.hi)) : boolean(true);
      return any_of(all_of(may_be_infinite(e[0]), may_be_infinite(e[1])), keeps_sign ? Expr() : holds_zero);
    }
    case Op::fract: return may_be_infinite(e[0]);
    case Op::cast:
    case Op::neg:
    case Op::abs:
    case Op::hypot: return {};
    default: return boolean(true);
  }
}

/// Of mul, div and fma. Their corners bound them only where none of those is NaN, and no divisor is 0.
Interval IntervalFinder::of_float_product(const Expr& e) {
  const Interval a = (*this)(e[0]);
  const Interval b = (*this)(e[1]);
  if (is_square(e)) {
    const Interval size = absolute(a, real(e->type, 0));
    return e->op == Op::fma ? rising(e->op, e->type, {size, size, (*this)(e[2])})
                            : rising(e->op, e->type, {size, size});
  }
  const Range divisor = facts_.range(e[1]);
  if (e->op == Op::div && varies(e[1]) && divisor.lo <= 0 && divisor.hi >= 0) return {};
  const Interval ends = e->op == Op::fma ? fused_corners(a, b, (*this)(e[2])) : corners(e->op, a, b);
  const Expr is_wild = makes_nan(e);
  return {unless(is_wild, {}, ends.lo, -most), unless(is_wild, {}, ends.hi, most), ends.inexact};
}

Interval IntervalFinder::float_ends(const Expr& e) {
  const Type type = e->type;
  const auto operand = [&](size_t i) { return (*this)(e[i]); };
  const auto size = [&](size_t i) { return absolute(operand(i), real(type, 0)); };
  Interval result;
  switch (e->op) {
    case Op::add: result = without_nan(sum(operand(0), operand(1)), type); break;
    case Op::sub: result = without_nan(difference(operand(0), operand(1)), type); break;
    case Op::mul:
    case Op::div: result = of_float_product(e); break;
    case Op::fma: result = is_square(e) ? without_nan(of_float_product(e), type) : of_float_product(e); break;
    case Op::neg: result = negated(operand(0)); break;
    case Op::abs: result = size(0); break;
    case Op::hypot: result = rising(e->op, type, {size(0), size(1)}); break;
    case Op::fract: result = fraction(operand(0), type); break;
    case Op::cast: result = rising(e->op, type, {operand(0)}); break;
    default:
      if (operation(e->op).shape == Shape::other) return {.nan = boolean(true)};
      result = by_shape(e->op, type, operand(0));
  }
  result.nan = makes_nan(e);
  for (const Expr& each : e->operands) result.nan = any_of(result.nan, (*this)(each).nan);
  return result;
}

/// Of a cast, saturating or not, from a float to an integer.
Interval IntervalFinder::of_truncation(const Expr& e) {
  const Interval a = (*this)(e[0]);
  // Constant bounds need no clamp, so they are preferred where the operand comes from memory and they are about as
  // tight.
  const Range values = facts_.range(e[0]);
  const bool is_tight =
      e->op == Op::saturating_cast ||
      Range{std::trunc(values.lo), std::trunc(values.hi), values.may_be_nan}.within(range_of(e->type));
  Interval constant = from_range(e);
  if (!a.is_bounded() || (e->reads_memory && !e->has_approximations && constant.is_bounded() && is_tight))
    return constant;
  const Interval ends = map_ends(a, [&](const Expr& end) {
    if (size_of(e->type) <= 4) return cast(Type::index, make(Op::saturating_cast, e->type, {end}));
    const Expr near = min(max(end, real(end->type, is_signed(e->type) ? -0x1p61 : 0)), real(end->type, 0x1p61));
    return cast(Type::index, make(Op::saturating_cast, Type::i64, {near}));
  });
  const bool inexact = a.inexact || e->has_approximations || size_of(e->type) > 4 || !facts_.trusts_floats();
  const Interval ordered{min(ends.lo, ends.hi), max(ends.lo, ends.hi)};
  return {unless(a.nan, min(ordered.lo, index(0)), ordered.lo, 0),
          unless(a.nan, max(ordered.hi, index(0)), ordered.hi, 0), inexact};
}

}  // namespace weft::ir::loop
