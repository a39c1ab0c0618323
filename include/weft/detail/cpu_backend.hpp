// What the compiler library exports for its backends. It does without the language, so it is quick to compile.
#pragma once

#include <weft/backend.hpp>
#include <weft/detail/library.hpp>

namespace weft {

class AnyArgument;

namespace detail {

enum class WEFT_API Processor : uint8_t { cpu, vulkan, cuda };

/// Compiles through MLIR and LLVM. Several threads may compile at once.
template <Processor P>
struct WEFT_API Compiler {
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& options);

  static std::string to_mlir(const ir::Pipeline& pipeline, const Options& options);
  static std::string to_llvm(const ir::Pipeline& pipeline, const Options& options);
  static std::string to_assembly(const ir::Pipeline& pipeline, const Options& options);

  /// What `autoschedule` and `tune` return. The arguments have been checked; `autoschedule` may have none.
  static ir::Pipeline schedule(const ir::Pipeline& pipeline, const Options& options,
                               std::span<const AnyArgument> arguments);
  static ir::Pipeline tune(const ir::Pipeline& pipeline, const Options& options, double seconds,
                           std::span<const AnyArgument> arguments);

  /// What aot::write writes. There is one variant for each target.
  static Library to_library(std::span<const TargetedPipeline> variants, const Options& options);

  /// For `verify`: what the JIT's code computes floats on.
  static ir::FloatUnit float_unit(const Options& options);
  /// For `verify`: the first pass whose output, run on script::Evaluator, is not right. Empty if there is none.
  static std::string first_wrong_pass(const ir::Pipeline& pipeline, const Options& options, const Judge& is_right);

  /// For weft/script.hpp.
  struct Scripts;
};

}  // namespace detail

struct Cpu : detail::Compiler<detail::Processor::cpu> {};

}  // namespace weft
