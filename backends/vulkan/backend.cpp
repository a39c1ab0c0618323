#include <weft/device.h>

#include "driver/compiler.hpp"
#include "vulkan/spirv.hpp"

namespace weft::detail {

template <>
driver::Request request<Processor::vulkan>([[maybe_unused]] const Options& options,
                                           [[maybe_unused]] Machines machines) {
#if WEFT_HAS_VULKAN
  // The JIT knows which driver will run the code. If none opens, loading the code says why.
  const bool is_lavapipe = machines == Machines::this_one && weft_device_open(weft_vulkan()) == WEFT_OK &&
                           std::string_view(weft_device_name(weft_vulkan())).starts_with("llvmpipe");
  return {options, is_lavapipe ? &ir::vulkan::lavapipe : &ir::vulkan::accelerator};
#else
  fail_as_left_out("vulkan");
#endif
}

template struct Compiler<Processor::vulkan>;

}  // namespace weft::detail
