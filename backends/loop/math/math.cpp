// The f32 functions. Each polynomial is a minimax fit of the function's relative error over the stated interval. Its
// coefficients were rounded to f32 one at a time from the lowest, refitting the others after each.
#include "loop/math/math.hpp"

#include "loop/math/table.hpp"

#include <array>

namespace weft::ir::loop {
namespace {

using namespace math;

class F32Expander : public Parts<float> {
 public:
  using Parts::Parts;

  /// exp(x) = e^r * 2^m * 2^m, with |r| at most ln 2. One scale used twice reaches the denormals and infinity.
  Expr exp(const Expr& x) const {
    const Expr bounded = limit(x, -104.5, 89);
    const Expr rounded = mul_add(bounded, number(std::numbers::log2e / 2), number(rounder));
    const Expr m = rounded - number(rounder);
    const Pair step = precise(-2 * std::numbers::ln2);
    const Expr r = mul_add(m, step.tail, mul_add(m, step.head, bounded));
    const Expr scale = power_of_two(bits(rounded));
    return polynomial(r, {1, 1, 0.50000036f, 0.16666616f, 0.041661203f, 0.008335976f, 0.0014105384f, 0.0001962824f}) *
           scale * scale;
  }

  Expr pow(const Expr& x, const Expr& y) const {
    // Past 2^40 only a base of 1 stays in range. The limit keeps infinities out of the product.
    return pow_with_special_cases(x, y, exp2(multiply(split(limit(y, -0x1p40, 0x1p40)), log2(unary(Op::abs, x)))));
  }

  /// A base that is normal or +0, to a small power that stays in range. With so small an exponent, only the first term
  /// of the logarithm needs a second word.
  Shortcut usual_pow(const Expr& x, const Expr& y) const {
    const auto [exponent, f] = decompose_normal(x);
    const Expr inverse = number(1) / (f + number(2));
    const Expr s = f * inverse;
    const Expr s_tail = mul_add(minus(s), f, mul_add(s, number(-2), f)) * inverse;
    const Expr z = s * s;
    const auto [k, k_tail] = two_words(2 * std::numbers::log2e);
    const Expr first = k * s;
    const Expr curve = polynomial(z, {0.9617967f, 0.57708025f, 0.41184753f, 0.3378716f});
    const Expr rest = mul_add(mul_add(z, k, k), s_tail, mul_add(mul_add(z, curve, k_tail), s, lost_in(k, s)));
    const Expr head = exponent + first;
    const Expr tail = ((exponent - head) + first) + rest;

    const Pair power{y * head, mul_add(y, tail, lost_in(y, head))};
    const Expr sum = power.head + power.tail;
    const Expr rounded = sum + number(rounder);
    const Expr fraction = power.head - (rounded - number(rounder));
    const Expr t = fraction + power.tail;
    const auto [ln2, ln2_tail] = two_words(std::numbers::ln2);
    const Pair linear{fraction * ln2, mul_add(t, ln2_tail, mul_add(power.tail, ln2, lost_in(fraction, ln2)))};
    const Expr value = exp2_near_zero(t, linear) * power_of_two(bits(rounded));

    const Expr is_zero = both(eq(bits(x), word(0)), lt(number(0), y));
    const Expr is_usual = both(is_normal(x), lt(unary(Op::abs, sum), number(120)));
    return {both(either(is_usual, is_zero), le(unary(Op::abs, y), number(8))), select(is_zero, number(0), value)};
  }

  Expr circular(Op op, const Expr& x) const { return circular(op, x, reduce(x)); }

  Shortcut usual_circular(Op op, const Expr& x) const {
    const Reduced reduced = reduce_small(x, {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50});
    return {lt(unary(Op::abs, x), number(0x1p17)), circular(op, x, reduced)};
  }

  /// Both series hold from -1 to 1.
  Expr circular(Op op, const Expr& x, const Reduced& reduced) const {
    const auto& [quadrant, angle] = reduced;
    const Expr sine = odd_series(angle, {-0.16666667f, 0.008333354f, -0.00019842389f, 2.726325e-06f});
    const Expr cosine = polynomial(angle * angle, {1, -0.49999997f, 0.041666415f, -0.001388211f, 2.4071975e-05f});
    return by_quadrant(op, x, quadrant, sine, cosine);
  }

  Expr tanh(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const Expr near = odd_series(a, {-0.3333328f, 0.13331406f, -0.053736515f, 0.020628167f, -0.005692296f});
    const Expr far = number(1) - number(2) / (exp(a + a) + number(1));
    return flip_sign(select(lt(a, number(0.625)), near, far), bits(x));
  }

  Expr atan2(const Expr& y, const Expr& x) const {
    return atan2_by_octant(y, x,
                           {-0.33333153f, 0.19993769f, -0.14211024f, 0.10665893f, -0.075519934f, 0.043209426f,
                            -0.01636652f, 0.0029203598f});
  }

