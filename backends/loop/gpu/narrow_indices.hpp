// Gives a kernel 32-bit index arithmetic, and moves what all its threads would compute alike to the host.
#pragma once

#include "loop/gpu/program.hpp"

namespace weft::ir::emit {

/// Follows flatten, and fills the kernel's words. Afterwards no expression has the type `index`, and the only free
/// variables are the words and the ids.
///
/// Sums and products are right modulo 2^32, which is all that an address needs. Other operations need the whole value.
/// Where the host can bound it, that bound joins the condition that is returned, which must hold at the launch.
/// Where it cannot, because the value depends on data, the operation has 64 bits.
Expr narrow_indices(GpuKernel& kernel);

}  // namespace weft::ir::emit
