// Kernels for a Vulkan driver.
#pragma once

#include "native/accelerator.hpp"

namespace weft::ir::vulkan {

extern const native::Accelerator any_device;
/// For a device that meets these WEFT_NEEDS_*. Lavapipe computes an fma as a product and a sum.
native::Accelerator accelerator_for(int32_t features, bool is_lavapipe);

}  // namespace weft::ir::vulkan
