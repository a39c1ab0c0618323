#pragma once

#include "loop/arith/facts.hpp"

namespace weft::ir::loop {

/// Puts index arithmetic into normal form, decides the conditions that the facts decide, and folds integer constants.
/// Other integer arithmetic wraps and float arithmetic rounds, so both keep their written shape.
class Simplifier {
 public:
  explicit Simplifier(Facts& facts) : facts_(facts) {}

  Expr operator()(const Expr& e);
  bool proves(const Expr& condition) { return is_constant((*this)(condition), 1); }

 private:
  Expr visit(const Expr& e);
  Expr rewrite(const Expr& e);
  Expr rewrite_index(const Expr& e);
  Expr rewrite_cast(const Expr& e);
  Expr rewrite_logic(const Expr& e);
  Expr rewrite_comparison(const Expr& e);
  Expr rewrite_extreme(const Expr& e);
  Linear quotient(const Linear& dividend, int64_t divisor);
  Linear remainder(const Linear& dividend, int64_t divisor);
  /// `form / divisor`, if that is one constant for every value of `form`.
  std::optional<int64_t> period_of(const Linear& form, int64_t divisor);

  Facts& facts_;
  ExprMap<Expr> done_;
  uint64_t epoch_ = 0;
};

/// Whether an index is so cheap that a name for it would only hide its relation to others.
bool is_simple_sum(const Expr& e);

}  // namespace weft::ir::loop
