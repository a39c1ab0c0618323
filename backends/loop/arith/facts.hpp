// What is known at one place in a program, and what can be proved from it.
#pragma once

#include "loop/arith/linear.hpp"
#include "loop/arith/range.hpp"

namespace weft::ir::loop {

/// Every answer is sound and none is complete: a failed proof may cost speed, never correctness.
class Facts {
 public:
  /// Forgets, when it ends, all that was learned since it began.
  class Scope {
   public:
    explicit Scope(Facts& facts) : facts_(facts), mark_(facts.undo_.size()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Facts& facts_;
    size_t mark_;
  };

  void bind_let(const Expr& variable, const Expr& value);
  /// Makes the Simplifier replace the variable.
  void bind_alias(const Expr& variable, const Expr& value);
  void bind_loop(const Expr& variable, const Expr& begin, const Expr& end);
  void bind_range(const Expr& variable, const Range& range);
  /// Every element that is ever loaded from `storage` lies in `range`.
  void bind_contents(const StoragePtr& storage, const Range& range);
  /// Each buffer argument ends within the 32-bit coordinates.
  void bind_argument(const StoragePtr& storage);
  void assume(const Expr& condition, bool holds = true);
  /// Says that some code will run on a device that may round floats in its own way.
  void distrust_floats() { trusts_floats_ = false; }
  bool trusts_floats() const { return trusts_floats_; }

  /// The value of a let, unless it depends on memory that may have changed since.
  const Expr* definition(const Expr& variable) const;
  /// What an alias or an assumption has fixed `e` to.
  const Expr* known_value(const Expr& e) const;
  /// Quick bounds, which see no relation between terms.
  Range range(const Expr& e);
  Range range(const Linear& form);
  Alignment alignment(const Expr& e);

  bool proves_at_most_zero(const Linear& form);
  bool proves_le(const Expr& a, const Expr& b) { return proves_at_most_zero(Linear(a).minus(Linear(b))); }
  /// The best constant bound found, if it is small enough to be of use as a size.
  std::optional<int64_t> upper_bound(const Linear& form);
  std::optional<int64_t> lower_bound(const Linear& form);

  /// Changes whenever an earlier answer might no longer be right or best.
  uint64_t epoch() const { return epoch_; }

 private:
  friend class Prover;

  /// About a variable, or about an atom that an assumption mentions.
  struct Knowledge {
    int position = 0;  // how many variables were bound before it
    Expr definition;
    Expr value;
    std::optional<Range> range;
    Alignment alignment;
    std::vector<Linear> constraints;  // each is at most 0, and this atom is its latest
  };

  const Knowledge* find(const Expr& atom) const;
  Knowledge& learn_about(const Expr& atom);
  Knowledge& bind(const Expr& variable);
  void assume_at_most_zero(const Linear& form, int depth);
  void assume_of_parts(const Linear& form, int depth);
  void assume_equal(const Expr& a, const Expr& b);
  void add_constraint(const Linear& form);
  /// The position of the latest variable in `e`.
  int position(const Expr& e);
  const LinearTerm& latest_term(const Linear& form);
  void forget_answers();

  ExprMap<Knowledge> known_;
  std::vector<std::pair<Expr, std::optional<Knowledge>>> undo_;
  std::unordered_map<const Storage*, Range> contents_;
  ExprMap<Range> ranges_;
  ExprMap<Alignment> alignments_;
  ExprMap<int> positions_;
  bool trusts_floats_ = true;
  int bound_count_ = 0;
  uint64_t epoch_ = 0;
};

}  // namespace weft::ir::loop
