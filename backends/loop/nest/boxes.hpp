// The box that one stage touches of one Function.
#pragma once

#include "loop/nest/stage_run.hpp"

namespace weft::ir::loop {

/// Adds the intervals of the ragged axes that have none yet: each takes in the axes of all the points.
ExprMap<Interval> with_ragged_axes(Plan& plan, const PlannedStage& stage, ExprMap<Interval> variables);

/// While the stage's variables run over `variables`, provided `when`. It covers both sides of each select.
Box footprint_box(Plan& plan, const PlannedStage& stage, const Footprint& footprint, const ExprMap<Interval>& variables,
                  const Expr& when);

/// The part of that box, `whole`, which can be chosen. Whatever is not found to be narrower is spelled as in `whole`.
Box narrowed_box(Plan& plan, const PlannedStage& stage, const Footprint& footprint, const ExprMap<Interval>& variables,
                 const Box& whole);

/// `narrow` lies in `whole`. Gives it the spelling of `whole` wherever the two are proved equal.
Box respelled(Plan& plan, Box narrow, const Box& whole);

/// A box that may be empty takes part only when it is not.
Box united(Plan& plan, const std::vector<Box>& boxes);

}  // namespace weft::ir::loop
