// From the loop IR, after its last pass, to MLIR.
//
// What the emitted module holds, and so what a backend must lower:
//
// The kernel.  One `func.func @<kernel_name>(!llvm.ptr, !llvm.ptr) -> i32`, a weft_kernel. Its only `return` gives 0.
// Private functions beside it compute math functions for unusual arguments.
//
// Control.  `affine.for`, `scf.for`, `scf.while` and `scf.if`, any of which may carry values, tokens among them.
// `affine.parallel` and `scf.parallel` have one dimension, step 1 and no results. `async.execute` has dependencies and
// gives a token, but takes and gives no values. `async.await` takes a token. Parallel bodies and tasks become
// closures, which use values from outside (scalars, pointers and memrefs, and constants of any type). Passing on the
// failure of a parallel loop, a spawn or an await is the backend's job. The calls in markers.hpp stand for the rest.
//
// Values.  `arith`, `math` (absf, absi, ceil, floor, trunc, roundeven, sqrt, fma, ctpop, ctlz, cttz), and
// one-dimensional `vector` operations (broadcast, extract, from_elements, shuffle, reduction). From the `llvm` dialect:
// calls, intrinsics, globals, and operations on pointers. `index` has 64 bits. Float operations carry their own
// fast-math flags. f16 appears only in conversions that the machine has, and bf16 never, so no compiler helper is
// needed.
//
// Memory.  A memref is only an address. Its type is `memref<?xT, "name">`, and it is made by a
// `builtin.unrealized_conversion_cast` from an `!llvm.ptr`, so converting every memref type to `!llvm.ptr` removes the
// casts. It is used only by `affine.load`, `affine.store`, `affine.vector_load` and `affine.vector_store`. The index
// may be negative and the address may lie outside the storage, so their sum is neither `inbounds` nor `nuw`; an access
// is aligned only to its element. The memory space names the storage: accesses in different spaces never alias. Every
// other access is an `llvm` operation on a pointer.
//
// The stack.  An `llvm.alloca` has a constant size, and its contents matter only within the block where it stands.
// The backend moves it to the entry block of the function that it ends up in.
//
// Symbols.  Constants and messages are private `llvm.mlir.global`s. The runtime's functions and each
// extern are `llvm.func` declarations under their C names, bound when the object is linked.
//
// GPUs.  host/launches.hpp describes the launches, and device/kernels.hpp the kernels.
#pragma once

#include <weft/loop/stmt.hpp>
#include "mlir/device/kernels.hpp"
#include "mlir/host/statements.hpp"
#include "mlir/markers.hpp"
#include "mlir/options.hpp"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace weft::ir::emit {

/// Loads the dialects that it needs into `context`. `program` is null without a GPU. Call it on a large stack.
inline mlir::OwningOpRef<mlir::ModuleOp> emit_module(mlir::MLIRContext& context, const Module& source,
                                                     const EmitOptions& options, const DeviceProgram* program) {
  mlir::OwningOpRef module(mlir::cast<mlir::ModuleOp>(emit_kernel(context, source, options, program)));
  if (program != nullptr && !program->kernels.empty()) emit_gpu_kernels(*module, *program, options);
  return module;
}

}  // namespace weft::ir::emit
