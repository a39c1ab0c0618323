// Emits a module's statements as one kernel.
#pragma once

#include <weft/loop/stmt.hpp>
#include "loop/gpu/device_traits.hpp"

namespace mlir {
class MLIRContext;
class Operation;
}  // namespace mlir

namespace weft::ir::emit {

struct DeviceProgram;

/// Returns a `builtin.module`, which the caller owns. With a `program`, the module is that program's host.
mlir::Operation* emit_kernel(mlir::MLIRContext& context, const loop::Module& module, const EmitOptions& options,
                             const DeviceProgram* program = nullptr);

}  // namespace weft::ir::emit
