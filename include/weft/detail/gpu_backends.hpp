// The backends that compile GPU loops for a device, and the rest for the CPU.
#pragma once

#include <weft/detail/cpu_backend.hpp>

namespace weft {

struct Vulkan : detail::Compiler<detail::Processor::vulkan> {};
struct Cuda : detail::Compiler<detail::Processor::cuda> {};

}  // namespace weft
