// Conversions, selection and the math library.
#pragma once

#include <weft/lang/operators.hpp>

namespace weft {
namespace detail {

template <class A, class T>
concept Castable =
    Operand<A> && Scalar<T> && (std::is_pointer_v<T> ? PointsAs<A, T> : value_type_of<A> != Type::pointer);
template <class A, class T>
concept Saturable = Operand<A> && is_numeric(value_type_of<A>) && is_numeric(type_of<T>);
template <class A, class T>
concept SameSize = Operand<A> && Scalar<T> && ir::bits_of(value_type_of<A>) == ir::bits_of(type_of<T>);

/// The type of a choice among values: the one that is named, or else their mix.
template <class Named, class... A>
struct ChosenOf {
  using type = Named;
};
template <class... A>
struct ChosenOf<void, A...> : MixedOf<A...> {};
template <class Named, class... A>
using Chosen = typename ChosenOf<Named, A...>::type;

/// A variable, since a compiler would explain each part of a concept that fails.
template <class Named, class... A>
inline constexpr bool are_choosable = (std::is_void_v<Named> && HaveMixedType<A...>) || (Fits<A, Named> && ...);
template <class Named, class... A>
concept Choosable = are_choosable<Named, A...>;

/// Whether the operands are conditions and values in turn, and then one more value, and the values mix.
template <class Named, class... A>
constexpr bool are_choices() {
  using All = std::tuple<A...>;
  return sizeof...(A) % 2 == 1 && []<size_t... I>(std::index_sequence<I...>) {
    return (Condition<std::tuple_element_t<2 * I, All>> && ...) &&
           Choosable<Named, std::tuple_element_t<2 * I + 1, All>..., std::tuple_element_t<sizeof...(A) - 1, All>>;
  }(std::make_index_sequence<sizeof...(A) / 2>{});
}

/// Two numbers beside a float weight take its type.
template <class A, class B, class W>
using Lerped = std::conditional_t<!Staged<A> && !Staged<B> && ir::is_float(value_type_of<W>), MixedOf<A, B, W>,
                                  MixedOf<A, B>>::type;

template <class W, class A, class B>
concept Lerpable =
    Operands<A, B, W> && is_numeric(mixed_type<A, B>) &&
    (ir::is_float(type_of<Lerped<A, B, W>>) || sizeof(Lerped<A, B, W>) <= 4) &&
    (ir::is_float(value_type_of<W>) ||
     (Staged<W> ? ir::is_unsigned(value_type_of<W>) && sizeof(ValueType<W>) <= 4 : ir::is_integer(value_type_of<W>)));

/// Twice as wide as the operands, and signed if either is. `Type{}` if there is none.
template <class A, class B>
constexpr Type product_type() {
  const Type mixed = mixed_type<A, B>;
  if (ir::is_float(mixed)) return mixed == Type::f64 ? Type{} : mixed == Type::f32 ? Type::f64 : Type::f32;
  if (ir::is_integer(mixed))
    return ir::size_of(mixed) == 8 ? Type{} : ir::integer_type(ir::is_signed(mixed), 2 * ir::size_of(mixed));
  constexpr size_t widest = sizeof(ValueType<A>) > sizeof(ValueType<B>) ? sizeof(ValueType<A>) : sizeof(ValueType<B>);
  return IntegerOperand<A> && IntegerOperand<B> && widest < 8 ? ir::integer_type(true, 2 * widest) : Type{};
}
template <class B, class A>
concept Widenable = Operands<A, B> && product_type<A, B>() != Type{};

/// `op` is cast, saturating_cast or reinterpret.
WEFT_API NodePtr convert(Op op, Type to, const Term& value, const Location& where);
WEFT_API NodePtr mux(Type type, const Index& index, Terms values);
WEFT_API NodePtr clamp(Type type, const Term& value, const Term& low, const Term& high);
WEFT_API NodePtr lerp(Type type, const Term& a, const Term& b, Type weight_type, const Term& weight);
/// `mixed` is the type that the operands take first, or `Type{}` if they have none in common.
WEFT_API NodePtr widening(Op op, Type result, Type mixed, const Term& a, const Term& b);
/// `op` is div or mod.
WEFT_API NodePtr round_to_zero(Op op, Type type, const Term& a, const Term& b);
WEFT_API NodePtr random_float(const Index& seed);
WEFT_API NodePtr random_uint(const Index& seed);

/// The type in which a float function of several steps is computed, so that a 16-bit result is rounded once.
template <class T>
using AtLeastFloat = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T, class Values>
Expr<T> mux_of(const Index& index, const Values& values) {
  std::vector<Term> terms;
  // NOLINTNEXTLINE(performance-inefficient-vector-operation): a range need not know its size
  for (const auto& value : values) terms.push_back(term(value));
  return wrap<T>(mux(type_of<T>, index, terms));
}

/// Stages `op` from left to right.
template <class T, class A, class B, class... More>
Expr<T> chain(Op op, const A& a, const B& b, const More&... more) {
  Expr<T> result = stage<T>(op, a, b);
  ((result = stage<T>(op, result, more)), ...);
  return result;
}

/// Compares a magnitude with infinity, which is given as bits since the host may be built with -ffast-math.
template <class T>
Expr<bool> compare_with_infinity(Op op, const Expr<T>& magnitude) {
  return wrap<bool>(combine(op, Type::boolean, type_of<T>, {term(magnitude), {nullptr, Type::f32, 0x7F800000}}));
}

}  // namespace detail

// Conversions.

/// Integers wrap. A float is truncated and clamped to an integer type's range, and NaN gives 0.
template <class T, detail::Castable<T> A>
Expr<T> cast(const A& a, ir::Location where = ir::Location::current()) {
  return detail::wrap<T>(detail::convert(ir::Op::cast, detail::type_of<T>, detail::term(a), where));
}

/// Clamps to the finite range of T. NaN gives 0.
template <class T, detail::Saturable<T> A>
Expr<T> saturating_cast(const A& a, ir::Location where = ir::Location::current()) {
  return detail::wrap<T>(detail::convert(ir::Op::saturating_cast, detail::type_of<T>, detail::term(a), where));
}

/// The same bits, as another type of the same width.
template <class T, detail::SameSize<T> A>
Expr<T> reinterpret(const A& a, ir::Location where = ir::Location::current()) {
  return detail::wrap<T>(detail::convert(ir::Op::reinterpret, detail::type_of<T>, detail::term(a), where));
}

// Selection.

/// `select(c, a, b)`, or `select(c1, a, c2, b, ..., otherwise)`. Every side may be evaluated.
template <class T = void, detail::Condition C, class A, class B>
  requires detail::Operands<C, A, B> && detail::Choosable<T, A, B>
auto select(const C& condition, const A& if_true, const B& if_false) {
  return detail::stage<detail::Chosen<T, A, B>>(ir::Op::select, condition, if_true, if_false);
}

template <class T = void, class C, class A, class D, class B, class... More>
  requires(detail::Operands<C, A, D, B, More...> && detail::are_choices<T, C, A, D, B, More...>())
auto select(const C& condition, const A& if_true, const D& next, const B& if_next, const More&... more) {
  // The values are the operands at odd places, and the last. Mixing them at once lets a number take any one's type.
  using All = std::tuple<C, A, D, B, More...>;
  constexpr size_t last = std::tuple_size_v<All> - 1;
  return [&]<size_t... I>(std::index_sequence<I...>) {
    using Result = detail::Chosen<T, std::tuple_element_t<2 * I + 1, All>..., std::tuple_element_t<last, All>>;
    return select<Result>(condition, if_true, select<Result>(Expr<bool>(next), if_next, more...));
  }(std::make_index_sequence<last / 2>{});
}

template <detail::Condition C, detail::StagedTuple A, detail::StagedTuple B>
auto select(const C& condition, const A& if_true, const B& if_false) {
  static_assert(std::tuple_size_v<A> == std::tuple_size_v<B>, "weft: select needs tuples of one size");
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return Tuple(select(condition, if_true.template get<I>(), if_false.template get<I>())...);
  }(std::make_index_sequence<std::tuple_size_v<A>>{});
}

