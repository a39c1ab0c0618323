// What the emitter tells a Listener. This header needs no MLIR.
#pragma once

#include <weft/loop/stmt.hpp>
#include "loop/support/listener.hpp"

namespace weft::ir::emit {

/// A store or an update was emitted for so many lanes at once.
struct WidthNote {
  loop::Origin where;
  int lanes = 1;
};

/// Part of a statement on vectors takes a step for each lane.
struct LanesNote {
  enum class Kind : uint8_t { gather_instruction, loads, stores, updates, calls };
  enum class Cause : uint8_t { data, stride, unknown_stride, mask, pattern };

  loop::Origin where;
  Kind kind = Kind::loads;
  std::string name;  // of the storage or the function
  Cause cause = Cause::pattern;
  int64_t stride = 0;
  /// A test at run time picks a dense access where it can.
  bool is_fallback = false;
};

struct MemoryNote {
  loop::Origin where;
  bool is_on_stack = false;
};

}  // namespace weft::ir::emit
