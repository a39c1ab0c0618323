// The functions that are made from one power of two, in f32 and f64. A polynomial that is not a Taylor series is a
// weighted least-squares fit at Chebyshev nodes. Its coefficients were rounded one at a time from the lowest, refitting
// the others after each.
#pragma once

#include "loop/math/parts.hpp"

namespace weft::ir::loop::math {

template <class Float>
class Exponentials : public Parts<Float> {
  using Base = Parts<Float>;

 protected:
  using Base::bits, Base::flip_sign, Base::limit, Base::number, Base::power_of_two, Base::scale_in_halves;
  using Base::exponent_bias, Base::is_f32, Base::rounder;
  using Base::ln2, Base::minus, Base::mul_add, Base::odd_series, Base::of_type, Base::polynomial, Base::split;

 public:
  using Base::Base;

  /// The fraction is exact, so a whole exponent gives an exact result.
  Expr exp2(const Expr& x) const {
    const double range = is_f32 ? 160 : 1100;
    const Expr bounded = limit(x, -range, range);
    const Expr rounded = bounded + number(rounder + exponent_bias);
    const Expr fraction = bounded - (rounded - number(rounder + exponent_bias));
    const auto series =
        of_type({1, 0.6931472f, 0.24022645f, 0.05550359f, 0.0096188355f, 0.0013391307f, 0.00015240561f},
                {1, 0.6931471805599453, 0.24022650695910133, 0.05550410866482226, 0.00961812910759349,
                 0.0013333558146380398, 0.0001540353045778406, 1.5252733806042173e-05, 1.3215434988388447e-06,
                 1.0178086433985433e-07, 7.07382869558062e-09, 4.4500237064189125e-10});
    return scale_in_halves(polynomial(fraction, series), bits(rounded));
  }

  /// e^x - 1 = (2^n - 1) + 2^n excess. It is computed at half that size, since 2^n may overflow where it does not.
  Expr expm1(const Expr& x) const {
    const auto [biased, excess] = exponential({limit(x, -40, is_f32 ? 89 : 710), {}});
    const Expr scale = power_of_two(biased - (exponent_bias + 1));
    const Expr half = mul_add(scale, excess.tail, mul_add(scale, excess.head, scale - number(0.5)));
    return select(lt(unary(Op::abs, x), number(0x1p-60)), x, half + half);
  }

  Expr sinh(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const Expr near = odd_series(a, terms<Float>(1, is_f32 ? 5 : 9, [](int n) { return 1 / factorial(2 * n + 1); }));
    const Expr half = half_exp(a);
    return flip_sign(select(lt(a, number(1)), near, half - number(0.25) / half), bits(x));
  }

  Expr cosh(const Expr& x) const {
    const Expr half = half_exp(unary(Op::abs, x));
    return half + number(0.25) / half;
  }

  /// erfc(a) = e^(-a^2) (1 + bulge) / (1 + 2a), where the bulge stays from 0 to 0.3. An error in a^2 would grow with
  /// it, so the square is held in two words.
  Expr erfc(const Expr& x) const {
    const Expr a = min(number(is_f32 ? 10.5 : 27.5), unary(Op::abs, x));  // there erfc rounds to 0
    const Expr q = a / (a + number(is_f32 ? 2 : 3));
    const Expr bulge = q * polynomial(mul_add(q, number(2), number(-1)), bulge_series());
    const Expr ratio = (number(1) + bulge) / mul_add(a, number(2), number(1));

    const Pair parts = split(a);
    const Expr leading = minus(parts.head) * parts.head;
    const Expr rest = minus(parts.tail) * (a + parts.head);
    const Expr exponent = leading + rest;
    const auto [biased, excess] = exponential({exponent, (leading - exponent) + rest});
    const Expr value = scale_in_halves(mul_add(ratio, excess.head + excess.tail, ratio), biased);
    return select(lt(x, number(0)), number(2) - value, value);
  }

 protected:
  /// Past this, exp is 0 or infinite.
  static constexpr double exp_range = is_f32 ? 105 : 750;

  /// 2^n (1 + excess). The low bits of `biased` are n plus twice the bias.
  struct Exponential {
    Expr biased;
    Pair excess;
  };

  /// The tail of `x` is tiny, or null.
  Exponential exponential(const Pair& x) const {
    const Expr rounded = mul_add(x.head, number(std::numbers::log2e), number(rounder + exponent_bias));
    const Expr minus_n = number(rounder + exponent_bias) - rounded;
    const Expr head = mul_add(minus_n, ln2().head, x.head);
    const Expr tail = x.tail ? mul_add(minus_n, ln2().tail, x.tail) : minus_n * ln2().tail;
    const Expr r = head + tail;
    const Expr curve =
        polynomial(r, of_type({0.5f, 0.16666666f, 0.041666478f, 0.0083335675f, 0.0013933699f, 0.0001974258f},
                              terms(2, 13, [](int n) { return 1 / factorial(n); })));
    return {bits(rounded), {head, mul_add(r * r, curve, tail)}};
  }

  /// The error before the last rounding is under half an ulp, so a power that the type can hold comes out exact.
  static Expr value_of(const Exponential& e) {
    const Expr head = number(1) + e.excess.head;
    const Expr lost = (number(1) - head) + e.excess.head;
    return scale_in_halves(head + (lost + e.excess.tail), e.biased);
  }

 private:
  /// e^a / 2, which is finite a little further than e^a.
  Expr half_exp(const Expr& a) const {
    const Exponential whole = exponential({min(number(exp_range), a), {}});
    return value_of({whole.biased - 1, whole.excess});
  }

  /// The bulge of erfc over q, in powers of 2q - 1.
  static std::vector<Float> bulge_series() {
    return of_type({0.5539568f, -0.73948485f, 0.4074218f, -0.07930972f, -0.029098457f, 0.012972304f, 0.0042899502f,
                    -0.0016531222f, -0.0008040871f},
                   {0.5060161165394593,      -0.7772583287886204,     0.6821337400817201,     -0.42284342267633673,
                    0.1842960958455754,      -0.04768004115307056,    0.0001390113196471622,  0.004919772243493444,
                    -0.0011423915760850158,  -0.0004172723887152878,  0.00020695319061597947, 4.324255475514796e-05,
                    -3.3345619052015324e-05, -6.845874673202637e-06,  5.389644430896187e-06,  1.5347970890580671e-06,
                    -8.360801344461206e-07,  -3.6953510272571144e-07, 1.0765206687897577e-07, 7.302372591051125e-08,
                    -8.08714173237318e-09,   -8.004923034172747e-09});
  }
};

}  // namespace weft::ir::loop::math
