// Emits a module's statements as one kernel.
#pragma once

#include "lower/ir/stmt.hpp"
#include "mlir/options.hpp"

namespace mlir {
class MLIRContext;
class Operation;
}  // namespace mlir

namespace weft::ir::emit {

/// Returns a `builtin.module`, which the caller owns.
mlir::Operation* emit_kernel(mlir::MLIRContext& context, const loop::Module& module, const EmitOptions& options);

}  // namespace weft::ir::emit
