// Arithmetic on the raw bits of scalars, from which op.hpp says what each operation means.
//
// Bits are as in Op::constant, and Type::index behaves as i64. One call rounds once, and NaN is told by its bits, so
// the results do not depend on the flags that this header is compiled with.
#pragma once

#include <weft/detail/scalar_type.hpp>

#include <cmath>
#include <compare>
#include <cstring>

namespace weft::ir {
namespace scalar {

__extension__ using Wide = __int128;
__extension__ using WideMagnitude = unsigned __int128;

/// Keeps the low bits of an integer or boolean, and extends them by the type's sign.
constexpr uint64_t wrap(Type type, uint64_t bits) {
  const int spare = 64 - bits_of(type);
  return is_signed(type) ? static_cast<uint64_t>(static_cast<int64_t>(bits << spare) >> spare) : bits << spare >> spare;
}

constexpr Wide to_wide(Type type, uint64_t bits) {
  return is_signed(type) ? Wide{static_cast<int64_t>(bits)} : Wide{bits};
}
constexpr Wide lowest(Type type) { return is_signed(type) ? -(Wide{1} << (bits_of(type) - 1)) : 0; }
constexpr Wide highest(Type type) { return (Wide{1} << (bits_of(type) - (is_signed(type) ? 1 : 0))) - 1; }

constexpr uint64_t saturate(Type type, Wide value) {
  return static_cast<uint64_t>(value < lowest(type) ? lowest(type) : value > highest(type) ? highest(type) : value);
}

/// Exact, for every float type.
inline double to_double(Type type, uint64_t bits) {
  switch (type) {
    case Type::f16: return detail::value_of_bits<f16>(bits);
    case Type::bf16: return detail::value_of_bits<bf16>(bits);
    case Type::f32: return detail::value_of_bits<float>(bits);
    default: return detail::value_of_bits<double>(bits);
  }
}

inline uint64_t from_double(Type type, double value) {
  switch (type) {
    case Type::f16: return f16(value).bits();
    case Type::bf16: return bf16(value).bits();
    case Type::f32: return detail::bits_of_value(static_cast<float>(value));
    default: return detail::bits_of_value(value);
  }
}

constexpr uint64_t sign_bit(Type type) { return uint64_t{1} << (bits_of(type) - 1); }

constexpr uint64_t infinity(Type type) {
  switch (type) {
    case Type::f16: return 0x7C00;
    case Type::bf16: return 0x7F80;
    case Type::f32: return 0x7F80'0000;
    default: return 0x7FF0'0000'0000'0000;
  }
}

/// The largest size of a `fract`, of an f32 or an f64.
constexpr double largest_fraction(Type type) { return type == Type::f32 ? 1 - 0x1p-24 : 1 - 0x1p-53; }

constexpr bool is_nan(Type type, uint64_t bits) { return is_float(type) && (bits & ~sign_bit(type)) > infinity(type); }

inline uint64_t float_to_integer(Type to, Type from, uint64_t bits) {
  if (is_nan(from, bits)) return 0;
  const double value = to_double(from, bits);
  return saturate(to, static_cast<Wide>(value < -0x1p65 ? -0x1p65 : value > 0x1p65 ? 0x1p65 : value));
}

inline uint64_t integer_to_float(Type to, Type from, uint64_t bits) {
  const auto as_signed = static_cast<int64_t>(bits);
  // Going through double would round twice.
  if (to == Type::f32)
    return detail::bits_of_value(is_signed(from) ? static_cast<float>(as_signed) : static_cast<float>(bits));
  return from_double(to, is_signed(from) ? static_cast<double>(as_signed) : static_cast<double>(bits));
}

inline uint64_t cast(Type to, Type from, uint64_t bits) {
  if (to == from) return bits;
  if (to == Type::boolean) return (is_float(from) ? bits & ~sign_bit(from) : bits) != 0 ? 1 : 0;
  if (is_float(from)) return is_float(to) ? from_double(to, to_double(from, bits)) : float_to_integer(to, from, bits);
  return is_float(to) ? integer_to_float(to, from, bits) : wrap(to, bits);
}

inline uint64_t saturating_cast(Type to, Type from, uint64_t bits) {
  return is_float(from) || is_float(to) ? cast(to, from, bits) : saturate(to, to_wide(from, bits));
}

/// NaN is unordered with everything.
inline std::partial_ordering compare(Type type, uint64_t a, uint64_t b) {
  if (!is_float(type)) return to_wide(type, a) <=> to_wide(type, b);
  if (is_nan(type, a) || is_nan(type, b)) return std::partial_ordering::unordered;
  return to_double(type, a) <=> to_double(type, b);
}

/// Never negative. 0 for a divisor of 0.
constexpr Wide euclidean_mod(Wide a, Wide b) {
  if (b == 0) return 0;
  const Wide rest = a % b;
  return rest >= 0 ? rest : b < 0 ? rest - b : rest + b;
}

constexpr Wide euclidean_div(Wide a, Wide b) { return b == 0 ? 0 : (a - euclidean_mod(a, b)) / b; }

/// The low 64 bits of floor(value / 2^amount).
constexpr uint64_t shift_right(Wide value, Wide amount) {
  if (amount >= 0) return static_cast<uint64_t>(value >> (amount > 127 ? 127 : static_cast<int>(amount)));
  return amount <= -64 ? 0 : static_cast<uint64_t>(value) << static_cast<int>(-amount);
}

constexpr uint64_t rounding_shift_right(Wide value, Wide amount) {
  return shift_right(value, amount) + (amount > 0 ? shift_right(value, amount - 1) & 1 : 0);
}

/// Works on the sign and the magnitude, because the product of two u64 does not fit in Wide.
constexpr uint64_t rounding_mul_shift_right(Type type, Wide a, Wide b, Wide amount) {
  constexpr WideMagnitude beyond_any_type = WideMagnitude{1} << 64;
  const bool negative = (a < 0) != (b < 0);
  WideMagnitude size = static_cast<WideMagnitude>(a < 0 ? -a : a) * static_cast<WideMagnitude>(b < 0 ? -b : b);
  if (size == 0 || amount > 128) return 0;
  if (amount > 0) {
    // A tie rounds up, which for a negative product is towards zero.
    const WideMagnitude halves = (size - (negative ? 1 : 0)) >> static_cast<int>(amount - 1);
    size = (halves >> 1) + (halves & 1);
  } else if (size < beyond_any_type) {
    size = amount <= -64 ? beyond_any_type : size << static_cast<int>(-amount);
  }
  const auto clamped = static_cast<Wide>(size < beyond_any_type ? size : beyond_any_type);
  return saturate(type, negative ? -clamped : clamped);
}

/// Stops the C++ compiler from fusing or reordering across a step.
template <class T>
T settled(T value) {
  const volatile T stored = value;
  return stored;
}

/// hypot is sqrt(a * a + b * b), of operands that are scaled by a power of two where a square would leave the range.
struct HypotScale {
  double threshold, factor;
};
constexpr HypotScale hypot_scale(Type type) {
  return type == Type::f32 ? HypotScale{0x1p50, 0x1p90} : HypotScale{0x1p500, 0x1p600};
}

/// Of operands that are not negative.
template <class T>
T hypot(T a, T b) {
  constexpr Type type = detail::type_of<T>;
  if (detail::bits_of_value(a) == infinity(type)) return a;
  if (detail::bits_of_value(b) == infinity(type)) return b;
  const auto [threshold, factor] = hypot_scale(type);
  const T larger = a > b ? a : b;
  const T scale = settled(static_cast<T>(larger > threshold ? 1 / factor : larger < 1 / threshold ? factor : 1));
  const auto square = [&](T value) { return settled(settled(value * scale) * settled(value * scale)); };
  return settled(std::sqrt(settled(square(a) + square(b)))) / scale;
}

}  // namespace scalar

static_assert(std::endian::native == std::endian::little, "weft: values are kept in the low bytes of their bits");

/// Reads a value from memory, which need not be aligned.
inline uint64_t load_bits(Type type, const void* address) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, static_cast<size_t>(size_of(type)));
  return type == Type::boolean ? static_cast<uint64_t>(bits != 0) : scalar::wrap(type, bits);
}

inline void store_bits(Type type, void* address, uint64_t bits) {
  std::memcpy(address, &bits, static_cast<size_t>(size_of(type)));
}

}  // namespace weft::ir
