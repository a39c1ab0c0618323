#include "operations.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace emulator {
namespace {

using In = const Inputs&;
__extension__ using Wide = __int128;
__extension__ using UnsignedWide = unsigned __int128;

Type type_of(In in) { return in.instruction.type; }
uint64_t unsigned_at(In in, size_t i) { return in.bits[i] & type_of(in).mask(); }
uint32_t word_at(In in, size_t i) { return static_cast<uint32_t>(in.bits[i]); }
Wide integer_at(In in, size_t i) {
  const uint64_t bits = type_of(in).extend(in.bits[i]);
  return type_of(in).is_signed() ? Wide{static_cast<int64_t>(bits)} : Wide{bits};
}
uint64_t low_mask(uint64_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

Wide lowest(Type type) { return type.is_signed() ? -Wide{type.top_bit()} : 0; }
Wide highest(Type type) { return type.is_signed() ? type.top_bit() - 1 : type.mask(); }
uint64_t integer_result(In in, Wide value) {
  const Type type = in.instruction.result_type;
  return type.extend(in.instruction.saturates ? std::clamp(value, lowest(type), highest(type)) : value);
}

UnsignedWide product(In in) { return static_cast<UnsignedWide>(integer_at(in, 0)) * integer_at(in, 1); }
uint64_t high_product(In in) { return product(in) >> type_of(in).width; }

uint64_t extract_field(In in) {
  const Type type = type_of(in);
  const uint32_t position = word_at(in, 1) & 0xff;
  const uint32_t length = word_at(in, 2) & 0xff;
  if (length == 0) return 0;
  const auto shifted = static_cast<uint64_t>(integer_at(in, 0) >> std::min<uint32_t>(position, type.width));
  return Type{type.kind, static_cast<uint8_t>(std::min(length, 64U))}.extend(shifted);
}

uint64_t insert_field(In in) {
  const uint32_t position = word_at(in, 2) & 0xff;
  if (position >= 64) return in.bits[1];
  const uint64_t field = low_mask(word_at(in, 3) & 0xff) << position;
  return (in.bits[1] & ~field) | ((in.bits[0] << position) & field);
}

uint64_t joined_words(In in) { return (uint64_t{word_at(in, 1)} << 32) | word_at(in, 0); }

uint64_t permute_bytes(In in) {
  uint64_t result = 0;
  for (int i = 0; i < 4; ++i) {
    const uint32_t selector = word_at(in, 2) >> (4 * i);
    const uint64_t byte = (joined_words(in) >> (8 * (selector & 7))) & 0xff;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * i);
  }
  return result;
}

uint64_t reverse_bits(In in) {
  uint64_t result = 0;
  for (int i = 0; i < type_of(in).width; ++i) result = (result << 1) | ((in.bits[0] >> i) & 1);
  return result;
}

uint64_t extend_low_bits(In in, uint32_t count) {
  return count == 0 ? 0 : Type{type_of(in).kind, static_cast<uint8_t>(count)}.extend(in.bits[0]);
}

struct Format {
  int fraction_bits;
  int bias;
};

Format format_of(Type type) {
  if (type.width == 64) return {52, 1023};
  if (type.width == 32) return {23, 127};
  return type.kind == Type::brain_float ? Format{7, 127} : Format{10, 15};
}

uint64_t infinity_bits(Type type) { return (type.top_bit() - 1) & ~low_mask(format_of(type).fraction_bits); }

uint64_t flushed(Type type, uint64_t bits) {
  return type.width < 64 && (bits & infinity_bits(type)) == 0 ? bits & type.top_bit() : bits;
}

double float_at(In in, size_t i) {
  const Type type = type_of(in);
  const uint64_t bits = in.instruction.flushes ? flushed(type, in.bits[i]) : in.bits[i];
  if (type.width == 32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type.width == 64) return std::bit_cast<double>(bits);
  if (type.kind == Type::brain_float) return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
  const uint32_t size = bits & 0x7fff;
  const double value = size < 0x7c00 ? std::bit_cast<float>(size << 13) * 0x1p112 : size == 0x7c00 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -value : value;
}

template <class Float>
Float round_to_integer(Float value, Rounding rounding) {
  switch (rounding) {
    case Rounding::to_zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: return std::ceil(value);
    default: return std::rint(value);
  }
}

/// Rounds to any format in any direction. A long double holds every 64-bit integer.
uint64_t round_to_format(long double value, Type type, Rounding rounding) {
  const uint64_t sign = std::signbit(value) ? type.top_bit() : 0;
  if (std::isinf(value)) return sign | infinity_bits(type);
  if (value == 0) return sign;
  const auto [fraction_bits, bias] = format_of(type);
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  const long double digits = std::abs(round_to_integer(std::ldexp(value, fraction_bits - exponent), rounding));
  const uint64_t size = (static_cast<uint64_t>(exponent + bias - 1) << fraction_bits) + static_cast<uint64_t>(digits);
  const bool may_overflow = rounding == Rounding::nearest || rounding == (sign != 0 ? Rounding::down : Rounding::up);
  return sign | std::min(size, infinity_bits(type) - (may_overflow ? 0 : 1));
}

/// A narrower float's + - * / and sqrt are computed in double, which has enough bits that rounding twice is harmless.
template <class Float>
uint64_t float_result(In in, Float value) {
  const Instruction& instruction = in.instruction;
  const Type type = instruction.result_type;
  if (instruction.saturates) value = value > 0 ? std::min<Float>(value, 1) : 0;
  if (std::isnan(value) && type.width < 64) return type.top_bit() - 1;  // the hardware keeps no payload
  const bool is_nearest = instruction.rounding == Rounding::nearest || instruction.rounds_to_integer;
  if (type.width == 64 && (is_nearest || std::isnan(value))) return std::bit_cast<uint64_t>(static_cast<double>(value));
  const uint64_t bits = type.width == 32 && is_nearest ? std::bit_cast<uint32_t>(static_cast<float>(value))
                                                       : round_to_format(value, type, instruction.rounding);
  return instruction.flushes ? flushed(type, bits) : bits;
}

uint64_t fused_multiply_add(In in) {
  const double a = float_at(in, 0), b = float_at(in, 1), c = float_at(in, 2);
  return float_result(in, type_of(in).width == 32 ? std::fmaf(a, b, c) : std::fma(a, b, c));
}

/// -0 is below +0.
uint64_t extremum(In in, bool wants_least, bool spreads_nan) {
  const double a = float_at(in, 0), b = float_at(in, 1);
  if (std::isnan(a) || std::isnan(b)) return float_result(in, std::isnan(a) == spreads_nan ? a : b);
  return float_result(in, (a == b ? std::signbit(a) : a < b) == wants_least ? a : b);
}

uint64_t convert_integer(In in) {
  if (!in.instruction.result_type.is_float()) return integer_result(in, integer_at(in, 0));
  const uint64_t bits = type_of(in).extend(in.bits[0]);
  return float_result<long double>(in, type_of(in).is_signed() ? static_cast<long double>(static_cast<int64_t>(bits))
                                                               : static_cast<long double>(bits));
}

uint64_t convert_float(In in) {
  const Type to = in.instruction.result_type;
  double value = float_at(in, 0);
  if (in.instruction.rounds_to_integer) value = round_to_integer(value, in.instruction.rounding);
  if (to.is_float()) return float_result(in, value);
  if (std::isnan(value)) return type_of(in).width == 64 || to.width == 64 ? to.extend(to.top_bit()) : 0;
  return std::clamp(static_cast<Wide>(std::clamp(value, -0x1p65, 0x1p65)), lowest(to), highest(to));
}

uint64_t convert_two_floats(In in) {
  return (float_result(in, float_at(in, 0)) << 16) | float_result(in, float_at(in, 1));
}

template <class Number>
uint64_t compare(In in, Number a, Number b) {
  const uint8_t outcome = a < b ? is_less : a == b ? is_equal : a > b ? is_greater : is_unordered;
  return (in.instruction.relation & outcome) != 0;
}

uint64_t first(In in) { return in.bits[0]; }
uint64_t second(In in) { return in.bits[1]; }
uint64_t choose(In in) { return in.bits[(in.bits[2] & 1) != 0 ? 0 : 1]; }
uint64_t add_integers(In in) { return integer_result(in, integer_at(in, 0) + integer_at(in, 1)); }
uint64_t add_floats(In in) { return float_result(in, float_at(in, 0) + float_at(in, 1)); }
uint64_t least(In in) { return std::min(integer_at(in, 0), integer_at(in, 1)); }
uint64_t greatest(In in) { return std::max(integer_at(in, 0), integer_at(in, 1)); }
uint64_t and_bits(In in) { return in.bits[0] & in.bits[1]; }
uint64_t or_bits(In in) { return in.bits[0] | in.bits[1]; }
uint64_t xor_bits(In in) { return in.bits[0] ^ in.bits[1]; }

// With the carry flag as the third input.
uint64_t carry_out(In in) { return Wide{unsigned_at(in, 0)} + unsigned_at(in, 1) + in.bits[2] > type_of(in).mask(); }
uint64_t borrow_out(In in) { return unsigned_at(in, 0) < Wide{unsigned_at(in, 1)} + in.bits[2]; }

constexpr Operation integer_operations[] = {
    {"mov", 1, first},
    {"selp", 3, choose},
    {"cvt", 1, convert_integer},
    {"cvta", 1, [](In in) -> uint64_t { return in.bits[0] + in.instruction.offset; }},
    {"setp", 2, [](In in) { return compare(in, integer_at(in, 0), integer_at(in, 1)); }},
    {"add", 2, add_integers},
    {"sub", 2, [](In in) { return integer_result(in, integer_at(in, 0) - integer_at(in, 1)); }},
    {"add.cc", 2, carry_out},
    {"sub.cc", 2, borrow_out},
    {"mul.lo", 2, [](In in) { return in.bits[0] * in.bits[1]; }},
    {"mul.hi", 2, high_product},
    {"mul.wide", 2, [](In in) -> uint64_t { return product(in); }},
    {"mad.lo", 3, [](In in) { return in.bits[0] * in.bits[1] + in.bits[2]; }},
    {"mad.hi", 3, [](In in) { return high_product(in) + in.bits[2]; }},
    {"mad.wide", 3, [](In in) -> uint64_t { return product(in) + in.bits[2]; }},
    // PTX leaves the result for a divisor of 0 open, so it is one that no correct program expects.
    {"div", 2, [](In in) -> uint64_t { return unsigned_at(in, 1) != 0 ? integer_at(in, 0) / integer_at(in, 1) : -1; }},
    {"rem", 2, [](In in) -> uint64_t { return unsigned_at(in, 1) != 0 ? integer_at(in, 0) % integer_at(in, 1) : -1; }},
    {"neg", 1, [](In in) { return -in.bits[0]; }},
    {"abs", 1, [](In in) { return integer_at(in, 0) < 0 ? -in.bits[0] : in.bits[0]; }},
    {"min", 2, least},
    {"max", 2, greatest},
    {"and", 2, and_bits},
    {"or", 2, or_bits},
    {"xor", 2, xor_bits},
    {"not", 1, [](In in) { return ~in.bits[0]; }},
    {"shl", 2, [](In in) { return word_at(in, 1) < 64 ? in.bits[0] << word_at(in, 1) : 0; }},
    {"shr", 2, [](In in) -> uint64_t { return integer_at(in, 0) >> std::min(word_at(in, 1), 64U); }},
    {"shf.l.wrap", 3, [](In in) { return joined_words(in) << (word_at(in, 2) & 31) >> 32; }},
    {"shf.l.clamp", 3, [](In in) { return joined_words(in) << std::min(word_at(in, 2), 32U) >> 32; }},
    {"shf.r.wrap", 3, [](In in) { return joined_words(in) >> (word_at(in, 2) & 31); }},
    {"shf.r.clamp", 3, [](In in) { return joined_words(in) >> std::min(word_at(in, 2), 32U); }},
    {"szext.wrap", 2, [](In in) { return extend_low_bits(in, word_at(in, 1) & 31); }},
    {"szext.clamp", 2, [](In in) { return extend_low_bits(in, std::min(word_at(in, 1), 32U)); }},
    {"bfe", 3, extract_field},
    {"bfi", 4, insert_field},
    {"prmt", 3, permute_bytes},
    {"brev", 1, reverse_bits},
    {"popc", 1, [](In in) -> uint64_t { return std::popcount(unsigned_at(in, 0)); }},
    {"clz", 1, [](In in) -> uint64_t { return type_of(in).width - std::bit_width(unsigned_at(in, 0)); }},
    {"atom.add", 2, add_integers},
    {"atom.min", 2, least},
    {"atom.max", 2, greatest},
    {"atom.and", 2, and_bits},
    {"atom.or", 2, or_bits},
    {"atom.xor", 2, xor_bits},
    {"atom.exch", 2, second},
    {"atom.cas", 3, [](In in) { return in.bits[unsigned_at(in, 0) == unsigned_at(in, 1) ? 2 : 0]; }},
};

constexpr Operation float_operations[] = {
    {"mov", 1, first},
    {"selp", 3, choose},
    {"cvt", 1, convert_float},
    {"cvt.pair", 2, convert_two_floats},
    {"setp", 2, [](In in) { return compare(in, float_at(in, 0), float_at(in, 1)); }},
    {"add", 2, add_floats},
    {"sub", 2, [](In in) { return float_result(in, float_at(in, 0) - float_at(in, 1)); }},
    {"mul", 2, [](In in) { return float_result(in, float_at(in, 0) * float_at(in, 1)); }},
    {"div", 2, [](In in) { return float_result(in, float_at(in, 0) / float_at(in, 1)); }},
    {"rcp", 1, [](In in) { return float_result(in, 1 / float_at(in, 0)); }},
    {"sqrt", 1, [](In in) { return float_result(in, std::sqrt(float_at(in, 0))); }},
    {"fma", 3, fused_multiply_add},
    {"neg", 1, [](In in) { return in.bits[0] ^ type_of(in).top_bit(); }},
    {"abs", 1, [](In in) { return in.bits[0] & ~type_of(in).top_bit(); }},
    {"copysign", 2, [](In in) { return in.bits[1] ^ ((in.bits[0] ^ in.bits[1]) & type_of(in).top_bit()); }},
    {"min", 2, [](In in) { return extremum(in, true, false); }},
    {"max", 2, [](In in) { return extremum(in, false, false); }},
    {"min.NaN", 2, [](In in) { return extremum(in, true, true); }},
    {"max.NaN", 2, [](In in) { return extremum(in, false, true); }},
    {"atom.add", 2, add_floats},
};

}  // namespace

const Operation* find_operation(std::string_view name, Type type) {
  const auto table = type.is_float() ? std::span<const Operation>(float_operations) : integer_operations;
  const auto found = std::ranges::find(table, name, &Operation::name);
  return found != table.end() ? &*found : nullptr;
}

}  // namespace emulator
