// Measures the f64 functions against libm in long double. The bounds are those of docs/math.md.
// WEFT_MATH_SAMPLES sets how many arguments each function gets, and prints the worst errors.
// WEFT_MATH_FUNCTIONS lists the functions to measure, with commas between them.
#include "loop/math/math.hpp"

#include <weft/ir/op.hpp>

#include <doctest/doctest.h>

#include "backends/loop/math/ulps.hpp"
#include "random/dice.hpp"

#include <bit>
#include <cfloat>
#include <cstdlib>
#include <numbers>

namespace {

using namespace weft::ir::loop;
using weft::ir::Op;
using weft::ir::Type;
using Wide = long double;

struct Function {
  const char* name;
  Op op;
  double most_ulps;
  Wide (*exact)(Wide, Wide);
};

const Function functions[] = {
    {"exp", Op::exp, 1, [](Wide a, Wide) { return std::exp(a); }},
    {"log", Op::log, 1.5, [](Wide a, Wide) { return std::log(a); }},
    {"pow", Op::pow, 1.5, [](Wide a, Wide b) { return std::pow(a, b); }},
    {"sin", Op::sin, 2, [](Wide a, Wide) { return std::sin(a); }},
    {"cos", Op::cos, 2, [](Wide a, Wide) { return std::cos(a); }},
    {"tan", Op::tan, 4, [](Wide a, Wide) { return std::tan(a); }},
    {"tanh", Op::tanh, 3, [](Wide a, Wide) { return std::tanh(a); }},
    {"atan2", Op::atan2, 2.5, [](Wide a, Wide b) { return std::atan2(a, b); }},
    {"erf", Op::erf, 2, [](Wide a, Wide) { return std::erf(a); }},
    {"exp2", Op::exp2, 1.5, [](Wide a, Wide) { return std::exp2(a); }},
    {"expm1", Op::expm1, 1.5, [](Wide a, Wide) { return std::expm1(a); }},
    {"log2", Op::log2, 1.5, [](Wide a, Wide) { return std::log2(a); }},
    {"log1p", Op::log1p, 1.5, [](Wide a, Wide) { return std::log1p(a); }},
    {"cbrt", Op::cbrt, 1, [](Wide a, Wide) { return std::cbrt(a); }},
    {"asin", Op::asin, 2.5, [](Wide a, Wide) { return std::asin(a); }},
    {"acos", Op::acos, 1.5, [](Wide a, Wide) { return std::acos(a); }},
    {"sinh", Op::sinh, 2, [](Wide a, Wide) { return std::sinh(a); }},
    {"cosh", Op::cosh, 1.5, [](Wide a, Wide) { return std::cosh(a); }},
    {"asinh", Op::asinh, 2, [](Wide a, Wide) { return std::asinh(a); }},
    {"acosh", Op::acosh, 2.5, [](Wide a, Wide) { return std::acosh(a); }},
    {"atanh", Op::atanh, 2, [](Wide a, Wide) { return std::atanh(a); }},
    {"erfc", Op::erfc, 4.5, [](Wide a, Wide) { return std::erfc(a); }},
};

/// Fuses every product into the sums that use it, as a GPU's compiler may.
Expr contracted(const Expr& e) {
  if (e->type != Type::f64 || (e->op != Op::add && e->op != Op::sub)) return e;
  const auto with_sign = [&](const Expr& x) { return e->op == Op::sub ? make(Op::neg, e->type, {x}) : x; };
  if (e[1]->op == Op::mul) return make(Op::fma, e->type, {with_sign(e[1][0]), e[1][1], e[0]});
  if (e[0]->op == Op::mul) return make(Op::fma, e->type, {e[0][0], e[0][1], with_sign(e[1])});
  return e;
}

enum class Fusing { none, everywhere, as_on_a_cpu };

Expr expanded(const Expr& call, Fusing fusing) {
  Expr whole = expand_math(call, fusing == Fusing::as_on_a_cpu);
  if (fusing == Fusing::everywhere) return Rewriter(contracted)(whole);
  const Shortcut shortcut = fusing == Fusing::as_on_a_cpu ? shortcut_for(call) : Shortcut{};
  return shortcut.value ? select(shortcut.applies, shortcut.value, whole) : whole;
}

/// One function's expansion, as steps to evaluate in order.
class Expansion {
 public:
  Expansion(Op op, Fusing fusing) {
    std::vector<Expr> arguments{fresh_variable("a", Type::f64), fresh_variable("b", Type::f64)};
    ExprMap<size_t> places{{arguments[0], 0}, {arguments[1], 1}};
    if (op != Op::pow && op != Op::atan2) arguments.pop_back();
    for_each_node(expanded(make(op, Type::f64, arguments), fusing), [&](const Expr& e) {
      if (e->op == Op::variable) return;
      REQUIRE(!weft::ir::is_transcendental(e->op));
      REQUIRE((fusing != Fusing::none || e->op != Op::fma));
      places[e] = values_.size();
      values_.push_back(e->bits);
      if (e->op == Op::constant) return;
      Step& step = steps_.emplace_back(Step{e->op, e->type, places[e]});
      for (size_t i = 0; i < e->operands.size(); ++i) {
        step.operands[i] = places.at(e[i]);
        step.types[i] = e[i]->type;
      }
    });
  }

