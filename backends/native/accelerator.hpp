// What a GPU backend adds to the compiler for the host: a way to turn one kernel into code for its driver.
#pragma once

#include "loop/plan/options.hpp"

namespace llvm {
class LLVMContext;
}
namespace mlir {
class Operation;
}

namespace weft::ir::native {

struct KernelCode {
  std::string bytes;
  int32_t needs = 0;  // as in runtime/device_abi.h
  /// The listings of a pipeline's kernels make one text, after one `heading`.
  std::string heading = {};
  std::string listing = {};
};

struct Accelerator {
  /// The runtime's function that gives the weft_device.
  const char* device_function;
  /// Of a file that holds a kernel's bytes.
  const char* extension;
  loop::DeviceTraits traits;
  /// Takes a `gpu.func` as mlir/device/kernels.hpp describes it, and leaves it good for nothing.
  KernelCode (*compile)(mlir::Operation* kernel, llvm::LLVMContext& context, bool with_listing);
};

}  // namespace weft::ir::native
