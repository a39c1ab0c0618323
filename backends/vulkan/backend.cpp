#include "driver/compiler.hpp"
#include "runtime/device_abi.h"
#include "vulkan/spirv.hpp"

namespace weft::detail {

template <>
driver::Request request<Processor::vulkan>([[maybe_unused]] const Options& options,
                                           [[maybe_unused]] Machines machines) {
#if WEFT_HAS_VULKAN
  // The JIT knows which driver will run the code. If none opens, loading the code says why.
  if (machines != Machines::this_one || weft_device_open(weft_vulkan()) != WEFT_OK)
    return {options, &ir::vulkan::any_device};
  const bool is_lavapipe = std::string_view(weft_device_name(weft_vulkan())).starts_with("llvmpipe");
  static const auto own = ir::vulkan::accelerator_for(weft_rt_device_features(weft_vulkan()), is_lavapipe);
  return {options, &own};
#else
  fail_as_left_out("vulkan");
#endif
}

template struct Compiler<Processor::vulkan>;

}  // namespace weft::detail
