// Each polynomial is a minimax fit of the function's relative error over the stated interval. Its coefficients were
// rounded to f32 one at a time from the lowest, refitting the others after each.
//
// Contraction is harmless here because no step depends on how a product was rounded: where extra precision is needed,
// the factors are cut to 12 bits, so that their product is exact.
#include "lower/math.hpp"

#include <array>
#include <bit>
#include <limits>
#include <numbers>

namespace weft::ir::loop {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr uint32_t sign_bit = 0x8000'0000;
constexpr uint32_t short_mask = 0xffff'f000;  // keeps 12 significant bits
constexpr int mantissa_bits = 23;
constexpr int exponent_bias = 127;
/// Adding this rounds a small float to an integer, and leaves that integer plus the exponent bias in the low bits.
constexpr double rounder = 0x1.8p23 + exponent_bias;

Expr number(double value) { return real(Type::f32, value); }
Expr word(uint32_t value) { return integer(Type::u32, value); }
Expr bits(const Expr& x) { return make(Op::reinterpret, Type::u32, {x}); }
Expr from_bits(const Expr& w) { return make(Op::reinterpret, Type::f32, {w}); }
Expr to_float(const Expr& w) { return cast(Type::f32, cast(Type::i32, w)); }
Expr unary(Op op, const Expr& x) { return make(op, x->type, {x}); }
Expr is_nan(const Expr& x) { return make(Op::is_nan, Type::boolean, {x}); }

Expr operator&(const Expr& w, uint32_t mask) { return make(Op::bit_and, w->type, {w, integer(w->type, mask)}); }
Expr operator|(const Expr& a, const Expr& b) { return make(Op::bit_or, a->type, {a, b}); }
Expr operator<<(const Expr& w, const Expr& amount) { return make(Op::shift_left, w->type, {w, amount}); }
Expr operator>>(const Expr& w, const Expr& amount) { return make(Op::shift_right, w->type, {w, amount}); }
Expr operator<<(const Expr& w, int amount) { return w << integer(w->type, amount); }
Expr operator>>(const Expr& w, int amount) { return w >> integer(w->type, amount); }

Expr has_bit(const Expr& w, uint32_t bit) { return ne(w & bit, word(0)); }
/// Negates `x` where the top bit of `w` is set.
Expr flip_sign(const Expr& x, const Expr& w) {
  return from_bits(make(Op::bit_xor, Type::u32, {bits(x), w & sign_bit}));
}
/// Unlike the language's clamp, this passes NaN through.
Expr limit(const Expr& x, double low, double high) { return min(number(high), max(number(low), x)); }
Expr shortened(const Expr& x) { return from_bits(bits(x) & short_mask); }
/// 2^n, from a word whose low 9 bits are n plus the bias.
Expr power_of_two(const Expr& biased) { return from_bits(biased << mantissa_bits); }

/// A value held as an unevaluated sum, good to about 35 bits.
struct Pair {
  Expr head;
  Expr tail;
};

// These give a head of 12 bits.
Pair split(const Expr& x) { return {shortened(x), x - shortened(x)}; }
Pair split(double value) {
  const auto head = std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(value)) & short_mask);
  return {number(head), number(value - head)};
}
Pair split(const Pair& x) {
  const Expr head = shortened(x.head + x.tail);
  return {head, (x.head - head) + x.tail};
}
/// `large` is 0, or at least about as large as `x`.
Pair split_sum(const Expr& large, const Pair& x) {
  const Expr head = shortened(large + (x.head + x.tail));
  return {head, ((large - head) + x.head) + x.tail};
}

/// A positive x as 2^exponent * (1 + fraction), where 1 + fraction lies between sqrt(1/2) and sqrt(2).
struct Decomposed {
  Expr exponent;
  Expr fraction;
};

Decomposed decompose(const Expr& x) {
  const Expr denormal = lt(x, number(std::numeric_limits<float>::min()));
  const Expr normal = bits(select(denormal, x * number(0x1p23), x));
  const int32_t root_of_half = std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
  const Expr offset = cast(Type::i32, normal - root_of_half);
  const Expr mantissa = from_bits(cast(Type::u32, (offset & ((1U << mantissa_bits) - 1)) + root_of_half));
  const Expr exponent = to_float(offset >> mantissa_bits);
  return {select(denormal, exponent - number(23), exponent), mantissa - number(1)};
}

