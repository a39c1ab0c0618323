// LLVM builds its tables when it first needs them, and each thread that compiles needs a machine of its own. So during
// a process's first compilation, another core gets that done.
#pragma once

#include "native/machine.hpp"

#include <thread>

namespace weft::ir::native {

/// The thread is empty at every call but the first, and where there is only one core.
std::jthread warm_up(const LlvmTarget& machine);

}  // namespace weft::ir::native
