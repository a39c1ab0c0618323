// A pipeline's kernels and constants, once they are on its device.
#pragma once

#include "runtime/device/mirror.hpp"

namespace weft::runtime {

/// It is complete, and never changes, from when the program's `loaded` cell points to it.
struct LoadedProgram {
  void** kernels;
  weft_mirror* constants;
  int32_t kernel_count, constant_count;
};

/// Opens the device too. Does nothing the second time.
bool load(const weft_gpu_program& program, Stream stream, Problem& problem);

inline LoadedProgram* loaded_of(const weft_gpu_program& program) {
  return static_cast<LoadedProgram*>(__atomic_load_n(program.loaded, __ATOMIC_ACQUIRE));
}

}  // namespace weft::runtime
