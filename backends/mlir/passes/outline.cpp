// Parallel loops and tasks become closures: a function, and a structure on the stack of the values that it uses.
#include "mlir/passes/function_builder.hpp"
#include "mlir/passes/passes.hpp"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Transforms/RegionUtils.h>

namespace weft::ir::emit {
namespace {

using mlir::Type;
using mlir::Value;

/// Both blocks keep their terminators.
void move_body(mlir::Block& from, mlir::Block& to) {
  to.getOperations().splice(std::prev(to.end()), from.getOperations(), from.begin(), std::prev(from.end()));
}

class Outliner {
 public:
  explicit Outliner(mlir::ModuleOp module) : b_(module), pointer_(b_.pointer()), i64_(b_.getI64Type()) {}

  void replace(mlir::Operation* op) {
    b_.setLoc(op->getLoc());
    b_.setInsertionPoint(op);
    if (auto loop = mlir::dyn_cast<mlir::scf::ParallelOp>(op)) {
      run_in_parallel(loop);
    } else if (auto task = mlir::dyn_cast<mlir::async::ExecuteOp>(op)) {
      spawn(task);
    } else {
      call_runtime("weft_rt_await", b_.lowered(op->getOperand(0)));
    }
    op->erase();
  }

 private:
  struct Closure {
    LLVM::LLVMFuncOp function;
    LLVM::LLVMStructType layout;
    Value memory;

    mlir::Block& entry() const { return function->getRegion(0).front(); }
  };

  void run_in_parallel(mlir::scf::ParallelOp loop) {
    const Closure closure = make_closure(loop.getRegion(), "parallel", {pointer_, i64_, i64_, pointer_});
    {
      const mlir::OpBuilder::InsertionGuard guard(b_);
      b_.setInsertionPoint(closure.entry().getTerminator());
      const Value first = b_.cast(closure.entry().getArgument(1), b_.getIndexType());
      const Value last = b_.cast(closure.entry().getArgument(2), b_.getIndexType());
      auto part = mlir::scf::ForOp::create(b_, first, last, mlir::arith::ConstantIndexOp::create(b_, 1));
      loop.getInductionVars().front().replaceAllUsesWith(part.getInductionVar());
      move_body(*loop.getBody(), *part.getBody());
    }
    call_runtime("weft_rt_parallel_for",
                 {b_.lowered(loop.getLowerBound().front()), b_.lowered(loop.getUpperBound().front()),
                  LLVM::AddressOfOp::create(b_, closure.function), closure.memory});
  }

  void spawn(mlir::async::ExecuteOp task) {
    const Closure closure = make_closure(task.getBodyRegion(), "task", {pointer_, pointer_});
    move_body(*task.getBody(), closure.entry());
    // The new token, and then those that the task waits for.
    const auto count = static_cast<int32_t>(task.getDependencies().size());
    const Value tokens = b_.reserve(LLVM::LLVMArrayType::get(i64_, count + 1));
    const auto token_at = [&](int32_t i) { return LLVM::GEPOp::create(b_, pointer_, i64_, tokens, LLVM::GEPArg(i)); };
    for (int32_t i = 0; i < count; ++i) {
      const Value token = b_.lowered(task.getDependencies()[i]);
      LLVM::StoreOp::create(b_, token, token_at(i + 1));
    }
    call_runtime("weft_rt_spawn", {LLVM::AddressOfOp::create(b_, closure.function), closure.memory,
                                   size_of(closure.layout), token_at(1), b_.constant(b_.getI32Type(), count), tokens});
    task.getToken().replaceAllUsesWith(b_.cast(LLVM::LoadOp::create(b_, i64_, tokens), task.getToken().getType()));
  }

  /// Makes a function that unpacks what `body` uses and returns 0, redirects those uses, and packs them here.
  Closure make_closure(mlir::Region& body, llvm::StringRef kind, llvm::ArrayRef<Type> parameters) {
    llvm::SetVector<Value> used;
    mlir::getUsedValuesDefinedAbove(body, used);
    llvm::SmallVector<Type> fields;
    for (const Value value : used) {
      if (!is_remade(value)) fields.push_back(b_.lowered(value.getType()));
    }
    const auto layout = LLVM::LLVMStructType::getLiteral(b_.getContext(), fields);
    const Closure closure{b_.add_function(kind, parameters), layout, b_.reserve(layout)};

    llvm::DenseMap<Value, Value> inside;
    int32_t field = 0;
    for (const Value value : used) {
      if (!is_remade(value)) {
        const Value address = field_at(layout, closure.memory, field);
        LLVM::StoreOp::create(b_, b_.lowered(value), address);
      }
      const mlir::OpBuilder::InsertionGuard guard(b_);
      b_.setInsertionPoint(closure.entry().getTerminator());
      if (is_remade(value)) {
        inside[value] = b_.clone(*value.getDefiningOp())->getResult(0);
        continue;
      }
      const Value address = field_at(layout, closure.entry().getArguments().back(), field);
      inside[value] = b_.cast(LLVM::LoadOp::create(b_, fields[field++], address), value.getType());
    }
    body.walk([&](mlir::Operation* op) {
      for (mlir::OpOperand& operand : op->getOpOperands()) {
        if (const Value replacement = inside.lookup(operand.get())) operand.set(replacement);
      }
    });
    return closure;
  }

  void call_runtime(llvm::StringRef name, mlir::ValueRange arguments) {
    b_.unwind_on_failure(b_.call_runtime(name, b_.getI32Type(), arguments));
  }

  Value field_at(Type layout, Value memory, int32_t field) {
    return LLVM::GEPOp::create(b_, pointer_, layout, memory, llvm::ArrayRef<LLVM::GEPArg>{0, field});
  }
  Value size_of(Type type) {
    const Value null = LLVM::ZeroOp::create(b_, pointer_);
    return LLVM::PtrToIntOp::create(b_, i64_, LLVM::GEPOp::create(b_, pointer_, type, null, LLVM::GEPArg(1)));
  }

  FunctionBuilder b_;
  Type pointer_, i64_;
};

}  // namespace

void outline_closures(mlir::ModuleOp module) {
  // Inner ones come first, so that filling their closures is part of the body around them.
  llvm::SmallVector<mlir::Operation*> ops;
  module.walk([&](mlir::Operation* op) {
    if (mlir::isa<mlir::scf::ParallelOp, mlir::async::ExecuteOp, mlir::async::AwaitOp>(op)) ops.push_back(op);
  });
  Outliner outliner(module);
  for (mlir::Operation* op : ops) outliner.replace(op);
}

}  // namespace weft::ir::emit
