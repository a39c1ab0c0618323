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

/// Whether the module may ask the runtime for memory under one of these names.
bool allocates_on_heap(const llvm::Module& module, std::span<const std::string> names);

/// Takes back what LLVM has been told: that the storages of each pair never share memory.
void let_pairs_alias(llvm::Module& module, const loop::Module& source, std::span<const weft_argument_pair> pairs);

/// Adds a weft_in_place for the kernel, under the name `symbol`.
void add_in_place(llvm::Module& module, const std::string& symbol, const std::string& kernel, const InPlace& in_place);

/// Adds the weft_pipeline_info of the kernel, under the name `symbol`. `gpu_program` may be null. `in_place` is empty,
/// or the symbol of a weft_in_place, which may be in a module that is yet to be linked.
void add_pipeline_info(llvm::Module& module, const std::string& symbol, const std::string& kernel,
                       const Variant& variant, const Options& options, llvm::Constant* gpu_program,
                       const std::string& in_place);

/// Adds the C functions and the weft_entry. `infos[i]` is the symbol of the weft_pipeline_info of `variants[i]`.
void add_exports(llvm::Module& module, std::span<const Variant> variants, std::span<const std::string> infos);

/// Throws unless LLVM's verifier accepts the module.
void verify_llvm(const llvm::Module& module);

}  // namespace weft::ir::native