/// The value at `index`, counted from 0, or the last one if there is none there.
template <class T = void, class A, class... More>
  requires detail::Choosable<T, A, More...>
auto mux(const detail::Index& index, const A& first, const More&... more) {
  using Result = detail::Chosen<T, A, More...>;
  return detail::wrap<Result>(
      detail::mux(detail::type_of<Result>, index, {{detail::term(first), detail::term(more)...}}));
}

template <class T = void, class Values>
  requires(!detail::Operand<Values> && detail::Choosable<T, typename Values::value_type>)
auto mux(const detail::Index& index, const Values& values) {
  return detail::mux_of<detail::Chosen<T, typename Values::value_type>>(index, values);
}

template <class T = void, class A>
  requires(std::is_void_v<T> && detail::Operand<A>)
auto mux(const detail::Index& index, std::initializer_list<A> values) {
  return mux<T, std::initializer_list<A>>(index, values);
}

/// Naming the type lets the list hold operands of different kinds.
template <detail::Scalar T>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<std::type_identity_t<T>>> values) {
  return mux<T, std::initializer_list<Expr<T>>>(index, values);
}

// C++ deduces nothing from a list of different kinds, such as {x, x + 1, 0}, so each type has an overload. The first
// template parameter keeps these out of calls that name a type.

