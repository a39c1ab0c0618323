// What the compiler library exports for the Cpu backend. It does without the language, so it is quick to compile.
#pragma once

#include <weft/backend.hpp>
#include <weft/detail/library.hpp>

namespace weft {

/// Compiles through MLIR and LLVM. Several threads may compile at once.
struct WEFT_API Cpu {
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& options);

  static std::string to_mlir(const ir::Pipeline& pipeline, const Options& options);
  static std::string to_llvm(const ir::Pipeline& pipeline, const Options& options);
  static std::string to_assembly(const ir::Pipeline& pipeline, const Options& options);

  /// What aot::write writes. There is one variant for each target.
  static detail::Library to_library(std::span<const detail::TargetedPipeline> variants, const Options& options);

  /// For `verify`: the first pass whose output, run on script::Evaluator, is not right. Empty if there is none.
  static std::string first_wrong_pass(const ir::Pipeline& pipeline, const Options& options,
                                      const detail::Judge& is_right);

  /// For weft/script.hpp.
  struct Scripts;
};

}  // namespace weft
