// What lowering is told besides the pipeline.
#pragma once

#include <weft/ir/pipeline.hpp>
#include <weft/options.hpp>
#include <weft/target.hpp>

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

using Feature = Target::Feature;

/// What the passes and the emitter need to know of a kind of GPU.
struct DeviceTraits {
  /// Whether fma, division and square roots are certain to round once, to nearest.
  bool rounds_as_ieee = false;
  /// Whether it is worth giving it an fma, which it will then compute as one.
  bool has_fma = true;
  bool has_f64 = true;
  /// The widest floats that it adds atomically, and the widest values that a warp or a subgroup reduces. 0 for none.
  int atomic_float_bits = 0, subgroup_bits = 0;
  /// Whether an instruction converts between that type and f32, rounding to nearest and keeping subnormals.
  bool converts_f16 = false, converts_bf16 = false;
  /// Whether the backend merges aligned neighbours into one access, so that a copy of a kernel for them pays.
  bool has_wide_accesses = false;
  /// A device may turn out to have less when the kernel is loaded, but none has less than the second.
  int64_t max_shared_bytes = 0, sure_shared_bytes = 16 << 10;
  /// For a kernel's buffers and words. 0 if there is no limit.
  int64_t max_parameter_bytes = 0;
  /// Whether a driver may silently end a thread's loops once they have run for too long, as lavapipe does.
  bool may_cut_loops_short = false;
};

struct LowerOptions {
  FloatMode float_mode = FloatMode::contract;
  FloatUnit float_unit = {};
  Target target = {};
  std::optional<DeviceTraits> device = {};  // without one, GPU loops are refused
  bool checked = false;                     // kernels test each access
  bool verify_each_pass = false;            // the final module is always verified
  /// Called with the module after each pass.
  std::function<void(const Module&)> after_pass = {};
  bool trusted = false;  // script stages go without checks
  bool profile = false;
};

}  // namespace weft::ir::loop
