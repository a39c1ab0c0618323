// What every GPU backend does first with a `gpu.func`: says in its own terms what only a device can do.
#pragma once

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>

namespace weft::ir::emit {

class KernelRewriter {
 public:
  KernelRewriter(const KernelRewriter&) = delete;
  KernelRewriter& operator=(const KernelRewriter&) = delete;

 protected:
  using Value = mlir::Value;

  explicit KernelRewriter(mlir::gpu::GPUFuncOp kernel) : kernel_(kernel), b_(kernel.getLoc(), kernel.getContext()) {}
  ~KernelRewriter() = default;

  /// Moves the kernel's body, without its return, to the builder's place. `arguments` has a word for each of its
  /// words, and for each of its memrefs whatever `address` takes. Only `arith`, `math` and `scf` are left to convert.
  void move_body(mlir::ValueRange arguments);

  /// Of element `position + offset`.
  virtual Value address(Value array, mlir::MemRefType type, Value position, int32_t offset) = 0;
  virtual Value load(Value address, mlir::Type type) = 0;
  virtual void store(Value address, Value value) = 0;
  /// These two are atomic, and give the old value.
  virtual Value update(mlir::arith::AtomicRMWKind kind, Value address, Value value) = 0;
  virtual Value compare_and_swap(Value address, Value expected, Value wanted) = 0;
  virtual Value reduce_in_subgroup(mlir::gpu::AllReduceOperation operation, Value value) = 0;
  /// It is 0 in just one thread of each subgroup.
  virtual Value lane_id() = 0;
  virtual Value thread_id() = 0;
  virtual Value block_id(int axis) = 0;
  virtual void barrier() = 0;

  mlir::gpu::GPUFuncOp kernel_;
  mlir::ImplicitLocOpBuilder b_;

 private:
  /// Returns false if the operation stays.
  bool replace(mlir::Operation* op);
  Value address_of(Value memref, mlir::ValueRange indices);
  void retry_until_swapped(mlir::memref::GenericAtomicRMWOp op);

  llvm::DenseMap<Value, Value> arrays_;
};

}  // namespace weft::ir::emit
