// Lets a backend merge the lanes of a short vector into one access, which must be aligned to its whole width.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Takes a launch whose indices are narrow. Whether a vector is aligned depends on strides and offsets, which are
/// words. So the body gains a second copy, for when those are multiples of the vector's length, in which that can be
/// seen.
void add_aligned_copy(Launch& launch);

}  // namespace weft::ir::loop
