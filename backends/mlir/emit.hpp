// From the loop IR, after its last pass, to MLIR.
//
// What the emitted module holds, and so what a backend must lower:
//
// The kernel.  One `func.func @<kernel_name>(!llvm.ptr, !llvm.ptr) -> i32`, a weft_kernel. Its only `return` gives 0.
//
// Control.  `affine.for`, `scf.for`, `scf.while` and `scf.if`, any of which may carry values, tokens among them.
// `affine.parallel` and `scf.parallel` have one dimension, step 1 and no results. `async.execute` has dependencies and
// gives a token, but takes and gives no values. `async.await` takes a token. Parallel bodies and tasks become
// closures, which use values from outside (scalars, pointers and memrefs, and constants of any type). Passing on the
// failure of a parallel loop, a spawn or an await is the backend's job. The markers below stand for the rest.
//
// Values.  `arith`, `math` (absf, absi, ceil, floor, trunc, roundeven, sqrt, fma, ctpop), `affine.apply`, `affine.min`
// and `affine.max`, and one-dimensional `vector` operations (broadcast, extract, insert, from_elements, shuffle,
// bitcast, reduction). From the `llvm` dialect: calls, intrinsics, globals, and operations on pointers. `index` has 64
// bits. Float operations carry their own fast-math flags. No f16 or bf16 type appears, so no compiler helper is needed.
//
// Memory.  A memref is only an address. Its type is `memref<?xT, "name">`, and it is made by a
// `builtin.unrealized_conversion_cast` from an `!llvm.ptr`, so converting every memref type to `!llvm.ptr` removes the
// casts. It is used only by `affine.load`, `affine.store`, `affine.vector_load`, `affine.vector_store`, `memref.load`,
// `memref.store`, `vector.load` and `vector.store`. The index may be negative and the address may lie outside the
// storage, so their sum is neither `inbounds` nor `nuw`; an access is aligned only to its element. The memory space
// names the storage: accesses in different spaces never alias. Every other access is an `llvm` operation on a pointer.
//
// The stack.  An `llvm.alloca` has a constant size, and stands at the start of the kernel, of a parallel body or of a
// task. The backend moves it to the entry block of the function that it ends up in.
//
// Symbols.  Constants and messages are private `llvm.mlir.global`s. The runtime's functions, the C math library's and
// each extern are `llvm.func` declarations under their C names, bound when the object is linked.
#pragma once

#include <weft/options.hpp>

#include "lower/ir/stmt.hpp"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

#include <string>
#include <string_view>

namespace weft::ir::emit {

// Markers: private `func.func` declarations whose calls the backend replaces, once closures are functions.

/// `() -> !llvm.ptr`: the weft_frame of the function that the call ends up in.
inline constexpr std::string_view frame_marker = "weft.frame";
/// `() -> ()`: a failure has been recorded, so `return weft_rt_unwind(frame)` from that function, now.
inline constexpr std::string_view unwind_marker = "weft.unwind";
/// `() -> ()`: `return 0` now. Only the kernel itself has it, before any task has started.
inline constexpr std::string_view finish_marker = "weft.finish";
/// `() -> !async.token`: a token that is already done.
inline constexpr std::string_view done_marker = "weft.done";

/// What instruction selection needs to know of the target.
struct Machine {
  /// `avx2` implies FMA and F16C, and `avx512` implies its F, BW, DQ and VL parts.
  enum class Isa : uint8_t { sse42, avx2, avx512, neon };
  Isa isa = Isa::sse42;
  bool avx512_vbmi = false;

  /// Bytes in one vector register.
  int vector_bytes() const { return isa == Isa::avx512 ? 64 : isa == Isa::avx2 ? 32 : 16; }
};

struct EmitOptions {
  std::string kernel_name = "weft_kernel";
  FloatMode float_mode = FloatMode::contract;
  /// Tests every load and store against its storage, and poisons fresh storage.
  bool checked = false;
  Machine machine = {};
};

/// Loads the dialects that it needs into `context`. Call it on a large stack.
mlir::OwningOpRef<mlir::ModuleOp> emit_module(mlir::MLIRContext& context, const loop::Module& module,
                                              const EmitOptions& options);

}  // namespace weft::ir::emit
