// What the f32 and the f64 math functions share. Only this folder includes it.
//
// Contraction is harmless here because no step depends on how a product was rounded: where extra precision is needed,
// the factors are shortened to half their bits, so that their product is exact. Only the shortcuts count on a real fma.
#pragma once

#include "loop/ir/builders.hpp"
#include "loop/math/math.hpp"

#include <bit>
#include <limits>
#include <numbers>
#include <tuple>

namespace weft::ir::loop::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline Expr word(uint32_t value) { return integer(Type::u32, value); }
inline Expr has_bit(const Expr& w, uint64_t bit) { return ne(w & bit, integer(w->type, 0)); }

/// Word `i` of `digits`, highest first, after a shift to the left by `amount` bits. The amount is below `range`, which
/// is a power of two.
inline Expr shifted_word(std::span<const uint32_t> digits, size_t i, const Expr& amount, uint32_t range) {
  const auto pick = [&](const auto& self, size_t first, uint32_t bit) -> Expr {
    if (bit == range) return word(digits[first]);
    return select(has_bit(amount, bit), self(self, first + bit / 32, 2 * bit), self(self, first, 2 * bit));
  };
  const Expr shift = amount & 31;
  return (pick(pick, i, 32) << shift) | ((pick(pick, i + 1, 32) >> 1) >> (word(31) - shift));
}

inline double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

template <class Float = double>
std::vector<Float> terms(int first, int last, double (*term)(int)) {
  std::vector<Float> result;
  for (int n = first; n <= last; ++n) result.push_back(static_cast<Float>(term(n)));
  return result;
}

/// A value held as an unevaluated sum, with half as many bits again as one float.
struct Pair {
  Expr head;
  Expr tail;
};

/// |x| = quadrant * pi/2 + angle, modulo 2 pi, with |angle| below 1.
struct Reduced {
  Expr quadrant;
  Expr angle;
};

template <class Float>
class Parts {
 public:
  explicit Parts(bool use_fma) : use_fma_(use_fma) {}
  bool uses_fma() const { return use_fma_; }

 protected:
  using Limits = std::numeric_limits<Float>;
  using Coefficients = std::vector<Float>;  // the lowest comes first
  static constexpr bool is_f32 = std::is_same_v<Float, float>;
  using Bits = std::conditional_t<is_f32, uint32_t, uint64_t>;
  static constexpr Type float_type = is_f32 ? Type::f32 : Type::f64;
  static constexpr Type bits_type = is_f32 ? Type::u32 : Type::u64;
  static constexpr int mantissa_bits = Limits::digits - 1;
  static constexpr int exponent_bias = Limits::max_exponent - 1;
  static constexpr Bits hidden_bit = Bits{1} << mantissa_bits;
  static constexpr Bits sign_bit = ~(~Bits{0} >> 1);
  static constexpr Bits short_mask = ~Bits{0} << (Limits::digits + 1) / 2;
  /// Adding this rounds a small float to an integer, and leaves that integer plus the exponent bias in the low bits.
  static constexpr double rounder = 1.5 * hidden_bit + exponent_bias;
  /// Of a word that holds four quadrants.
  static constexpr double last_bit_angle = std::numbers::pi / sign_bit;

  static Expr number(double value) { return real(float_type, value); }
  static Expr bits(const Expr& x) { return make(Op::reinterpret, bits_type, {x}); }
  static Expr from_bits(const Expr& w) { return make(Op::reinterpret, float_type, {w}); }
  static Expr as_signed(const Expr& w) { return cast(is_f32 ? Type::i32 : Type::i64, w); }
  static Expr to_float(const Expr& w) { return cast(float_type, as_signed(w)); }
  /// Negates `x` where the top bit of `w` is set.
  static Expr flip_sign(const Expr& x, const Expr& w) {
    return from_bits(make(Op::bit_xor, bits_type, {bits(x), w & sign_bit}));
  }
  /// Unlike the language's clamp, this passes NaN through.
  static Expr limit(const Expr& x, double low, double high) { return min(number(high), max(number(low), x)); }
  static Expr shortened(const Expr& x) { return from_bits(bits(x) & short_mask); }
  /// 2^n, from a word whose low bits are n plus the bias.
  static Expr power_of_two(const Expr& biased) { return from_bits(biased << mantissa_bits); }
  /// x * 2^n, from a word whose low bits are n plus twice the bias. Each half of 2^n is a normal number.
  static Expr scale_in_halves(const Expr& x, const Expr& biased) {
    return x * power_of_two(biased >> 1) * power_of_two(biased - (biased >> 1));
  }

