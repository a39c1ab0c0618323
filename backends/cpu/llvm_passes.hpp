// What happens to a module in LLVM's IR, in order.
#pragma once

#include "cpu/externs.hpp"
#include "cpu/generate.hpp"

namespace llvm {
class GlobalVariable;
class Module;
class TargetMachine;
}  // namespace llvm

namespace weft::ir::cpu {

/// A marker like the emitter's, in a piece of a large function: `return 1` now.
inline constexpr std::string_view stop_marker = "weft.stop";

/// Replaces the markers, and moves each function's stack memory to its entry.
void resolve_markers(llvm::Module& module);

/// Makes every function private, and says which instructions it may use and what its callees are like.
void annotate_functions(llvm::Module& module, const Machine& machine, const Externs& externs);

/// Adds the weft_pipeline_info of the kernel, under the name `symbol`.
void add_pipeline_info(llvm::Module& module, const std::string& symbol, const std::string& kernel,
                       const loop::Module& source, const Options& options);

/// Adds the C functions and the weft_entry. `infos[i]` is the symbol of the weft_pipeline_info of `variants[i]`.
void add_exports(llvm::Module& module, std::span<const Variant> variants, std::span<const std::string> infos);

/// LLVM's optimizer and code generator for one machine. They take a while to set up, so idle ones are kept.
class CodeGenerator {
 public:
  explicit CodeGenerator(const Machine& machine);
  CodeGenerator(const CodeGenerator&) = delete;
  CodeGenerator& operator=(const CodeGenerator&) = delete;
  ~CodeGenerator();

  std::string data_layout() const;
  void optimize(llvm::Module& module) const;
  /// An object or assembly. The module is good for nothing afterwards.
  std::string emit(llvm::Module& module, Product product) const;

 private:
  std::unique_ptr<llvm::TargetMachine> target_machine_;
};

}  // namespace weft::ir::cpu
