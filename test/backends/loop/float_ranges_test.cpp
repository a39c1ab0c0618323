// Every rule for the range of a float, against plain evaluation of random expressions at awkward values.
#include <weft/interp/interval.hpp>
#include <weft/ir/op.hpp>

#include <doctest/doctest.h>

#include "loop/arith/interval.hpp"
#include "loop/ir/print_expr.hpp"
#include "random/dice.hpp"

#include "loop/arith/structure.hpp"

namespace weft::ir::loop {
namespace {

using Values = ExprMap<uint64_t>;
namespace interp = detail::interp;

std::vector<Type> operand_types(const Expr& e) {
  std::vector<Type> types;
  for (const Expr& operand : e->operands) types.push_back(operand->type);
  return types;
}

uint64_t bits_of(const Expr& e, Values& values) {
  if (e->op == Op::constant) return e->bits;
  if (values.contains(e)) return values.at(e);
  std::vector<uint64_t> operands;
  for (const Expr& operand : e->operands) operands.push_back(bits_of(operand, values));
  return values[e] = evaluate(e->op, e->type, operand_types(e).data(), operands.data());
}

Number number_of(const Expr& e, Values& values) {
  const uint64_t bits = bits_of(e, values);
  return is_float(e->type) ? scalar::to_double(e->type, bits) : static_cast<Number>(scalar::to_wide(e->type, bits));
}

/// A float or an integer that depends on a loop counter, a float Param, a float pixel and a byte pixel.
class Sample {
 public:
  explicit Sample(uint64_t seed) : dice_(seed), type_(dice_.pick({Type::f32, Type::f32, Type::f64})) {
    param = fresh_variable("param", type_);
    pixel = load(make_storage("pixels", Storage::Kind::input, type_, 1), {counter});
    byte = load(make_storage("bytes", Storage::Kind::input, Type::u8, 1), {counter});
    expression = real_valued(dice_.between(1, 4));
    const Type integer = dice_.pick({Type::i32, Type::i32, Type::u8, Type::i16, Type::u32});
    if (dice_.percent(50)) expression = make(dice_.pick({Op::cast, Op::saturating_cast}), integer, {expression});
  }

  Values some_values() {
    const int least = dice_.between(-6, 6);
    const int most = least + dice_.between(0, 6);
    return {{first, least},
            {last, most},
            {counter, dice_.between(least, most)},
            {param, awkward()->bits},
            {pixel, awkward()->bits},
            {byte, dice_.pick({0, 1, 100, 255})}};
  }

  const Expr counter = fresh_variable("i"), first = fresh_variable("first"), last = fresh_variable("last");
  Expr param, pixel, byte, expression;

 private:
  Expr awkward() {
    const double largest = type_ == Type::f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    const double size = dice_.pick<double>({0, 0, INFINITY, INFINITY, NAN, largest, 1e-40, 0.1, 1, 1, 2.5, 255, 3e9});
    return real(type_, dice_.percent(40) ? -size : size);
  }

  Expr leaf() {
    return dice_.pick({param, pixel, cast(type_, byte), cast(type_, cast(Type::i32, counter)), awkward(), awkward()});
  }

  Expr real_valued(int depth) {
    if (depth == 0) return leaf();
    const Expr a = real_valued(depth - 1);
    const Expr b = dice_.percent(15) ? a : real_valued(dice_.below(depth));
    switch (dice_.below(10)) {
      case 0: return make(dice_.pick({Op::neg, Op::abs, Op::floor, Op::ceil, Op::trunc, Op::round}), type_, {a});
      case 1:
        return make(dice_.pick({Op::fract, Op::exp2, Op::expm1, Op::log2, Op::log1p, Op::cbrt, Op::asin, Op::acos,
                                Op::sinh, Op::cosh, Op::asinh, Op::acosh, Op::atanh, Op::erfc}),
                    type_, {a});
      case 2:
        return make(dice_.pick({Op::sqrt, Op::exp, Op::log, Op::sin, Op::cos, Op::tan, Op::tanh, Op::erf}), type_, {a});
      case 3: return make(Op::fma, type_, {a, b, real_valued(dice_.below(depth))});
      case 4: return min(max(a, real(type_, dice_.between(-3, 1))), real(type_, dice_.between(1, 9)));
      case 5:
        return make(dice_.pick({Op::min, Op::max}), type_, dice_.percent(50) ? std::vector{a, b} : std::vector{b, a});
      case 6: return select(lt(a, leaf()), a, b);
      case 7: return cast(type_, cast(dice_.pick({Type::f32, Type::f64, Type::i32, Type::u8}), a));
      case 8:
        return make(dice_.pick({Op::div, Op::div, Op::hypot, Op::mod, Op::absd, Op::pow, Op::atan2}), type_, {a, b});
      default: return make(dice_.pick({Op::add, Op::sub, Op::mul}), type_, {a, b});
    }
  }