  static Coefficients of_type(const std::vector<float>& for_f32, const std::vector<double>& for_f64) {
    return std::get<const Coefficients&>(std::tie(for_f32, for_f64));
  }

  // These give a short head.
  /// `beyond` is what the constant has past a double.
  static Pair precise(double constant, double beyond = 0) {
    const auto head = std::bit_cast<Float>(std::bit_cast<Bits>(static_cast<Float>(constant)) & short_mask);
    return {number(head), number((constant - head) + beyond)};
  }
  static Pair ln2() { return precise(std::numbers::ln2, 0x1.abc9e3b39803fp-56); }
  static Pair split(const Expr& x) { return {shortened(x), x - shortened(x)}; }
  static Pair split(const Pair& x) {
    const Expr head = shortened(x.head + x.tail);
    return {head, (x.head - head) + x.tail};
  }
  /// `large` is 0, or at least about as large as `x`.
  static Pair split_sum(const Expr& large, const Pair& x) {
    const Expr head = shortened(large + (x.head + x.tail));
    return {head, ((large - head) + x.head) + x.tail};
  }

  Expr mul_add(const Expr& a, const Expr& b, const Expr& c) const {
    return use_fma_ ? make(Op::fma, float_type, {a, b, c}) : a * b + c;
  }

  static Expr minus(const Expr& x) { return unary(Op::neg, x); }
  /// What rounding takes from a product. It needs FMA.
  Expr lost_in(const Expr& a, const Expr& b) const { return mul_add(a, b, minus(a * b)); }

  Expr polynomial(const Expr& x, const Coefficients& coefficients) const {
    auto next = coefficients.rbegin();
    Expr sum = number(*next);
    while (++next != coefficients.rend()) sum = mul_add(sum, x, number(*next));
    return sum;
  }

  /// x + c0 x^3 + c1 x^5 + ...
  Expr odd_series(const Expr& x, const Coefficients& coefficients) const {
    return mul_add(x * (x * x), polynomial(x * x, coefficients), x);
  }

  /// Both heads are short, so their product is exact.
  Pair multiply(const Pair& a, const Pair& b) const {
    return {a.head * b.head, mul_add(a.head, b.tail, a.tail * (b.head + b.tail))};
  }

  /// A positive x as {exponent, fraction} in 2^exponent * (1 + fraction), with 1 + fraction from sqrt(1/2) to sqrt(2).
  static std::pair<Expr, Expr> decompose(const Expr& x) {
    const Expr denormal = lt(x, number(Limits::min()));
    const auto [exponent, fraction] = decompose_normal(select(denormal, x * number(hidden_bit), x));
    return {select(denormal, exponent - number(mantissa_bits), exponent), fraction};
  }

  static std::pair<Expr, Expr> decompose_normal(const Expr& x) {
    const auto root_of_half = static_cast<int64_t>(std::bit_cast<Bits>(std::numbers::sqrt2_v<Float> / 2));
    const Expr offset = as_signed(bits(x) - root_of_half);
    const Expr mantissa = from_bits(cast(bits_type, (offset & (hidden_bit - 1)) + root_of_half));
    // Only AVX-512 converts vectors of 64-bit integers. This sum in the last bits of a float needs no conversion.
    const Expr whole = cast(bits_type, offset >> mantissa_bits);
    const auto rounder_bits = static_cast<int64_t>(std::bit_cast<Bits>(static_cast<Float>(rounder)));
    return {is_f32 ? to_float(whole) : from_bits(whole + rounder_bits) - number(rounder), mantissa - number(1)};
  }

  /// And positive.
  static Expr is_normal(const Expr& x) { return both(le(number(Limits::min()), x), lt(x, number(infinity))); }

  /// 3/2 ln(1 + f) = 3 atanh(s) = s (3 + s^2 + 3/5 s^4 + ...), where s = f / (2 + f). The coefficients start at 3/5.
  Pair log_series(const Expr& f, const Coefficients& coefficients) const {
    const Expr inverse = number(1) / (f + number(2));
    const Expr head = shortened(f * inverse);
    const Pair f_parts = split(f);
    const Expr minus_head = unary(Op::neg, head);
    const Expr remainder =
        mul_add(minus_head, f_parts.tail, mul_add(minus_head, f_parts.head, mul_add(minus_head, number(2), f)));
    const Pair s{head, remainder * inverse};

    const Pair square = multiply(s, s);
    const Expr z = square.head + square.tail;
    const Expr rest = mul_add(z * z, polynomial(z, coefficients), square.tail);
    return split(multiply(s, split_sum(number(3), {square.head, rest})));
  }

