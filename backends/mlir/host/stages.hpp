// The statements that hand boxes to the runtime or to an extern stage.
#pragma once

#include "mlir/host/arrays.hpp"

namespace weft::ir::emit {

/// Checks each buffer argument against what is needed of it.
void emit_needs(Kernel& kernel, Arrays& arrays, const loop::Needs& needs);

void emit_call_stage(Kernel& kernel, Arrays& arrays, const loop::CallStage& call);

}  // namespace weft::ir::emit
