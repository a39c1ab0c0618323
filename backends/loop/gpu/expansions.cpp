#include "loop/gpu/expansions.hpp"

#include "loop/ir/builders.hpp"
#include "loop/math/math.hpp"

namespace weft::ir::loop {
namespace {

Expr saturated(Type type, const Expr& a) { return make(Op::saturating_cast, type, {a}); }

Expr expand_saturating(const Expr& e) {
  const Expr& a = e[0];
  const Expr& b = e[1];
  const bool adds = e->op == Op::saturating_add;
  if (is_unsigned(e->type)) return adds ? a + min(b, unary(Op::bit_not, a)) : a - min(a, b);
  const Expr lowest = integer(e->type, static_cast<int64_t>(limits_of(e->type).low));
  const Expr highest = integer(e->type, static_cast<int64_t>(limits_of(e->type).high));
  const Expr above = max(b, zero(e->type));
  const Expr below = min(b, zero(e->type));
  return adds ? min(max(a, lowest - below), highest - above) + b : min(max(a, lowest + above), highest + below) - b;
}

Expr expand_rounding_multiply(const Expr& e) {
  const int bits = bits_of(e->type);
  if (bits == 64) throw Error(Errc::unsupported, "rounding_mul_shift_right of 64-bit integers needs a 128-bit product");
  const Type wide = integer_of_bits(2 * bits, is_signed(e->type));
  const Expr product = cast(wide, e[0]) * cast(wide, e[1]);
  const Expr by = cast(Type::i32, saturated(Type::i16, e[2]));
  const Expr raised = binary(Op::shift_left, cast(wide, saturated(e->type, product)), clamp(by * -1, 0, bits));
  return saturated(e->type, select(le(by, zero(Type::i32)), raised, binary(Op::rounding_shift_right, product, by)));
}

/// Vulkan counts the bits of 32-bit integers only.
Expr expand_popcount(const Expr& a) {
  if (bits_of(a->type) == 32) return {};
  const Expr bits = cast(unsigned_type(a->type), a);
  const Expr low = unary(Op::popcount, cast(Type::u32, bits));
  if (bits_of(a->type) < 32) return cast(a->type, low);
  return cast(a->type, low + unary(Op::popcount, cast(Type::u32, bits / (int64_t{1} << 32))));
}

/// Copies the highest bit that is set into all below it, and counts the others.
Expr expand_leading_zeros(const Expr& a) {
  Expr filled = cast(unsigned_type(a->type), a);
  for (int by = 1; by < bits_of(a->type); by *= 2) filled = filled | (filled >> by);
  return cast(a->type, unary(Op::popcount, unary(Op::bit_not, filled)));
}

/// The product is exact in an f64. The sum is rounded to odd there, so that rounding it again is like rounding once.
Expr fma_through_f64(const Expr& e) {
  if (e->type == Type::f64) {
    throw Error(Errc::unsupported, "this device need not fuse an fma of doubles, which FloatMode::strict promises");
  }
  const Expr product = cast(Type::f64, e[0]) * cast(Type::f64, e[1]);
  const Expr addend = cast(Type::f64, e[2]);
  const Expr sum = product + addend;
  const Expr added = sum - product;
  const Expr lost = (product - (sum - added)) + (addend - added);
  const Expr none = zero(Type::f64);
  const Expr is_inexact = lt(none, unary(Op::abs, lost));
  const Expr overshot = both(is_inexact, binary(Op::bit_xor, lt(lost, none), lt(sum, none)));
  const Expr odd =
      binary(Op::bit_or, reinterpret(Type::u64, sum) - cast(Type::u64, overshot), cast(Type::u64, is_inexact));
  return cast(Type::f32, reinterpret(Type::f64, odd));
}

/// An f64 has more than twice the digits, so its quotient or root rounds to the right f32.
Expr through_f64(const Expr& e) {
  std::vector<Expr> operands;
  for (const Expr& operand : e->operands) operands.push_back(cast(Type::f64, operand));
  return cast(Type::f32, make(e->op, Type::f64, std::move(operands)));
}

/// SPIR-V leaves it undefined, and a driver that sees the constant takes advantage. Null for any other division.
Expr division_by_zero(const Expr& e) {
  const uint64_t sign = uint64_t{1} << (bits_of(e->type) - 1);
  if (!is_float(e->type) || e[1]->op != Op::constant || (e[1]->bits & ~sign) != 0) return {};
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return e[0] * real(e->type, e[1]->bits == 0 ? infinity : -infinity);
}

}  // namespace

Expr expand_for_device(const Expr& e, const DeviceTraits& device, bool may_approximate) {
  if (is_transcendental(e->op)) return expand_math(e, device.rounds_as_ieee);
  const bool must_mend_rounding = !may_approximate && !device.rounds_as_ieee;
  if (e->type == Type::boolean && is_extreme(e->op)) return e->op == Op::min ? both(e[0], e[1]) : either(e[0], e[1]);
  switch (e->op) {
    case Op::saturating_add:
    case Op::saturating_sub: return expand_saturating(e);
    case Op::rounding_mul_shift_right: return expand_rounding_multiply(e);
    case Op::popcount: return expand_popcount(e[0]);
    case Op::count_leading_zeros: return expand_leading_zeros(e[0]);
    case Op::count_trailing_zeros: return unary(Op::popcount, unary(Op::bit_not, e[0]) & (e[0] - 1));
    case Op::trunc: return select(lt(e[0], zero(e->type)), unary(Op::ceil, e[0]), unary(Op::floor, e[0]));
    case Op::fma: return must_mend_rounding ? fma_through_f64(e) : Expr();
    case Op::div:
      if (Expr product = division_by_zero(e)) return product;
      [[fallthrough]];
    case Op::sqrt: return must_mend_rounding && e->type == Type::f32 ? through_f64(e) : Expr();
    default: return {};
  }
}

}  // namespace weft::ir::loop
