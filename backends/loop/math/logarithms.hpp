// The functions that are made from one logarithm, in f32 and f64.
#pragma once

#include "loop/math/parts.hpp"

namespace weft::ir::loop::math {

template <class Float>
class Logarithms : public Parts<Float> {
  using Base = Parts<Float>;
  using Base::bits, Base::decompose, Base::decompose_normal, Base::flip_sign, Base::is_f32, Base::ln2;
  using Base::mul_add, Base::multiply, Base::number, Base::polynomial, Base::precise, Base::split;

 public:
  using Base::Base;

  Expr log(const Expr& x) const {
    const auto [exponent, f] = decompose(x);
    return with_special_cases(x, natural(exponent, f, exponent * ln2().tail));
  }

  /// That of a power of two is exact.
  Expr log2(const Expr& x) const {
    const auto [exponent, f] = decompose(x);
    const auto [factor, curve] = beyond_linear(f);
    const Pair linear = multiply(split(f), precise(std::numbers::log2e, 0x1.777d0ffda0d24p-56));
    const Expr rest = mul_add(factor * curve, number(std::numbers::log2e), linear.tail);
    const Expr head = exponent + linear.head;
    return with_special_cases(x, head + (((exponent - head) + linear.head) + rest));
  }

  Expr log1p(const Expr& x) const {
    return select(eq(x, number(0)), x, with_special_cases(number(1) + x, log_of_one_plus(x)));
  }

  /// ln(a + sqrt(a^2 + 1)), with the 1 that it is near taken out.
  Expr asinh(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const Expr excess = a + a * a / (number(1) + unary(Op::sqrt, mul_add(a, a, number(1))));
    return flip_sign(hyperbolic_angle(a, excess), bits(x));
  }

  /// ln(x + sqrt(x^2 - 1)), likewise.
  Expr acosh(const Expr& x) const {
    const Expr t = x - number(1);
    const Expr excess = t + unary(Op::sqrt, mul_add(t, t, t + t));
    return select(le(number(1), x), hyperbolic_angle(x, excess), number(not_a_number));
  }

  /// ln((1 + a) / (1 - a)) / 2, likewise.
  Expr atanh(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const Expr twice = a + a;
    const Expr inside = log_of_one_plus(twice + twice * a / (number(1) - a)) * number(0.5);
    const Expr outside = select(eq(a, number(1)), number(infinity), number(not_a_number));
    return flip_sign(select(lt(a, number(1)), inside, outside), bits(x));
  }

 private:
  /// Two factors of ln(1 + f) - f, for a fraction that `decompose` gives.
  std::pair<Expr, Expr> beyond_linear(const Expr& f) const {
    if constexpr (is_f32) {
      // A minimax fit of the logarithm's relative error.
      return {f * f, polynomial(f, {-0.49999988f, 0.33333325f, -0.2500161f, 0.20002013f, -0.1660843f, 0.14180596f,
                                    -0.132475f, 0.12914729f, -0.0762317f})};
    } else {
      // ln(1 + f) = 2 atanh(s) = 2 s + s r, where s = f / (2 + f). And 2 s = f - s f, in which f is exact.
      const Expr s = f / (f + number(2));
      return {s, s * s * polynomial(s * s, terms(1, 10, [](int n) { return 2.0 / (2 * n + 1); })) - f};
    }
  }

  /// ln(2^exponent (1 + f)). `small` holds the tail of exponent * ln 2, and anything else that is as small.
  Expr natural(const Expr& exponent, const Expr& f, const Expr& small) const {
    const auto [factor, curve] = beyond_linear(f);
    return mul_add(exponent, ln2().head, f + mul_add(factor, curve, small));
  }

  /// For a finite t above -1. What rounding takes from 1 + t comes back through the derivative. `doublings` multiplies
  /// the sum by a power of two, unless it is null.
  Expr log_of_one_plus(const Expr& t, const Expr& doublings = {}) const {
    const Expr sum = number(1) + t;
    const Expr lost = t - (sum - number(1));
    const auto [own, f] = decompose_normal(sum);
    const Expr exponent = doublings ? own + doublings : own;
    return natural(exponent, f, mul_add(exponent, ln2().tail, lost / sum));
  }

  /// ln(1 + excess). For an `a` so large that the excess may overflow, that is ln(2a).
  Expr hyperbolic_angle(const Expr& a, const Expr& excess) const {
    const Expr is_large = lt(number(0x1p60), a);
    const Expr value = log_of_one_plus(select(is_large, a, excess), select(is_large, number(1), number(0)));
    return select(lt(a, number(infinity)), value, a);
  }

  /// `regular` is the logarithm of a positive, finite x.
  static Expr with_special_cases(const Expr& x, const Expr& regular) {
    const Expr off_domain = select(eq(x, number(0)), number(-infinity), number(not_a_number));
    return select(lt(number(0), x), select(eq(x, number(infinity)), x, regular), off_domain);
  }
};

}  // namespace weft::ir::loop::math
