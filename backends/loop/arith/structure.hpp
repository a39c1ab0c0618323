// Which values an expression can take, as far as that follows from its structure alone.
//
// `Facts` also learns from the conditions around a statement. These facts never do, so they hold in inactive lanes too,
// and wherever an expression is hoisted to. Here an index wraps at 64 bits, as it does in the machine.
#pragma once

#include <weft/loop/stmt.hpp>

#include "loop/arith/range.hpp"

namespace weft::ir::loop {

using scalar::Wide;

/// The integers from `low` to `high`, both included.
struct IntegerRange {
  Wide low = 0, high = 0;

  Wide span() const { return high - low; }
  bool within(const IntegerRange& other) const { return low >= other.low && high <= other.high; }
  bool fits(Type type) const { return within({scalar::lowest(type), scalar::highest(type)}); }
};

inline IntegerRange limits_of(Type type) { return {scalar::lowest(type), scalar::highest(type)}; }
inline IntegerRange hull(const IntegerRange& a, const IntegerRange& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

class StructuralFacts {
 public:
  // A variable is bound before anything is asked about it, and always to the same thing.
  void bind_let(const Expr& variable, const Expr& value);
  void bind_loop(const Expr& variable, const Expr& begin, const Expr& end);
  /// Binds each variable of a block.
  void learn(const Block& block);
  /// Makes a variable of which all is known that is known of `value`.
  Expr stand_in(const Expr& value, std::string name = "value");

  /// Of an integer or a boolean.
  IntegerRange range(const Expr& e) { return of(e).integers; }
  /// Of a float.
  Range reals(const Expr& e) { return of(e).range; }
  /// The value of an integer or a boolean that has only one, if int64_t holds it.
  std::optional<int64_t> constant(const Expr& e);
  /// The value in each lane, if they are all known and not all equal. Else empty.
  std::span<const int64_t> lane_values(const Expr& e);
  /// Whether the result may differ from that of the same operation on unbounded integers.
  bool may_wrap(const Expr& e) { return of(e).wraps; }

 private:
  struct Info {
    Range range;
    IntegerRange integers;  // the same, exactly, unless it is a float's
    bool wraps = false;
    Alignment alignment;
    std::vector<int64_t> values;

    void confine(const IntegerRange& to);
  };

  const Info& of(const Expr& e);
  Info derive(const Expr& e);
  std::vector<int64_t> fold_each_lane(const Expr& e);
  std::optional<IntegerRange> aligned_remainder(const Expr& e);

  ExprMap<Info> known_;
};

}  // namespace weft::ir::loop
