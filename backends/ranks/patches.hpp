// An update that sets a wall, a point or a box makes its Func span all that, wherever it is computed. As a select it
// does not, so a rank can compute just its block:
//
//   f(x, y) = g(x, y);  f(0, y) = f(1, y);    ->    f0(x, y) = g(x, y);  f(x, y) = select(x == 0, f0(1, y), f0(x, y))
#pragma once

#include "ranks/graph.hpp"

namespace weft::detail::ranks {

/// Does that to a copy of a Func, if all its updates allow it. Tells whether the schedule then no longer suits it.
bool turn_patches_into_selects(Image& func);

}  // namespace weft::detail::ranks
