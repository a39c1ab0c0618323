// Restates the user's wrapping 32-bit index arithmetic as exact arithmetic, which regions can reason about.
#pragma once

#include "loop/plan/function.hpp"

namespace weft::ir::loop {

/// The two agree where nothing overflows. What cannot be proved becomes an Obligation, which the entry check tests;
/// what cannot be tested either stays as it was written, inside a cast.
class ExactArithmetic {
 public:
  /// `bounds` tells which expressions the entry check can bound. `variables` are the stage's own.
  ExactArithmetic(Plan& plan, IntervalFinder& bounds, std::vector<Expr> variables)
      : plan_(plan), bounds_(bounds), variables_(std::move(variables)) {}

  /// For the index of a load or a store. The check of its region covers it at every point, if it `is_certain`, and else
  /// only where it is chosen.
  Expr of_index(const Expr& index, bool is_certain = true);
  /// For an index that is checked as it runs, and so fails if it overflows.
  Expr of_checked_index(const Expr& index);
  /// For a bound of a ragged axis.
  Expr of_bound(const Expr& bound);
  /// For a `where` predicate, whose comparisons then bound the loops.
  Expr of_predicate(const Expr& predicate);
  /// For one node of a value. It adds no obligation, since a value is defined to wrap.
  Expr of_value_node(const Expr& e);
  /// For a value that is used as a size.
  Expr of_size(const Expr& e) { return exact(e, Trust::proof); }

  const std::vector<Obligation>& obligations() const { return checked_; }

 private:
  /// What may be asked of the entry check: nothing; what an index is unlikely to overflow on purpose; anything.
  enum class Trust : uint8_t { proof, tame_check, any_check };

  Expr exact(const Expr& e, Trust trust);
  Expr convert(const Expr& e, Trust trust);
  Expr convert_operation(const Expr& e, Trust trust);
  Expr convert_cast(const Expr& from, Trust trust);
  Expr convert_shift(const Expr& e, Trust trust);
  Expr convert_bitwise(const Expr& e, Trust trust);
  /// The candidate, or null if it can be neither proved nor checked to fit in 32 bits.
  Expr if_fits(const Expr& candidate, Trust trust);
  Expr ring(const Expr& e, Trust trust);
  bool admit(const Expr& candidate, Trust trust, std::vector<Obligation>& record);
  bool is_tame(const Linear& form) const;
  bool varies(const Expr& e) const;
  bool is_plain(const Expr& e) const;
  Expr comparison(const Expr& e, Trust trust);

  Plan& plan_;
  IntervalFinder& bounds_;
  std::vector<Expr> variables_;
  std::vector<Obligation> checked_, implied_;
  std::vector<Obligation> possible_;  // of the indices that are not certain. Each is checked once a value relies on it
  std::array<ExprMap<Expr>, 3> done_, rings_;
};

}  // namespace weft::ir::loop
