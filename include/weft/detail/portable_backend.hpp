// What weft-portable exports. It does without the language, so it is quick to compile.
#pragma once

#include <weft/backend.hpp>
#include <weft/detail/library.hpp>

namespace weft {

class AnyArgument;

struct WEFT_API Portable {
  /// Runs the C compiler that `CC` names, or `cc`, and loads what it makes.
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& options);

  /// What `autoschedule` and `tune` return.
  static ir::Pipeline schedule(const ir::Pipeline& pipeline, const Options& options,
                               std::span<const AnyArgument> arguments);

  /// What aot::write writes. It takes one target.
  static detail::Library to_library(std::span<const detail::TargetedPipeline> variants, const Options& options);

  /// For `verify`.
  static ir::FloatUnit float_unit(const Options& options);
};

}  // namespace weft
