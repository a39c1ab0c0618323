#include "loop/math/powers.hpp"

#include "loop/ir/builders.hpp"

#include <bit>
#include <cmath>

namespace weft::ir::loop {
namespace {

/// The `bits` of a marked `pow`.
constexpr uint64_t written = 2;
static_assert(written != approximate);

constexpr double largest_exponent = 64;
// Between these, plain products lose no more than 2.5 ulps.
constexpr int least_plain_exponent = -2;
constexpr int largest_plain_exponent = 4;

std::optional<double> number_in(const Expr& e) {
  if (e->op == Op::constant) return scalar::to_double(e->type, e->bits);
  if (e->op != Op::cast || e[0]->op != Op::constant) return std::nullopt;
  return scalar::to_double(e->type, fold(*e.get(), [&](size_t) { return e[0]->bits; }));
}

Expr fma(const Expr& a, const Expr& b, const Expr& c) { return make(Op::fma, a->type, {a, b, c}); }

/// A rounded value, and what the rounding lost. A null `error` is 0.
struct Tracked {
  Expr value, error;
};

/// What the operands' errors add to their product, or null.
Expr inherited_error(const Tracked& a, const Tracked& b) {
  if (!a.error) return b.error ? a.value * b.error : Expr();
  if (a.value == b.value) return (a.value + a.value) * a.error;
  return b.error ? fma(a.value, b.error, a.error * b.value) : a.error * b.value;
}

Tracked tracked_product(const Tracked& a, const Tracked& b) {
  const Expr product = a.value * b.value;
  const Expr lost = fma(a.value, b.value, unary(Op::neg, product));
  const Expr inherited = inherited_error(a, b);
  return {product, inherited ? lost + inherited : lost};
}

/// An error means nothing beside a product that is 0, infinite or NaN, and then the comparison fails.
Expr rounded_product(const Tracked& a, const Tracked& b) {
  Expr plain = a.value * b.value;
  const Expr error = inherited_error(a, b);
  if (!error) return plain;
  return select(lt(unary(Op::abs, error), unary(Op::abs, plain)), fma(a.value, b.value, error), plain);
}

/// The two factors of the last product in `base` to the `n`, for n of 2 or more.
template <class Number, class Multiply>
std::pair<Number, Number> last_factors(const Number& base, int n, const Multiply& multiply) {
  const int rest = n % 2 == 0 ? n / 2 : n - 1;
  const Number first = rest == 1 ? base : std::apply(multiply, last_factors(base, rest, multiply));
  return {first, n % 2 == 0 ? first : base};
}

/// It carries the rounding errors along, so it rounds about once. A negative power starts from the reciprocal, so
/// nothing on the way overflows unless the result does.
Expr accurate_power(const Expr& x, int n) {
  const Expr one = real(x->type, 1);
  const Expr inverse = one / x;
  const Tracked base = n > 0 ? Tracked{x, {}} : Tracked{inverse, inverse * fma(unary(Op::neg, inverse), x, one)};
  return std::apply(rounded_product, last_factors(base, std::abs(n), tracked_product));
}

/// Null if only the general function will do.
Expr expanded(const Expr& power, double exponent, FloatUnit unit) {
  const Expr& x = power[0];
  const bool is_rough = is_approximate(*power.get());
  const auto as_asked = [&](const Expr& e) { return is_rough ? approximated(e) : e; };
  if (exponent == 1) return x;
  if (exponent == -1) return as_asked(real(x->type, 1) / x);
  if (exponent == 0.5) {
    // Unlike a root, this power is positive at -0 and at minus infinity.
    const Expr minus_infinity = real(x->type, -std::numeric_limits<double>::infinity());
    return unary(Op::abs, select(eq(x, minus_infinity), x, as_asked(unary(Op::sqrt, x))));
  }
  if (exponent == 0 || exponent != std::trunc(exponent) || std::abs(exponent) > largest_exponent) return {};
  const auto n = static_cast<int>(exponent);
  if (is_rough || (n >= least_plain_exponent && n <= largest_plain_exponent)) {
    const auto multiply = [&](const Expr& a, const Expr& b) { return as_asked(a * b); };
    return std::apply(multiply, last_factors(n > 0 ? x : as_asked(real(x->type, 1) / x), std::abs(n), multiply));
  }
  return unit.has_fma && unit.rounds_exactly ? accurate_power(x, n) : Expr();
}

}  // namespace

Expr with_written_exponent(const Expr& e) {
  if (e->op != Op::pow || e->bits != 0 || !number_in(e[1])) return e;
  return make({.op = Op::pow, .type = e->type, .bits = written, .operands = e->operands});
}

void expand_written_powers(Block& block, FloatUnit unit) {
  rewrite_exprs(block, [&](const Expr& e) {
    // An approximate power promises no particular bits, so it needs no mark.
    const std::optional<double> exponent = e->op == Op::pow && e->bits != 0 ? number_in(e[1]) : std::nullopt;
    if (!exponent) return e;
    if (Expr products = expanded(e, *exponent, unit)) return products;
    return e->bits == written ? make(Op::pow, e->type, e->operands) : e;
  });
}

}  // namespace weft::ir::loop
