// A reduction over a few taps is unrolled unasked, so that `sum(f(x + r))` costs what the taps cost when written out.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Marks such loops as unrolled, where they work on vectors of the host's and may be partitioned.
void mark_short_reductions(Block& block);

}  // namespace weft::ir::loop
