// Spares the device's memory most atomics of a reduction.
#pragma once

#include "loop/plan/options.hpp"

namespace weft::ir::loop {

/// Where all the threads of a block accumulate into one element, each keeps a total of its own. At the end of the
/// kernel those meet in shared memory, and one thread makes the block's only atomic. The launch has its threads.
void reduce_within_blocks(Launch& launch, const DeviceTraits& device);

}  // namespace weft::ir::loop
