// Functions of the language that the IR has no operation for, written in those that it has.
#pragma once

#include <weft/ir/define.hpp>
#include <weft/ir/formulas.hpp>

namespace weft::ir {

inline NodePtr saturated(Type to, const NodePtr& value) {
  const NodePtr from = is_half(value->type) ? convert(Type::f32, value) : value;
  if (is_integer(to)) return to == from->type ? from : make(Op::saturating_cast, to, {from});
  const NodePtr real = convert(to == Type::f64 || from->type == Type::f64 ? Type::f64 : Type::f32, from);
  const NodePtr highest = convert(real->type, constant(to, scalar::infinity(to) - 1));
  const NodePtr lowest = constant(real->type, highest->bits | scalar::sign_bit(real->type));
  return convert(
      to, choose(make(Op::is_nan, Type::boolean, {real}), number(real->type, 0), clamped(real, lowest, highest)));
}

inline NodePtr mux(const NodePtr& index, std::span<const NodePtr> values, const Location& where) {
  if (values.empty()) fail(Errc::bad_definition, where, "mux needs at least one value");
  NodePtr result = values.back();
  for (size_t i = values.size() - 1; i-- > 0;) {
    result = choose(compare(Op::eq, index, number(Type::i32, static_cast<int64_t>(i))), values[i], result);
  }
  return result;
}

/// The largest value of an integer type of at most 32 bits, as a constant of the type `as`.
inline NodePtr full_scale(Type type, Type as) { return number(as, static_cast<int64_t>(scalar::highest(type))); }

/// The whole part of w * (2^32 - 1), without the f64 that some GPUs lack. Inside (0, 1), w * 2^32 is exact, and its
/// fraction is either 0 or more than w.
inline NodePtr fixed_weight_of_32_bits(const NodePtr& w) {
  const NodePtr above = make(Op::ceil, Type::f32, {apply(Op::mul, w, int64_t{1} << 32)});
  const NodePtr inside = apply(Op::saturating_sub, convert(Type::u32, above), 1);
  return choose(compare(Op::le, number(Type::f32, 1), w), full_scale(Type::u32, Type::u32), inside);
}

/// A weight as a fraction of the range of the unsigned type `to`.
inline NodePtr fixed_weight(Type to, const NodePtr& weight) {
  const Type from = weight->type;
  if (to == Type::u32 && is_float(from) && from != Type::f64)
    return fixed_weight_of_32_bits(convert(Type::f32, weight));
  if (is_float(from)) {
    const Type real = from == Type::f64 ? Type::f64 : Type::f32;
    return convert(to, apply(Op::mul, convert(real, weight), full_scale(to, real)));
  }
  if (from == to) return weight;
  if (bits_of(from) > bits_of(to)) return convert(to, apply(Op::shift_right, weight, bits_of(from) - bits_of(to)));
  return apply(Op::mul, convert(to, weight), static_cast<int64_t>(scalar::highest(to) / scalar::highest(from)));
}

inline NodePtr lerp_unsigned(const NodePtr& a, const NodePtr& b, const NodePtr& weight) {
  const Type type = a->type;
  const Type wide = integer_type(false, 2 * static_cast<size_t>(size_of(type)));
  const int bits = bits_of(type);
  const auto product = [&](const NodePtr& p, const NodePtr& q) {
    return apply(Op::mul, convert(wide, p), convert(wide, q));
  };
  const NodePtr total = apply(Op::add, product(a, apply(Op::sub, full_scale(type, type), weight)), product(b, weight));
  // Divides by 2^bits - 1, to the nearest.
  const NodePtr biased = apply(Op::add, total, int64_t{1} << (bits - 1));
  return convert(type, apply(Op::shift_right, apply(Op::add, biased, apply(Op::shift_right, biased, bits)), bits));
}

inline NodePtr lerp_real(const NodePtr& a, const NodePtr& b, const NodePtr& weight) {
  const Type type = a->type;
  NodePtr w = weight;
  if (!is_float(w->type)) {
    const Type exact = w->type == Type::u32 ? Type::f64 : type;
    w = apply(Op::div, convert(exact, w), full_scale(w->type, exact));
  }
  w = convert(type, w);
  return apply(Op::add, apply(Op::mul, a, apply(Op::sub, number(type, 1), w)), apply(Op::mul, b, w));
}

inline NodePtr lerp(const NodePtr& a, const NodePtr& b, const NodePtr& weight) {
  const Type type = a->type;
  if (is_half(type)) return convert(type, lerp_real(convert(Type::f32, a), convert(Type::f32, b), weight));
  if (is_float(type)) return lerp_real(a, b, weight);
  if (is_unsigned(type)) return lerp_unsigned(a, b, fixed_weight(type, weight));
  // Flipping the sign bit maps a signed type onto the unsigned one, in order.
  const Type plain = integer_type(false, static_cast<size_t>(size_of(type)));
  const auto flip = [&](const NodePtr& v) {
    return apply(Op::bit_xor, convert(plain, v), int64_t{1} << (bits_of(type) - 1));
  };
  return convert(type, flip(lerp_unsigned(flip(a), flip(b), fixed_weight(plain, weight))));
}

/// `op` is div or mod.
inline NodePtr round_to_zero(Op op, const NodePtr& a, const NodePtr& b) {
  const auto folded = [](Op step, const NodePtr& p, const NodePtr& q) {
    if (p->op != Op::constant || q->op != Op::constant) return apply(step, p, q);
    const std::array types{p->type, q->type};
    const std::array bits{p->bits, q->bits};
    return constant(p->type, evaluate(step, p->type, types.data(), bits.data()));
  };
  return round_to_zero(op, a, b, folded, [&](int64_t value) { return number(a->type, value); });
}

inline NodePtr random_uint(const NodePtr& seed) {
  const NodePtr point =
      read(std::make_shared<Variable>(Variable{Variable::Kind::pure, Type::u32, "random_float()", {}, true}));
  return mix_into(point, mix_into(mix_into(number(Type::u32, 0), number(Type::u32, new_random_stream())), seed));
}

inline NodePtr random_float(const NodePtr& seed) {
  const NodePtr top_bits = convert(Type::f32, convert(Type::i32, apply(Op::shift_right, random_uint(seed), 8)));
  return apply(Op::mul, top_bits, constant(Type::f32, detail::bits_of_value(0x1p-24F)));
}

}  // namespace weft::ir
