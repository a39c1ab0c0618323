// Emits a module's statements as one kernel.
#pragma once

#include <weft/loop/stmt.hpp>
#include "loop/gpu/kernel.hpp"
#include "mlir/options.hpp"

namespace mlir {
class MLIRContext;
class Operation;
}  // namespace mlir

namespace weft::ir::emit {

/// Returns a `builtin.module`, which the caller owns. A module that has launches needs its `program`.
mlir::Operation* emit_kernel(mlir::MLIRContext& context, const Module& module, const EmitOptions& options,
                             const DeviceProgram* program = nullptr);

}  // namespace weft::ir::emit