template <int = 0, class T = bool>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<bool>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = int8_t>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<int8_t>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = int16_t>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<int16_t>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = int32_t>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<int32_t>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = int64_t>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<int64_t>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = uint8_t>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<uint8_t>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = uint16_t>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<uint16_t>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = uint32_t>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<uint32_t>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = uint64_t>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<uint64_t>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = f16>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<f16>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = bf16>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<bf16>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = float>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<float>> values) {
  return detail::mux_of<T>(index, values);
}
template <int = 0, class T = double>
Expr<T> mux(const detail::Index& index, std::initializer_list<Expr<double>> values) {
  return detail::mux_of<T>(index, values);
}

template <class A, detail::Numeric<A> B>
auto min(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::min, a, b);
}
template <class A, detail::Numeric<A> B>
auto max(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::max, a, b);
}

template <class A, class B, class C, class... More>
  requires detail::Numeric<A, B, C, More...>
auto min(const A& a, const B& b, const C& c, const More&... more) {
  return detail::chain<detail::Mixed<A, B, C, More...>>(ir::Op::min, a, b, c, more...);
}
template <class A, class B, class C, class... More>
  requires detail::Numeric<A, B, C, More...>
auto max(const A& a, const B& b, const C& c, const More&... more) {
  return detail::chain<detail::Mixed<A, B, C, More...>>(ir::Op::max, a, b, c, more...);
}

/// `min(max(a, low), high)`
template <class A, class Low, detail::Numeric<A, Low> High>
auto clamp(const A& a, const Low& low, const High& high) {
  using T = detail::Mixed<A, Low, High>;
  return detail::wrap<T>(detail::clamp(detail::type_of<T>, detail::term(a), detail::term(low), detail::term(high)));
}

// With operands of one type, std's overloads would be more specialized than those above. These are as specialized, and
// more constrained.

template <class A>
  requires detail::Numeric<A>
auto min(const A& a, const A& b) {
  return weft::min<A, A>(a, b);
}
template <class A>
  requires detail::Numeric<A>
auto max(const A& a, const A& b) {
  return weft::max<A, A>(a, b);
}
template <class A, class C>
  requires detail::Numeric<A, C>
auto min(const A& a, const A& b, C c) {  // NOLINT(performance-unnecessary-value-param): as std's comparator is
  return detail::chain<detail::Mixed<A, C>>(ir::Op::min, a, b, c);
}
template <class A, class C>
  requires detail::Numeric<A, C>
auto max(const A& a, const A& b, C c) {  // NOLINT(performance-unnecessary-value-param): as std's comparator is
  return detail::chain<detail::Mixed<A, C>>(ir::Op::max, a, b, c);
}
template <class A>
  requires detail::Numeric<A>
auto clamp(const A& a, const A& low, const A& high) {
  return weft::clamp<A, A, A>(a, low, high);
}

/// The value itself: loops are partitioned without hints. The parentheses keep a macro of this name away.
template <detail::Operands A>
Expr<detail::ValueType<A>>(likely)(const A& a) {
  return a;
}

// Integers and floats.

/// Keeps the type, so the lowest integer wraps to itself.
template <detail::Numeric A>
auto abs(const A& a) {
  using T = detail::Mixed<A>;
  return std::is_unsigned_v<T> ? Expr<T>(a) : detail::stage<T>(ir::Op::abs, a);
}

/// The distance between two values. Of integers, it is unsigned and exact.
template <class A, detail::Numeric<A> B>
auto absd(const A& a, const B& b) {
  using T = detail::Mixed<A, B>;
  using Result = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;
  return detail::stage<Result, T>(ir::Op::absd, a, b);
}

