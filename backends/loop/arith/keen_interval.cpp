// The rules that find the range of an index which is plain to a reader, but not to interval arithmetic:
//
//   select(x < 0, 0, select(x >= w, w - 1, x))       each side is bounded where it is chosen
//   x ^ stride, x & (w - 1), x >> level              by the bits that can change
//   cast<float>(x * x + y * y)                       exactly, if it does not wrap, and else by its type
//   x - x / k * k                                    as the remainder that it is
#include "loop/arith/interval.hpp"
#include "loop/ir/builders.hpp"

namespace weft::ir::loop {
namespace {

constexpr int max_choices_followed = 4;      // each doubles the work
constexpr int64_t largest_factor = 1 << 12;  // a larger one makes a hash, which is meant to wrap
constexpr int64_t far = int64_t{1} << 45;    // beyond any sum of coordinates with such factors

Expr all_of(std::span<const Expr> conditions) {
  Expr all = boolean(true);
  for (const Expr& condition : conditions) all = both(all, condition);
  return all;
}

Interval limits_of(Type type) {
  return {index(static_cast<int64_t>(scalar::lowest(type))), index(static_cast<int64_t>(scalar::highest(type)))};
}

Interval chosen(const Expr& condition, const Interval& a, const Interval& b) {
  const auto pick = [&](const Expr& p, const Expr& q) { return p && q ? select(condition, p, q) : Expr(); };
  return {pick(a.lo, b.lo), pick(a.hi, b.hi), a.inexact || b.inexact, hull(a, b).nan};
}

Expr fits(const Interval& values, Type type) {
  return both(le(limits_of(type).lo, values.lo), le(values.hi, limits_of(type).hi));
}

Interval unless_it_wraps(const Interval& exact, Type type) {
  return exact.is_bounded() ? chosen(fits(exact, type), exact, limits_of(type)) : Interval{};
}

Expr on_bits(Op op, const Expr& a, const Expr& b) {
  return cast(Type::index, binary(op, cast(Type::i64, a), cast(Type::i64, b)));
}

/// With all the bits below its highest set. It has at most 32.
Expr smeared(Expr value) {
  for (const int by : {1, 2, 4, 8, 16}) value = on_bits(Op::bit_or, value, on_bits(Op::shift_right, value, index(by)));
  return value;
}

/// Of `a op b`, where b is not negative.
Interval with_small_operand(Op op, const Interval& a, const Interval& b) {
  if (op == Op::bit_and) return {index(0), b.hi, b.inexact};
  if (!a.is_bounded()) return {};
  const Expr changed = smeared(b.hi);
  const Expr lo = op == Op::bit_or ? a.lo : on_bits(Op::bit_and, a.lo, index(-1) - changed);
  return {lo, on_bits(Op::bit_or, a.hi, changed), a.inexact || b.inexact};
}

Interval common(const Interval& a, const Interval& b) {
  return {extreme(Op::max, a, b).lo, extreme(Op::min, a, b).hi, a.inexact || b.inexact, a.nan};
}

/// `form` less `factor * a`, if that leaves none of a's terms.
std::optional<Linear> without_multiple(const Linear& form, const Expr& a, int64_t factor) {
  const Linear whole(a);
  const Linear rest = form.plus(whole, -factor);
  const auto remains = [&](const LinearTerm& term) { return rest.coefficient_of(term.atom) != 0; };
  return rest.overflowed() || std::ranges::any_of(whole.terms(), remains) ? std::nullopt : std::optional(rest);
}

}  // namespace

Expr with_remainder_plain(const Expr& sum) {
  if (!is_sum(sum->op) || !is_signed(sum->type) || sum->has_effects) return {};
  const Linear form(sum);
  for (const auto& [atom, coefficient] : form.terms()) {
    const int64_t weight = coefficient;
    const Linear others = form.without(atom);
    const auto replaced = [&](const Expr& a, int64_t factor, const Expr& by) {
      const std::optional<Linear> rest = without_multiple(others, a, factor);
      return rest ? rest->to_expr(sum->type) + by * factor : Expr();
    };
    const auto divisor = atom->op == Op::div || atom->op == Op::mod ? constant_divisor(atom) : std::nullopt;
    Expr plain;
    if (divisor && atom->op == Op::mod) plain = replaced(atom[0], -weight, atom[0] / atom[1] * atom[1]);
    if (divisor && atom->op == Op::div && weight % *divisor == 0)
      plain = replaced(atom[0], -weight / *divisor, atom[0] % atom[1]);
    for (size_t side = 0; side < 2 && atom->op == Op::mul && !plain; ++side) {
      const Expr& quotient = atom[side];
      const Expr& k = atom[1 - side];
      if (quotient->op != Op::div || quotient[1] != k) continue;
      plain = replaced(quotient[0], -weight, select(eq(k, zero(k->type)), quotient[0], quotient[0] % k));
    }
    if (plain) return plain;
  }
  return {};
}

// Assumptions.

void IntervalFinder::assume(const Expr& condition, bool holds) {
  if (!varies(condition)) return conditions_.push_back(holds ? condition : negate(condition));
  if (condition->op == Op::bit_not) return assume(condition[0], !holds);
  if (condition->op == (holds ? Op::bit_and : Op::bit_or)) {
    for (const Expr& part : condition->operands) assume(part, holds);
    return;
  }
  if (!is_comparison(condition->op)) return;
  const Op op = condition->op;
  const bool is_order = op == Op::lt || op == Op::le;
  if (is_float(condition[0]->type)) {
    if (!is_order) return;
    const Expr& low = condition[holds ? 0 : 1];
    const Expr& high = condition[holds ? 1 : 0];
    assume_of_converted(holds == (op == Op::lt) ? Op::lt : Op::le, low, high);
    assume_ordered_floats(low, high, holds);
  } else if (holds) {
    assume_comparison(op, condition[0], condition[1]);
  } else {
    const Op opposite = op == Op::lt ? Op::le : op == Op::le ? Op::lt : op == Op::eq ? Op::ne : Op::eq;
    assume_comparison(opposite, condition[1], condition[0]);
  }
}

void IntervalFinder::assume_comparison(Op op, const Expr& a, const Expr& b) {
  if (a->type == Type::index) return assume_of_indices(op, a - b, boolean(true));
  if (is_integer(a->type) && a->type != Type::i32) assume_of_converted(op, a, b);
  if (!is_integer(a->type) || size_of(a->type) > 4) return;
  if (a->type == Type::i32 && is_pure(a) && is_pure(b)) {
    Expr is_exact = boolean(true);
    const Expr left = unwrapped(a, is_exact);
    const Expr right = unwrapped(b, is_exact);
    assume_of_indices(op, left - right, is_exact);
  }
  const Interval left = (*this)(a);
  const Interval right = (*this)(b);
  if (op == Op::ne || left.inexact || right.inexact) return;
  const int64_t lead = op == Op::lt ? 1 : 0;
  confine(a, {op == Op::eq ? right.lo : Expr(), right.hi ? right.hi - lead : Expr()});
  confine(b, {left.lo ? left.lo + lead : Expr(), op == Op::eq ? left.hi : Expr()});
}

/// Where one side is a coordinate that has been converted, as for a size of another type, and the other is fixed.
void IntervalFinder::assume_of_converted(Op op, const Expr& a, const Expr& b) {
  const bool is_first = varies(a);
  const Expr& converted = is_first ? a : b;
  const Expr& limit = is_first ? b : a;
  const Type type = a->type;
  if (varies(limit) || converted->op != Op::cast || !is_pure(a) || !is_pure(b) || size_of(type) < 4) return;
  const Expr& source = converted[0];
  if (source->type != Type::i32 && source->type != Type::index) return;
  Expr is_exact = boolean(true);
  const Expr value = source->type == Type::index ? source : unwrapped(source, is_exact);
  Expr bound;
  if (is_float(type)) {
    // Below 2^24 whole numbers are exact, and one that is rounded stays on its side of such a limit.
    is_exact = both(is_exact, lt(unary(Op::abs, limit), real(type, 1 << 24)));
    bound = cast(Type::index, cast(Type::i32, unary(is_first == (op == Op::lt) ? Op::ceil : Op::floor, limit)));
  } else if (is_signed(type)) {
    bound = cast(Type::index, clamp(limit, -(int64_t{1} << 32), int64_t{1} << 32));
  } else {
    const Expr half = integer(type, int64_t{1} << 31);
    bound = cast(Type::index, min(limit, half));
    // A negative coordinate becomes a number above any small limit.
    const Expr lowest = (*this)(value).lo;
    const bool stays_below = op == Op::eq || (is_first && op != Op::ne);
    is_exact = both(is_exact, stays_below ? lt(limit, half) : lowest ? le(index(0), lowest) : boolean(false));
    if (stays_below) assume_of_indices(Op::le, index(0) - value, is_exact);
  }
  assume_of_indices(op, is_first ? value - bound : bound - value, is_exact);
}

/// `gap op 0`, provided `is_exact`.
void IntervalFinder::assume_of_indices(Op op, const Expr& gap, const Expr& is_exact) {
  const Linear form(gap);
  if (form.overflowed() || (*this)(gap).inexact) return;
  if (op == Op::ne) return assume_not_zero(form, is_exact);
  const Linear slack = is_constant(is_exact, 1) ? Linear() : Linear(select(is_exact, index(0), index(far)));
  assume_at_most_zero(form.plus(op == Op::lt ? 1 : 0).minus(slack));
  if (op == Op::eq) assume_at_most_zero(form.times(-1).minus(slack));
}

void IntervalFinder::assume_at_most_zero(const Linear& form) {
  const Linear moving = varying_part(form);
  for (const auto& [atom, coefficient] : moving.terms()) {
    if (atom->op != (coefficient > 0 ? Op::max : Op::min) || atom->depth > max_choices_followed * 2) continue;
    for (const Expr& operand : atom->operands)
      assume_at_most_zero(form.without(atom).plus(Linear(operand), coefficient));
    break;
  }
  if (moving.terms().size() != 1) {
    if (const Expr least = of_sum(form).lo) conditions_.push_back(le(least, index(0)));
    constraints_.push_back(form);
    found_.clear();
    return;
  }
  const auto& [atom, slope] = moving.terms()[0];
  const Expr rest = form.without(atom).to_expr();
  const Expr limit = slope > 0 ? (index(0) - rest) / slope : (rest + (-slope - 1)) / -slope;
  confine(atom, slope > 0 ? Interval{{}, limit} : Interval{limit, {}});
  if (const auto divisor = atom->op == Op::div ? constant_divisor(atom) : std::nullopt;
      divisor && divisor <= largest_factor)
    assume_at_most_zero(Linear(slope > 0 ? atom[0] - (limit * *divisor + (*divisor - 1)) : limit * *divisor - atom[0]));
}

/// An interval can lose only a value at one of its ends.
void IntervalFinder::assume_not_zero(const Linear& form, const Expr& is_exact) {
  const Linear moving = varying_part(form);
  if (moving.terms().size() != 1 || std::abs(moving.terms()[0].coefficient) != 1) return;
  const auto& [atom, sign] = moving.terms()[0];
  const Expr hole = form.without(atom).times(-sign).to_expr();
  const Interval values = (*this)(atom);
  if (!values.is_bounded()) return;
  const auto past_hole = [&](const Expr& end, int64_t step) {
    return select(both(is_exact, eq(end, hole)), end + step, end);
  };
  confine(atom, {past_hole(values.lo, 1), past_hole(values.hi, -1)});
}

/// a is at most b. Unless the comparison that says so holds, either may be NaN instead.
void IntervalFinder::assume_ordered_floats(const Expr& a, const Expr& b, bool holds) {
  const Interval low = (*this)(a);
  const Interval high = (*this)(b);
  if (is_half(a->type) || low.inexact || high.inexact) return;
  if (holds || !high.nan) confine(a, {{}, high.hi});
  if (holds || !low.nan) confine(b, {low.lo, {}});
}

void IntervalFinder::confine(const Expr& e, const Interval& limits) {
  if (!varies(e)) return;
  const Interval narrower = common((*this)(e), limits);
  if (narrower.is_bounded() && !is_float(e->type) && !narrower.inexact)
    conditions_.push_back(le(narrower.lo, narrower.hi));
  variables_[e] = narrower;
  found_.clear();
}

/// An i32 as exact arithmetic. Adds to `is_exact` the condition that the two agree for all the variables' values.
Expr IntervalFinder::unwrapped(const Expr& e, Expr& is_exact) {
  if (e->op == Op::cast && e[0]->type == Type::index) return e[0];
  if (const auto value = constant_of(e)) return index(*value);
  const Linear form(e);
  const auto is_large = [](const LinearTerm& term) { return std::abs(term.coefficient) > largest_factor; };
  const bool is_atom = form.as_atom() != nullptr && *form.as_atom() == e;
  if (!varies(e) || (is_atom && e->op != Op::abs) || std::ranges::any_of(form.terms(), is_large) ||
      std::abs(form.constant()) > INT32_MAX)
    return cast(Type::index, e);
  Expr exact = index(form.constant());
  if (is_atom) {
    const Expr operand = unwrapped(e[0], is_exact);
    exact = max(operand, index(0) - operand);
  } else {
    for (const auto& [atom, coefficient] : form.terms()) exact = exact + unwrapped(atom, is_exact) * coefficient;
  }
  const Interval values = (*this)(exact);
  if (!values.is_bounded()) return cast(Type::index, e);
  is_exact = both(is_exact, fits(values, Type::i32));
  return exact;
}

// Operations.

Interval IntervalFinder::of_choice(const Expr& e) {
  if (e->bits == covers_both_sides || e[0]->has_approximations) return hull((*this)(e[1]), (*this)(e[2]));
  if (!varies(e[0])) return chosen(e[0], (*this)(e[1]), (*this)(e[2]));
  if (choices_followed_ == max_choices_followed) return hull((*this)(e[1]), (*this)(e[2]));
  const auto side = [&](bool holds) {
    IntervalFinder there(facts_, contents_, variables_, constraints_, rules_);
    there.choices_followed_ = choices_followed_ + 1;
    there.assume(e[0], holds);
    const Interval values = there(e[holds ? 1 : 2]);
    return std::pair(values, all_of(there.conditions_));
  };
  const auto [a, may_be_a] = side(true);
  const auto [b, may_be_b] = side(false);
  return chosen(may_be_a, chosen(may_be_b, hull(a, b), a), b);
}

/// Of an operation for which the plain rules have no bounds.
Interval IntervalFinder::of_unruly_integer(const Expr& e) {
  if (!is_integer(e->type) || size_of(e->type) > 4) return {};
  const auto is_small = [](const Expr& operand) {
    return std::abs(constant_of(operand).value_or(0)) <= largest_factor;
  };
  switch (e->op) {
    case Op::add: return unless_it_wraps(sum((*this)(e[0]), (*this)(e[1])), e->type);
    case Op::sub: return unless_it_wraps(difference((*this)(e[0]), (*this)(e[1])), e->type);
    case Op::neg: return unless_it_wraps(negated((*this)(e[0])), e->type);
    case Op::abs: return unless_it_wraps(absolute((*this)(e[0]), index(0)), e->type);
    case Op::div: return unless_it_wraps(of_quotient(e), e->type);
    case Op::mul:
      if (e->type == Type::u32 && !constant_of(e[1])) return {};  // its bounds could leave 64 bits
      return is_small(e[0]) && is_small(e[1]) ? unless_it_wraps(of_product(e), e->type) : Interval{};
    case Op::cast: return is_integer(e[0]->type) ? unless_it_wraps((*this)(e[0]), e->type) : Interval{};
    case Op::bit_not:
      return difference(Interval::point(is_signed(e->type) ? index(-1) : limits_of(e->type).hi), (*this)(e[0]));
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return of_bitwise(e);
    case Op::shift_left:
    case Op::shift_right: return of_shift(e);
    default: return {};
  }
}

Interval IntervalFinder::of_bitwise(const Expr& e) {
  Interval result;
  for (const size_t side : {0U, 1U}) {
    const Interval small = (*this)(e[side]);
    if (!small.is_bounded()) continue;
    const Interval values = with_small_operand(e->op, (*this)(e[1 - side]), small);
    result = common(result, chosen(le(index(0), small.lo), values, limits_of(e->type)));
  }
  return result;
}

Interval IntervalFinder::of_shift(const Expr& e) {
  constexpr int64_t longest = 30;
  const Interval amount = (*this)(e[1]);
  if (!amount.is_bounded()) return {};
  const Interval scale =
      map_ends(amount, [](const Expr& end) { return on_bits(Op::shift_left, index(1), clamp(end, 0, longest)); });
  const Interval exact = corners(e->op == Op::shift_left ? Op::mul : Op::div, (*this)(e[0]), scale);
  const Expr is_ordinary = both(le(index(0), amount.lo), le(amount.hi, index(longest)));
  return chosen(is_ordinary, unless_it_wraps(exact, e->type), limits_of(e->type));
}

}  // namespace weft::ir::loop
