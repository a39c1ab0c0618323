// Recognizes updates whose steps can be regrouped.
#pragma once

#include "loop/ir/builders.hpp"
#include "loop/plan/function.hpp"

namespace weft::ir::loop {

/// One tuple element becomes `op(itself, term)`, where op is associative and commutative and the term does not read
/// the Func.
struct Accumulation {
  Op op = Op::add;
  Expr term;
  bool is_fused = false;  // the term is a product, which was added by an fma

  /// `op(held, term)`
  Expr applied_to(const Expr& held) const;
};

/// One Accumulation per tuple element, if the whole update has that form.
std::optional<std::vector<Accumulation>> as_accumulation(const PlannedStage& update);

/// The whole tuple is replaced by `candidate` when that has a better key, as in argmin. Associative, but not
/// commutative: the order decides ties.
struct Selection {
  std::vector<Expr> candidate;
  size_t key = 0;
  bool prefers_less = true;
  bool first_wins = true;

  /// Whether a candidate's key takes the place of the one held.
  Expr replaces(const Expr& candidate_key, const Expr& held_key) const;
};

std::optional<Selection> as_selection(const PlannedStage& update);

/// Whether a tuple of two is multiplied, as a complex number, by one that does not read the Func.
bool is_complex_product(const PlannedStage& update);

/// The place of a step in the written order, which decides the ties of a selection wherever the step ends up.
Expr ordinal_of_step(const PlannedStage& update);

/// Of the Function's last update, if it is one. Then its stages can run a row at a time, and so can slide.
std::optional<Scan> scan_in(Plan& plan, const Function& function);

}  // namespace weft::ir::loop
