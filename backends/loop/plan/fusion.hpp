// compute_with: stages that share their outer loops.
#pragma once

#include "loop/plan/function.hpp"

namespace weft::ir::loop {

/// The stage that a stage's loop at `position` really belongs to.
const PlannedStage* loop_owner(const PlannedStage* stage, size_t position);

/// The stages of a fused group, as nests to run one after another. The stages of a nest share their outermost loop.
std::vector<std::vector<PlannedStage*>> nests_of(const std::vector<Function*>& group);

}  // namespace weft::ir::loop
