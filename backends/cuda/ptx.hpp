// Kernels for NVIDIA's driver.
#pragma once

#include "native/accelerator.hpp"

namespace weft::ir::cuda {

/// For a GPU that meets these WEFT_NEEDS_*.
const native::Accelerator& accelerator_for(int32_t features);

}  // namespace weft::ir::cuda
