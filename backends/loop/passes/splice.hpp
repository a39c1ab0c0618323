// Scripts as stages of a pipeline.
#pragma once

#include <weft/backend.hpp>

#include "loop/plan/options.hpp"

namespace weft::ir::loop {

/// Puts a script's body in place of each CallStage that calls one.
void splice_scripts(Module& module, const LowerOptions& options);

/// A script fuses only what it writes out. This marks what else the float mode allows.
void approximate_floats(Block& script, FloatMode mode, FloatUnit unit);

/// Adds to `before` an Assert that a loop keeps to its max_extent, unless that is plain to see.
void check_max_extent(const For& loop, const Origin& where, Block& before);

}  // namespace weft::ir::loop
