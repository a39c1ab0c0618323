// The inverses of the sine, the cosine and the cube, in f32 and f64. The polynomials were fitted as those of
// exponentials.hpp were.
#pragma once

#include "loop/math/parts.hpp"

namespace weft::ir::loop::math {

template <class Float>
class Inverses : public Parts<Float> {
  using Base = Parts<Float>;
  using Base::bits, Base::decompose, Base::flip_sign, Base::from_bits, Base::mul_add, Base::number;
  using Base::of_type, Base::polynomial, Base::power_of_two, Base::rounder;

 public:
  using Base::Base;

  Expr asin(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const auto [head, tail] = small_arc(a);
    const Expr far = from_right_angle({head + head, tail + tail});
    return flip_sign(in_domain(a, select(le(a, number(0.5)), head + tail, far)), bits(x));
  }

  Expr acos(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const Expr is_near = le(a, number(0.5));
    const auto [head, tail] = small_arc(a);
    // Beyond a half, only a negative x needs this, and it subtracts the arc.
    const auto signed_as_x = [&](const Expr& part) { return select(is_near, flip_sign(part, bits(x)), part); };
    const Expr rest = from_right_angle({signed_as_x(head), signed_as_x(tail)});
    const Expr half = select(lt(x, number(0)), rest, head + tail);
    return in_domain(a, select(is_near, rest, half + half));
  }

  /// |x| = 8^n m. A guess at the root of m is cut to a third of its bits, so that its cube is exact, and then
  /// corrected by the series of (1 + d)^(1/3). So the root of a cube is exact.
  Expr cbrt(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const auto [exponent, f] = decompose(a);
    const Expr rounded = mul_add(exponent, number(1.0 / 3), number(rounder));
    const Expr left_over = mul_add(rounded - number(rounder), number(-3), exponent);
    const auto power = [&](double base) {
      return select(lt(left_over, number(0)), number(1 / base),
                    select(lt(number(0), left_over), number(base), number(1)));
    };
    const Expr m = (number(1) + f) * power(2);
    const auto rough = of_type({0.9998198f, 0.33859015f, -0.1063024f},
                               {0.9999991280686183, 0.33331854074490624, -0.11097599738871941, 0.0623500636705301,
                                -0.0446432427060112, 0.026457580808354315});
    const Expr guess = from_bits(bits(polynomial(f, rough) * power(1.259921049894873)) & third_mask);
    const Expr cube = guess * guess * guess;
    const Expr d = (m - cube) / cube;
    const Expr root =
        mul_add(guess * d, polynomial(d, {Float{1} / 3, Float{-1} / 9, Float{5} / 81, Float{-10} / 243}), guess);
    const Expr is_regular = both(lt(number(0), a), lt(a, number(infinity)));
    return select(is_regular, flip_sign(root * power_of_two(bits(rounded)), bits(x)), x);
  }

 private:
  static constexpr int digits = std::numeric_limits<Float>::digits;
  static constexpr uint64_t third_mask = ~typename Base::Bits{0} << (digits - digits / 3);

  /// Up to a half, asin(a). Beyond it, acos(a) / 2, which is asin(sqrt((1 - a) / 2)).
  Pair small_arc(const Expr& a) const {
    const Expr is_near = le(a, number(0.5));
    const Expr square = select(is_near, a * a, (number(1) - a) * number(0.5));
    const Expr sine = select(is_near, a, unary(Op::sqrt, square));
    const auto series = of_type({0.16666754f, 0.07495277f, 0.045471452f, 0.024178796f, 0.0421625f},
                                {0.16666666666665406, 0.07500000000335101, 0.04464285683105815, 0.03038195899692208,
                                 0.0223717618113127, 0.01735964424884176, 0.013885856581683516, 0.01216504090053214,
                                 0.006546235643823274, 0.019478022070293, -0.016145358394133603, 0.03185833708891584});
    return {sine, sine * square * polynomial(square, series)};
  }

  /// pi/2 - angle. The first difference is exact where it cancels.
  static Expr from_right_angle(const Pair& angle) {
    constexpr double head = std::numbers::pi_v<Float> / 2;
    constexpr double tail = (std::numbers::pi / 2 - head) + 0x1.1a62633145c07p-54;
    return (number(head) - angle.head) - (angle.tail - number(tail));
  }

  /// A GPU need not give NaN for the root of a negative number.
  static Expr in_domain(const Expr& a, const Expr& value) {
    return select(le(a, number(1)), value, number(not_a_number));
  }
};

}  // namespace weft::ir::loop::math
