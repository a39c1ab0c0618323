// Finds the version of a loop's body that holds away from the edges, and the conditions under which it does.
#pragma once

#include <weft/loop/stmt.hpp>
#include "loop/arith/simplify.hpp"

namespace weft::ir::loop {

struct SteadyState {
  Block body;
  /// Each at most 0, in terms of the loop's variable and what is bound outside the loop.
  std::vector<Linear> conditions;
  /// A clamp, a guard or a select on coordinates was removed from where it ran per element.
  bool removes_clamps = false;
};

/// Whether its iterations write different elements of what outlasts them. If not, it is a reduction.
bool stores_move_with(const For& loop);

/// A serial loop of a few steps, like the taps of a filter or the new rows of a window. It is not worth partitioning
/// itself: the loop around it takes its clamps.
bool is_short_loop(Facts& facts, const For& loop);

/// Vector loops, unrolled loops and short loops get their full extents. With `remove_clamps`, each clamp also
/// passes the side that moves with the loop, and each range test finds its coordinate inside. `facts` are those inside
/// the loop.
SteadyState find_steady_state(Facts& facts, const For& loop, bool remove_clamps);

}  // namespace weft::ir::loop
