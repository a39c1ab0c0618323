// The 16-bit floating-point types, as the host stores them.
#pragma once

#include <bit>
#include <cstdint>

namespace weft {
namespace detail {

// Internal types that users hold, and the bases of public ones, go in `opaque`. It has no functions, so
// argument-dependent lookup never brings those of `detail` into a user's call.
namespace opaque {

/// A sign, 15 - FractionBits bits of exponent, and a fraction. Host arithmetic goes through `float`.
template <int FractionBits>
class Half {
 public:
  Half() = default;
  /// Rounds to the nearest value, ties to even.
  constexpr Half(double value) : bits_(rounded(std::bit_cast<uint64_t>(value))) {}

  static constexpr Half from_bits(uint16_t bits) { return std::bit_cast<Half>(bits); }
  constexpr uint16_t bits() const { return bits_; }

  constexpr operator float() const {
    const uint32_t sign = static_cast<uint32_t>(bits_ & 0x8000U) << 16;
    const uint32_t magnitude = bits_ & 0x7FFFU;
    const uint32_t aligned = magnitude << (23 - FractionBits);
    if (bias == 127) return std::bit_cast<float>(sign | aligned);
    if (magnitude >= infinity) return std::bit_cast<float>(sign | aligned | 0x7F800000U);
    if (magnitude >> FractionBits != 0) return std::bit_cast<float>(sign | (aligned + ((127U - bias) << 23)));
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
  }

 private:
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
  static constexpr uint32_t infinity = 0x7FFFU >> FractionBits << FractionBits;

  static constexpr uint16_t rounded(uint64_t wide) {
    constexpr uint64_t hidden_bit = uint64_t{1} << 52;
    const uint64_t sign = (wide >> 48) & 0x8000U;
    const uint64_t fraction = wide & (hidden_bit - 1);
    const int wide_exponent = static_cast<int>((wide >> 52) & 0x7FFU);
    if (wide_exponent == 0x7FF && fraction != 0) {
      return static_cast<uint16_t>(sign | infinity | (1U << (FractionBits - 1)) | (fraction >> (52 - FractionBits)));
    }
    const int exponent = wide_exponent - 1023 + bias;
    const int dropped = 52 - FractionBits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return static_cast<uint16_t>(sign);
    const uint64_t significand = hidden_bit | fraction;
    const uint64_t kept =
        (significand + (uint64_t{1} << (dropped - 1)) - 1 + ((significand >> dropped) & 1)) >> dropped;
    // The hidden bit, and any carry out of the fraction, add to the exponent.
    const uint64_t magnitude = kept + (exponent < 1 ? 0 : static_cast<uint64_t>(exponent - 1) << FractionBits);
    return static_cast<uint16_t>(sign | (magnitude < infinity ? magnitude : infinity));
  }

  uint16_t bits_ = 0;
};

}  // namespace opaque
using opaque::Half;

}  // namespace detail

/// IEEE binary16.
using f16 = detail::Half<10>;
/// The upper half of a `float`.
using bf16 = detail::Half<7>;

}  // namespace weft
