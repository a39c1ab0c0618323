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
  const int32_t features = weft_rt_device_features(weft_vulkan());
  static const auto own = ir::vulkan::accelerator_for(features, is_lavapipe);
  constexpr int32_t of_types = WEFT_NEEDS_INT8 | WEFT_NEEDS_INT16 | WEFT_NEEDS_INT64 | WEFT_NEEDS_FLOAT64 |
                               WEFT_NEEDS_STORAGE8 | WEFT_NEEDS_STORAGE16 | WEFT_NEEDS_ATOMICS64 |
                               WEFT_NEEDS_SHARED_ATOMICS64;
  return {options, &own, of_types & ~features};
#else
  fail_as_left_out("vulkan");
#endif
}

template struct Compiler<Processor::vulkan>;

}  // namespace weft::detail
