// The operators on staged values. misuse.hpp has the overloads that refuse the wrong types.
#pragma once

#include <weft/lang/expr.hpp>

namespace weft {

// Arithmetic. Integers wrap, division is Euclidean, and a divisor of 0 gives 0.

template <class A, detail::Numeric<A> B>
auto operator+(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::add, a, b);
}
template <class A, detail::Numeric<A> B>
auto operator-(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::sub, a, b);
}
template <class A, detail::Numeric<A> B>
auto operator*(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::mul, a, b);
}
template <class A, detail::Numeric<A> B>
auto operator/(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::div, a, b);
}
template <class A, detail::Numeric<A> B>
auto operator%(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::mod, a, b);
}
template <detail::Numeric A>
auto operator-(const A& a) {
  return detail::stage<detail::Mixed<A>>(ir::Op::neg, a);
}
template <detail::Numeric A>
auto operator+(const A& a) {
  return Expr<detail::Mixed<A>>(a);
}

// Comparisons.

template <class A, detail::Mixable<A> B>
Expr<bool> operator==(const A& a, const B& b) {
  return detail::stage<bool, detail::Mixed<A, B>>(ir::Op::eq, a, b);
}
template <class A, detail::Mixable<A> B>
Expr<bool> operator!=(const A& a, const B& b) {
  return detail::stage<bool, detail::Mixed<A, B>>(ir::Op::ne, a, b);
}
template <class A, detail::Numeric<A> B>
Expr<bool> operator<(const A& a, const B& b) {
  return detail::stage<bool, detail::Mixed<A, B>>(ir::Op::lt, a, b);
}
template <class A, detail::Numeric<A> B>
Expr<bool> operator<=(const A& a, const B& b) {
  return detail::stage<bool, detail::Mixed<A, B>>(ir::Op::le, a, b);
}
template <class A, detail::Numeric<A> B>
Expr<bool> operator>(const A& a, const B& b) {
  return detail::stage<bool, detail::Mixed<A, B>>(ir::Op::lt, b, a);
}
template <class A, detail::Numeric<A> B>
Expr<bool> operator>=(const A& a, const B& b) {
  return detail::stage<bool, detail::Mixed<A, B>>(ir::Op::le, b, a);
}

// Logic. Both operands are evaluated.

template <class A, detail::Booleans<A> B>
Expr<bool> operator&&(const A& a, const B& b) {
  return detail::stage<bool>(ir::Op::bit_and, a, b);
}
template <class A, detail::Booleans<A> B>
Expr<bool> operator||(const A& a, const B& b) {
  return detail::stage<bool>(ir::Op::bit_or, a, b);
}
template <detail::Booleans A>
auto operator!(const A& a) {
  return detail::stage<bool>(ir::Op::bit_not, a);
}

// Bits.

template <class A, detail::Bitwise<A> B>
auto operator&(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::bit_and, a, b);
}
template <class A, detail::Bitwise<A> B>
auto operator|(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::bit_or, a, b);
}
template <class A, detail::Bitwise<A> B>
auto operator^(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::bit_xor, a, b);
}
template <detail::Bitwise A>
auto operator~(const A& a) {
  return detail::stage<detail::Mixed<A>>(ir::Op::bit_not, a);
}
template <class A, detail::Shiftable<A> B>
auto operator<<(const A& a, const B& b) {
  return detail::stage<detail::ValueType<A>>(ir::Op::shift_left, a, b);
}
template <class A, detail::Shiftable<A> B>
auto operator>>(const A& a, const B& b) {
  return detail::stage<detail::ValueType<A>>(ir::Op::shift_right, a, b);
}

// `e += b` is `e = e + b`, and likewise for the others.

template <class T, detail::Fits<T> B>
Expr<T>& operator+=(Expr<T>& e, const B& b) {
  return e = e + b;
}
template <class T, detail::Fits<T> B>
Expr<T>& operator-=(Expr<T>& e, const B& b) {
  return e = e - b;
}
template <class T, detail::Fits<T> B>
Expr<T>& operator*=(Expr<T>& e, const B& b) {
  return e = e * b;
}
template <class T, detail::Fits<T> B>
Expr<T>& operator/=(Expr<T>& e, const B& b) {
  return e = e / b;
}
template <class T, detail::Fits<T> B>
Expr<T>& operator%=(Expr<T>& e, const B& b) {
  return e = e % b;
}
template <class T, detail::Fits<T> B>
Expr<T>& operator&=(Expr<T>& e, const B& b) {
  return e = e & b;
}
template <class T, detail::Fits<T> B>
Expr<T>& operator|=(Expr<T>& e, const B& b) {
  return e = e | b;
}
template <class T, detail::Fits<T> B>
Expr<T>& operator^=(Expr<T>& e, const B& b) {
  return e = e ^ b;
}
template <class T, detail::IntegerOperand B>
Expr<T>& operator<<=(Expr<T>& e, const B& b) {
  return e = e << b;
}
template <class T, detail::IntegerOperand B>
Expr<T>& operator>>=(Expr<T>& e, const B& b) {
  return e = e >> b;
}

}  // namespace weft