  double operator()(double a, double b) {
    uint64_t* const values = values_.data();
    values[0] = std::bit_cast<uint64_t>(a);
    values[1] = std::bit_cast<uint64_t>(b);
    for (const Step& step : steps_) {
      const uint64_t operands[] = {values[step.operands[0]], values[step.operands[1]], values[step.operands[2]]};
      values[step.result] = weft::ir::evaluate(step.op, step.type, step.types, operands);
    }
    return std::bit_cast<double>(values_.back());
  }

  size_t size() const { return steps_.size(); }

 private:
  struct Step {
    Op op;
    Type type;
    size_t result;
    size_t operands[3];
    Type types[3];
  };
  std::vector<uint64_t> values_{0, 0};
  std::vector<Step> steps_;
};

/// Special and hard values, in every pair if the function takes two.
std::vector<std::pair<double, double>> edge_samples(Op op) {
  // 6381956970095103 * 2^797 is the double nearest to a multiple of pi/2.
  const std::vector<double> edges{0,
                                  DBL_TRUE_MIN,
                                  1e-310,
                                  DBL_MIN,
                                  1e-200,
                                  0.5,
                                  1 - 0x1p-53,
                                  1,
                                  1 + 0x1p-52,
                                  std::numbers::pi / 2,
                                  2,
                                  3,
                                  std::numbers::pi,
                                  6,
                                  20,
                                  708.4,
                                  709.782712893384,
                                  709.7827128933841,
                                  745.1,
                                  746,
                                  0x1p52 - 0.5,
                                  0x1p53 - 1,
                                  0x1p53,
                                  6381956970095103 * 0x1p797,
                                  0.5 + 0x1p-53,
                                  26.6,
                                  27.2,
                                  710.4758600739439,
                                  710.475860073944,
                                  1024 - 0x1p-43,
                                  1024,
                                  1074.5,
                                  0x1p60,
                                  0x1p60 + 256,
                                  DBL_MAX,
                                  INFINITY,
                                  NAN};
  std::vector<std::pair<double, double>> samples;
  for (const double a : edges) {
    for (const double b : op == Op::pow || op == Op::atan2 ? edges : std::vector{0.0}) {
      samples.insert(samples.end(), {{a, b}, {-a, b}, {a, -b}, {-a, -b}});
    }
  }
  return samples;
}

/// Arguments from the whole range, and from where the results are finite.
std::vector<std::pair<double, double>> random_samples(int count) {
  weft::random::Dice dice(1);
  const auto uniform = [&](double low, double high) {
    return low + (high - low) * 0x1p-64 * static_cast<double>(dice.bits());
  };
  const auto any = [&] {
    const auto value = std::bit_cast<double>(dice.bits());
    return std::isnan(value) ? NAN : value;
  };
  std::vector<std::pair<double, double>> samples;
  for (int i = 0; i < count; ++i) {
    const double near_axis = std::round(std::exp2(uniform(0, 50))) * std::numbers::pi / 2;
    const double small = std::exp2(uniform(-60, 0));
    const double a =
        dice.pick({any(), any(), uniform(-746, 710), uniform(-7, 7), uniform(0.1, 1.6), near_axis, small, 1 - small});
    const double finite_power = uniform(-1075, 1024) / std::log2(std::abs(a));
    samples.emplace_back(a, dice.pick({any(), finite_power, std::round(finite_power), a * uniform(-4, 4)}));
  }
  return samples;
}

TEST_CASE("each f64 function keeps its error bound, contracted or not") {
  const char* const asked = std::getenv("WEFT_MATH_SAMPLES");
  const auto spread = random_samples(asked != nullptr ? std::stoi(asked) : 4000);
  for (const Function& function : functions) {
    if (!is_chosen(function.name)) continue;
    Expansion variants[] = {
        {function.op, Fusing::none}, {function.op, Fusing::as_on_a_cpu}, {function.op, Fusing::everywhere}};
    std::pair<double, double> worst;
    double error = 0;
    for (const auto& samples : {edge_samples(function.op), spread}) {
      for (const auto& [a, b] : samples) {
        const Wide exact = function.exact(a, b);
        for (Expansion& expansion : variants) {
          const double here = ulps(expansion(a, b), exact);
          if (here > error) worst = {a, b};
          error = std::max(error, here);
        }
      }
    }
    const std::string report = std::string(function.name) + ": " + std::to_string(error) + " ulps, " +
                               std::to_string(variants[1].size()) + " operations";
    CHECK_MESSAGE(error <= function.most_ulps, report, " at ", worst.first, ", ", worst.second);
    if (asked != nullptr) MESSAGE(report);
  }
}

TEST_CASE("a power that a double can hold is exact") {
  Expansion pow(Op::pow, Fusing::as_on_a_cpu);
  for (int base = -100; base <= 100; ++base) {
    int64_t exact = base;
    for (int power = 1; power <= 53 && std::abs(exact) <= int64_t{1} << 53; ++power, exact *= base) {
      CHECK(pow(base, power) == static_cast<double>(exact));
    }
    CHECK(pow(base * base, 0.5) == std::abs(base));
  }
  for (int power = -1074; power <= 1023; ++power) CHECK(pow(2, power) == std::ldexp(1.0, power));
}

}  // namespace
