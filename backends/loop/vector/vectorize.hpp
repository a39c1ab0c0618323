// The pass "vectorize": turns vectorized loops into straight-line statements on vectors.
#pragma once

#include "loop/plan/options.hpp"

namespace weft::ir::loop {

/// Afterwards, outside the launches:
///
/// - Every loop is serial or parallel. A vectorized loop's variable is replaced by its begin plus a lane_id. A loop
///   that cannot be treated so is left serial. What a vectorized loop allocates gains a last dimension, innermost in
///   memory, for the lane.
/// - A loop whose end is a vector starts at 0, and its body is an If that repeats the test. So does the body of a loop
///   whose `only_while` is a vector.
/// - Each variable is bound once.
/// - Lets are inlined, but for the loads and effects in them, which stay where they were. So the bounds of loops and
///   of allocations are pure.
///
/// It also takes its own output, with or without edits.
void vectorize(Module& module, const LowerOptions& options);

}  // namespace weft::ir::loop
