// What is known of an expression before it runs: how many lanes it has, and which values it can take.
//
// A vector is an expression that holds a lane variable, or a variable defined from one. Facts follow from structure
// alone, never from a branch taken, so they also hold for inactive lanes and wherever an expression is hoisted to.
#pragma once

#include <weft/loop/expr.hpp>

#include <limits>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace weft::ir::emit {

using loop::Expr;
using loop::ExprMap;
using loop::make;

/// Holds every value of every integer type.
using Wide = __int128;

/// The integers from `low` to `high`, both included.
struct Interval {
  Wide low = 0, high = 0;

  Wide span() const { return high - low; }
  bool within(const Interval& other) const { return low >= other.low && high <= other.high; }
  bool fits(Type type) const;
};
Interval range_of(Type type);
Interval hull(const Interval& a, const Interval& b);

inline Type integer_of_bits(int bits, bool has_sign) {
  return ir::integer_type(has_sign, static_cast<size_t>(bits / 8));
}
inline Type unsigned_type(Type type) { return integer_of_bits(bits_of(type), false); }

/// Rounds down. The divisor is not 0.
Wide floor_divide(Wide a, Wide b);

class Facts {
 public:
  /// The index that counts from 0 across `lanes` lanes. All vectors of one width share it, and so share their nodes.
  Expr lane(int lanes);
  /// States the range of a variable that has not been asked about yet.
  void define(const Expr& variable, Interval range, int lanes = 1);
  /// Makes a variable of which all is known that is known of `value`. It has at least `lanes` lanes.
  Expr stand_in(const Expr& value, int lanes = 1);

  int lanes(const Expr& e) { return of(e).lanes; }
  bool varies(const Expr& e) { return lanes(e) > 1; }
  /// Of an integer or a boolean.
  Interval range(const Expr& e) { return of(e).range; }
  /// The value of an integer or a boolean that has only one, if int64_t holds it.
  std::optional<int64_t> constant(const Expr& e);
  /// The value in each lane, if they are all known and not all equal. Else empty.
  std::span<const int64_t> lane_values(const Expr& e) { return of(e).values; }
  /// Whether the result may differ from that of the same operation on unbounded integers.
  bool may_wrap(const Expr& e) { return of(e).wraps; }

  /// Bounds on a float.
  struct Reals {
    double low = -std::numeric_limits<double>::infinity(), high = std::numeric_limits<double>::infinity();
    bool may_be_nan = true;
  };
  Reals reals(const Expr& e) { return of(e).reals; }

 private:
  /// The value is `bits` modulo 2 to the power of `count`.
  struct LowBits {
    int count = 0;
    uint64_t bits = 0;
  };
  struct Info {
    int lanes = 1;
    Interval range;
    bool wraps = false;
    LowBits low_bits;
    Reals reals;
    std::vector<int64_t> values;
  };

  const Info& of(const Expr& e);
  Info derive(const Expr& e);
  bool evaluate(const Expr& e, Info& info);
  std::optional<Interval> unwrapped_range(const Expr& e);
  std::optional<Interval> conversion_range(const Expr& e);
  std::optional<Interval> remainder_range(const Expr& e);
  LowBits derive_low_bits(const Expr& e);
  Reals derive_reals(const Expr& e);

  ExprMap<Info> known_;
  std::map<int, Expr> lanes_;
};

}  // namespace weft::ir::emit
