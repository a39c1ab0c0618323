// Index arithmetic as sums, and the split of a vector of indices into a scalar and a small offset for each lane.
#pragma once

#include "loop/arith/structure.hpp"

#include <optional>
#include <vector>

namespace weft::ir::emit {

/// `constant + factor * atom + ...`, modulo 2^64. The atoms have type index, are distinct, and are sorted.
struct Linear {
  struct Term {
    Expr atom;
    int64_t factor = 1;
    bool operator==(const Term&) const = default;
  };
  std::vector<Term> terms = {};
  int64_t constant = 0;

  bool operator==(const Linear&) const = default;
  Expr expr() const;
};
Linear operator+(const Linear& a, const Linear& b);
Linear operator*(const Linear& a, int64_t factor);
inline Linear operator-(const Linear& a, const Linear& b) { return a + b * -1; }
inline Linear operator+(const Linear& a, int64_t constant) { return a + Linear{.constant = constant}; }

/// An index as `uniform + varying`. The constant is in `uniform`, so neighbours have the same `varying`.
struct Split {
  Linear uniform, varying;
};

/// `first + lane`, in all lanes, provided that the scalar `condition` holds.
struct ConditionalRamp {
  Expr first, condition;
};

class Indices {
 public:
  explicit Indices(Facts& facts) : facts_(facts) {}

  /// Of any integer, converted to an index.
  const Linear& linear(const Expr& e);

  /// Moves as much as it can into the uniform part, also out of min, max, / and %. So `clamp(x + lane, a, b)` becomes
  /// `clamp(x, a, b)` plus an offset whose range is no larger than that of the lane.
  const Split& split(const Expr& e);

  /// An equal comparison of a small vector with a small scalar, or null.
  Expr small_comparison(const Expr& comparison);

  /// Sees through each clamp, remainder and narrowing cast that may leave all the lanes alone.
  std::optional<ConditionalRamp> as_ramp(const Expr& e, int lanes);

  /// Whether no lane of one position is any lane of the other, as far as can be proved.
  bool are_disjoint(std::span<const Expr> a, std::span<const Expr> b);

  /// The step from each lane to the next, if it is one constant.
  std::optional<int64_t> step_of(const Expr& e);

 private:
  /// A split whose varying part lies in [0, span].
  struct Window {
    Linear first;
    Linear offset;
    int64_t span = 0;
  };

  Linear derive_linear(const Expr& e);
  std::optional<Window> window(const Expr& e);
  std::optional<Split> split_atom(const Expr& atom);
  std::optional<Split> split_extremum(Op op, const Expr& a, const Expr& b);
  std::optional<Split> split_division(Op op, const Expr& dividend, int64_t divisor);
  std::optional<ConditionalRamp> atom_as_ramp(const Expr& atom, int lanes);

  Facts& facts_;
  ExprMap<Linear> linears_;
  ExprMap<Split> splits_;
};

inline Expr clamp(const Expr& e, int64_t low, int64_t high) {
  return min(max(e, loop::integer(e->type, low)), loop::integer(e->type, high));
}

}  // namespace weft::ir::emit
