// Symbolic bounds on the values of an expression while its variables run over intervals.
#pragma once

#include "lower/arith/simplify.hpp"

namespace weft::ir::loop {

/// Both ends are included, and a null end is unbounded. The ends of any integer's interval have type index.
struct Interval {
  Expr lo, hi;
  /// It came through float arithmetic, so a NaN or a fused multiply-add could give a value outside it.
  bool inexact = false;

  static Interval point(const Expr& e) { return {e, e}; }
  bool is_point() const { return lo && lo == hi; }
  bool is_bounded() const { return lo && hi; }
  Expr extent() const { return hi - lo + 1; }
};

Interval hull(const Interval& a, const Interval& b);

/// What is known of the elements of each stored Func, in terms of the arguments alone.
using ContentBounds = std::unordered_map<const Storage*, Interval>;

/// Narrower intervals for the variables never give a wider result. Regions rely on that: what an inner loop needs lies
/// inside what the entry check has seen. So no rule here depends on whether a proof succeeds.
class IntervalFinder {
 public:
  /// `constraints` are each at most 0 wherever an expression is evaluated.
  IntervalFinder(Facts& facts, const ContentBounds& contents, ExprMap<Interval> variables,
                 std::vector<Linear> constraints = {});

  /// The ends are not simplified.
  Interval operator()(const Expr& e);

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
  Interval of_float(const Expr& e);
  Interval from_range(const Expr& e);
  bool may_wrap(const Expr& e);

  Facts& facts_;
  const ContentBounds& contents_;
  ExprMap<Interval> variables_;
  std::vector<Linear> constraints_;
  std::vector<Expr> conditions_;
  ExprMap<Interval> found_;
  ExprMap<bool> varies_;
};

}  // namespace weft::ir::loop
