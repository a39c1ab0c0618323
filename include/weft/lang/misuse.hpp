// Deleted overloads, which turn a type error into one short diagnostic in the user's file. The compiler quotes the line
// of the overload, so its comment says what to do.
#pragma once

#include <weft/lang/effects.hpp>
#include <weft/lang/math.hpp>

namespace weft {
namespace detail {

template <class... A>
concept NotNumeric = Operands<A...> && !Numeric<A...>;
template <class... A>
concept NotIntegers = Operands<A...> && !Integers<A...>;
template <class... A>
concept NotMixable = Operands<A...> && !Mixable<A...>;
template <class... A>
concept NotBooleans = Operands<A...> && !Booleans<A...>;
template <class... A>
concept NotBitwise = Operands<A...> && !Bitwise<A...>;
template <class Amount, class A>
concept NotShiftable = Operands<A, Amount> && !Shiftable<Amount, A>;

}  // namespace detail

template <class A, detail::NotNumeric<A> B>
void operator+(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void operator-(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void operator*(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void operator/(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void operator%(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void operator<(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void operator<=(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void operator>(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void operator>=(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void min(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void max(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void absd(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void pow(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void atan2(const A&, const B&) = delete;  // these types do not mix as numbers: cast one
template <class A, detail::NotNumeric<A> B>
void hypot(const A&, const B&) = delete;  // these types do not mix as numbers: cast one

template <class A, detail::NotMixable<A> B>
void operator==(const A&, const B&) = delete;  // these types do not mix: cast one
template <class A, detail::NotMixable<A> B>
void operator!=(const A&, const B&) = delete;  // these types do not mix: cast one
template <class A, detail::NotBooleans<A> B>
void operator&&(const A&, const B&) = delete;  // both sides must be bool: compare with 0
template <class A, detail::NotBooleans<A> B>
void operator||(const A&, const B&) = delete;  // both sides must be bool: compare with 0
template <class A, detail::NotBitwise<A> B>
void operator&(const A&, const B&) = delete;  // needs two bools, or integers that mix: cast one
template <class A, detail::NotBitwise<A> B>
void operator|(const A&, const B&) = delete;  // needs two bools, or integers that mix: cast one
template <class A, detail::NotBitwise<A> B>
void operator^(const A&, const B&) = delete;  // needs two bools, or integers that mix: cast one
template <class A, detail::NotShiftable<A> B>
void operator<<(const A&, const B&) = delete;  // both sides must be integers
template <class A, detail::NotShiftable<A> B>
void operator>>(const A&, const B&) = delete;  // both sides must be integers
template <class A, detail::NotShiftable<A> B>
void rounding_shift_right(const A&, const B&) = delete;  // both sides must be integers
template <class A, detail::NotIntegers<A> B>
void saturating_add(const A&, const B&) = delete;  // needs integers that mix: cast one
template <class A, detail::NotIntegers<A> B>
void saturating_sub(const A&, const B&) = delete;  // needs integers that mix: cast one
template <class A, detail::NotIntegers<A> B>
void halving_add(const A&, const B&) = delete;  // needs integers that mix: cast one
template <class A, detail::NotIntegers<A> B>
void rounding_halving_add(const A&, const B&) = delete;  // needs integers that mix: cast one
template <class A, detail::NotIntegers<A> B>
void div_round_to_zero(const A&, const B&) = delete;  // needs integers that mix: cast one
template <class A, detail::NotIntegers<A> B>
void mod_round_to_zero(const A&, const B&) = delete;  // needs integers that mix: cast one

template <detail::NotNumeric A>
void operator-(const A&) = delete;  // needs a number: cast it
template <detail::NotBooleans A>
void operator!(const A&) = delete;  // needs a bool: compare with 0
template <detail::NotBitwise A>
void operator~(const A&) = delete;  // needs an integer or a bool
template <detail::NotIntegers A>
void popcount(const A&) = delete;  // needs an integer
template <detail::NotIntegers A>
void count_leading_zeros(const A&) = delete;  // needs an integer
template <detail::NotIntegers A>
void count_trailing_zeros(const A&) = delete;  // needs an integer

template <class A, class Low, detail::NotNumeric<A, Low> High>
void clamp(const A&, const Low&, const High&) = delete;  // no one of these types holds the other two: cast

template <class T = void, class C, class A, class B>
  requires(detail::Operands<C, A, B> && !(detail::Condition<C> && detail::Choosable<T, A, B>))
void select(const C&, const A&, const B&) = delete;  // needs a bool, then two values whose types mix: cast one

template <class T = void, class... A>
  requires(sizeof...(A) > 3 && detail::Operands<A...> && !detail::are_choices<T, A...>())
void select(const A&...) = delete;  // needs bools and values in turn, then a last value; the values must mix: cast

template <class T = void, detail::Operand A, detail::Operand... More>
  requires(!detail::Choosable<T, A, More...>)
void mux(const detail::Index&, const A&, const More&...) = delete;  // no one of these types holds the others: cast

template <class... A>
  requires(sizeof...(A) > 2 && detail::NotNumeric<A...>)
void min(const A&...) = delete;  // no one of these types holds the others: cast
template <class... A>
  requires(sizeof...(A) > 2 && detail::NotNumeric<A...>)
void max(const A&...) = delete;  // no one of these types holds the others: cast

template <class A, class B, class W>
  requires(detail::Operands<A, B, W> && !detail::Lerpable<W, A, B>)
void lerp(const A&, const B&, const W&) = delete;  // needs ends that mix, no 64-bit integer, a float or unsigned weight

template <class A, class B>
  requires(detail::Operands<A, B> && !detail::Widenable<B, A>)
void widening_mul(const A&, const B&) = delete;  // needs numbers of at most 32 bits
template <class A, class B>
  requires(detail::Operands<A, B> && !detail::Widenable<B, A>)
void widening_add(const A&, const B&) = delete;  // needs numbers of at most 32 bits
template <class A, class B>
  requires(detail::Operands<A, B> && !detail::Widenable<B, A>)
void widening_sub(const A&, const B&) = delete;  // needs numbers of at most 32 bits

template <class T, detail::Operand A>
  requires(!detail::Castable<A, T>)
void cast(const A&) = delete;  // a pointer and a number convert only by reinterpret

template <class T, detail::Operand A>
  requires(!detail::Saturable<A, T>)
void saturating_cast(const A&) = delete;  // needs integers or floats

template <class T, detail::Operand A>
  requires(!detail::SameSize<A, T>)
void reinterpret(const A&) = delete;  // the two types must have the same width

template <detail::Operand C, class... A>
  requires(!detail::Condition<C> && (detail::Staged<C> || ... || detail::Staged<A>))
void print_when(const C&, const A&...) = delete;  // the condition must be a bool: compare with 0

}  // namespace weft
