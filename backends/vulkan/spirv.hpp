// Kernels for a Vulkan driver.
#pragma once

#include "native/accelerator.hpp"

namespace weft::ir::vulkan {

extern const native::Accelerator accelerator;
/// The same, for a pipeline that is known to run on lavapipe, which computes an fma as a product and a sum.
extern const native::Accelerator lavapipe;

}  // namespace weft::ir::vulkan
