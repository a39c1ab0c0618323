// The one set of range rules and the one folder, on every integer operation and type.
#include <doctest/doctest.h>

#include "loop/arith/facts.hpp"
#include "loop/arith/structure.hpp"
#include "loop/ir/builders.hpp"
#include "loop/ir/print_expr.hpp"
#include "loop/ir/spelling.hpp"
#include "random/dice.hpp"

namespace weft::ir::loop {
namespace {

constexpr int lanes = 4;

class Maker {
 public:
  explicit Maker(uint64_t seed) : dice_(seed) {}

  Type some_type() { return dice_.pick({Type::i8, Type::u8, Type::i16, Type::i32, Type::u32, Type::i64, Type::u64}); }

  Expr expression(Type type, int depth) {
    if (depth == 0)
      return cast(type, dice_.pick({lane_id(lanes), byte, word, integer(type, awkward()), integer(type, awkward())}));
    if (dice_.percent(15))
      return make(dice_.pick({Op::cast, Op::saturating_cast}), type, {expression(some_type(), depth - 1)});
    const Operation& row = rows::all[static_cast<size_t>(dice_.below(rows::all.size()))];
    if (row.accepts == Accepts::own_rule || !accepts(row.accepts, type)) return expression(type, depth);
    std::vector<Expr> operands{expression(type, depth - 1)};
    while (operands.size() < row.operands) operands.push_back(expression(type, dice_.below(depth)));
    return cast(type, make(row.op, result_type(row.op, type), operands));
  }

  int64_t awkward() {
    return dice_.pick<int64_t>({0, 1, 2, 3, 4, 8, 12, 31, 63, 64, -1, -8, 255, INT32_MAX, INT64_MAX, INT64_MIN});
  }

  const Expr byte = fresh_variable("byte", Type::u8), word = fresh_variable("word", Type::i64);

 private:
  random::Dice dice_;
};

uint64_t value_of(const Expr& e, const ExprMap<uint64_t>& leaves) {
  if (e->op == Op::constant) return e->bits;
  return is_leaf(e->op) ? leaves.at(e) : fold(*e.get(), [&](size_t i) { return value_of(e[i], leaves); });
}

TEST_CASE("integers: both kinds of facts hold every value, and know the lanes that they claim to") {
  int narrowed = 0;
  int known_lanes = 0;
  for (uint64_t seed = 0; seed < 6000; ++seed) {
    Maker maker(seed);
    const Expr e = maker.expression(maker.some_type(), 1 + static_cast<int>(seed % 4));
    StructuralFacts structure;
    const IntegerRange range = structure.range(e);
    const Range quick = Facts().range(e);
    const std::span<const int64_t> each = structure.lane_values(e);
    for (uint64_t attempt = 0; attempt < 16; ++attempt) {
      const uint64_t lane = attempt % lanes;
      const Wide value = scalar::to_wide(
          e->type,
          value_of(e, {{lane_id(lanes), lane}, {maker.byte, maker.awkward() & 0xFF}, {maker.word, maker.awkward()}}));
      const bool holds = range.low <= value && value <= range.high && quick.lo <= static_cast<Number>(value) &&
                         static_cast<Number>(value) <= quick.hi && (each.empty() || each[lane] == value);
      REQUIRE_MESSAGE(holds, "seed ", seed, ": ", print(e));
    }
    narrowed += range.span() < limits_of(e->type).span() ? 1 : 0;
    known_lanes += each.empty() ? 0 : 1;
  }
  CHECK(narrowed > 2000);
  CHECK(known_lanes > 200);
}

}  // namespace
}  // namespace weft::ir::loop
