// From a recorded pipeline to the loop IR that a backend emits.
#pragma once

#include <weft/ir/pipeline.hpp>

#include "loop/plan/options.hpp"

#include <string_view>

namespace weft::ir::loop {

/// The passes, in order. The first, "loops", makes the module.
const std::vector<std::string>& pass_names();

/// Lowers a validated pipeline through the pass named `last`, or through all of them. Call it on a large stack.
Module lower(const Pipeline& pipeline, const LowerOptions& options, std::string_view last = {});

/// Runs the passes that follow `module.last_pass`, through the one named `last`, or through all of them.
///
/// After the last pass no loop is unrolled and no vectorized loop holds another; nothing is folded or async; every
/// allocation has mins of 0, and constant extents where a small bound is known; and index arithmetic is in normal form.
Module resume(Module module, const LowerOptions& options, std::string_view last = {});

}  // namespace weft::ir::loop
