// The way into a GPU pipeline.
#pragma once

#include "runtime/arguments.hpp"

namespace weft::runtime {

/// Mirrors the arguments, runs the kernel, and, if it succeeds, leaves each output's values where the output lives.
void run_with_device(Call& call, const ArgumentSpan* placements, weft_context* context);

}  // namespace weft::runtime
