// The type rules of the language, as concepts.
#pragma once

#include <weft/detail/scalar_type.hpp>

#include <initializer_list>
#include <tuple>

namespace weft::detail {

using ir::Type;

/// The language's type for a C++ number or a staged value.
template <class A>
struct ValueTypeOf {
  using type = A;
};
template <Staged A>
struct ValueTypeOf<A> {
  using type = typename A::staged_type;
};
template <class A>
  requires(std::is_enum_v<A> && std::is_convertible_v<A, int>)
struct ValueTypeOf<A> {
  using type = std::underlying_type_t<A>;
};
template <>
struct ValueTypeOf<std::nullptr_t> {
  using type = void*;
};
template <class A>
using ValueType = typename ValueTypeOf<A>::type;

template <class A>
inline constexpr Type value_type_of = type_of<ValueType<A>>;

/// A staged value, or a C++ number or pointer.
template <class A>
concept Operand = Scalar<ValueType<A>>;

template <Type T>
using CppType = std::tuple_element_t<static_cast<size_t>(T),
                                     std::tuple<void, bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t,
                                                uint32_t, uint64_t, f16, bf16, float, double, const void*>>;

constexpr bool is_numeric(Type type) { return ir::is_integer(type) || ir::is_float(type); }

/// Whether mixing the two types gives `to`.
constexpr bool widens(Type from, Type to) {
  if (from == to) return true;
  if (!is_numeric(from) || !is_numeric(to)) return false;
  if (ir::is_float(from) != ir::is_float(to)) return ir::is_float(to);
  return ir::size_of(from) < ir::size_of(to) && (ir::is_unsigned(from) || !ir::is_unsigned(to));
}

/// Whether a C++ number can take the type `to`, if its value fits.
constexpr bool adapts(Type number, Type to) {
  if (number == Type::pointer || to == Type::pointer) return number == to;
  return !ir::is_float(number) || ir::is_float(to);
}

struct OperandKind {
  Type type;
  bool staged;
};

/// The type of a staged operand that every other operand can take; failing that, of such a number; or `Type{}`.
constexpr Type mix(std::initializer_list<OperandKind> operands) {
  bool any_staged = false;
  for (const OperandKind& candidate : operands) {
    bool holds_all = candidate.staged;
    for (const OperandKind& other : operands) holds_all &= (other.staged ? widens : adapts)(other.type, candidate.type);
    if (holds_all) return candidate.type;
    any_staged |= candidate.staged;
  }
  for (const OperandKind& candidate : operands) {
    bool holds_all = !candidate.staged && (!any_staged || ir::is_float(candidate.type));
    for (const OperandKind& other : operands) holds_all &= widens(other.type, candidate.type);
    if (holds_all) return candidate.type;
  }
  return Type{};
}

template <class... A>
inline constexpr Type mixed_type = mix({OperandKind{value_type_of<A>, Staged<A>}...});

template <class... A>
struct MixedOf {
  using type = CppType<mixed_type<A...>>;
};
/// Pointers keep what they point to.
template <class... A>
  requires(mixed_type<A...> == Type::pointer)
struct MixedOf<A...> : std::common_type<std::conditional_t<std::is_null_pointer_v<A>, A, ValueType<A>>...> {};
template <class... A>
using Mixed = typename MixedOf<A...>::type;

/// The math functions take an integer as a float.
template <class... A>
using Real = std::conditional_t<ir::is_float(mixed_type<A...>), Mixed<A...>, float>;

/// The operands of a staged operation. Everything in `weft` that plain C++ also has a name for asks this first.
template <class... A>
concept Operands = (Staged<A> || ...) && (Operand<A> && ...);

template <class... A>
concept HaveMixedType = (Operand<A> && ...) && mixed_type<A...> != Type{} && requires { typename Mixed<A...>; };

template <class... A>
concept Mixable = Operands<A...> && HaveMixedType<A...>;
template <class... A>
concept Numeric = Operands<A...> && is_numeric(mixed_type<A...>);
template <class... A>
concept Integers = Operands<A...> && ir::is_integer(mixed_type<A...>);
template <class... A>
concept Booleans = Operands<A...> && ((value_type_of<A> == Type::boolean) && ...);
template <class... A>
concept Bitwise = Integers<A...> || Booleans<A...>;

template <class A>
concept IntegerOperand = Operand<A> && ir::is_integer(value_type_of<A>);
template <class A>
concept Condition = Operand<A> && value_type_of<A> == Type::boolean;
template <class Amount, class A>
concept Shiftable = Operands<A, Amount> && IntegerOperand<A> && IntegerOperand<Amount>;

/// Pointer conversions that keep the address.
template <class From, class To>
concept PointerConverts =
    std::is_convertible_v<From, To> &&
    (std::is_null_pointer_v<From> || std::is_void_v<std::remove_pointer_t<To>> ||
     std::is_same_v<const volatile std::remove_pointer_t<From>, const volatile std::remove_pointer_t<To>>);

template <class A, class T>
concept PointsAs = std::is_pointer_v<T> && Operand<A> && value_type_of<A> == Type::pointer &&
                   (std::is_null_pointer_v<A> || PointerConverts<ValueType<A>, T>);

/// A staged value of type T, or a number that can take that type.
template <class A, class T>
concept Exactly =
    PointsAs<A, T> || (Operand<A> && Scalar<T> && !std::is_pointer_v<T> &&
                       (Staged<A> ? value_type_of<A> == type_of<T> : adapts(value_type_of<A>, type_of<T>)));

/// The same, or a staged value that widens to T.
template <class A, class T>
concept Fits = Exactly<A, T> || (Operands<A> && !std::is_pointer_v<T> && widens(value_type_of<A>, type_of<T>));

}  // namespace weft::detail
