// Reduces a kernel's body to scalar statements on flat arrays.
#pragma once

#include "loop/gpu/program.hpp"

namespace weft::ir::emit {

using FlatLayouts = std::unordered_map<const loop::Storage*, FlatLayout>;

/// Follows map_to_threads, and fills the kernel's arrays. `outside` has each storage that the kernel does not allocate.
///
/// Afterwards the body holds only serial loops, While, If, Let, Store, atomic Accumulate, Assert and barriers. A load
/// is the whole of a Let's value or of a While's condition, and every other expression is pure. A vectorized loop has
/// become a copy for each lane, with the loads before the stores, which a backend can merge into wide accesses.
///
/// A thread goes on after a failed Assert, since the others may wait for it at a barrier. So in a kernel that has any,
/// every index is clamped to its storage.
void flatten(GpuKernel& kernel, FlatLayouts outside, const DeviceTraits& device, bool checked);

}  // namespace weft::ir::emit
