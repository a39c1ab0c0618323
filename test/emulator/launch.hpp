#pragma once

#include "memory.hpp"

namespace emulator {

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  Extents blocks;
  Extents threads;
  size_t dynamic_shared_bytes = 0;
  std::vector<uint8_t> parameters = {};
};

/// Runs every thread. At the first fault it throws a Failure that names the thread and the instruction.
void run(const Launch& launch, Heap& heap, Turns& turns);

}  // namespace emulator
