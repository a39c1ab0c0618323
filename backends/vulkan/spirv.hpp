// Kernels for a Vulkan driver.
#pragma once

#include "cpu/accelerator.hpp"

namespace weft::ir::vulkan {

extern const cpu::Accelerator accelerator;

}  // namespace weft::ir::vulkan
