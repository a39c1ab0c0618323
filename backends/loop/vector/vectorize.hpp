// Turns vectorized loops into straight-line statements on vectors.
#pragma once

#include <weft/loop/stmt.hpp>
#include "loop/gpu/device_traits.hpp"
#include "loop/vector/indices.hpp"

namespace weft::ir::emit {

/// Returns a block that does the same, in which:
///
/// - Every loop is serial or parallel. A vectorized loop's variable is replaced by its begin plus a lane variable, so a
///   statement that holds a vector runs in all lanes, and an If on a vector masks them. A loop that cannot be treated
///   so is left serial. What such a loop allocates gains a last dimension, innermost in memory, for the lane.
/// - A loop's bounds are scalars, except that its end may be a vector: it then runs to the largest.
/// - Each variable is bound once, and `facts` knows its range.
/// - Lets are inlined, but for the loads and effects in them, which stay where they were.
loop::Block prepare(const loop::Block& block, Facts& facts, Indices& indices, const EmitOptions& options);

}  // namespace weft::ir::emit
