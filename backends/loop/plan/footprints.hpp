// Finds where a stage touches each Function, and under which conditions.
#pragma once

#include "loop/plan/function.hpp"

namespace weft::ir::loop {

/// Sets the stage's `reads`, `self` and `testable`, and the point of each of its locals. Its indices are prepared.
void find_footprints(Plan& plan, PlannedStage& stage);

/// Sets each stored Function's `may_be_skipped`.
void find_what_may_be_skipped(Plan& plan);

}  // namespace weft::ir::loop
