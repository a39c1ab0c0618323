// Kernels for NVIDIA's driver.
#pragma once

#include "native/accelerator.hpp"

namespace weft::ir::cuda {

extern const native::Accelerator accelerator;

}  // namespace weft::ir::cuda
