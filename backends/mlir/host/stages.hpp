// The statements that hand boxes to the runtime or to an extern stage.
#pragma once

#include "mlir/host/arrays.hpp"

namespace weft::ir::emit {

/// Checks each buffer argument against what is needed of it.
void emit_needs(HostKernel& kernel, Arrays& arrays, const Needs& needs);

void emit_call_stage(HostKernel& kernel, Arrays& arrays, const CallStage& call);

}  // namespace weft::ir::emit
