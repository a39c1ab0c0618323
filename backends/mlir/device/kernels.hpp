// From a DeviceProgram's kernels to the `gpu` dialect. One form serves every GPU backend.
//
// The functions.  Each kernel is a `gpu.func` in the one `gpu.module`. It takes its buffers, then its report if it has
// checks, then i32 words, as runtime/device_abi.h says. Its workgroup and private attributions are its other arrays.
//
// Memory.  Every memref has one dimension and holds i8 to i64, f32 or f64. It is used only by `memref.load`,
// `memref.store`, `memref.atomic_rmw` and `memref.generic_atomic_rmw`; the last two only on i32 and i64, but for `addf`
// where the device has it. An index is an `arith.index_cast` of an i32 that is not negative. If that is an `addi`
// marked `nsw`, its second operand is a constant.
//
// The rest.  `scf.for` over i32 or i64, `scf.while` and `scf.if`, none of which carries values; scalar `arith` and
// `math` without fast-math flags; `gpu.barrier`; `gpu.subgroup_reduce`, which the whole block reaches; and
// `gpu.thread_id`, `gpu.block_id` and `gpu.lane_id`, each cast to an i32 at once. A lane's is only compared with 0.
#pragma once

#include "loop/gpu/kernel.hpp"
#include "mlir/options.hpp"

#include <mlir/IR/BuiltinOps.h>

namespace weft::ir::emit {

inline constexpr llvm::StringLiteral kernels_symbol = "kernels";

/// The type in which a kernel takes an array. With atomics it may be a word that holds several elements.
Type held_type(const GpuKernel& kernel, const KernelArray& array, const DeviceTraits& device);

/// Adds the `gpu.module` to `module`.
void emit_gpu_kernels(mlir::ModuleOp module, const DeviceProgram& program, const EmitOptions& options);

}  // namespace weft::ir::emit
