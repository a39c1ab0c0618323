// What a module does from its first store to an output on. A call in place has lost an input by then, so it must
// finish.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

struct Writing {
  bool may_fail = false;
  /// The names of what is allocated from then on. Each is small, and cannot fail if the emitter puts it on the stack.
  std::vector<std::string> allocations;
  /// Whether work comes before it that is long enough to be worth cancelling.
  bool follows_work = false;
};

/// The module has been through every pass. A statement that this does not know counts as one that may fail.
Writing writing_of(const Module& module);

/// Adds a call of weft_rt_begin_writing before the first store. It is a probe, so the module no longer prints.
void announce_writing(Module& module);

}  // namespace weft::ir::loop
