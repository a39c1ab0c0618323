// The simplifier, the prover and interval analysis, against plain evaluation of random expressions.
#include "loop/arith/interval.hpp"
#include "loop/ir/print_expr.hpp"

#include <weft/ir/op.hpp>

#include <doctest/doctest.h>

#include <random>

using namespace weft::ir::loop;
using weft::ir::Op;
using weft::ir::Type;

namespace {

using Values = ExprMap<int64_t>;

int64_t value_of(const Expr& e, const Values& values) {
  if (e->op == Op::variable) return values.at(e);
  if (e->op == Op::constant) return static_cast<int64_t>(e->bits);
  std::vector<Type> types;
  std::vector<uint64_t> operands;
  for (const Expr& operand : e->operands) {
    types.push_back(operand->type);
    operands.push_back(static_cast<uint64_t>(value_of(operand, values)));
  }
  return static_cast<int64_t>(weft::ir::evaluate(e->op, e->type, types.data(), operands.data()));
}

/// A size n, a loop over i up to it, a name for something, and an assumption.
class RandomScope {
 public:
  explicit RandomScope(unsigned seed) : random_(seed) {
    facts.bind_range(n, {1, 40});
    leaves_ = {n};
    facts.bind_loop(i, index(-3), n);
    leaves_.push_back(i);
    definition_ = expression(2);
    facts.bind_let(named, definition_);
    leaves_.push_back(named);
    assumed_ = condition(1);
    facts.assume(assumed_);
  }

  Expr expression(int depth) {
    if (depth == 0)
      return pick(0, 3) == 0 ? index(pick(-9, 9))
                             : leaves_[static_cast<size_t>(pick(0, static_cast<int>(leaves_.size()) - 1))];
    const Expr a = expression(depth - 1);
    const Expr b = expression(pick(0, depth - 1));
    switch (pick(0, 10)) {
      case 0: return a + b;
      case 1: return a - b;
      case 2: return a * pick(-4, 8);
      case 3: return a / pick(1, 8);
      case 4: return a % pick(1, 8);
      case 5: return min(a, b);
      case 6: return max(a, b);
      case 7: return a + pick(-9, 9);
      case 8: return select(condition(depth - 1), a, b);
      case 9: return pick(0, 1) == 0 ? a / b : a % b;
      default: return a * expression(0);
    }
  }

  Expr condition(int depth) {
    const Expr a = expression(depth);
    switch (pick(0, 4)) {
      case 0: return lt(a, expression(depth));
      case 1: return le(a, expression(depth));
      case 2: return eq(a % pick(2, 4), index(pick(0, 1)));
      case 3: return negate(ne(a, expression(0)));
      default: return both(le(index(pick(-5, 5)), a), negate(lt(expression(0), a)));
    }
  }

  /// Values of the variables that agree with all the facts.
  std::vector<Values> samples() {
    std::vector<Values> all;
    for (int attempt = 0; attempt < 24; ++attempt) {
      Values values{{n, pick(1, 40)}};
      values[i] = pick(-3, static_cast<int>(values[n]) - 1);
      values[named] = value_of(definition_, values);
      if (value_of(assumed_, values) != 0) all.push_back(std::move(values));
    }
    return all;
  }

  int pick(int least, int most) {
    return least + static_cast<int>(random_() % static_cast<unsigned>(most - least + 1));
  }

  const Expr n = fresh_variable("n"), i = fresh_variable("i"), named = fresh_variable("named");
  Facts facts;

 private:
  std::mt19937 random_;
  std::vector<Expr> leaves_;
  Expr definition_, assumed_;
};

}  // namespace

TEST_CASE("simplifying keeps the value, and bounds and alignments hold") {
  int compared = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    RandomScope scope(seed);
    const Expr e = scope.expression(4);
    const Expr simple = Simplifier(scope.facts)(e);
    const auto most = scope.facts.upper_bound(Linear(e));
    const auto least = scope.facts.lower_bound(Linear(e));
    const Alignment alignment = scope.facts.alignment(e);
    for (const Values& values : scope.samples()) {
      const int64_t value = value_of(e, values);
      const bool is_aligned = alignment.modulus == 0 ? value == alignment.remainder
                                                     : floor_mod(value, alignment.modulus) == alignment.remainder;
      REQUIRE_MESSAGE(value_of(simple, values) == value, "seed ", seed, ": ", print(e), " became ", print(simple));
      REQUIRE_MESSAGE((value <= most.value_or(value) && value >= least.value_or(value) && is_aligned), "seed ", seed);
      ++compared;
    }
  }
  CHECK(compared > 10000);
}

TEST_CASE("an interval holds every value, and a narrower one lies inside it") {
  int compared = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    RandomScope scope(seed);
    const Expr e = scope.expression(3);
    const ContentBounds nothing;
    Facts facts;
    const Expr lo = fresh_variable("lo");
    const Expr hi = fresh_variable("hi");
    const Interval interval = IntervalFinder(facts, nothing, {{scope.i, {lo, hi}}})(e);
    if (!interval.is_bounded()) continue;
    Values values{{scope.n, scope.pick(-9, 9)}, {scope.named, scope.pick(-9, 9)}, {lo, scope.pick(-12, 4)}};
    values[hi] = values[lo] + scope.pick(0, 9);
    const int64_t least = value_of(interval.lo, values);
    const int64_t most = value_of(interval.hi, values);
    for (; values[lo] <= values[hi]; ++values[lo], ++compared) {
      values[scope.i] = values[lo];
      const int64_t value = value_of(e, values);
      REQUIRE_MESSAGE((least <= value_of(interval.lo, values) && value_of(interval.lo, values) <= value), "seed ",
                      seed);
      REQUIRE_MESSAGE((value <= value_of(interval.hi, values) && value_of(interval.hi, values) <= most), "seed ", seed);
    }
  }
  CHECK(compared > 3000);
}

TEST_CASE("the prover sees through quotients, minima and loop bounds") {
  Facts facts;
  const Expr n = fresh_variable("n");
  const Expr tile = fresh_variable("tile");
  const Expr lane = fresh_variable("lane");
  facts.bind_range(n, {1, INT32_MAX});
  facts.bind_loop(tile, index(0), (n + 15) / 16);
  facts.bind_loop(lane, index(0), min(index(16), n - tile * 16));
  CHECK(facts.upper_bound(Linear((n + 3) / 2 - n / 2)) == 2);
  CHECK(facts.proves_le(tile * 16 + lane, n - 1));
  CHECK_FALSE(facts.proves_le(tile * 16 + 15, n - 1));
  Simplifier simplify(facts);
  CHECK(simplify((tile * 16 + lane) / 16) == tile);
  CHECK(simplify((tile * 16 + lane) % 16) == lane);
}
