// Interp: the backend that says what an algorithm means. It ignores schedules, and shares no code with lowering.
#pragma once

#include <weft/backend.hpp>

namespace weft {

/// Evaluates the algorithm point by point. Floats are always as under FloatMode::strict, and every access is checked.
struct WEFT_API Interp {
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& options);
};

}  // namespace weft