  /// `regular` is |x|^y for a finite x other than 0. The special cases are those of C's pow.
  static Expr pow_with_special_cases(const Expr& x, const Expr& y, const Expr& regular) {
    const Expr base = unary(Op::abs, x);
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

  /// The coefficients are those of atan's odd series from 0 to 1.
  Expr atan2_by_octant(const Expr& y, const Expr& x, const Coefficients& coefficients) const {
    const Expr rise = unary(Op::abs, y);
    const Expr run = unary(Op::abs, x);
    const Expr is_steep = lt(run, rise);
    const Expr ratio = select(is_steep, run, rise) / select(is_steep, rise, run);
    // Two zeros, or two infinities, have no ratio.
    const Expr slope = select(eq(rise, run), select(eq(run, number(0)), run, number(1)), ratio);
    const Expr octant = odd_series(slope, coefficients);
    const Expr quadrant = select(is_steep, number(std::numbers::pi / 2) - octant, octant);
    return flip_sign(select(has_bit(bits(x), sign_bit), number(std::numbers::pi) - quadrant, quadrant), bits(y));
  }

  /// From a = |x|, and from a * 2/pi modulo 4 in fixed point: `high` has 2 whole bits, and `low` follows it. `low`
  /// counts as signed, so that the two cannot cancel. `unit` is last_bit_angle, split.
  Reduced to_angle(const Expr& a, const Expr& unsigned_high, const Expr& low, const Pair& unit) const {
    constexpr int width = 8 * sizeof(Bits);
    const Expr high = unsigned_high + (low >> (width - 1));
    const Expr quadrant = (high + (int64_t{1} << (width - 3))) >> (width - 2);
    const Expr fraction = as_signed(high - (quadrant << (width - 2)));

    const Expr head = shortened(to_float(fraction));
    const Expr tail = mul_add(to_float(low), number(0.5 / sign_bit), to_float(fraction - as_signed(head)));
    const Expr angle = mul_add(head, unit.head, mul_add(head, unit.tail, tail * number(last_bit_angle)));
    const Expr is_small = lt(a, number(1));
    return {select(is_small, integer(bits_type, 0), quadrant),
            select(is_small, a, select(lt(a, number(infinity)), angle, number(not_a_number)))};
  }

  /// Takes whole quadrants from |x|, with pi/2 in three words. The first step is exact, and so is the second where it
  /// cancels. It needs FMA.
  Reduced reduce_small(const Expr& x, const std::array<double, 3>& half_pi) const {
    const Expr a = unary(Op::abs, x);
    const Expr rounded = mul_add(a, number(2 * std::numbers::inv_pi), number(1.5 * hidden_bit));
    const Expr n = rounded - number(1.5 * hidden_bit);
    const Expr coarse = mul_add(n, number(-half_pi[0]), a);
    const Expr second = n * number(half_pi[1]);
    const Expr fine = coarse - second;
    const Expr rest = mul_add(n, number(half_pi[2]), lost_in(n, number(half_pi[1])));
    return {bits(rounded), fine + (((coarse - fine) - second) - rest)};
  }

  /// sin, cos or tan of x, from the quadrant of |x| and the sine and cosine of its angle there.
  static Expr by_quadrant(Op op, const Expr& x, const Expr& quadrant, const Expr& s, const Expr& c) {
    const auto sine = [&](const Expr& q) {
      return flip_sign(select(has_bit(q, 1), c, s), q << static_cast<int>(8 * sizeof(Bits) - 2));
    };
    if (op == Op::cos) return sine(quadrant + 1);
    if (op == Op::sin) return flip_sign(sine(quadrant), bits(x));
    const Expr is_odd = has_bit(quadrant, 1);
    return flip_sign(select(is_odd, unary(Op::neg, c), s) / select(is_odd, s, c), bits(x));
  }

 private:
  bool use_fma_;
};

// In math_f64.cpp.
Expr expand_f64(const Expr& call, bool use_fma);
Shortcut usual_circular_f64(const Expr& call);

}  // namespace weft::ir::loop::math
