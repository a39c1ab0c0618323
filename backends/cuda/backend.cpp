#include "cuda/ptx.hpp"
#include "driver/compiler.hpp"

namespace weft::detail {

template <>
driver::Request request<Processor::cuda>([[maybe_unused]] const Options& options, Machines /*machines*/) {
#if WEFT_HAS_CUDA
  return {options, &ir::cuda::accelerator};
#else
  fail_as_left_out("cuda");
#endif
}

template struct Compiler<Processor::cuda>;

}  // namespace weft::detail