  random::Dice dice_;
  Type type_;
};

using Rule = std::function<Range(Values&)>;

/// `rule_for` gives the range that a rule promises, which may depend on the values that do not vary.
void check_rule(const std::function<Rule(const Sample&)>& rule_for) {
  int bounded = 0;
  int nans = 0;
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    Sample sample(seed);
    const Rule rule = rule_for(sample);
    for (int attempt = 0; attempt < 12; ++attempt) {
      Values values = sample.some_values();
      const Range range = rule(values);
      const Number value = number_of(sample.expression, values);
      const bool holds = std::isnan(value) ? range.may_be_nan : range.lo <= value && value <= range.hi;
      REQUIRE_MESSAGE(holds, "seed ", seed, ": ", print(sample.expression), " is ", value, ", outside [", range.lo,
                      ", ", range.hi, "]");
      bounded += range.magnitude() < 1e6 ? 1 : 0;
      nans += std::isnan(value) ? 1 : 0;
    }
  }
  CHECK(bounded > 8000);
  CHECK(nans > 3000);
}

TEST_CASE("floats: a constant range holds every value") {
  check_rule([](const Sample& sample) -> Rule {
    Facts facts;
    facts.bind_range(sample.counter, {-6, 12});
    return [range = facts.range(sample.expression)](Values&) { return range; };
  });
}

TEST_CASE("floats: a symbolic interval holds every value") {
  check_rule([](const Sample& sample) -> Rule {
    Facts facts;
    const ContentBounds nothing;
    const Interval ends =
        IntervalFinder(facts, nothing, {{sample.counter, {sample.first, sample.last}}})(sample.expression);
    return [ends](Values& values) {
      return Range{ends.lo ? number_of(ends.lo, values) : -infinity, ends.hi ? number_of(ends.hi, values) : infinity,
                   ends.nan && bits_of(ends.nan, values) != 0};
    };
  });
}

interp::NumberInterval interp_interval(const Sample& sample, const Expr& e, Values& values) {
  if (e == sample.counter) return {number_of(sample.first, values), number_of(sample.last, values)};
  if (e->op == Op::load) return interp::whole_range(e->type);
  if (e->operands.empty()) return interp::point_interval(e->type, bits_of(e, values));
  std::vector<interp::NumberInterval> operands;
  for (const Expr& operand : e->operands) operands.push_back(interp_interval(sample, operand, values));
  return interp::IntervalRule(e->op, e->type, operand_types(e), operands).result();
}

TEST_CASE("floats: Interp's interval holds every value") {
  check_rule([](const Sample& sample) -> Rule {
    return [&](Values& values) {
      const auto [low, high, may_be_nan] = interp_interval(sample, sample.expression, values);
      return Range{low, high, may_be_nan};
    };
  });
}

TEST_CASE("floats: the structural facts hold every value") {
  check_rule([](const Sample& sample) -> Rule {
    StructuralFacts facts;
    facts.bind_loop(sample.counter, index(-6), index(13));
    const auto [low, high, may_be_nan] = facts.reals(sample.expression);
    const IntegerRange integers = facts.range(sample.expression);
    const Range range = is_float(sample.expression->type)
                            ? Range{low, high, may_be_nan}
                            : Range{static_cast<Number>(integers.low), static_cast<Number>(integers.high)};
    return [range](Values&) { return range; };
  });
}

}  // namespace
}  // namespace weft::ir::loop
