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

}  // namespace weft::ir::loop
