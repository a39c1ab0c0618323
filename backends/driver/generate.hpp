// From the loop IR, after its last pass, through MLIR and LLVM. Call it on a large stack.
#pragma once

#include "driver/dump.hpp"
#include "native/variant.hpp"

namespace weft::ir::driver {

using namespace native;

/// The objects that `link` takes.
std::vector<std::string> generate_for_jit(const Variant& variant, const Options& options, Dump& dump);

/// The same code as one object, or its text.
std::string generate(const Variant& variant, const Options& options, Product product, Dump& dump);

/// The WEFT_NEEDS_* of all its GPU kernels.
int32_t needs_of_kernels(const Variant& variant, const Options& options, Dump& dump);

/// An object that exports the pipeline as C functions, and runs the first variant that the CPU can.
/// The variants have one name, one signature and one triple.
std::string generate_library(std::span<const Variant> variants, const Options& options, Dump& dump);

}  // namespace weft::ir::driver
