// What happens to a module in LLVM's IR, in order.
#pragma once

#include "native/externs.hpp"
#include "native/variant.hpp"

namespace llvm {
class Constant;
class Module;
}  // namespace llvm

namespace weft::ir::loop {
struct DeviceProgram;
}

namespace weft::ir::native {

/// Replaces the markers, and moves each function's stack memory to its entry.
void resolve_markers(llvm::Module& module);

/// Makes every function private, and says which instructions it may use and what its callees are like.
void annotate_functions(llvm::Module& module, const LlvmTarget& machine);

/// Adds a weft_gpu_program, whose kernels were compiled to `codes`.
llvm::Constant* add_gpu_program(llvm::Module& module, const Variant& variant, const loop::DeviceProgram& program,
                                std::span<const KernelCode> codes);

/// Adds the weft_pipeline_info of the kernel, under the name `symbol`. `gpu_program` may be null.
void add_pipeline_info(llvm::Module& module, const std::string& symbol, const std::string& kernel,
                       const Variant& variant, const Options& options, llvm::Constant* gpu_program);

/// Adds the C functions and the weft_entry. `infos[i]` is the symbol of the weft_pipeline_info of `variants[i]`.
void add_exports(llvm::Module& module, std::span<const Variant> variants, std::span<const std::string> infos);

/// Throws unless LLVM's verifier accepts the module.
void verify_llvm(const llvm::Module& module);

}  // namespace weft::ir::native
