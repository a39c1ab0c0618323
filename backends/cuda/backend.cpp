#include "cuda/ptx.hpp"
#include "driver/compiler.hpp"
#include "runtime/device_abi.h"

namespace weft::detail {

template <>
driver::Request request<Processor::cuda>([[maybe_unused]] const Options& options, [[maybe_unused]] Machines machines) {
#if WEFT_HAS_CUDA
  const bool is_known = machines == Machines::this_one && weft_device_open(weft_cuda()) == WEFT_OK;
  return {options, &ir::cuda::accelerator_for(is_known ? weft_rt_device_features(weft_cuda()) : 0)};
#else
  fail_as_left_out("cuda");
#endif
}

template struct Compiler<Processor::cuda>;

}  // namespace weft::detail
