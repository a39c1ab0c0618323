// From a recorded pipeline to the loop IR that a backend emits.
#pragma once

#include <weft/ir/pipeline.hpp>
#include <weft/options.hpp>

#include "lower/ir/stmt.hpp"

#include <string_view>

namespace weft::ir::loop {

struct LowerOptions {
  FloatMode float_mode = FloatMode::contract;
  bool has_gpu = false;
  bool verify_each_pass = false;  // the final module is always verified
  /// Called with the module after each pass.
  std::function<void(const Module&)> after_pass = {};
  bool trusted = false;  // script stages go without checks
  bool profile = false;
};

/// The passes, in order. The first, "loops", makes the module.
const std::vector<std::string>& pass_names();

/// Lowers a validated pipeline through the pass named `last`, or through all of them. Call it on a large stack.
Module lower(const Pipeline& pipeline, const LowerOptions& options, std::string_view last = {});

/// Runs the passes that follow `module.last_pass`, through the one named `last`, or through all of them.
///
/// After the last pass no loop is unrolled and no vectorized loop holds another; nothing is folded or async; every
/// allocation has mins of 0, and constant extents where a small bound is known; and index arithmetic is in normal form.
Module resume(Module module, const LowerOptions& options, std::string_view last = {});

}  // namespace weft::ir::loop
