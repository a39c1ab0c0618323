// Emits the pure scalar expressions of a kernel, as `arith` and `math` operations.
#pragma once

#include "loop/gpu/program.hpp"

#include <mlir/IR/Builders.h>

namespace weft::ir::emit {

class KernelValues {
 public:
  KernelValues(mlir::ImplicitLocOpBuilder& builder, GpuKernel& kernel, const EmitOptions& options)
      : b_(builder), kernel_(kernel), options_(options) {}

  mlir::Value operator()(const Expr& e);
  void bind(const Expr& variable, mlir::Value value) { remember(variable, value); }
  /// A variable for a value, so that expressions can use it.
  Expr variable_for(mlir::Value value, Type type);
  /// f16 and bf16 are i16.
  mlir::Type type(Type type) const;

  /// Emits at the end of a block, or before its terminator. What is made there is forgotten afterwards.
  void inside(mlir::Block& block, llvm::function_ref<void()> emit);

 private:
  void remember(const Expr& e, mlir::Value value);
  mlir::Value derive(const Expr& e);
  mlir::Value expanded(const Expr& e);
  mlir::Value constant(Type type, uint64_t bits);
  mlir::Value conversion(const Expr& e);
  mlir::Value comparison(const Expr& e);
  mlir::Value primitive(const Expr& e);

  mlir::ImplicitLocOpBuilder& b_;
  GpuKernel& kernel_;
  const EmitOptions& options_;
  ExprMap<mlir::Value> known_;
  std::vector<Expr> remembered_;      // in order
  bool is_in_approximation_ = false;  // while the expansion of an approximate operation is emitted
};

}  // namespace weft::ir::emit
