// The scalar types of the recorded IR and of the loop IR.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace weft::ir {

/// The values up to `pointer` equal those of `weft_type` in runtime.h.
enum class Type : uint8_t {
  boolean = 1,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64,
  pointer,
  /// Loop IR only: coordinates, bounds and loop counters. Held in 64 bits, and assumed never to wrap.
  index,
};

constexpr bool is_signed(Type t) { return (t >= Type::i8 && t <= Type::i64) || t == Type::index; }
constexpr bool is_unsigned(Type t) { return t >= Type::u8 && t <= Type::u64; }
constexpr bool is_integer(Type t) { return is_signed(t) || is_unsigned(t); }
constexpr bool is_integral(Type t) { return is_integer(t) || t == Type::boolean; }
constexpr bool is_float(Type t) { return t >= Type::f16 && t <= Type::f64; }
constexpr bool is_half(Type t) { return t == Type::f16 || t == Type::bf16; }

/// Bytes in memory. A boolean takes one, which holds 0 or 1.
constexpr int size_of(Type t) {
  constexpr std::array sizes{0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 8};
  return sizes[static_cast<size_t>(t)];
}

/// `bytes` is 1, 2, 4 or 8.
constexpr Type integer_type(bool has_sign, size_t bytes) {
  return static_cast<Type>(static_cast<int>(has_sign ? Type::i8 : Type::u8) + std::countr_zero(bytes));
}

constexpr Type unsigned_type(Type t) { return integer_type(false, static_cast<size_t>(size_of(t))); }

constexpr int bits_of(Type t) { return t == Type::boolean ? 1 : 8 * size_of(t); }

constexpr std::string_view name_of(Type t) {
  constexpr std::array<std::string_view, 16> names{"",    "bool", "i8",  "i16",  "i32", "i64", "u8",      "u16",
                                                   "u32", "u64",  "f16", "bf16", "f32", "f64", "pointer", "index"};
  return names[static_cast<size_t>(t)];
}

}  // namespace weft::ir
