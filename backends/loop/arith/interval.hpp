// Symbolic bounds on the values of an expression while its variables run over intervals.
#pragma once

#include "loop/arith/simplify.hpp"

namespace weft::ir::loop {

/// Both ends are included, and a null end is unbounded. The ends of any integer's interval have type index. Those of a
/// float's are never NaN, and bound its other values.
struct Interval {
  Expr lo, hi;
  /// It came through a math function, an approximate operation or a GPU's floats, so a value may lie just outside it.
  bool inexact = false;
  /// Of a float: a condition without which it cannot be NaN. Null if it never is.
  Expr nan = {};

  static Interval point(const Expr& e) { return {e, e}; }
  bool is_point() const { return lo && lo == hi; }
  bool is_bounded() const { return lo && hi; }
  Expr extent() const { return hi - lo + 1; }
  bool operator==(const Interval&) const = default;
};

Interval hull(const Interval& a, const Interval& b);

/// The value, kept inside the limits if they are bounded.
inline Expr clamped(const Expr& value, const Interval& limits) {
  return limits.is_bounded() ? min(max(value, limits.lo), limits.hi) : value;
}

// The rules that integers and floats share. They leave `nan` null.
Interval map_ends(const Interval& a, const std::function<Expr(const Expr&)>& rising);
/// `op` is min or max.
Interval extreme(Op op, const Interval& a, const Interval& b);
Interval sum(const Interval& a, const Interval& b);
Interval difference(const Interval& a, const Interval& b);
Interval negated(const Interval& a);
Interval absolute(const Interval& a, const Expr& zero);
/// Bounds an operation that is monotonic in each operand.
Interval corners(Op op, const Interval& a, const Interval& b);

/// What is known of the elements of each stored Func, in terms of the arguments alone.
using ContentBounds = std::unordered_map<const Storage*, Interval>;

/// Narrower intervals for the variables never give a wider result. Regions rely on that: what an inner loop needs lies
/// inside what the entry check has seen. So no rule here depends on whether a proof succeeds.
class IntervalFinder {
 public:
  /// The keen rules also follow the conditions of selects, bit operations, and arithmetic that may wrap. Their bounds
  /// are tighter, or exist at all, but are formulas that little can be proved about.
  enum class Rules : uint8_t { plain, keen };

  /// `constraints` are each at most 0 wherever an expression is evaluated.
  IntervalFinder(Facts& facts, const ContentBounds& contents, ExprMap<Interval> variables,
                 std::vector<Linear> constraints = {}, Rules rules = Rules::plain);

  /// From now on, leaves out the values for which the condition is not `holds`. It learns nothing from an `or`.
  void assume(const Expr& condition, bool holds = true);

  /// The ends are not simplified.
  Interval operator()(const Expr& e);
  /// The hull for one index or more, with simplified ends.
  Interval of_all(std::span<const Expr> indices, Simplifier& simplify);

  /// Unless all of these hold, the constraints leave no value, and the intervals found so far mean nothing.
  const std::vector<Expr>& conditions() const { return conditions_; }

 private:
  bool varies(const Expr& e);
  Interval find(const Expr& e);
  Interval of_sum(const Linear& form);
  Interval of_constrained_sum(const Linear& form);
  Interval of_atom(const Expr& e);
  Interval of_integer(const Expr& e);
  Interval of_product(const Expr& e);
  Interval of_quotient(const Expr& e);
  Interval of_remainder(const Expr& e);
  Interval of_conversion(const Expr& e);
  Interval of_picked_operand(const Expr& e);
  Interval from_range(const Expr& e);
  bool may_wrap(const Expr& e);

  // In keen_interval.cpp.
  void assume_comparison(Op op, const Expr& a, const Expr& b);
  void assume_of_converted(Op op, const Expr& a, const Expr& b);
  void assume_of_indices(Op op, const Expr& gap, const Expr& is_exact);
  void assume_at_most_zero(const Linear& form);
  void assume_not_zero(const Linear& form, const Expr& is_exact);
  void assume_ordered_floats(const Expr& a, const Expr& b, bool holds);
  void confine(const Expr& e, const Interval& limits);
  Expr unwrapped(const Expr& e, Expr& is_exact);
  Linear varying_part(const Linear& form);
  Interval of_choice(const Expr& e);
  Interval of_unruly_integer(const Expr& e);
  Interval of_bitwise(const Expr& e);
  Interval of_shift(const Expr& e);

  // In float_interval.cpp.
  Interval of_float(const Expr& e);
  Interval float_ends(const Expr& e);
  Interval of_float_product(const Expr& e);
  Interval of_float_extreme(const Expr& e);
  Interval of_truncation(const Expr& e);
  Expr makes_nan(const Expr& e);
  Expr may_be_infinite(const Expr& e);

  Facts& facts_;
  const ContentBounds& contents_;
  ExprMap<Interval> variables_;
  std::vector<Linear> constraints_;
  std::vector<Expr> conditions_;
  Rules rules_;
  int choices_followed_ = 0;  // around the expressions that this finder is asked about
  ExprMap<Interval> found_;
  ExprMap<bool> varies_;
};

/// The same sum with `a - a / k * k` as `a % k`, or `a - a % k` as `a / k * k`. Null if it holds neither.
Expr with_remainder_plain(const Expr& sum);

}  // namespace weft::ir::loop
