// The f64 functions. Most polynomials are Taylor series, cut where a term falls below a tenth of an ulp. Those of atan
// and erfc converge too slowly, and are weighted least-squares fits at Chebyshev nodes. Their coefficients were rounded
// one at a time from the lowest, refitting the others after each.
#include "loop/math/table.hpp"

#include <array>

namespace weft::ir::loop {
namespace {

using namespace math;

/// 2^1162 * 2/pi, highest word first.
constexpr std::array<uint32_t, 38> two_over_pi{
    0x00000000, 0x0000028b, 0xe60db939, 0x1054a7f0, 0x9d5f47d4, 0xd377036d, 0x8a5664f1, 0x0e4107f9,
    0x458eaf7a, 0xef1586dc, 0x91b8e909, 0x374b8019, 0x24bba827, 0x464873f8, 0x77ac72c4, 0xa69cfba2,
    0x08d7d4ba, 0xed1213a6, 0x71c09ad1, 0x7df904e6, 0x4758e60d, 0x4ce7d272, 0x117e2ef7, 0xe4a0ec7f,
    0xe25fff78, 0x16603fbc, 0xbc462d68, 0x29b47db4, 0xd9fb3c9f, 0x2c26dd3d, 0x18fd9a79, 0x7fa8b5d4,
    0x9eeb1faf, 0x97c5ecf4, 0x1ce7de29, 0x4a4ba9af, 0xed7ec47e, 0x35742158};

double alternating(int n) { return n % 2 == 0 ? 1 : -1; }

class F64Expander : public Exponentials<double> {
 public:
  using Exponentials::Exponentials;

  Expr exp(const Expr& x) const { return exp_of_sum({limit(x, -exp_range, exp_range), {}}); }

  Expr pow(const Expr& x, const Expr& y) const {
    const auto [exponent, f] = decompose(unary(Op::abs, x));
    const Pair two_thirds{number(0x1.555555p-1), number(0x1.5555555555555p-27)};
    const Pair near = multiply(log_series(f, terms(2, 12, [](int n) { return 3.0 / (2 * n + 1); })), two_thirds);
    const Pair logarithm = split_sum(exponent * ln2().head, {near.head, near.tail + exponent * ln2().tail});
    // Past 2^70 only a base of 1 stays in range. The limit keeps infinities out of the product.
    const Pair power = multiply(split(limit(y, -0x1p70, 0x1p70)), logarithm);
    const Expr bounded = limit(power.head, -exp_range, exp_range);
    return pow_with_special_cases(x, y, exp_of_sum({bounded, select(eq(bounded, power.head), power.tail, number(0))}));
  }

  Expr circular(Op op, const Expr& x) const { return circular(op, x, reduce(x)); }

  Shortcut usual_circular(Op op, const Expr& x) const {
    const Reduced reduced = reduce_small(x, {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110});
    return {lt(unary(Op::abs, x), number(0x1p30)), circular(op, x, reduced)};
  }

  Expr circular(Op op, const Expr& x, const Reduced& reduced) const {
    const auto& [quadrant, angle] = reduced;
    const Expr sine = odd_series(angle, terms(1, 8, [](int n) { return alternating(n) / factorial(2 * n + 1); }));
    const Expr cosine = polynomial(angle * angle, terms(0, 9, [](int n) { return alternating(n) / factorial(2 * n); }));
    return by_quadrant(op, x, quadrant, sine, cosine);
  }

  /// tanh(a) = t / (t + 2), where t = e^(2a) - 1 = 2^n (e^r - 1) + (2^n - 1). Past 20 it rounds to 1.
  Expr tanh(const Expr& x) const {
    const Expr twice = min(number(20), unary(Op::abs, x)) * number(2);
    const Exponential e = exponential({twice, {}});
    const Expr scale = power_of_two(e.biased - exponent_bias);
    const Expr t = ((scale - number(1)) + scale * e.excess.head) + scale * e.excess.tail;
    return flip_sign(t / (t + number(2)), bits(x));
  }

  Expr atan2(const Expr& y, const Expr& x) const {
    return atan2_by_octant(
        y, x, {-0.3333333333333302,    0.19999999999944268,  -0.14285714282181675,    0.11111110995908832,
               -0.09090906812665642,   0.07692277677819165,  -0.06666386806559987,    0.058804272191223445,
               -0.052530783065543436,  0.047208494315127504, -0.04215367849911121,    0.03656514353516968,
               -0.02978335206593911,   0.021838074673802617, -0.013763346705652345,   0.007099985521128468,
               -0.0028355190990207095, 0.000813964717957847, -0.00014841831625624026, 1.2851805242397334e-05});
  }

  Expr erf(const Expr& x) const {
    const Expr a = min(number(6), unary(Op::abs, x));  // there erf rounds to 1
    Coefficients excess = terms(
        0, 17, [](int n) { return 2 * std::numbers::inv_sqrtpi * alternating(n) / (factorial(n) * (2 * n + 1)); });
    excess[0] = 0.1283791670955126;  // 2 / sqrt(pi) - 1
    // e^(a^2) erfc(a), from 1 to 6.
    const Expr scaled_rest =
        polynomial((a - number(1)) / (a + number(3)),
                   {0.427583576155807, -1.092848059135604, 1.3770969228174241, -1.2234841076802445, 0.7239166888807912,
                    -0.22394699903253126, -0.022369264269083974, 0.04262147320311916, -0.002067485280302921,
                    -0.008785615409288862, 0.001070226768626766, 0.001343182500162669});
    const Expr far = number(1) - exp_of_sum({unary(Op::neg, a * a), {}}) * scaled_rest;
    return flip_sign(select(lt(a, number(1)), a + a * polynomial(a * a, excess), far), bits(x));
  }

 private:
  Expr exp_of_sum(const Pair& x) const { return value_of(exponential(x)); }

  /// Multiplies the mantissa by the 192 bits of 2/pi that matter at its exponent, in 32-bit digits. No f64 is nearer
  /// than 2^-62 to a multiple of pi/2, so the top 128 bits of the product are enough.
  Reduced reduce(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const Expr mantissa = (bits(a) & (hidden_bit - 1)) + hidden_bit;
    const Expr exponent = cast(Type::u32, bits(a) >> mantissa_bits) - exponent_bias;
    const auto window = [&](size_t i) { return cast(Type::u64, shifted_word(two_over_pi, i, exponent, 1024)); };
    constexpr uint64_t digit = 0xffff'ffff;

    std::array<Expr, 5> columns;  // each holds its digit of the product in its low half
    Expr carry = ((mantissa & digit) * window(5)) >> 32;
    for (size_t i = columns.size(); i-- > 0;) {
      const Expr product = (mantissa & digit) * window(i);
      columns[i] = (product & digit) + (mantissa >> 32) * window(i + 1) + carry;
      carry = (columns[i] >> 32) + (product >> 32);
    }
    const auto joined = [&](size_t i) { return (columns[i] << 32) | (columns[i + 1] & digit); };
    return to_angle(a, joined(0), joined(2), {number(0x1.921fb5p-62), number(0x1.110b4611a6263p-88)});
  }
};

}  // namespace

Expr math::expand_f64(const Expr& call, bool use_fma) { return expand_with<double>(F64Expander(use_fma), call); }

Shortcut math::usual_circular_f64(const Expr& call) { return F64Expander(true).usual_circular(call->op, call[0]); }

}  // namespace weft::ir::loop
