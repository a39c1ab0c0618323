// What align_bounds, bound_extent and bound_storage do to a Function's boxes.
//
// Regions rely on one rule: what is computed inside a loop lies inside the box that was found outside it. Aligning
// keeps that by itself. A fixed extent would reach past the end, so there the box moves back instead, as a tile does
// under Tail::shift_inwards, and the levels in between leave room for that.
#pragma once

#include "loop/nest/stage_run.hpp"

namespace weft::ir::loop {

bool has_given_sizes(const Function& function);

/// Widens the box that the readers need at a site. `at_root` is the result for the root, and null at the root itself.
Box with_given_sizes(Writer& writer, const Function& function, Box needed, const Box* at_root, bool is_computed_here);

/// Called where the Function is stored.
void check_fits_storage(Writer& writer, const Function& function, const Box& region);

}  // namespace weft::ir::loop
