// Calls code that Halide compiled. This does without Halide.h, so optimizing it is cheap.
#pragma once

#include <weft/backend.hpp>

namespace bench {

/// Takes a user context, and then the pipeline's arguments.
using HalideEntry = int (*)(const void* const* arguments);

/// `code` keeps `entry` alive.
std::shared_ptr<const weft::Executable> make_halide_call(const weft::ir::Pipeline& pipeline, HalideEntry entry,
                                                         std::shared_ptr<const void> code);

/// Keeps the message for the call that is failing. Any thread may report.
void report_halide_error(const char* message);

}  // namespace bench
