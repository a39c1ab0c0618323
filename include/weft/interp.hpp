// Interp: the backend that says what an algorithm means. It ignores schedules, and shares no code with lowering.
#pragma once

#include <weft/backend.hpp>

namespace weft {

/// Evaluates the algorithm point by point, and checks every access. It fuses the products that code for the options'
/// target fuses, and takes no other liberty with floats.
struct WEFT_API Interp {
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& options);
  static ir::FloatUnit float_unit(const Options& options);
};

}  // namespace weft
