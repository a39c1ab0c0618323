// Standing in for arguments that the kernel cannot use where they lie.
#pragma once

#include "runtime/arguments.hpp"

namespace weft::runtime {

/// Runs the kernel on copies of the arguments that need repacking, and copies outputs back if it succeeds.
void run_repacked(Call& call, const Placement* placements);

}  // namespace weft::runtime
