// A ragged domain has no bounds until its point is known, and `until` ends the steps of one point at a time. So the
// loops over such points go outside the loops over the domain, whatever order the schedule gives. No value depends on
// that order, and for a vector loop both orders are the same code.
#include "loop/plan/steps.hpp"

namespace weft::ir::loop {
namespace {

/// For each loop variable, whether it must have its value before the first step.
std::vector<bool> variables_known_first(const PlannedStage& stage, const LoopSchedule& schedule) {
  const std::vector<Expr> bounds = stage.ragged_bounds();
  std::vector<bool> is_first;
  for (const LoopVariable& variable : schedule.variables) {
    const auto uses_it = [&](const Expr& bound) { return contains(bound, variable.source); };
    is_first.push_back(variable.source && !variable.is_reduction &&
                       (!stage.stops.empty() || std::ranges::any_of(bounds, uses_it)));
  }
  for (const LoopStep& step : schedule.steps) {
    if (!step.is_fuse) {
      is_first[step.inner] = is_first[step.outer] = is_first[step.whole];
      continue;
    }
    is_first[step.whole] = is_first[step.inner] || is_first[step.outer];
    if (is_first[step.whole] && schedule.variables[step.whole].is_reduction) {
      refuse(*step.directive, "each point of " + stage.name() +
                                  " has steps of its own, so a loop over its points cannot be fused with one over its "
                                  "domain");
    }
  }
  return is_first;
}

}  // namespace

void move_domain_loops_inwards(PlannedStage& stage) {
  if (stage.stops.empty() && !stage.is_ragged()) return;
  for (LoopSchedule* schedule : stage.schedule.branches()) {
    const std::vector<bool> is_first = variables_known_first(stage, *schedule);
    std::vector<ScheduledLoop>& loops = schedule->loops;
    auto place = loops.begin() + static_cast<ptrdiff_t>(schedule->first_domain_loop());
    for (auto loop = place; loop != loops.end(); ++loop) {
      if (is_first[loop->variable]) std::rotate(place++, loop, loop + 1);
    }
  }
}

}  // namespace weft::ir::loop
