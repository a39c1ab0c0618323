#include "gradient/chain.hpp"

#include <weft/ir/walk.hpp>

#include <cmath>
#include <numbers>

namespace weft::ir::calculus {
namespace {

/// Only the NaN is replaced. To test `carried` alone would lose the second derivative wherever the first is 0.
E unless_nothing_is_carried(const E& carried, const E& product) {
  const E nothing = zero(product->type);
  return pick(both(equal(carried, nothing), node(Op::is_nan, Type::boolean, {product})), nothing, product);
}

bool is_finite_constant(const E& e) {
  return e->op == Op::constant && std::isfinite(scalar::to_double(e->type, e->bits));
}

/// Whether finite arguments of a moderate size can make it infinite or NaN.
bool has_pole(const E& root) {
  const auto is_pole = [](const E& e) {
    constexpr std::array partial{Op::sqrt, Op::log,  Op::log2,  Op::log1p, Op::pow,
                                 Op::asin, Op::acos, Op::acosh, Op::atanh};
    if (!is_float(e->type)) return false;
    if (e->op == Op::div || e->op == Op::mod) return e->operands[1]->op != Op::constant;
    return std::ranges::count(partial, e->op) != 0 || (e->op == Op::constant && !is_finite_constant(e));
  };
  return any_node({&root, 1}, [&](const E& e) {
    if (e->op != Op::load) return is_pole(e);
    return std::ranges::any_of(ImageOrder({&e->image, 1}),
                               [&](const Image* image) { return std::ranges::any_of(nodes_of(*image), is_pole); });
  });
}

/// A test in each step would slow the matrix products behind a ReLU several times, so those trust plain data.
bool could_spoil(const Carried& carried, const E& factor) {
  if (carried.idleness == Idleness::none || is_finite_constant(factor)) return false;
  return carried.idleness == Idleness::unchosen || !carried.is_in_reduction || has_pole(factor);
}

/// 0 at the kink.
E with_sign_of(const E& a, const E& carried) {
  const E nothing = zero(a->type);
  return blend(less(a, nothing), -carried, blend(less(nothing, a), carried, nothing));
}

E slope_of_power(const E& a, const E& b) {
  const E one = real(a->type, 1);
  if (b->op != Op::constant) return pick(equal(b, zero(a->type)), zero(a->type), b * binary(Op::pow, a, b - one));
  const double exponent = scalar::to_double(b->type, b->bits);
  if (exponent == 0 || exponent == 1) return b;
  return b * (exponent == 2 ? a : binary(Op::pow, a, real(a->type, exponent - 1)));
}

/// For the operations whose derivative may be infinite or NaN where their operands are not. `y` is the result.
E through_function(const E& e, const E& y, size_t operand, const E& g) {
  const E& a = e->operands[0];
  const E& b = e->operands.back();
  const auto k = [&](double value) { return real(e->type, value); };
  switch (e->op) {
    case Op::div: return operand == 0 ? g / b : -(g / b) * y;
    case Op::mod: return g * -unary(Op::floor, a / b);
    case Op::sqrt: return g / (k(2) * y);
    case Op::hypot: return pick(equal(y, k(0)), k(0), g * (e->operands[operand] / y));
    case Op::exp: return g * y;
    case Op::exp2: return g * (y * k(std::numbers::ln2));
    case Op::expm1: return g * unary(Op::exp, a);
    case Op::log: return g / a;
    case Op::log2: return g / (a * k(std::numbers::ln2));
    case Op::log1p: return g / (k(1) + a);
    case Op::pow: return g * (operand == 0 ? slope_of_power(a, b) : pick(equal(y, k(0)), k(0), y * unary(Op::log, a)));
    case Op::cbrt: return g / (k(3) * y * y);
    case Op::sin: return g * unary(Op::cos, a);
    case Op::cos: return g * -unary(Op::sin, a);
    case Op::tan: return g * (k(1) + y * y);
    case Op::asin: return g / unary(Op::sqrt, (k(1) - a) * (k(1) + a));
    case Op::acos: return -g / unary(Op::sqrt, (k(1) - a) * (k(1) + a));
    case Op::atan2: return g * ((operand == 0 ? b : -a) / binary(Op::hypot, a, b) / binary(Op::hypot, a, b));
    case Op::sinh: return g * unary(Op::cosh, a);
    case Op::cosh: return g * unary(Op::sinh, a);
    case Op::tanh: return g * (k(1) - y * y);
    case Op::asinh: return g / binary(Op::hypot, a, k(1));
    case Op::acosh: return g / unary(Op::sqrt, (a - k(1)) * (a + k(1)));
    case Op::atanh: return g / ((k(1) - a) * (k(1) + a));
    case Op::erf: return g * (k(2 * std::numbers::inv_sqrtpi) * unary(Op::exp, -(a * a)));
    case Op::erfc: return g * (k(-2 * std::numbers::inv_sqrtpi) * unary(Op::exp, -(a * a)));
    default: fail(Errc::bad_definition, e->where, std::string(operation(e->op).name) + " cannot be differentiated");
  }
}

}  // namespace

bool depends_smoothly_on(const Node& e, size_t operand) {
  if (!is_float(e.type) || !is_float(e.operands[operand]->type)) return false;
  switch (e.op) {
    case Op::select: return e.message != stop_marker;
    case Op::require: return operand == 1;
    case Op::print: return operand == 0;
    case Op::reinterpret:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round: return false;
    default: return true;
  }
}

const Rules::OfExtern* rule_for(const Rules& rules, const Node& call, size_t argument) {
  const auto found = std::ranges::find_if(rules.of_externs, [&](const Rules::OfExtern& rule) {
    return rule.symbol == call.foreign->symbol && rule.argument == argument;
  });
  return found == rules.of_externs.end() ? nullptr : &*found;
}

E chooses_first(const E& e) {
  const Es& x = e->operands;
  return e->op == Op::min ? less(x[0], x[1]) : less(x[1], x[0]);
}

E through(const Rules& rules, const E& e, const E& result, size_t operand, const Carried& carried) {
  const Es& x = e->operands;
  const E& g = carried.value;
  const E nothing = zero(g->type);
  switch (e->op) {
    case Op::cast:
    case Op::add:
    case Op::fract:
    case Op::require:
    case Op::print: return g;
    case Op::neg: return -g;
    case Op::sub: return operand == 0 ? g : -g;
    case Op::abs: return with_sign_of(x[0], g);
    case Op::absd: return with_sign_of(x[operand] - x[1 - operand], g);
    case Op::min:
    case Op::max: return operand == 0 ? blend(chooses_first(e), g, nothing) : blend(chooses_first(e), nothing, g);
    case Op::fma:
    case Op::mul: {
      if (operand == 2) return g;
      const E& factor = x[1 - operand];
      return could_spoil(carried, factor) ? unless_nothing_is_carried(g, g * factor) : g * factor;
    }
    case Op::call_extern: {
      const Rules::OfExtern* rule = rule_for(rules, *e, operand);
      return rule != nullptr ? unless_nothing_is_carried(g, g * converted(g->type, adopted(rule->make(x)))) : nullptr;
    }
    default: break;
  }
  if (e->op == Op::mod && operand == 0) return g;
  if (e->op == Op::div && operand == 0 && x[1]->op == Op::constant) return g / x[1];
  return unless_nothing_is_carried(g, through_function(e, result, operand, g));
}

}  // namespace weft::ir::calculus
