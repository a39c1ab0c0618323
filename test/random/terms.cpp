#include "terms.hpp"

#include <weft/ir/scalar.hpp>

namespace weft::random {
namespace {

Type integer_type(int bytes, bool is_signed) {
  const int step = bytes == 1 ? 0 : bytes == 2 ? 1 : bytes == 4 ? 2 : 3;
  return static_cast<Type>(static_cast<int>(is_signed ? Type::i8 : Type::u8) + step);
}

/// The type in which values of `type` are computed.
Type working_type(Type type) {
  if (type == Type::f16 || type == Type::bf16) return Type::f32;
  return type == Type::boolean || type == Type::pointer ? Type::i32 : type;
}

Term call(Foreign function, Type result, std::vector<Term> arguments) {
  return {
      .kind = Term::Kind::call, .type = result, .ref = static_cast<int>(function), .operands = std::move(arguments)};
}

Term expansion(Expansion function, Type result, std::vector<Term> arguments) {
  return {.kind = Term::Kind::expansion,
          .type = result,
          .ref = static_cast<int>(function),
          .operands = std::move(arguments)};
}

Term real(Type type, double value) { return {.type = type, .bits = ir::scalar::from_double(type, value)}; }

}  // namespace

Type Terms::any_type() {
  if (dice_.percent(65))
    return dice_.pick({Type::i32, Type::i32, Type::i32, Type::u8, Type::u16, Type::i16, Type::f32});
  return static_cast<Type>(dice_.between(static_cast<int>(Type::boolean), static_cast<int>(Type::f64)));
}

Term Terms::parameter(int low, int high) {
  for (int i = 0; i < std::ssize(case_.parameters); ++i) {
    const Parameter& old = case_.parameters[i];
    if (old.type == Type::i32 && old.low == low && old.high == high) return {.kind = Term::Kind::param, .ref = i};
  }
  Parameter& made = case_.parameters.emplace_back(Parameter{Type::i32, low, high, {}, dice_.percent(30)});
  for (int k = 0; k < case_.calls; ++k) made.values.push_back(static_cast<uint64_t>(dice_.between(low, high)));
  return {.kind = Term::Kind::param, .ref = static_cast<int>(case_.parameters.size()) - 1};
}

Term Terms::parameter(Type type) {
  Parameter& made = case_.parameters.emplace_back(Parameter{type, INT32_MIN, INT32_MAX});
  for (int k = 0; k < case_.calls; ++k) made.values.push_back(type == Type::pointer ? 0 : sample(type, dice_.bits()));
  return {.kind = Term::Kind::param, .type = type, .ref = static_cast<int>(case_.parameters.size()) - 1};
}

Term Terms::one_of(std::initializer_list<Op> ops, std::vector<Term> operands) {
  return operation(dice_.pick(ops), std::move(operands));
}

Term Terms::coordinate() { return coordinates.empty() ? numeral(dice_.between(-2, 5)) : dice_.pick(coordinates); }

Term Terms::constant(Type type) {
  if (dice_.percent(70)) return numeral(type, dice_.pick({1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 100, 0, -1, -3}));
  return {.type = type, .bits = sample(type, dice_.bits())};
}

Term Terms::pointer() {
  if (dice_.percent(50)) return parameter(Type::pointer);
  const Term address = operation(Op::reinterpret, Type::u64, {parameter(Type::pointer)});
  const Term offset = operation(Op::mul, {cast(Type::u64, coordinate()), numeral(Type::u64, 4)});
  return operation(Op::reinterpret, Type::pointer, {operation(Op::add, {address, offset})});
}

Term Terms::noise() {
  const bool is_whole = dice_.percent(30);
  Term uniform = expansion(is_whole ? Expansion::random_uint : Expansion::random_float,
                           is_whole ? Type::u32 : Type::f32, {numeral(dice_.between(0, 3))});
  uniform.bits = streams_++;
  return is_whole ? uniform : operation(Op::mul, {uniform, numeral(Type::f32, 100)});
}

Term Terms::leaf(Type type) {
  if (type == Type::pointer) return pointer();
  if (dice_.percent(5)) return convert(noise(), type);
  if (dice_.percent(45)) return constant(type);
  if (dice_.percent(25)) return parameter(type);
  Term sum = numeral(dice_.between(0, 9));
  int weight = 1;
  for (const Term& each : coordinates) {
    sum = operation(Op::add, {sum, weight == 1 ? each : operation(Op::mul, {each, numeral(weight)})});
    weight = weight * 6 + 1;
  }
  return convert(sum, type);
}

Term Terms::condition() {
  const Term a = coordinate();
  switch (dice_.below(6)) {
    case 0: return operation(Op::eq, {operation(Op::mod, {a, numeral(dice_.between(2, 3))}), numeral(dice_.below(2))});
    case 1:
      return one_of({Op::bit_and, Op::bit_or},
                    {operation(Op::lt, {numeral(0), a}), operation(Op::le, {a, numeral(3)})});
    case 2: return operation(Op::lt, {a, parameter(0, 5)});
    case 3: return operation(Op::le, {operation(Op::add, {a, coordinate()}), numeral(dice_.between(0, 9))});
    default: break;
  }
  const Op op = dice_.pick({Op::lt, Op::le, Op::ne, Op::eq});
  std::vector<Term> sides{a, dice_.percent(50) ? coordinate() : numeral(dice_.between(-1, 8))};
  dice_.shuffle(sides);
  return operation(op, sides);
}

Term Terms::convert(Term value, Type type) {
  if (value.type == type) return value;
  if (value.type == Type::pointer && flavor_.gpu) return convert(operation(Op::eq, {value, pointer()}), type);
  if (value.type == Type::pointer) return convert(call(Foreign::peek, Type::i32, {value, coordinate()}), type);
  if (type == Type::pointer) return operation(Op::select, {convert(value, Type::boolean), pointer(), pointer()});
  value = cast(working_type(value.type), value);
  const Type from = value.type;
  if (type == Type::boolean) {
    if (ir::is_float(from)) return operation(Op::lt, {value, constant(from)});
    return operation(Op::eq, {operation(Op::mod, {value, numeral(from, 3)}), numeral(from, 1)});
  }
  if (ir::is_float(type)) return cast(type, type == working_type(type) ? value : cast(Type::f32, value));
  if (!ir::is_float(from)) return dice_.percent(15) ? operation(Op::saturating_cast, type, {value}) : cast(type, value);
  if (dice_.percent(70)) return operation(dice_.pick({Op::cast, Op::saturating_cast}), type, {value});
  return cast(type, clamp(value, numeral(from, ir::is_signed(type) ? -120 : 0), numeral(from, 120)));
}

Term Terms::shift_amount(const Term& data) {
  if (dice_.percent(65)) return numeral(dice_.between(0, ir::bits_of(data.type) / 2));
  if (dice_.percent(30)) return numeral(dice_.between(-70, 70));
  return dice_.percent(25) ? data : plus(operation(Op::mod, {cast(Type::i32, data), numeral(40)}), -6);
}

Term Terms::vary_integer(const Term& a, const Term& b) {
  const Type type = a.type;
  const int bytes = ir::size_of(type);
  switch (dice_.below(11)) {
    case 0: return one_of({Op::bit_and, Op::bit_or, Op::bit_xor}, {a, b});
    case 1: return one_of({Op::bit_not, Op::popcount, Op::count_leading_zeros, Op::count_trailing_zeros}, {a});
    case 2:
      if (dice_.percent(70)) return one_of({Op::div, Op::mod}, {a, b});
      return expansion(dice_.pick({Expansion::div_round_to_zero, Expansion::mod_round_to_zero}), type, {a, b});
    case 3: return cast(type, operation(Op::absd, integer_type(bytes, false), {a, b}));
    case 4:
    case 5: {
      const Op op = dice_.pick({Op::shift_left, Op::shift_right, Op::shift_right, Op::rounding_shift_right});
      return operation(op, {a, shift_amount(b)});
    }
    case 6: {
      const int bits = 8 * bytes;
      return operation(Op::rounding_mul_shift_right,
                       {a, b, dice_.percent(50) ? numeral(bits - dice_.below(2)) : shift_amount(b)});
    }
    case 7: {
      if (bytes == 8) return operation(Op::mul, {a, b});
      const Type wide = integer_type(2 * bytes, ir::is_signed(type) || dice_.percent(20));
      const Term product = one_of({Op::mul, Op::mul, Op::add, Op::sub}, {cast(wide, a), cast(wide, b)});
      const Term scaled = operation(Op::shift_right, {product, numeral(dice_.pick({0, 1, 4, 8 * bytes}))});
      return operation(dice_.pick({Op::cast, Op::saturating_cast}), type, {scaled});
    }
    case 8: return convert(convert(a, any_type()), type);
    default: return one_of({Op::saturating_add, Op::saturating_sub, Op::halving_add, Op::rounding_halving_add}, {a, b});
  }
}

Term Terms::vary_float(const Term& a, const Term& b) {
  if (flavor_.inexact && dice_.percent(50)) {
    if (dice_.percent(25)) return one_of({Op::pow, Op::atan2}, {a, b});
    if (dice_.percent(60))
      return one_of({Op::exp2, Op::expm1, Op::log2, Op::log1p, Op::cbrt, Op::asin, Op::acos, Op::sinh, Op::cosh,
                     Op::asinh, Op::acosh, Op::atanh, Op::erfc},
                    {a});
    return one_of({Op::exp, Op::log, Op::sin, Op::cos, Op::tan, Op::tanh, Op::erf}, {a});
  }
  switch (dice_.below(6)) {
    case 0: return dice_.percent(50) ? operation(Op::fma, {a, b, leaf(a.type)}) : operation(Op::hypot, {a, b});
    case 1: return operation(Op::sqrt, {dice_.percent(80) ? operation(Op::abs, {a}) : a});
    case 2: return one_of({Op::floor, Op::ceil, Op::trunc, Op::round, Op::fract}, {a});
    case 3: return one_of({Op::div, Op::div, Op::mod, Op::absd}, {a, b});
    case 4: {
      const Term known = operation(Op::select, {operation(Op::is_nan, {a}), numeral(a.type, 7), a});
      const Type integer = integer_type(ir::size_of(a.type), false);
      const Term bits = operation(Op::reinterpret, integer, {known});
      return operation(Op::reinterpret, a.type, {operation(Op::bit_and, {bits, numeral(integer, -256)})});
    }
    default: return convert(convert(a, dice_.pick({Type::f16, Type::bf16, Type::f32, Type::f64})), a.type);
  }
}

Term Terms::through_foreign(const Term& a) {
  const Type type = a.type;
  if (dice_.percent(25) || flavor_.gpu) return operation(Op::add, {a, convert(pointer(), type)});
  if (ir::is_float(type)) return cast(type, call(Foreign::scale, Type::f64, {cast(Type::f32, a), leaf(Type::f64)}));
  return cast(type, call(Foreign::mix, Type::i16,
                         {cast(Type::i8, a), cast(Type::u16, a), leaf(Type::boolean), cast(Type::i64, a)}));
}

Term Terms::interpolation(const Term& a, const Term& b) {
  if (ir::is_integer(a.type) && ir::size_of(a.type) == 8) return a;
  const Type type = dice_.pick({Type::u8, Type::u16, Type::u32, Type::f32, Type::f32, Type::f64});
  Term weight = dice_.percent(50) ? convert(b, type) : leaf(type);
  if (ir::is_float(type)) weight = operation(Op::div, {weight, numeral(type, 64)});  // some lie outside 0 to 1
  return expansion(Expansion::lerp, a.type, {a, b, weight});
}

Term Terms::vary(const Term& a, const Term& b) {
  const Type type = a.type;
  switch (dice_.below(18)) {
    case 0: return one_of({Op::min, Op::max}, {a, b});
    case 1: return one_of({Op::neg, Op::abs}, {a});
    case 2:
    case 3: return operation(Op::mul, {a, b});
    case 4: return operation(Op::select, {condition(), a, b});
    case 5: {
      Term test = one_of({Op::lt, Op::le, Op::eq, Op::ne}, {a, b});
      if (dice_.percent(30)) test = operation(Op::bit_not, {test});
      if (dice_.percent(30)) test = operation(Op::bit_xor, {test, condition()});
      return operation(Op::select, {test, a, leaf(type)});
    }
    case 6: return clamp(a, numeral(type, dice_.between(0, 9)), numeral(type, 120));
    case 7: return through_foreign(a);
    case 8: {
      const Term parity = operation(Op::mod, {coordinate(), numeral(2)});
      return operation(Op::require, type, {operation(Op::lt, {parity, numeral(2)}), a});
    }
    case 9: return interpolation(a, b);
    case 10:
      return expansion(Expansion::mux, type, {dice_.percent(70) ? coordinate() : index_from(b), a, b, leaf(type)});
    default: return ir::is_float(type) ? vary_float(a, b) : vary_integer(a, b);
  }
}

Term Terms::blend(std::vector<Term> parts, Type type) {
  const Type working = working_type(type);
  if (parts.empty() || dice_.percent(30)) parts.push_back(leaf(working));
  for (Term& part : parts) part = convert(part, working);
  // Sums with distinct weights let one wrong element show in the result, whatever else is varied.
  Term sum;
  for (size_t i = 0; i < parts.size(); ++i) {
    Term part = parts[i];
    while (dice_.percent(22)) part = vary(part, dice_.percent(40) ? dice_.pick(parts) : leaf(working));
    if (i > 0 && dice_.percent(60))
      part = operation(Op::mul, {part, numeral(working, 2 * std::ssize(parts) + 1 - 2 * i)});
    sum = i == 0 ? part : one_of({Op::add, Op::add, Op::sub}, {sum, part});
  }
  if (flavor_.async && dice_.percent(60)) {
    sum = operation(Op::sub, {sum, cast(working, call(Foreign::delay, Type::i32, {coordinate()}))});
  }
  return convert(sum, type);
}

Term Terms::index(int favorite) {
  Term a = favorite < std::ssize(coordinates) && dice_.percent(93) ? coordinates[favorite] : coordinate();
  if (dice_.percent(62)) return a;
  const Term rate = numeral(dice_.pick({2, 2, 2, 3, 4}));
  switch (dice_.below(22)) {
    case 0:
    case 1:
    case 2: return operation(Op::mul, {a, rate});
    case 3:
    case 4:
    case 5: return operation(Op::div, {plus(a, dice_.between(-1, 1)), rate});
    case 6: return operation(Op::div, {operation(Op::mul, {a, rate}), numeral(dice_.between(2, 3))});
    case 7: return operation(Op::mul, {operation(Op::div, {a, rate}), rate});
    case 8: return operation(Op::sub, {numeral(dice_.between(0, 9)), a});
    case 9: return operation(Op::mod, {a, numeral(dice_.between(2, 6))});
    case 10: return one_of({Op::add, Op::sub}, {a, coordinate()});
    case 11: return one_of({Op::min, Op::max}, {a, dice_.percent(50) ? coordinate() : rate});
    case 12: return clamp(a, numeral(dice_.between(-2, 2)), numeral(3 * static_cast<int>(rate.bits)));
    case 13: return operation(Op::add, {a, parameter(-3, 3)});
    case 14: return one_of({Op::mul, Op::div, Op::mod}, {a, parameter(1, 3)});
    case 15: return operation(Op::select, {condition(), plus(a, dice_.between(-2, 2)), coordinate()});
    case 16: return operation(Op::abs, {plus(a, -dice_.between(0, 4))});
    case 17: return one_of({Op::shift_right, Op::bit_and}, {a, numeral(dice_.pick({1, 3}))});
    case 18: return operation(Op::mod, {operation(Op::mul, {a, a}), numeral(7)});
    case 19: {  // near whole numbers, where it matters whether the product is fused
      const Term scaled = operation(Op::mul, {cast(Type::f32, a), real(Type::f32, dice_.pick({0.1, 0.7, 1.3}))});
      const Term place = operation(Op::add, {scaled, real(Type::f32, dice_.pick({0.1, -0.3, 0.9}))});
      return cast(Type::i32, dice_.percent(50) ? operation(Op::floor, {place}) : place);
    }
    case 20:
      return expansion(dice_.pick({Expansion::div_round_to_zero, Expansion::mod_round_to_zero}), Type::i32,
                       {plus(a, -dice_.between(0, 4)), rate});
    default: return numeral(dice_.between(-1, 3));
  }
}

/// Only the rules for floats bound it.
Term Terms::index_from_float(const Term& data) {
  const Type type = dice_.pick({Type::f32, Type::f32, Type::f64});
  const Term value = operation(Op::div, {convert(data, type), numeral(type, 30)});
  const Term low = numeral(type, dice_.between(-2, 1));
  Term bounded = clamp(value, low, numeral(type, 2));
  if (dice_.percent(20)) bounded = operation(Op::fract, {value});
  if (flavor_.inexact && dice_.percent(50))
    bounded = one_of({Op::tanh, Op::sin, Op::erf, Op::erfc, Op::asin, Op::acos}, {value});
  if (dice_.percent(50))
    bounded = operation(Op::add, {operation(Op::mul, {bounded, real(type, 1.5)}), numeral(type, 3)});
  return operation(dice_.pick({Op::cast, Op::saturating_cast}), Type::i32, {bounded});
}

Term Terms::index_from(const Term& data) {
  if (dice_.percent(20)) return index_from_float(data);
  if (dice_.percent(10))
    return cast(Type::i32, one_of({Op::count_leading_zeros, Op::count_trailing_zeros}, {convert(data, Type::u8)}));
  switch (dice_.below(4)) {
    case 0: {
      const Term high = numeral(dice_.between(0, 5));
      return clamp(convert(data, Type::i32), numeral(-1), high);
    }
    case 1: return cast(Type::i32, operation(Op::shift_right, {convert(data, Type::u8), numeral(5)}));
    case 2: return operation(Op::bit_and, {convert(data, Type::i32), numeral(3)});
    default: return operation(Op::mod, {convert(data, Type::i32), numeral(dice_.between(2, 7))});
  }
}

}  // namespace weft::random
