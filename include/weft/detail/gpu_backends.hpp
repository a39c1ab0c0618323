// What the compiler library exports for the GPU backends. Each member does what Cpu's does.
#pragma once

#include <weft/detail/cpu_backend.hpp>

namespace weft {

/// Compiles GPU loops to SPIR-V, and the rest for the CPU.
struct WEFT_API Vulkan {
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& options);

  static std::string to_mlir(const ir::Pipeline& pipeline, const Options& options);
  static std::string to_llvm(const ir::Pipeline& pipeline, const Options& options);
  static std::string to_assembly(const ir::Pipeline& pipeline, const Options& options);
  static detail::Library to_library(std::span<const detail::TargetedPipeline> variants, const Options& options);
  static std::string first_wrong_pass(const ir::Pipeline& pipeline, const Options& options,
                                      const detail::Judge& is_right);
  struct Scripts;
};

/// Compiles GPU loops to PTX, and the rest for the CPU.
struct WEFT_API Cuda {
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& options);

  static std::string to_mlir(const ir::Pipeline& pipeline, const Options& options);
  static std::string to_llvm(const ir::Pipeline& pipeline, const Options& options);
  static std::string to_assembly(const ir::Pipeline& pipeline, const Options& options);
  static detail::Library to_library(std::span<const detail::TargetedPipeline> variants, const Options& options);
  static std::string first_wrong_pass(const ir::Pipeline& pipeline, const Options& options,
                                      const detail::Judge& is_right);
  struct Scripts;
};

}  // namespace weft
