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

/// Bounds the elements of a stored Func, so that it can index another. Its sources come first.
void bound_contents(Plan& plan, const Function& function, size_t element);

/// Does that for each of Plan::stored whose elements feed an index.
void bound_contents_of_indices(Plan& plan);

/// The preparation of analyze_indices, for an i32 that becomes an index, or for a boolean. Neither may depend on a Var
/// or a Func.
Expr exact_uniform(Plan& plan, const Expr& value, Location where);

}  // namespace weft::ir::loop
