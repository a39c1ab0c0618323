// What the emitter is told besides the module.
#pragma once

#include <weft/target.hpp>

#include <cstdint>
#include <string>

namespace weft::ir::emit {

/// What instruction selection needs to know of the target.
struct Machine {
  /// `avx2` implies FMA and F16C, and `avx512` implies its F, BW, DQ and VL parts.
  using Isa = Target::Isa;
  Isa isa = Isa::sse42;
  bool avx512_vbmi = false;

  /// Bytes in one vector register.
  int vector_bytes() const { return Target(isa).vector_bytes(); }
  /// Whether masked loads and stores of every width cost about as much as plain ones.
  bool has_masks() const { return isa == Isa::avx512; }
  bool has_fma() const { return Target(isa).has_fma(); }
  bool converts_f16() const { return isa != Isa::sse42; }
  bool is_x86() const { return isa != Isa::neon; }
};

/// What the emitter needs to know of a kind of GPU.
struct DeviceTraits {
  /// Whether fma, division and square roots are certain to round once, to nearest.
  bool rounds_as_ieee = false;
  /// Whether it is worth giving it an fma, which it will then compute as one.
  bool has_fma = true;
  bool adds_floats_atomically = false;
  /// Whether the backend merges aligned neighbours into one access, so that a copy of a kernel for them pays.
  bool has_wide_accesses = false;
  /// A device may turn out to have less when the kernel is loaded.
  int64_t max_shared_bytes = 0;
  /// For a kernel's buffers and words. 0 if there is no limit.
  int64_t max_parameter_bytes = 0;
  /// Whether a driver may silently end a thread's loops once they have run for too long, as lavapipe does.
  bool may_cut_loops_short = false;
};

struct EmitOptions {
  std::string kernel_name = "weft_kernel";
  /// Tests every load and store against its storage, and poisons fresh storage.
  bool checked = false;
  Machine machine = {};
  const DeviceTraits* device = nullptr;  // null without a GPU
  /// Calls externs as guarded_calls.hpp describes, so that they may throw.
  bool guards_externs = false;
};

}  // namespace weft::ir::emit
