// From a recorded pipeline to the loop IR that a backend emits.
#pragma once

#include "loop/plan/options.hpp"

#include <string_view>

namespace weft::ir::loop {

/// The passes, in order. The first, "loops", makes the module.
const std::vector<std::string>& pass_names();

/// The last pass whose output is the same for every target and device, and with or without checks.
inline constexpr std::string_view last_portable_pass = "tidy";

/// Of a pass in `pass_names`.
std::optional<size_t> find_pass(std::string_view name);
/// The same. Throws bad_argument if there is no such pass.
size_t position_of_pass(std::string_view name);
/// The message for a name that is none.
std::string no_such_pass(std::string_view name);

/// What a backend that has no GPU tells the passes.
LowerOptions lowering_for(const Options& options);

/// Lowers a validated pipeline through the pass named `last`, or through all of them. Call it on a large stack.
Module run_passes(const Pipeline& pipeline, const LowerOptions& options, std::string_view last = {});

/// Runs the passes that follow `module.last_pass`, through the one named `last`, or through all of them.
///
/// After "tidy" no loop is unrolled and no vectorized loop holds another; nothing is folded or async; every allocation
/// has mins of 0, and constant extents where a small bound is known; and index arithmetic is in normal form.
Module resume(Module module, const LowerOptions& options, std::string_view last = {});

}  // namespace weft::ir::loop
