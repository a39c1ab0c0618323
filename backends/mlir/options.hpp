// What the emitter is told besides the module.
#pragma once

#include "loop/plan/options.hpp"

namespace weft::ir::emit {

// The emitter speaks of little else.
using namespace loop;

/// A larger allocation cannot end up in registers.
inline constexpr int64_t max_register_bytes = 4 << 10;

struct EmitOptions {
  std::string kernel_name = "weft_kernel";
  /// Tests every load and store against its storage, and poisons fresh storage.
  bool checked = false;
  Target target = {};
  const DeviceTraits* device = nullptr;  // null without a GPU
  /// Calls externs as guarded_calls.hpp describes, so that they may throw.
  bool guards_externs = false;
};

}  // namespace weft::ir::emit
