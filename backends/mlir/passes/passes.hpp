// From the module that the emitter makes to the `llvm` dialect. They run in this order, and throw if they fail.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace weft::ir::emit {

/// Also removes the GPU kernels, which must have been compiled.
void lower_launches(mlir::ModuleOp module);

void lower_affine(mlir::ModuleOp module);

/// Makes a function of each parallel body and task, and calls the runtime in their place.
void outline_closures(mlir::ModuleOp module);

/// Keeps the time that LLVM takes in proportion to the size of the pipeline.
void split_large_functions(mlir::ModuleOp module);

void lower_control_flow(mlir::ModuleOp module);

/// Memrefs become pointers, and tokens integers. The emitter's markers are still calls afterwards.
void convert_to_llvm(mlir::ModuleOp module);

}  // namespace weft::ir::emit