/// The 96 bits of 2/pi that matter to a float of exponent 0 to 127, highest first. Earlier bits add only whole turns.
std::array<Expr, 3> window_of_two_over_pi(const Expr& exponent) {
  constexpr std::array<uint32_t, 7> digits{0x00000051, 0x7cc1b727, 0x220a94fe, 0x13abe8fa,
                                           0x9a6ee06d, 0xb14acc9e, 0x21c820ff};  // 2^199 * 2/pi
  const auto coarse = [&](size_t i) { return select(has_bit(exponent, 64), word(digits[i + 2]), word(digits[i])); };
  const auto fine = [&](size_t i) { return select(has_bit(exponent, 32), coarse(i + 1), coarse(i)); };
  const Expr shift = exponent & 31;
  const auto shifted = [&](size_t i) { return (fine(i) << shift) | ((fine(i + 1) >> 1) >> (word(31) - shift)); };
  return {shifted(0), shifted(1), shifted(2)};
}

/// |x| = quadrant * pi/2 + angle, modulo 2 pi, with |angle| below 1. The angle is NaN unless x is finite.
struct Reduced {
  Expr quadrant;
  Expr angle;
};

class Expander {
 public:
  explicit Expander(bool use_fma) : use_fma_(use_fma) {}

  /// exp(x) = e^r * 2^m * 2^m, with |r| at most ln 2. One scale used twice reaches the denormals and infinity.
  Expr exp(const Expr& x) const {
    const Expr bounded = limit(x, -104.5, 89);
    const Expr rounded = mul_add(bounded, number(std::numbers::log2e / 2), number(rounder));
    const Expr m = rounded - number(rounder);
    const Pair step = split(-2 * std::numbers::ln2);
    const Expr r = mul_add(m, step.tail, mul_add(m, step.head, bounded));
    const Expr scale = power_of_two(bits(rounded));
    return polynomial(r, {1, 1, 0.50000036f, 0.16666616f, 0.041661203f, 0.008335976f, 0.0014105384f, 0.0001962824f}) *
           scale * scale;
  }

  Expr log(const Expr& x) const {
    const auto [exponent, f] = decompose(x);
    const Expr curve = polynomial(f, {-0.49999988f, 0.33333325f, -0.2500161f, 0.20002013f, -0.1660843f, 0.14180596f,
                                      -0.132475f, 0.12914729f, -0.0762317f});
    const Pair ln2 = split(std::numbers::ln2);
    const Expr value = mul_add(exponent, ln2.head, f + mul_add(f * f, curve, exponent * ln2.tail));
    const Expr off_domain = select(eq(x, number(0)), number(-infinity), number(not_a_number));
    return select(lt(number(0), x), select(eq(x, number(infinity)), x, value), off_domain);
  }

  /// The special cases are those of C's pow.
  Expr pow(const Expr& x, const Expr& y) const {
    const Expr base = unary(Op::abs, x);
    // Past 2^40 only a base of 1 stays in range. The limit keeps infinities out of the product.
    const Expr regular = exp2(multiply(split(limit(y, -0x1p40, 0x1p40)), log2(base)));
    const Expr is_zero = eq(base, number(0));
    const Expr is_extreme = either(is_zero, eq(base, number(infinity)));
    const Expr grows = lt(number(0), select(is_zero, unary(Op::neg, y), y));
    const Expr magnitude = select(is_extreme, select(grows, number(infinity), number(0)), regular);

    const Expr is_whole = eq(unary(Op::trunc, y), y);
    const Expr half = y * number(0.5);
    const Expr is_odd = both(is_whole, ne(unary(Op::trunc, half), half));
    const Expr value = select(is_odd, flip_sign(magnitude, bits(x)), magnitude);
    const Expr is_complex = both(lt(x, number(0)), negate(either(is_whole, is_extreme)));
    const Expr is_undefined = either(is_complex, either(is_nan(x), is_nan(y)));
    return select(either(eq(x, number(1)), eq(y, number(0))), number(1),
                  select(is_undefined, number(not_a_number), value));
  }

  Expr sin(const Expr& x) const { return flip_sign(sine(reduce(x)), bits(x)); }

  Expr cos(const Expr& x) const {
    const auto [quadrant, angle] = reduce(x);
    return sine({quadrant + 1, angle});
  }

