#include "loop/arith/range.hpp"

#include <weft/ir/scalar.hpp>

#include "loop/arith/linear.hpp"

#include <bit>
#include <cmath>
#include <numeric>

namespace weft::ir::loop {
namespace {

using OperandRange = std::function<Range(const Expr&)>;

constexpr Range any_float{-infinity, infinity, true};

Number times(Number a, Number b) { return a == 0 || b == 0 ? 0 : a * b; }

/// The hull of `op` on the corners, which bounds an operation that is monotonic in each operand.
template <class Operation>
Range corners(const Range& a, const Range& b, Operation op) {
  const auto [lo, hi] = std::minmax({op(a.lo, b.lo), op(a.lo, b.hi), op(a.hi, b.lo), op(a.hi, b.hi)});
  return {lo, hi};
}

Range absolute(const Range& a) { return {std::max({Number{0}, a.lo, -a.hi}), a.magnitude(), a.may_be_nan}; }

Range clamped(const Range& a, const Range& to) {
  return {std::clamp(a.lo, to.lo, to.hi), std::clamp(a.hi, to.lo, to.hi)};
}

/// `a < b ? a : b` and its mirror: a NaN on the left gives the right operand, and one on the right stays.
Range extreme(Op op, const Range& a, const Range& b) {
  const Range ordered = op == Op::min ? Range{std::min(a.lo, b.lo), std::min(a.hi, b.hi), b.may_be_nan}
                                      : Range{std::max(a.lo, b.lo), std::max(a.hi, b.hi), b.may_be_nan};
  return a.may_be_nan ? hull(ordered, b) : ordered;
}

/// Exactly: the rounding of a long double division could cross an integer.
Number floor_quotient(Number n, Number d) {
  return static_cast<Number>(scalar::euclidean_div(static_cast<scalar::Wide>(n), static_cast<scalar::Wide>(d)));
}

/// An index has no bounds of its own, so its range can grow past what a Wide holds.
bool is_moderate(const Range& a) { return a.magnitude() <= 0x1p64L; }

Range quotient(const Range& a, const Range& b) {
  if (b.lo < 0) return {-a.magnitude(), a.magnitude()};
  if (!is_moderate(a) || !is_moderate(b)) return hull(a, {0, 0});
  const Range result = corners(a, {std::max<Number>(b.lo, 1), std::max<Number>(b.hi, 1)}, floor_quotient);
  return b.lo == 0 ? hull(result, {0, 0}) : result;
}

Range leading_zeros(const Range& a, int width) {
  if (a.lo < 0 || a.hi >= 0x1p64L) return {0, static_cast<Number>(width)};
  const auto at = [&](Number v) -> Number {
    return width - static_cast<int>(std::bit_width(static_cast<uint64_t>(v)));
  };
  return {at(a.hi), at(a.lo)};
}

Range fraction(const Range& a, Number largest) {
  return {std::clamp<Number>(a.lo, -largest, 0), std::clamp<Number>(a.hi, 0, largest),
          a.may_be_nan || !std::isfinite(a.magnitude())};
}

Range remainder(const Range& a, const Range& b) {
  if (b.lo > 0 && b.lo == b.hi && a.magnitude() <= 0x1p62L && b.lo <= 0x1p62L) {
    const Number period = floor_quotient(a.lo, b.lo) * b.lo;
    if (a.hi < period + b.lo) return {a.lo - period, a.hi - period};
  }
  return {0, std::min(std::max<Number>(b.magnitude() - 1, 0), a.lo >= 0 ? a.hi : infinity)};
}

/// floor((a + b + bias) / 2)
Range halved_sum(const Range& a, const Range& b, int bias) {
  if (a.magnitude() > 0x1p62L || b.magnitude() > 0x1p62L) return hull(a, b);
  return {std::floor((a.lo + b.lo + bias) / 2), std::floor((a.hi + b.hi + bias) / 2)};
}

Range rounding_shifted(const Range& a, const Range& amount) {
  if (amount.lo < 0 || amount.hi >= 62) return {};
  const Range scaled = corners(a, amount, [](Number v, Number n) { return std::ldexp(v, -static_cast<int>(n)); });
  if (a.magnitude() > 0x1p62L) return {std::floor(scaled.lo), std::ceil(scaled.hi)};
  return {std::floor(scaled.lo + 0.5L), std::floor(scaled.hi + 0.5L)};
}

Range comparison(Op op, const Range& a, const Range& b) {
  const bool apart = a.hi < b.lo || b.hi < a.lo;
  const bool always = op == Op::lt ? a.hi < b.lo : op == Op::le ? a.hi <= b.lo : op == Op::ne && apart;
  const bool never = op == Op::lt ? a.lo >= b.hi : op == Op::le ? a.lo > b.hi : op == Op::eq && apart;
  return {always ? 1.0L : 0.0L, never ? 0.0L : 1.0L};
}

Range shifted(const Expr& e, const Range& a, const Range& amount) {
  if (amount.lo < 0 || amount.hi >= 64) {
    const bool only_right = e->op == Op::shift_right && amount.lo >= 0;
    return only_right ? Range{std::min<Number>(a.lo, 0), std::max<Number>(a.hi, 0)} : Range{};
  }
  const int sign = e->op == Op::shift_left ? 1 : -1;
  return corners(a, amount, [&](Number v, Number n) { return std::floor(std::ldexp(v, sign * static_cast<int>(n))); });
}

Range bitwise(Op op, const Range& a, const Range& b) {
  if (op == Op::bit_and && (a.lo >= 0 || b.lo >= 0)) {
    return {0, std::min(a.lo >= 0 ? a.hi : infinity, b.lo >= 0 ? b.hi : infinity)};
  }
  const Number largest = std::max(a.hi, b.hi);
  if (a.lo < 0 || b.lo < 0 || largest >= 0x1p63L) return {};
  return {0, static_cast<Number>(std::bit_ceil(static_cast<uint64_t>(largest) + 1) - 1)};
}

Range conversion_to_integer(const Expr& e, const Range& a) {
  if (e->type == Type::boolean) return {};
  if (e->op != Op::saturating_cast && is_integral(e[0]->type)) return a;
  if (e->op == Op::reinterpret) return {};
  const Range result = clamped({std::trunc(a.lo), std::trunc(a.hi)}, range_of(e->type));
  return a.may_be_nan ? hull(result, {0, 0}) : result;
}

/// Of an integer or a boolean.
Range integer_range(const Expr& e, const OperandRange& of) {
  const auto sum = [&] { return Range{of(e[0]).lo + of(e[1]).lo, of(e[0]).hi + of(e[1]).hi}; };
  const auto difference = [&] { return Range{of(e[0]).lo - of(e[1]).hi, of(e[0]).hi - of(e[1]).lo}; };
  switch (e->op) {
    case Op::constant: {
      const auto value = static_cast<Number>(scalar::to_wide(e->type, e->bits));
      return {value, value};
    }
    case Op::buffer_min: return range_of(Type::i32);
    case Op::buffer_extent: return {0, INT32_MAX};
    case Op::lane_id:
    case Op::thread_id: return {0, static_cast<Number>(e->bits - 1)};
    case Op::block_id: return {0, INT32_MAX - 1};
    case Op::cast:
    case Op::saturating_cast:
    case Op::reinterpret: return conversion_to_integer(e, of(e[0]));
    case Op::add: return sum();
    case Op::sub: return difference();
    case Op::mul: return corners(of(e[0]), of(e[1]), times);
    case Op::div: return quotient(of(e[0]), of(e[1]));
    case Op::mod: return remainder(of(e[0]), of(e[1]));
    case Op::min:
    case Op::max: return extreme(e->op, of(e[0]), of(e[1]));
    case Op::neg: return {-of(e[0]).hi, -of(e[0]).lo};
    case Op::abs: return absolute(of(e[0]));
    case Op::absd: return absolute(difference());
    case Op::eq:
    case Op::ne:
    case Op::lt:
    case Op::le: return is_integral(e[0]->type) ? comparison(e->op, of(e[0]), of(e[1])) : Range{};
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return bitwise(e->op, of(e[0]), of(e[1]));
    case Op::shift_left:
    case Op::shift_right: return shifted(e, of(e[0]), of(e[1]));
    case Op::count_leading_zeros: return leading_zeros(of(e[0]), bits_of(e->type));
    case Op::count_trailing_zeros:
    case Op::popcount: return {0, static_cast<Number>(bits_of(e->type))};
    case Op::saturating_add: return clamped(sum(), range_of(e->type));
    case Op::saturating_sub: return clamped(difference(), range_of(e->type));
    case Op::halving_add: return halved_sum(of(e[0]), of(e[1]), 0);
    case Op::rounding_halving_add: return halved_sum(of(e[0]), of(e[1]), 1);
    case Op::rounding_shift_right: return rounding_shifted(of(e[0]), of(e[1]));
    case Op::select: return hull(of(e[1]), of(e[2]));
    case Op::require: return of(e[1]);
    case Op::print: return of(e[0]);
    // Any value of the type, or no integer at all.
    case Op::variable:
    case Op::buffer_stride:
    case Op::device_offset:
    case Op::device_stride:
    case Op::load:
    case Op::load_self:
    case Op::bit_not:
    case Op::rounding_mul_shift_right:
    case Op::call_extern:
    case Op::fma... last_math_function: break;
  }
  return {};
}

/// A GPU may flush a subnormal to zero.
Range with_flushed(const Range& range, Type type) {
  const Number smallest = type == Type::f32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  const auto flushed = [&](Number v) { return std::abs(v) < smallest ? 0 : v; };
  return hull(range, {flushed(range.lo), flushed(range.hi)});
}

/// For an operation that is monotonic in each operand. Its rounding is too, so its own results at the corners bound it.
Range float_corners(const Expr& e, std::initializer_list<Range> operands) {
  const std::array types{e->type, e->type, e->type};
  Range result{infinity, -infinity, std::ranges::any_of(operands, &Range::may_be_nan)};
  for (size_t corner = 0; corner < size_t{1} << operands.size(); ++corner) {
    std::array<uint64_t, 3> bits{};
    for (size_t i = 0; const Range& operand : operands) {
      bits[i] = scalar::from_double(e->type, static_cast<double>((corner >> i & 1) != 0 ? operand.hi : operand.lo));
      ++i;
    }
    const Number value = scalar::to_double(e->type, evaluate(e->op, e->type, types.data(), bits.data()));
    if (std::isnan(value)) return any_float;
    result = hull(result, {value, value});
  }
  return with_flushed(result, e->type);
}

/// An infinity may meet another, or a zero, between the corners.
Range float_arithmetic(const Expr& e, std::initializer_list<Range> operands) {
  const auto is_finite = [](const Range& a) { return !a.may_be_nan && std::isfinite(a.magnitude()); };
  return std::ranges::all_of(operands, is_finite) ? float_corners(e, operands) : any_float;
}

Range converted(const Range& a, Type type) {
  const auto round = [&](Number v) -> Number {
    return type == Type::f32 ? static_cast<float>(v) : static_cast<double>(v);
  };
  return with_flushed({round(a.lo), round(a.hi), a.may_be_nan}, type);
}

Range float_range(const Expr& e, const OperandRange& of) {
  if (size_of(e->type) == 2 || is_approximate(*e.get())) return any_float;
  // A math function is left out, since its compiled bits may differ from the folder's.
  if (operation(e->op).shape != Operation::Shape::other && !is_transcendental(e->op))
    return float_corners(e, {of(e[0])});
  switch (e->op) {
    case Op::select: return hull(of(e[1]), of(e[2]));
    case Op::require: return of(e[1]);
    case Op::print: return of(e[0]);
    case Op::constant: {
      const Number value = scalar::to_double(e->type, e->bits);
      return std::isnan(value) ? any_float : with_flushed({value, value}, e->type);
    }
    case Op::cast: return converted(of(e[0]), e->type);
    case Op::sub:
      // A fractional part, which rounds up to 1 just below a whole number.
      if (e[1]->op == Op::floor && e[1][0] == e[0] && !e[0]->has_approximations)
        return with_flushed({0, 1, true}, e->type);
      [[fallthrough]];
    case Op::add:
    case Op::mul: return float_arithmetic(e, {of(e[0]), of(e[1])});
    case Op::fma: return float_arithmetic(e, {of(e[0]), of(e[1]), of(e[2])});
    case Op::div: return of(e[1]).lo > 0 || of(e[1]).hi < 0 ? float_arithmetic(e, {of(e[0]), of(e[1])}) : any_float;
    case Op::hypot: return float_corners(e, {absolute(of(e[0])), absolute(of(e[1]))});
    case Op::min:
    case Op::max: return extreme(e->op, of(e[0]), of(e[1]));
    case Op::neg: return {-of(e[0]).hi, -of(e[0]).lo, of(e[0]).may_be_nan};
    case Op::abs: return absolute(of(e[0]));
    case Op::fract: return fraction(of(e[0]), scalar::largest_fraction(e->type));
    default: return any_float;
  }
}

Alignment aligned(__int128 modulus, __int128 remainder) {
  constexpr __int128 largest = __int128{1} << 31;
  if (modulus < 0) modulus = -modulus;
  if (modulus == 0 && remainder > -largest && remainder < largest) return {0, static_cast<int64_t>(remainder)};
  if (modulus == 0) modulus = largest;
  if (modulus > largest) modulus = std::min(modulus & -modulus, largest);  // its power of two is the useful part
  return {static_cast<int64_t>(modulus), static_cast<int64_t>(((remainder % modulus) + modulus) % modulus)};
}

Alignment either_of(const Alignment& a, const Alignment& b) {
  return aligned(std::gcd(std::gcd(a.modulus, b.modulus), a.remainder - b.remainder), a.remainder);
}

}  // namespace

Range range_of(Type type) {
  if (is_float(type)) return any_float;
  if (type == Type::index) return {};
  const uint64_t most = ~uint64_t{0} >> (64 - bits_of(type) + (is_signed(type) ? 1 : 0));
  return {is_signed(type) ? -static_cast<Number>(most) - 1 : 0, static_cast<Number>(most)};
}

Range unwrapped_range(const Expr& e, const OperandRange& operand_range) {
  if (is_float(e->type)) return float_range(e, operand_range);
  return is_integral(e->type) ? integer_range(e, operand_range) : Range{};
}

Range wrapped(const Range& range, Type type) {
  const Range whole = range_of(type);
  return range.within(whole) ? range : whole;
}

std::optional<int64_t> Alignment::modulo(int64_t divisor) const {
  return modulus % divisor == 0 ? std::optional(floor_mod(remainder, divisor)) : std::nullopt;
}

Alignment wrapped(const Alignment& alignment, Type type) {
  const int64_t most = int64_t{1} << std::min(bits_of(type), 31);
  return aligned(std::gcd(alignment.modulus, most), alignment.remainder);
}

Alignment alignment_of(const Expr& e, const std::function<Alignment(const Expr&)>& of) {
  if (!is_integer(e->type)) return {};
  if (const auto value = constant_of(e)) return aligned(0, *value);
  if (e->op == Op::cast && is_integer(e[0]->type)) return of(e[0]);
  if (e->op == Op::select) return either_of(of(e[1]), of(e[2]));
  if (operation(e->op).kind != Operation::Kind::arithmetic || e->operands.size() != 2) return {};
  const Alignment a = of(e[0]);
  const Alignment b = of(e[1]);
  switch (e->op) {
    case Op::add: return aligned(std::gcd(a.modulus, b.modulus), a.remainder + b.remainder);
    case Op::sub: return aligned(std::gcd(a.modulus, b.modulus), a.remainder - b.remainder);
    case Op::mul:
      return aligned(std::gcd(a.modulus * b.modulus, std::gcd(a.modulus * b.remainder, b.modulus * a.remainder)),
                     __int128{a.remainder} * b.remainder);
    case Op::min:
    case Op::max: return either_of(a, b);
    case Op::div:
      if (const auto divisor = constant_divisor(e); divisor && a.modulus % *divisor == 0) {
        return aligned(a.modulus / *divisor, floor_div(a.remainder, *divisor));
      }
      return {};
    case Op::mod:
      if (const auto divisor = constant_divisor(e)) return aligned(std::gcd(a.modulus, *divisor), a.remainder);
      return {};
    default: return {};
  }
}

}  // namespace weft::ir::loop