/// From `a` to `b`, as a float weight goes from 0 to 1, or an unsigned one from 0 to its type's maximum.
template <class A, class B, detail::Lerpable<A, B> W>
auto lerp(const A& a, const B& b, const W& weight) {
  using T = detail::Lerped<A, B, W>;
  constexpr ir::Type type = detail::type_of<T>;
  constexpr ir::Type weight_type = detail::Staged<W>                        ? detail::value_type_of<W>
                                   : ir::is_float(type)                     ? type
                                   : ir::is_float(detail::value_type_of<W>) ? detail::value_type_of<W>
                                                                            : ir::integer_type(false, sizeof(T));
  return detail::wrap<T>(detail::lerp(type, detail::term(a), detail::term(b), weight_type, detail::term(weight)));
}

/// The exact product, in a type twice as wide.
template <class A, detail::Widenable<A> B>
auto widening_mul(const A& a, const B& b) {
  constexpr ir::Type type = detail::product_type<A, B>();
  return detail::wrap<detail::CppType<type>>(
      detail::widening(ir::Op::mul, type, detail::mixed_type<A, B>, detail::term(a), detail::term(b)));
}
/// The sum, in the type that `widening_mul` gives.
template <class A, detail::Widenable<A> B>
auto widening_add(const A& a, const B& b) {
  constexpr ir::Type type = detail::product_type<A, B>();
  return detail::wrap<detail::CppType<type>>(
      detail::widening(ir::Op::add, type, detail::mixed_type<A, B>, detail::term(a), detail::term(b)));
}
/// The difference, in a signed type twice as wide.
template <class A, detail::Widenable<A> B>
auto widening_sub(const A& a, const B& b) {
  constexpr ir::Type wide = detail::product_type<A, B>();
  constexpr ir::Type type = ir::is_float(wide) ? wide : ir::integer_type(true, ir::size_of(wide));
  return detail::wrap<detail::CppType<type>>(
      detail::widening(ir::Op::sub, type, detail::mixed_type<A, B>, detail::term(a), detail::term(b)));
}

// Integers. No step inside these overflows.

template <detail::Integers A>
auto popcount(const A& a) {
  return detail::stage<detail::Mixed<A>>(ir::Op::popcount, a);
}
/// Of 0, each gives the type's width.
template <detail::Integers A>
auto count_leading_zeros(const A& a) {
  return detail::stage<detail::Mixed<A>>(ir::Op::count_leading_zeros, a);
}
template <detail::Integers A>
auto count_trailing_zeros(const A& a) {
  return detail::stage<detail::Mixed<A>>(ir::Op::count_trailing_zeros, a);
}
/// As C++'s `/` and `%`, but a divisor of 0 gives 0, and `lowest / -1` wraps.
template <class A, detail::Integers<A> B>
auto div_round_to_zero(const A& a, const B& b) {
  using T = detail::Mixed<A, B>;
  return detail::wrap<T>(detail::round_to_zero(ir::Op::div, detail::type_of<T>, detail::term(a), detail::term(b)));
}
template <class A, detail::Integers<A> B>
auto mod_round_to_zero(const A& a, const B& b) {
  using T = detail::Mixed<A, B>;
  return detail::wrap<T>(detail::round_to_zero(ir::Op::mod, detail::type_of<T>, detail::term(a), detail::term(b)));
}
template <class A, detail::Integers<A> B>
auto saturating_add(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::saturating_add, a, b);
}
template <class A, detail::Integers<A> B>
auto saturating_sub(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::saturating_sub, a, b);
}
template <class A, detail::Integers<A> B>
auto halving_add(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::halving_add, a, b);
}
template <class A, detail::Integers<A> B>
auto rounding_halving_add(const A& a, const B& b) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::rounding_halving_add, a, b);
}
template <class A, detail::Shiftable<A> B>
auto rounding_shift_right(const A& a, const B& b) {
  return detail::stage<detail::ValueType<A>>(ir::Op::rounding_shift_right, a, b);
}
template <class A, detail::Integers<A> B, detail::IntegerOperand Amount>
auto rounding_mul_shift_right(const A& a, const B& b, const Amount& amount) {
  return detail::stage<detail::Mixed<A, B>>(ir::Op::rounding_mul_shift_right, a, b, amount);
}

// Floats. An integer operand becomes a `float`.