  Expr tan(const Expr& x) const {
    const auto [quadrant, angle] = reduce(x);
    const Expr is_odd = has_bit(quadrant, 1);
    const Expr s = small_sin(angle);
    const Expr c = small_cos(angle);
    return flip_sign(select(is_odd, unary(Op::neg, c), s) / select(is_odd, s, c), bits(x));
  }

  Expr tanh(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const Expr near = odd_series(a, {-0.3333328f, 0.13331406f, -0.053736515f, 0.020628167f, -0.005692296f});
    const Expr far = number(1) - number(2) / (exp(a + a) + number(1));
    return flip_sign(select(lt(a, number(0.625)), near, far), bits(x));
  }

  Expr atan2(const Expr& y, const Expr& x) const {
    const Expr rise = unary(Op::abs, y);
    const Expr run = unary(Op::abs, x);
    const Expr is_steep = lt(run, rise);
    const Expr ratio = select(is_steep, run, rise) / select(is_steep, rise, run);
    // Two zeros, or two infinities, have no ratio.
    const Expr slope = select(eq(rise, run), select(eq(run, number(0)), run, number(1)), ratio);
    const Expr octant = odd_series(slope, {-0.33333153f, 0.19993769f, -0.14211024f, 0.10665893f, -0.075519934f,
                                           0.043209426f, -0.01636652f, 0.0029203598f});
    const Expr quadrant = select(is_steep, number(std::numbers::pi / 2) - octant, octant);
    return flip_sign(select(has_bit(bits(x), sign_bit), number(std::numbers::pi) - quadrant, quadrant), bits(y));
  }

  Expr erf(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const Expr excess = polynomial(
        a * a, {0.12837917f, -0.37612626f, 0.11283579f, -0.026853347f, 0.005187162f, -0.0007997853f, 7.806903e-05f});
    // log(1 - erf(a)) from 1 to 4, where erf rounds to 1.
    const Expr log_rest = polynomial(min(number(4), a) - number(1), {-1.8496056f, -2.63896f, -0.8432181f, -0.041047145f,
                                                                     0.009046309f, -0.0011569617f});
    return flip_sign(select(lt(a, number(1)), mul_add(a, excess, a), number(1) - exp(log_rest)), bits(x));
  }

 private:
  Expr mul_add(const Expr& a, const Expr& b, const Expr& c) const {
    return use_fma_ ? make(Op::fma, Type::f32, {a, b, c}) : a * b + c;
  }

  /// The constant term comes first.
  Expr polynomial(const Expr& x, std::initializer_list<float> coefficients) const {
    auto next = std::rbegin(coefficients);
    Expr sum = number(*next);
    while (++next != std::rend(coefficients)) sum = mul_add(sum, x, number(*next));
    return sum;
  }

  /// x + c0 x^3 + c1 x^5 + ...
  Expr odd_series(const Expr& x, std::initializer_list<float> coefficients) const {
    return mul_add(x * (x * x), polynomial(x * x, coefficients), x);
  }

  /// Both heads have 12 bits, so their product is exact.
  Pair multiply(const Pair& a, const Pair& b) const {
    return {a.head * b.head, mul_add(a.head, b.tail, a.tail * (b.head + b.tail))};
  }

  /// ln(1 + f) = 2 atanh(s) = 2/3 s (3 + s^2 + 3/5 s^4 + ...), where s = f / (2 + f).
  Pair log2(const Expr& x) const {
    const auto [exponent, f] = decompose(x);
    const Expr inverse = number(1) / (f + number(2));
    const Expr head = shortened(f * inverse);
    const Pair f_parts = split(f);
    const Expr minus_head = unary(Op::neg, head);
    const Expr remainder =
        mul_add(minus_head, f_parts.tail, mul_add(minus_head, f_parts.head, mul_add(minus_head, number(2), f)));
    const Pair s{head, remainder * inverse};

    const Pair square = multiply(s, s);
    const Expr z = square.head + square.tail;
    const Expr rest = mul_add(z * z, polynomial(z, {0.6000023f, 0.4282064f, 0.35129213f}), square.tail);
    const Pair series = split(multiply(s, split_sum(number(3), {square.head, rest})));
    return split_sum(exponent, multiply(series, split(2 * std::numbers::log2e / 3)));
  }

