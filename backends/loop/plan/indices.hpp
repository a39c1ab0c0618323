// Prepares every index for region inference, and finds what each stage reads.
#pragma once

#include "loop/plan/function.hpp"

namespace weft::ir::loop {

/// Makes indices exact, adds a run-time check to each that has no bound, and fills in footprints and content bounds.
void analyze_indices(Plan& plan);

/// The same preparation for an i32 that becomes an index, or for a boolean. Neither may depend on a Var or a Func.
Expr exact_uniform(Plan& plan, const Expr& value, Location where);

}  // namespace weft::ir::loop
