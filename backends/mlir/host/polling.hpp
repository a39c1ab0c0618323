// Where generated code looks whether its call has been cancelled, or has failed on another thread.
#pragma once

#include "mlir/host/kernel.hpp"

namespace weft::ir::emit {

Wide most_iterations(HostKernel& kernel, const For& loop);

/// In which iterations a serial loop polls, if it lies inside `depth` others of its function.
Expr when_to_poll(HostKernel& kernel, const For& loop, int depth);

void poll(HostKernel& kernel, const Expr& when = boolean(true));

}  // namespace weft::ir::emit