  /// The error before the last rounding is under half an ulp, so a power that f32 can hold comes out exact.
  Expr exp2(const Pair& x) const {
    const Expr sum = x.head + x.tail;
    const Expr bounded = limit(sum, -160, 160);
    const Expr rounded = bounded + number(rounder + exponent_bias);
    const Expr n = rounded - number(rounder + exponent_bias);
    const Expr in_range = eq(sum, bounded);
    const Pair f{select(in_range, x.head - n, number(0)), select(in_range, x.tail, number(0))};

    const Pair linear = multiply(split(f), split(std::numbers::ln2));
    const Expr t = f.head + f.tail;
    const Expr curve = polynomial(t, {0.24022648f, 0.05550362f, 0.0096185105f, 0.0013390253f, 0.00015324717f});
    const Expr head = number(1) + linear.head;
    const Expr lost = (number(1) - head) + linear.head;
    const Expr value = head + mul_add(t * t, curve, lost + linear.tail);
    // 2^n in two halves, each of which is a normal number.
    const Expr half = bits(rounded) >> 1;
    return value * power_of_two(half) * power_of_two(bits(rounded) - half);
  }

  /// Multiplies the mantissa by 2/pi in fixed point, modulo 4, which is as accurate at 1e38 as at 1.
  Reduced reduce(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const Expr mantissa = (bits(a) & ((1U << mantissa_bits) - 1)) | word(1U << mantissa_bits);
    const std::array<Expr, 3> window = window_of_two_over_pi((bits(a) >> mantissa_bits) - exponent_bias);
    const auto wide_product = [&](const Expr& w) { return cast(Type::u64, mantissa) * cast(Type::u64, w); };
    const Expr lower = wide_product(window[1]) + (wide_product(window[2]) >> 32);
    // In quadrants, |x| is high * 2^-30 + low * 2^-62. `low` counts as signed, so that the two cannot cancel.
    const Expr low = cast(Type::u32, lower);
    const Expr high = mantissa * window[0] + cast(Type::u32, lower >> 32) + (low >> 31);
    const Expr quadrant = (high + (1 << 29)) >> 30;
    const Expr fraction = cast(Type::i32, high - (quadrant << 30));

    const Expr head = shortened(to_float(fraction));
    const Expr tail = mul_add(to_float(low), number(0x1p-32), to_float(fraction - cast(Type::i32, head)));
    constexpr double unit = std::numbers::pi / 2 * 0x1p-30;
    const Expr angle = mul_add(head, split(unit).head, mul_add(head, split(unit).tail, tail * number(unit)));
    const Expr is_small = lt(a, number(1));
    return {select(is_small, word(0), quadrant),
            select(is_small, a, select(lt(a, number(infinity)), angle, number(not_a_number)))};
  }

  // These two hold from -1 to 1.
  Expr small_sin(const Expr& x) const {
    return odd_series(x, {-0.16666667f, 0.008333354f, -0.00019842389f, 2.726325e-06f});
  }
  Expr small_cos(const Expr& x) const {
    return polynomial(x * x, {1, -0.49999997f, 0.041666415f, -0.001388211f, 2.4071975e-05f});
  }

  Expr sine(const Reduced& x) const {
    return flip_sign(select(has_bit(x.quadrant, 1), small_cos(x.angle), small_sin(x.angle)), x.quadrant << 30);
  }

  bool use_fma_;
};

}  // namespace

bool is_expandable_math(const Expr& e) { return e->type == Type::f32 && e->op >= Op::exp && e->op <= Op::erf; }

Expr expand_math(const Expr& call, bool use_fma) {
  if (call->type != Type::f32) return call;
  const Expander expander(use_fma);
  switch (call->op) {
    case Op::exp: return expander.exp(call[0]);
    case Op::log: return expander.log(call[0]);
    case Op::pow: return expander.pow(call[0], call[1]);
    case Op::sin: return expander.sin(call[0]);
    case Op::cos: return expander.cos(call[0]);
    case Op::tan: return expander.tan(call[0]);
    case Op::tanh: return expander.tanh(call[0]);
    case Op::atan2: return expander.atan2(call[0], call[1]);
    case Op::erf: return expander.erf(call[0]);
    default: return call;
  }
}

}  // namespace weft::ir::loop
