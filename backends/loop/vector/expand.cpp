#include "loop/vector/expand.hpp"
#include "loop/ir/builders.hpp"

#include <weft/ir/scalar.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace weft::ir::loop {
namespace {

Expr u32(int64_t value) { return integer(Type::u32, value); }
Expr is_negative(const Expr& a) { return lt(a, zero(a->type)); }

/// The absolute value, in the unsigned type that holds it.
Expr magnitude(const Expr& a, StructuralFacts& facts) {
  return cast(unsigned_type(a->type), facts.range(a).low < 0 ? unary(Op::abs, a) : a);
}

// Division.

/// Of unsigned integers. No vector unit divides those, but a float that holds both exactly gives the exact quotient.
Expr plain_quotient(const Expr& a, const Expr& b, StructuralFacts& facts) {
  const bool by_constant = facts.constant(b).has_value();
  if (by_constant || !(varies(a) || varies(b)) || bits_of(a->type) == 64) return a / b;
  const Type exact = bits_of(a->type) <= 16 ? Type::f32 : Type::f64;
  return cast(a->type, cast(exact, a) / cast(exact, b));
}

Expr expand_division(const Expr& e, StructuralFacts& facts) {
  const Type type = e->type;
  const Expr& a = e[0];
  const Expr& b = e[1];
  const IntegerRange divisors = facts.range(b);
  const bool natural = facts.range(a).low >= 0;
  if (divisors.span() == 0 && divisors.low > 0 && std::has_single_bit(static_cast<uint64_t>(divisors.low))) {
    return e->op == Op::div ? a >> std::countr_zero(static_cast<uint64_t>(divisors.low)) : a & (b - 1);
  }
  const bool in_floats = varies(e) && divisors.span() != 0 && bits_of(type) < 64;
  if (natural && divisors.low > 0 && !in_floats) return {};

  Expr result;
  if (e->op == Op::mod) {
    result = a - (a / b) * b;
  } else {
    // floor(a / n) is ~(~a / n) for a negative a, and ~a is not negative.
    const Type bits = unsigned_type(type);
    const Expr divisor = max(magnitude(b, facts), integer(bits, 1));
    const Expr sign = natural ? Expr() : a >> (bits_of(type) - 1);
    result = cast(type, plain_quotient(cast(bits, natural ? a : a ^ sign), divisor, facts));
    if (!natural) result = result ^ sign;
    if (divisors.low < 0) result = select(is_negative(b), zero(type) - result, result);
  }
  return divisors.low <= 0 && divisors.high >= 0 ? select(eq(b, zero(b->type)), zero(type), result) : result;
}

// Shifts.

Expr expand_shift(const Expr& e, StructuralFacts& facts) {
  const Expr& a = e[0];
  const Expr& by = e[1];
  const IntegerRange amounts = facts.range(by);
  const int width = bits_of(e->type);
  if (amounts.within({0, width - 1})) return {};
  if (amounts.low < 0) {
    const Expr distance = magnitude(by, facts);
    const Expr reversed = e->op == Op::shift_left ? a >> distance : a << distance;
    return select(is_negative(by), reversed, make(e->op, e->type, {a, distance}));
  }
  const Expr most = integer(by->type, width - 1);
  Expr shifted = make(e->op, e->type, {a, min(by, most)});
  if (e->op == Op::shift_right && is_signed(e->type)) return shifted;
  return select(le(by, most), shifted, zero(e->type));
}

Expr expand_rounding_shift(const Expr& e, StructuralFacts& facts) {
  const Expr& a = e[0];
  const Expr& by = e[1];
  const IntegerRange amounts = facts.range(by);
  if (amounts.span() == 0 && amounts.within({1, bits_of(e->type) - 1})) {
    const Expr biased = a + (int64_t{1} << (amounts.low - 1));
    if (!facts.may_wrap(biased)) return biased >> by;
  }
  // The last bit that is shifted out says whether to round up.
  const Expr rounded = (a >> by) + ((a >> (by - 1)) & 1);
  return amounts.low > 0 ? rounded : select(lt(zero(by->type), by), rounded, a >> by);
}

// Conversions.

Expr f16_to_f32(const Expr& half) {
  const Expr bits = cast(Type::u32, reinterpret(Type::u16, half));
  const Expr shifted = (bits & 0x7FFF) << 13;
  // A subnormal is given the smallest normal exponent, and its implicit 1 is then subtracted.
  const Expr subnormal =
      reinterpret(Type::u32, reinterpret(Type::f32, shifted + (113 << 23)) - real(Type::f32, 0x1p-14));
  const Expr large = shifted + select(lt(shifted, u32(31 << 23)), u32(112 << 23), u32(224 << 23));
  return reinterpret(Type::f32, select(lt(shifted, u32(1 << 23)), subnormal, large) | ((bits & 0x8000) << 16));
}

Expr f32_to_f16(const Expr& value) {
  const Expr bits = reinterpret(Type::u32, value);
  const Expr size = bits & 0x7FFFFFFF;
  // Beside 0.5, the last place of an f32 is that of a subnormal f16, so the addition rounds.
  const Expr subnormal = reinterpret(Type::u32, reinterpret(Type::f32, size) + real(Type::f32, 0.5)) - (126 << 23);
  const Expr normal = min((size - (112 << 23) + 0xFFF + ((size >> 13) & 1)) >> 13, u32(0x7C00));
  const Expr result = select(is_nan(value), u32(0x7E00), select(lt(size, u32(113 << 23)), subnormal, normal));
  return reinterpret(Type::f16, cast(Type::u16, result | ((bits >> 16) & 0x8000)));
}

Expr f32_to_bf16(const Expr& value) {
  const Expr bits = reinterpret(Type::u32, value);
  const Expr rounded = select(is_nan(value), bits | 0x400000, bits + 0x7FFF + ((bits >> 16) & 1));
  return reinterpret(Type::bf16, cast(Type::u16, rounded >> 16));
}

/// Rounds towards zero and sets the last bit if that lost anything, so that rounding again is like rounding once.
Expr f64_to_odd_f32(const Expr& value) {
  const Expr nearest = cast(Type::f32, value);
  const Expr back = cast(Type::f64, nearest);
  const Expr overshot = lt(unary(Op::abs, value), unary(Op::abs, back));
  const Expr truncated = reinterpret(Type::u32, nearest) - cast(Type::u32, overshot);
  return reinterpret(Type::f32, truncated | cast(Type::u32, ne(back, value)));
}

/// The `bits` of a cast from a float that is the bare instruction, whose result means nothing if the float does not
/// fit.
constexpr uint64_t unchecked = 1;

/// Leaves out each step that the float's range makes needless.
Expr saturate_float(Type type, const Expr& a, StructuralFacts& facts) {
  const Range values = facts.reals(a);
  const IntegerRange limits = limits_of(type);
  const auto low = static_cast<double>(limits.low);
  const auto beyond = static_cast<double>(limits.high + 1);  // a float may not hold the largest integer, but holds this
  const bool is_narrow = bits_of(type) < bits_of(a->type);
  Expr inside = a;
  if (values.lo <= Number{low} - 1 || (values.may_be_nan && !is_signed(type))) inside = max(inside, real(a->type, low));
  if (values.may_be_nan && is_signed(type)) inside = select(is_nan(a), zero(a->type), inside);
  if (values.hi >= beyond && is_narrow) inside = min(inside, real(a->type, beyond - 1));
  // Vector units convert floats to no fewer than 32 bits.
  Expr result = cast(type, make({Op::cast, bits_of(type) < 32 ? Type::i32 : type, unchecked, {inside}}));
  if (values.hi < beyond || is_narrow) return result;
  return select(le(real(a->type, beyond), a), integer(type, static_cast<int64_t>(limits.high)), result);
}

/// Exact for an integer of under 52 bits, which it writes into the mantissa of a large double.
Expr long_to_f64(const Expr& a) {
  constexpr double large = 0x1.8p52;
  return reinterpret(Type::f64, cast(Type::i64, a) + std::bit_cast<int64_t>(large)) - real(Type::f64, large);
}

Expr expand_cast(const Expr& e, StructuralFacts& facts, const Target& target) {
  const Expr& a = e[0];
  if (a->type == e->type) return a;
  if (is_half(a->type) && e->type == Type::f64) return cast(e->type, cast(Type::f32, a));
  if (is_half(e->type) && a->type == Type::f64) return cast(e->type, f64_to_odd_f32(a));
  if (a->type == Type::f16) return f16_to_f32(a);
  if (e->type == Type::f16) return f32_to_f16(a);
  if (a->type == Type::bf16) return reinterpret(Type::f32, cast(Type::u32, reinterpret(Type::u16, a)) << 16);
  if (e->type == Type::bf16) return f32_to_bf16(a);
  if (e->type == Type::boolean) return ne(a, zero(a->type));
  if (is_float(a->type) && is_integer(e->type) && e->bits != unchecked) return saturate_float(e->type, a, facts);
  // Vector units convert between floats and 32-bit integers only.
  if (is_float(e->type) && bits_of(a->type) < 32) return cast(e->type, cast(Type::i32, a));
  const bool lacks_instruction = target.has(Feature::ssse3) && !target.has(Feature::avx512);
  if (is_float(e->type) && a->type == Type::index && varies(a) && lacks_instruction &&
      facts.range(a).within({-(Wide{1} << 50), Wide{1} << 50})) {
    return cast(e->type, long_to_f64(a));
  }
  return {};
}

Expr expand_saturating_cast(const Expr& e, StructuralFacts& facts) {
  const Expr& a = e[0];
  if (is_float(a->type)) return saturate_float(e->type, a, facts);
  const IntegerRange limits = limits_of(e->type);
  Expr clamped = a;
  if (limits_of(a->type).low < limits.low) clamped = max(clamped, integer(a->type, static_cast<int64_t>(limits.low)));
  if (limits_of(a->type).high > limits.high)
    clamped = min(clamped, integer(a->type, static_cast<int64_t>(limits.high)));
  return cast(e->type, clamped);
}

/// As scalar::hypot, of operands that are not negative.
Expr expand_hypot(const Expr& a, const Expr& b) {
  const auto number = [&](double value) { return real(a->type, value); };
  const auto [threshold, factor] = scalar::hypot_scale(a->type);
  const auto by_size = [&](double if_large, double if_small) {
    return select(lt(number(threshold), max(a, b)), number(if_large),
                  select(lt(max(a, b), number(1 / threshold)), number(if_small), number(1)));
  };
  const auto square = [&](const Expr& value) {
    return (value * by_size(1 / factor, factor)) * (value * by_size(1 / factor, factor));
  };
  const Expr infinity = number(std::numeric_limits<double>::infinity());
  return select(eq(a, infinity) | eq(b, infinity), infinity,
                unary(Op::sqrt, square(a) + square(b)) * by_size(factor, 1 / factor));
}

Expr expand_float(const Expr& e) {
  const Expr& a = e[0];
  const Expr& b = e->operands.back();
  switch (e->op) {
    case Op::mod: return a - b * unary(Op::floor, a / b);
    case Op::min: return select(lt(a, b), a, b);
    case Op::max: return select(lt(b, a), a, b);
    case Op::absd: return unary(Op::abs, a - b);
    case Op::hypot: return expand_hypot(unary(Op::abs, a), unary(Op::abs, b));
    case Op::fract: return a - unary(Op::trunc, a);
    case Op::is_nan: return ne(a, a);
    default: return {};
  }
}

/// NEON has one instruction for the general form. On x86 that takes three, and the other two.
Expr expand_distance(const Expr& e, StructuralFacts& facts, const Target& target) {
  const Type with_sign = integer_of_bits(bits_of(e->type), true);
  const bool small = facts.range(e).fits(with_sign);
  if (!small || target.has(Feature::neon)) return cast(e->type, max(e[0], e[1]) - min(e[0], e[1]));
  return cast(e->type, unary(Op::abs, cast(with_sign, e[0] - e[1])));
}

Expr expand_integer(const Expr& e, StructuralFacts& facts) {
  const Expr& a = e[0];
  const Expr& b = e->operands.back();
  switch (e->op) {
    case Op::div:
    case Op::mod: return expand_division(e, facts);
    case Op::shift_left:
    case Op::shift_right: return expand_shift(e, facts);
    case Op::rounding_shift_right: return expand_rounding_shift(e, facts);
    case Op::neg: return zero(a->type) - a;
    case Op::abs: return is_signed(a->type) ? Expr() : a;
    case Op::bit_not: return a ^ integer(a->type, -1);
    case Op::halving_add: return (a & b) + ((a ^ b) >> 1);
    case Op::rounding_halving_add: return (a | b) - ((a ^ b) >> 1);
    default: return {};
  }
}

}  // namespace

Expr widen_rounding_multiply(const Expr& e, StructuralFacts& facts) {
  const int bits = bits_of(e->type);
  const int64_t by = facts.constant(e[2]).value_or(0);
  if (bits == 64 || by <= 0 || by > bits) return {};
  const Type twice = integer_of_bits(2 * bits, is_signed(e->type));
  const Expr rounded = (cast(twice, e[0]) * cast(twice, e[1]) + (int64_t{1} << (by - 1))) >> static_cast<int>(by);
  return make(Op::saturating_cast, e->type, {rounded});
}

Expr expand(const Expr& e, StructuralFacts& facts, const Target& target) {
  switch (e->op) {
    case Op::cast: return expand_cast(e, facts, target);
    case Op::saturating_cast: return expand_saturating_cast(e, facts);
    case Op::reinterpret:
    case Op::select: return {};
    default: break;
  }
  if (e->op == Op::absd && is_integer(e->type)) return expand_distance(e, facts, target);
  return is_float(e[0]->type) ? expand_float(e) : expand_integer(e, facts);
}

}  // namespace weft::ir::loop
