// What `autoschedule` and `tune` do; the second only for a CPU. The arguments have the right types, and none is a
// default Buffer.
#pragma once

#include <weft/callable.hpp>

#include "driver/compile.hpp"

namespace weft::ir::driver {

/// There may be no arguments.
Pipeline schedule(const Pipeline& pipeline, const Request& request, std::span<const AnyArgument> arguments);

Pipeline tune(const Pipeline& pipeline, const Options& options, double seconds, std::span<const AnyArgument> arguments);

}  // namespace weft::ir::driver