template <detail::Numeric A>
auto sqrt(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::sqrt, a);
}
template <detail::Numeric A>
auto exp(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::exp, a);
}
template <detail::Numeric A>
auto log(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::log, a);
}
template <detail::Numeric A>
auto sin(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::sin, a);
}
template <detail::Numeric A>
auto cos(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::cos, a);
}
template <detail::Numeric A>
auto tan(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::tan, a);
}
template <detail::Numeric A>
auto tanh(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::tanh, a);
}
template <detail::Numeric A>
auto erf(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::erf, a);
}
template <detail::Numeric A>
auto exp2(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::exp2, a);
}
template <detail::Numeric A>
auto expm1(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::expm1, a);
}
template <detail::Numeric A>
auto log2(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::log2, a);
}
template <detail::Numeric A>
auto log1p(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::log1p, a);
}
template <detail::Numeric A>
auto cbrt(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::cbrt, a);
}
template <detail::Numeric A>
auto asin(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::asin, a);
}
template <detail::Numeric A>
auto acos(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::acos, a);
}
template <detail::Numeric A>
auto sinh(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::sinh, a);
}
template <detail::Numeric A>
auto cosh(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::cosh, a);
}
template <detail::Numeric A>
auto asinh(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::asinh, a);
}
template <detail::Numeric A>
auto acosh(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::acosh, a);
}
template <detail::Numeric A>
auto atanh(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::atanh, a);
}
template <detail::Numeric A>
auto erfc(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::erfc, a);
}
template <detail::Numeric A>
auto floor(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::floor, a);
}
template <detail::Numeric A>
auto ceil(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::ceil, a);
}
template <detail::Numeric A>
auto trunc(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::trunc, a);
}
/// Ties go to even.
template <detail::Numeric A>
auto round(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::round, a);
}
/// `a - trunc(a)`, which is negative for a negative `a`.
template <detail::Numeric A>
auto fract(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::fract, a);
}
/// `1 / a`. A processor's estimate would differ between scalars and vectors, so none is used.
template <detail::Numeric A>
auto fast_inverse(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::div, 1, a);
}
/// `1 / sqrt(a)`
template <detail::Numeric A>
auto fast_inverse_sqrt(const A& a) {
  using T = detail::Real<A>;
  return weft::cast<T>(weft::fast_inverse(detail::stage<detail::AtLeastFloat<T>>(ir::Op::sqrt, a)));
}
template <class A, detail::Numeric<A> B>
auto pow(const A& a, const B& b) {
  return detail::stage<detail::Real<A, B>>(ir::Op::pow, a, b);
}
template <class A, detail::Numeric<A> B>
auto atan2(const A& a, const B& b) {
  return detail::stage<detail::Real<A, B>>(ir::Op::atan2, a, b);
}
template <detail::Numeric A>
auto atan(const A& a) {
  return detail::stage<detail::Real<A>>(ir::Op::atan2, a, 1);
}
/// `sqrt(a * a + b * b)`, in at least a `float`. It overflows or underflows only where the result does.
template <class A, detail::Numeric<A> B>
auto hypot(const A& a, const B& b) {
  using T = detail::Real<A, B>;
  return weft::cast<T>(detail::stage<detail::AtLeastFloat<T>>(ir::Op::hypot, a, b));
}
/// `a * b + c`, rounded once.
template <class A, class B, detail::Numeric<A, B> C>
auto fma(const A& a, const B& b, const C& c) {
  return detail::stage<detail::Real<A, B, C>>(ir::Op::fma, a, b, c);
}
template <detail::Numeric A>
Expr<bool> is_nan(const A& a) {
  return detail::stage<bool, detail::Real<A>>(ir::Op::is_nan, a);
}
template <detail::Numeric A>
Expr<bool> is_inf(const A& a) {
  return detail::compare_with_infinity(ir::Op::eq, detail::stage<detail::Real<A>>(ir::Op::abs, a));
}
template <detail::Numeric A>
Expr<bool> is_finite(const A& a) {
  return detail::compare_with_infinity(ir::Op::lt, detail::stage<detail::Real<A>>(ir::Op::abs, a));
}

/// Uniform in [0, 1): a hash of the seed and of the variables of the definition that it is used in.
/// An inline reduction is a definition of its own, over the Vars in its operand. Each call of this function gives an
/// independent stream.
inline Expr<float> random_float(const detail::Index& seed = 0) {
  return detail::wrap<float>(detail::random_float(seed));
}
/// The same, over every value of the type.
inline Expr<uint32_t> random_uint(const detail::Index& seed = 0) {
  return detail::wrap<uint32_t>(detail::random_uint(seed));
}
inline Expr<int32_t> random_int(const detail::Index& seed = 0) { return cast<int32_t>(weft::random_uint(seed)); }

}  // namespace weft