  Expr erf(const Expr& x) const {
    const Expr a = unary(Op::abs, x);
    const Expr excess = polynomial(
        a * a, {0.12837917f, -0.37612626f, 0.11283579f, -0.026853347f, 0.005187162f, -0.0007997853f, 7.806903e-05f});
    // log(1 - erf(a)) from 1 to 4, where erf rounds to 1.
    const Expr log_rest = polynomial(min(number(4), a) - number(1), {-1.8496056f, -2.63896f, -0.8432181f, -0.041047145f,
                                                                     0.009046309f, -0.0011569617f});
    return flip_sign(select(lt(a, number(1)), mul_add(a, excess, a), one_minus_exp(log_rest)), bits(x));
  }

 private:
  /// For x from -20 to -1.8. The power is then so small a part of the result that a short series serves.
  Expr one_minus_exp(const Expr& x) const {
    const Expr rounded = mul_add(x, number(std::numbers::log2e), number(rounder));
    const Expr t = mul_add(rounded - number(rounder), number(-std::numbers::ln2), x);
    const Expr near_one = polynomial(t, {1, 1, 0.5f, 0.16666505f, 0.041666424f, 0.008369148f, 0.0013933642f});
    return mul_add(minus(near_one), power_of_two(bits(rounded)), number(1));
  }

  static Pair two_words(double value) { return {number(value), number(value - static_cast<float>(value))}; }

  Pair log2(const Expr& x) const {
    const auto [exponent, f] = decompose(x);
    const Pair series = log_series(f, {0.6000023f, 0.4282064f, 0.35129213f});
    return split_sum(exponent, multiply(series, precise(2 * std::numbers::log2e / 3)));
  }

  /// The error before the last rounding is under half an ulp, so a power that f32 can hold comes out exact.
  Expr exp2(const Pair& x) const {
    const Expr sum = x.head + x.tail;
    const Expr bounded = limit(sum, -160, 160);
    const Expr rounded = bounded + number(rounder + exponent_bias);
    const Expr n = rounded - number(rounder + exponent_bias);
    const Expr in_range = eq(sum, bounded);
    const Pair f{select(in_range, x.head - n, number(0)), select(in_range, x.tail, number(0))};

    const Pair linear = multiply(split(f), precise(std::numbers::ln2));
    return scale_in_halves(exp2_near_zero(f.head + f.tail, linear), bits(rounded));
  }

  /// For t from -1/2 to 1/2, given t ln 2.
  Expr exp2_near_zero(const Expr& t, const Pair& linear) const {
    const Expr curve = polynomial(t, {0.24022648f, 0.05550362f, 0.0096185105f, 0.0013390253f, 0.00015324717f});
    const Expr head = number(1) + linear.head;
    const Expr lost = (number(1) - head) + linear.head;
    return head + mul_add(t * t, curve, lost + linear.tail);
  }

  /// Multiplies the mantissa by 2/pi in fixed point, modulo 4, which is as accurate at 1e38 as at 1. Only 96 bits of
  /// 2/pi matter at any exponent: earlier ones add whole turns.
  Reduced reduce(const Expr& x) const {
    constexpr std::array<uint32_t, 7> digits{0x00000051, 0x7cc1b727, 0x220a94fe, 0x13abe8fa,
                                             0x9a6ee06d, 0xb14acc9e, 0x21c820ff};  // 2^199 * 2/pi
    const Expr a = unary(Op::abs, x);
    const Expr mantissa = (bits(a) & (hidden_bit - 1)) | word(hidden_bit);
    const auto window = [&](size_t i) {
      return shifted_word(digits, i, (bits(a) >> mantissa_bits) - exponent_bias, 128);
    };
    const auto wide_product = [&](const Expr& w) { return cast(Type::u64, mantissa) * cast(Type::u64, w); };
    const Expr lower = wide_product(window(1)) + (wide_product(window(2)) >> 32);
    const Expr high = mantissa * window(0) + cast(Type::u32, lower >> 32);
    return to_angle(a, high, cast(Type::u32, lower), precise(last_bit_angle));
  }
};

}  // namespace

Expr expand_math(const Expr& call, bool use_fma) {
  return call->type == Type::f32 ? expand_with<float>(F32Expander(use_fma), call) : expand_f64(call, use_fma);
}

Shortcut shortcut_for(const Expr& call) {
  const F32Expander expander(true);
  if (call->op == Op::sin || call->op == Op::cos || call->op == Op::tan) {
    return call->type == Type::f32 ? expander.usual_circular(call->op, call[0]) : usual_circular_f64(call);
  }
  return call->op == Op::pow && call->type == Type::f32 ? expander.usual_pow(call[0], call[1]) : Shortcut{};
}

}  // namespace weft::ir::loop
