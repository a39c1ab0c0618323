// Keeps a reduction in a register while a loop runs. Combining the lanes, and an atomic update, then happen once.
//
//   for r in range(n):                                      partial = 0
//       accumulate(total[y], add, f[8 * r + lane])    ->    for r in range(n):
//                                                               partial += f[8 * r + lane]
//                                                           if any step ran: accumulate(total[y], add, partial)
#pragma once

#include "mlir/host/kernel.hpp"

#include <deque>

namespace weft::ir::emit {

class PartialSums {
 public:
  explicit PartialSums(HostKernel& kernel) : kernel_(kernel) {}

  /// Calls `emit_loop`, and then `finish` for each update that was held back, with all that it has gathered.
  void around(const For& loop, llvm::function_ref<void()> emit_loop,
              llvm::function_ref<void(const Accumulate&, Value)> finish);

  /// Returns false, having emitted nothing, if no loop holds the update back.
  bool add(const Accumulate& update);

 private:
  struct Held {
    Place partial;
    Place has_run;  // if not, the element need not exist
    int lanes = 1;
  };

  std::vector<const Stmt*> updates_to_hold(const For& loop) const;
  Place cell(Type type, Value initial);

  HostKernel& kernel_;
  std::deque<Space> spaces_;
  std::unordered_map<const Accumulate*, Held> held_;
};

int lanes_of(const Accumulate& update);

/// A vector, or a scalar, whose lanes combine to what the active lanes of an update contribute.
Value contribution_of(HostKernel& kernel, const Accumulate& update);

}  // namespace weft::ir::emit
