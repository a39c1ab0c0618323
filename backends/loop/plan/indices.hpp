// Prepares every index for region inference, and finds what each stage reads.
#pragma once

#include "loop/plan/function.hpp"

namespace weft::ir::loop {

/// Makes indices exact, adds a run-time check to each that has no bound, and fills in footprints and content bounds.
void analyze_indices(Plan& plan);

/// The variables that a stage runs over.
std::vector<Expr> variables_of(const PlannedStage& stage);

/// Stands for any bounded interval of each variable, to ask which expressions are bounded too.
ExprMap<Interval> sample_intervals(const PlannedStage& stage);

/// As sample_intervals, but with no bounds where the steps that are taken may cover far less than those that could be.
ExprMap<Interval> intervals_of_steps_taken(const PlannedStage& stage);

/// Whether data decides how far along an axis the steps go. What they read of an Input is then checked as they run.
bool is_open_ended(const PlannedStage& stage, const ReductionAxis& axis);

/// Makes the bounds of the ragged axes exact, and finds whether they can be bounded.
std::vector<Obligation> prepare_ragged_axes(Plan& plan, PlannedStage& stage);

/// Of an index that is checked as it runs: what it must lie in.
std::optional<Interval> limits_of_checked(const Expr& index);
/// Such an index as it is without its check, or any other as it is.
Expr without_check(const Expr& index);

/// Whether an interval is proved to lie in a dimension of an Input or a constant, provided that this is not empty.
bool is_inside_buffer(Plan& plan, const Interval& interval, const Function& source, size_t dimension);

/// Bounds the elements of a stored Func, so that it can index another. Its sources come first.
void bound_contents(Plan& plan, const Function& function, size_t element);

/// Does that for each of Plan::stored whose elements feed an index.
void bound_contents_of_indices(Plan& plan);

/// The preparation of analyze_indices, for an i32 that becomes an index, or for a boolean. Neither may depend on a Var
/// or a Func.
Expr exact_uniform(Plan& plan, const Expr& value, Location where);

}  // namespace weft::ir::loop
