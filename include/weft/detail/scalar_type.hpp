// Which C++ types are values of the language, and what the IR calls them.
#pragma once

#include <weft/half.hpp>
#include <weft/ir/type.hpp>

#include <type_traits>

namespace weft::detail {

/// `Type{}` for a type that the language does not have.
template <class T>
constexpr ir::Type find_type() {
  using ir::Type;
  if constexpr (std::is_same_v<T, bool>) {
    return Type::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    return sizeof(T) <= 8 ? ir::integer_type(std::is_signed_v<T>, sizeof(T)) : Type{};
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? Type::f32 : Type::f64;
  } else if constexpr (std::is_same_v<T, f16> || std::is_same_v<T, bf16>) {
    return std::is_same_v<T, f16> ? Type::f16 : Type::bf16;
  } else {
    return std::is_pointer_v<T> ? Type::pointer : Type{};
  }
}

template <class T>
inline constexpr ir::Type type_of = find_type<std::remove_cv_t<T>>();

template <class T>
concept Scalar = type_of<T> != ir::Type{};

/// A value of the language: something that stands for a number or a pointer that a call will compute.
template <class A>
concept Staged = requires { typename A::staged_type; };

/// The bits of a value, as Op::constant holds them.
template <Scalar T>
uint64_t bits_of_value(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return std::bit_cast<uint64_t>(value);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(static_cast<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(value));
  } else if constexpr (sizeof(T) == 2) {
    return value.bits();
  } else {
    return std::bit_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>(value);
  }
}

template <Scalar T>
T value_of_bits(uint64_t bits) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(bits);
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(bits);
  } else {
    return std::bit_cast<T>(static_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>>(bits));
  }
}

}  // namespace weft::detail
