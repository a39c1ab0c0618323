// Divisions that round towards zero, in terms of the Euclidean ones. The front end and the script reader share these.
//
// They have no operation of their own, so that all that is known of `/` and `%` serves them too. Each is written so
// that no step overflows, and so that the intervals of its parts give a tight one for the whole.
//
// `apply(op, a, b)` makes an operation on two values of one type, and `number(n)` a constant of that type.
#pragma once

#include <weft/ir/op.hpp>

namespace weft::ir {

/// |b| - 1, or 0 for a divisor of 0.
template <class Value, class Apply, class Number>
Value largest_remainder(const Value& b, const Apply& apply, const Number& number) {
  const Value if_positive = apply(Op::sub, apply(Op::max, b, number(1)), number(1));
  return apply(Op::max, if_positive, apply(Op::sub, number(-1), b));
}

/// Of signed integers. A negative dividend first moves up by the largest remainder, but not past 0.
template <class Value, class Apply, class Number>
Value quotient_to_zero(const Value& a, const Value& b, const Apply& apply, const Number& number) {
  const Value step = largest_remainder(b, apply, number);
  const Value raised = apply(Op::add, apply(Op::min, a, apply(Op::sub, number(0), step)), step);
  return apply(Op::div, apply(Op::max, a, raised), b);
}

/// Of signed integers. The remainders of a negative dividend end at 0, where those of any other start.
template <class Value, class Apply, class Number>
Value remainder_to_zero(const Value& a, const Value& b, const Apply& apply, const Number& number) {
  const Value minus_one_if_negative = apply(Op::min, apply(Op::max, a, number(-1)), number(0));
  const Value least = apply(Op::mul, minus_one_if_negative, largest_remainder(b, apply, number));
  return apply(Op::add, apply(Op::mod, apply(Op::sub, a, least), b), least);
}

/// `op` is div or mod.
template <class Value, class Apply, class Number>
Value round_to_zero(Op op, const Value& a, const Value& b, const Apply& apply, const Number& number) {
  if (is_unsigned(a->type)) return apply(op, a, b);
  return op == Op::div ? quotient_to_zero(a, b, apply, number) : remainder_to_zero(a, b, apply, number);
}

}  // namespace weft::ir
