// How an index varies over the lanes: the split of a vector of indices into a scalar and a small offset for each lane.
//
// The offsets decide how an access is made. With 8 lanes, and `x` a scalar:
//
//   index                    scalar            offsets                                  access
//   x + lane + 1             x + 1             lane                                     one dense load
//   2 * (x + lane)           2 * x             2 * lane                                 a wider load, and a shuffle
//   (8 * x + lane) / 2       4 * x             lane / 2, which is 0 0 1 1 2 2 3 3       the same
//   min(x + lane, last)      min(x, last)      min(lane, clamp(last - x, 0, 7))         a look-up in 8 elements
//   table[x + lane]          0                 all of it                                a gather
//
// The fourth is also a ConditionalRamp: where `x + 7 <= last`, it is `x + lane`, and a dense load will do.
#pragma once

#include "loop/arith/linear.hpp"
#include "loop/arith/structure.hpp"
#include "loop/ir/builders.hpp"

#include <optional>
#include <vector>

namespace weft::ir::loop {

/// An index as `uniform + varying`. The constant is in `uniform`, so neighbours have the same `varying`.
struct LaneSplit {
  Linear uniform, varying;
};

/// `first + lane`, in all lanes, provided that the scalar `condition` holds.
struct ConditionalRamp {
  Expr first, condition;
};

class Indices {
 public:
  explicit Indices(StructuralFacts& facts) : facts_(facts) {}

  /// Of any integer, converted to an index. It is right modulo 2^64.
  const Linear& linear(const Expr& e);

  /// Moves as much as it can into the uniform part, also out of min, max, / and %. So `clamp(x + lane, a, b)` becomes
  /// `clamp(x, a, b)` plus an offset whose range is no larger than that of the lane.
  const LaneSplit& split(const Expr& e);

  /// An equal comparison of a small vector with a small scalar, or null.
  Expr small_comparison(const Expr& comparison);

  /// Sees through each clamp, remainder, range test and narrowing cast that may leave all the lanes alone.
  std::optional<ConditionalRamp> as_ramp(const Expr& e, int lanes);

  /// Whether no lane of one position is any lane of the other, as far as can be proved.
  bool are_disjoint(std::span<const Expr> a, std::span<const Expr> b);

  /// The step from each lane to the next, if it is one constant.
  std::optional<int64_t> step_of(const Expr& e);

 private:
  /// A split whose varying part lies in [0, span].
  struct OffsetWindow {
    Linear first;
    Linear offset;
    int64_t span = 0;
  };

  Linear derive_linear(const Expr& e);
  std::optional<OffsetWindow> window(const Expr& e);
  std::optional<LaneSplit> split_atom(const Expr& atom);
  std::optional<LaneSplit> split_extremum(Op op, const Expr& a, const Expr& b);
  std::optional<LaneSplit> split_clamp(const Expr& clamp);
  /// A scalar test that is enough for that, or null.
  Expr holds_in_no_lane(const Expr& condition);
  std::optional<LaneSplit> split_division(Op op, const Expr& dividend, int64_t divisor);
  std::optional<ConditionalRamp> atom_as_ramp(const Expr& atom, int lanes);

  StructuralFacts& facts_;
  ExprMap<Linear> linears_;
  ExprMap<LaneSplit> splits_;
};

}  // namespace weft::ir::loop
