// What the passes that move code into new functions have in common.
#pragma once

#include "mlir/markers.hpp"

#include <mlir/Dialect/Async/IR/Async.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

namespace weft::ir::emit {

namespace LLVM = mlir::LLVM;

/// Whether another function should compute the value again and not be handed it. Constants fold there, and each
/// function has its own frame.
inline bool is_remade(mlir::Value value) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr || op->getNumOperands() != 0 || op->getNumRegions() != 0) return false;
  auto call = mlir::dyn_cast<mlir::func::CallOp>(op);
  if (!call) return mlir::isPure(op);
  const std::string_view callee = call.getCallee();
  return callee == frame_marker || callee == done_marker;
}

class FunctionBuilder : public mlir::ImplicitLocOpBuilder {
 public:
  explicit FunctionBuilder(mlir::ModuleOp module)
      : ImplicitLocOpBuilder(module.getLoc(), module.getContext()), module_(module), symbols_(module) {}

  mlir::Type pointer() const { return LLVM::LLVMPointerType::get(getContext()); }

  /// A function that only returns 0 so far. It is named after the one that is being built.
  LLVM::LLVMFuncOp add_function(llvm::StringRef kind, llvm::ArrayRef<mlir::Type> parameters) {
    const InsertionGuard guard(*this);
    const llvm::StringRef origin = getBlock()->getParent()->getParentOfType<mlir::FunctionOpInterface>().getName();
    setInsertionPointToEnd(module_.getBody());
    auto function =
        LLVM::LLVMFuncOp::create(*this, (origin + "." + kind + llvm::Twine(++functions_)).str(),
                                 LLVM::LLVMFunctionType::get(getI32Type(), parameters), LLVM::Linkage::Internal);
    setInsertionPointToStart(function.addEntryBlock(*this));
    LLVM::ReturnOp::create(*this, constant(getI32Type(), 0));
    return function;
  }

  mlir::func::FuncOp marker(llvm::StringRef name, mlir::TypeRange results = {}) {
    if (auto declared = symbols_.lookup<mlir::func::FuncOp>(name)) return declared;
    auto declared = mlir::func::FuncOp::create(getLoc(), name, getFunctionType({}, results));
    declared.setPrivate();
    symbols_.insert(declared);
    return declared;
  }

  mlir::Value frame() { return mlir::func::CallOp::create(*this, marker(frame_marker, pointer())).getResult(0); }

  /// Passes the frame first.
  mlir::Value call_runtime(llvm::StringRef name, mlir::Type result, mlir::ValueRange rest) {
    llvm::SmallVector<mlir::Value> arguments{frame()};
    llvm::append_range(arguments, rest);
    auto function = symbols_.lookup<LLVM::LLVMFuncOp>(name);
    if (!function) {
      mlir::OpBuilder detached(getContext());
      const auto type = LLVM::LLVMFunctionType::get(result, llvm::to_vector(mlir::ValueRange(arguments).getTypes()));
      function = LLVM::LLVMFuncOp::create(detached, getLoc(), name, type);
      symbols_.insert(function);
    }
    return LLVM::CallOp::create(*this, function, arguments).getResult();
  }

  /// `result` is a status, which fails unless it is 0, or a pointer, which fails if it is null.
  void unwind_on_failure(mlir::Value result) {
    const auto fails = result.getType() == pointer() ? LLVM::ICmpPredicate::eq : LLVM::ICmpPredicate::ne;
    const mlir::Value failed =
        LLVM::ICmpOp::create(*this, fails, result, LLVM::ZeroOp::create(*this, result.getType()));
    auto branch = mlir::scf::IfOp::create(*this, failed);
    const InsertionGuard guard(*this);
    setInsertionPointToStart(branch.thenBlock());
    mlir::func::CallOp::create(*this, marker(unwind_marker));
  }

  /// The type in which a value is kept in memory.
  mlir::Type lowered(mlir::Type type) {
    if (mlir::isa<mlir::MemRefType>(type)) return pointer();
    return mlir::isa<mlir::IndexType, mlir::async::TokenType>(type) ? getI64Type() : type;
  }
  mlir::Value lowered(mlir::Value value) { return cast(value, lowered(value.getType())); }

  /// The conversion to the `llvm` dialect makes both types equal, and the cast goes.
  mlir::Value cast(mlir::Value value, mlir::Type type) {
    if (value.getType() == type) return value;
    return mlir::UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
  }

  mlir::Value constant(mlir::Type type, int64_t value) { return LLVM::ConstantOp::create(*this, type, value); }
  mlir::Value reserve(mlir::Type type) {
    return LLVM::AllocaOp::create(*this, pointer(), type, constant(getI64Type(), 1));
  }

 private:
  mlir::ModuleOp module_;
  mlir::SymbolTable symbols_;
  int functions_ = 0;
};

}  // namespace weft::ir::emit
