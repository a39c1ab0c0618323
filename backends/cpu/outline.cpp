// Parallel loops and tasks become closures: a function, and a structure on the stack of the values that it uses.
#include "cpu/mlir_passes.hpp"
#include "mlir/emit.hpp"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Async/IR/Async.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Transforms/RegionUtils.h>

namespace weft::ir::cpu {
namespace {

namespace LLVM = mlir::LLVM;
using mlir::Type;
using mlir::Value;

/// Whether a closure should compute the value again and not capture it. Constants fold, and markers are per function.
bool is_remade(Value value) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr || op->getNumOperands() != 0 || op->getNumRegions() != 0) return false;
  auto call = mlir::dyn_cast<mlir::func::CallOp>(op);
  if (!call) return mlir::isPure(op);
  const std::string_view callee = call.getCallee();
  return callee == emit::frame_marker || callee == emit::done_marker;
}

class Outliner {
 public:
  explicit Outliner(mlir::ModuleOp module)
      : module_(module),
        symbols_(module),
        builder_(module.getLoc(), module.getContext()),
        pointer_(LLVM::LLVMPointerType::get(module.getContext())),
        i32_(builder_.getI32Type()),
        i64_(builder_.getI64Type()) {}

  void run() {
    // Inner ones come first, so that filling their closures is part of the body around them.
    llvm::SmallVector<mlir::Operation*> ops;
    module_.walk([&](mlir::Operation* op) {
      if (mlir::isa<mlir::scf::ParallelOp, mlir::async::ExecuteOp, mlir::async::AwaitOp>(op)) ops.push_back(op);
    });
    for (mlir::Operation* op : ops) {
      builder_.setLoc(op->getLoc());
      builder_.setInsertionPoint(op);
      if (auto loop = mlir::dyn_cast<mlir::scf::ParallelOp>(op)) replace(loop);
      if (auto task = mlir::dyn_cast<mlir::async::ExecuteOp>(op)) replace(task);
      if (auto await = mlir::dyn_cast<mlir::async::AwaitOp>(op))
        call_runtime("weft_rt_await", {lowered(await.getOperand())});
      op->erase();
    }
  }

 private:
  struct Closure {
    LLVM::LLVMFuncOp function;
    LLVM::LLVMStructType layout;
    Value memory;
  };

  void replace(mlir::scf::ParallelOp loop) {
    const Closure closure = make_closure(loop.getRegion(), "parallel", {pointer_, i64_, i64_, pointer_});
    {
      const mlir::OpBuilder::InsertionGuard guard(builder_);
      mlir::Block& entry = closure.function->getRegion(0).front();
      builder_.setInsertionPoint(entry.getTerminator());
      const Value first = cast(entry.getArgument(1), builder_.getIndexType());
      const Value last = cast(entry.getArgument(2), builder_.getIndexType());
      auto part = mlir::scf::ForOp::create(builder_, first, last, mlir::arith::ConstantIndexOp::create(builder_, 1));
      loop.getInductionVars().front().replaceAllUsesWith(part.getInductionVar());
      move_body(*loop.getBody(), *part.getBody());
    }
    call_runtime("weft_rt_parallel_for", {lowered(loop.getLowerBound().front()), lowered(loop.getUpperBound().front()),
                                          LLVM::AddressOfOp::create(builder_, closure.function), closure.memory});
  }

  void replace(mlir::async::ExecuteOp task) {
    const Closure closure = make_closure(task.getBodyRegion(), "task", {pointer_, pointer_});
    move_body(*task.getBody(), closure.function->getRegion(0).front());
    // The new token, and then those that the task waits for.
    const auto count = static_cast<int32_t>(task.getDependencies().size());
    const Value tokens = reserve(LLVM::LLVMArrayType::get(i64_, count + 1));
    const auto token_at = [&](int32_t i) {
      return LLVM::GEPOp::create(builder_, pointer_, i64_, tokens, LLVM::GEPArg(i));
    };
    for (int32_t i = 0; i < count; ++i)
      LLVM::StoreOp::create(builder_, lowered(task.getDependencies()[i]), token_at(i + 1));
    call_runtime("weft_rt_spawn", {LLVM::AddressOfOp::create(builder_, closure.function), closure.memory,
                                   size_of(closure.layout), token_at(1), constant(i32_, count), tokens});
    task.getToken().replaceAllUsesWith(cast(LLVM::LoadOp::create(builder_, i64_, tokens), task.getToken().getType()));
  }

  /// Makes a function that unpacks what `body` uses and returns 0, redirects those uses, and packs them here.
  Closure make_closure(mlir::Region& body, llvm::StringRef kind, llvm::ArrayRef<Type> parameters) {
    llvm::SetVector<Value> used;
    mlir::getUsedValuesDefinedAbove(body, used);
    llvm::SmallVector<Type> fields;
    for (const Value value : used) {
      if (!is_remade(value)) fields.push_back(lowered(value.getType()));
    }
    const auto layout = LLVM::LLVMStructType::getLiteral(builder_.getContext(), fields);
    const Closure closure{add_function(body, kind, parameters), layout, reserve(layout)};
    mlir::Block& entry = closure.function->getRegion(0).front();

    llvm::DenseMap<Value, Value> inside;
    int32_t field = 0;
    for (const Value value : used) {
      if (!is_remade(value)) LLVM::StoreOp::create(builder_, lowered(value), field_at(layout, closure.memory, field));
      const mlir::OpBuilder::InsertionGuard guard(builder_);
      builder_.setInsertionPoint(entry.getTerminator());
      if (is_remade(value)) {
        inside[value] = builder_.clone(*value.getDefiningOp())->getResult(0);
        continue;
      }
      const Value address = field_at(layout, entry.getArguments().back(), field);
      inside[value] = cast(LLVM::LoadOp::create(builder_, fields[field++], address), value.getType());
    }
    body.walk([&](mlir::Operation* op) {
      for (mlir::OpOperand& operand : op->getOpOperands()) {
        if (const Value replacement = inside.lookup(operand.get())) operand.set(replacement);
      }
    });
    return closure;
  }

  LLVM::LLVMFuncOp add_function(mlir::Region& body, llvm::StringRef kind, llvm::ArrayRef<Type> parameters) {
    const mlir::OpBuilder::InsertionGuard guard(builder_);
    const llvm::StringRef kernel = body.getParentOfType<mlir::func::FuncOp>().getName();
    builder_.setInsertionPointToEnd(module_.getBody());
    auto function = LLVM::LLVMFuncOp::create(builder_, (kernel + "." + kind + llvm::Twine(++closures_)).str(),
                                             LLVM::LLVMFunctionType::get(i32_, parameters), LLVM::Linkage::Internal);
    builder_.setInsertionPointToStart(function.addEntryBlock(builder_));
    LLVM::ReturnOp::create(builder_, constant(i32_, 0));
    return function;
  }

  /// Both blocks keep their terminators.
  static void move_body(mlir::Block& from, mlir::Block& to) {
    to.getOperations().splice(std::prev(to.end()), from.getOperations(), from.begin(), std::prev(from.end()));
  }

  /// Passes the frame first, and unwinds if the call fails.
  void call_runtime(llvm::StringRef name, mlir::ValueRange rest) {
    llvm::SmallVector<Value> arguments{call_marker(emit::frame_marker, pointer_).getResult(0)};
    llvm::append_range(arguments, rest);
    auto function = symbols_.lookup<LLVM::LLVMFuncOp>(name);
    if (!function) {
      mlir::OpBuilder detached(builder_.getContext());
      const auto type = LLVM::LLVMFunctionType::get(i32_, llvm::to_vector(mlir::ValueRange(arguments).getTypes()));
      function = LLVM::LLVMFuncOp::create(detached, builder_.getLoc(), name, type);
      symbols_.insert(function);
    }
    const Value status = LLVM::CallOp::create(builder_, function, arguments).getResult();
    const Value failed = LLVM::ICmpOp::create(builder_, LLVM::ICmpPredicate::ne, status, constant(i32_, 0));
    const mlir::OpBuilder::InsertionGuard guard(builder_);
    builder_.setInsertionPointToStart(mlir::scf::IfOp::create(builder_, failed).thenBlock());
    call_marker(emit::unwind_marker, {});
  }

  mlir::func::CallOp call_marker(llvm::StringRef name, mlir::TypeRange results) {
    auto marker = symbols_.lookup<mlir::func::FuncOp>(name);
    if (!marker) {
      marker = mlir::func::FuncOp::create(builder_.getLoc(), name, builder_.getFunctionType({}, results));
      marker.setPrivate();
      symbols_.insert(marker);
    }
    return mlir::func::CallOp::create(builder_, marker);
  }

  Type lowered(Type type) const {
    if (mlir::isa<mlir::MemRefType>(type)) return pointer_;
    return mlir::isa<mlir::IndexType, mlir::async::TokenType>(type) ? i64_ : type;
  }
  Value lowered(Value value) { return cast(value, lowered(value.getType())); }

  /// The conversion to the `llvm` dialect makes both types equal, and the cast goes.
  Value cast(Value value, Type type) {
    if (value.getType() == type) return value;
    return mlir::UnrealizedConversionCastOp::create(builder_, type, value).getResult(0);
  }

  Value constant(Type type, int64_t value) { return LLVM::ConstantOp::create(builder_, type, value); }
  Value reserve(Type type) { return LLVM::AllocaOp::create(builder_, pointer_, type, constant(i64_, 1)); }
  Value field_at(Type layout, Value memory, int32_t field) {
    return LLVM::GEPOp::create(builder_, pointer_, layout, memory, llvm::ArrayRef<LLVM::GEPArg>{0, field});
  }
  Value size_of(Type type) {
    const Value null = LLVM::ZeroOp::create(builder_, pointer_);
    return LLVM::PtrToIntOp::create(builder_, i64_,
                                    LLVM::GEPOp::create(builder_, pointer_, type, null, LLVM::GEPArg(1)));
  }

  mlir::ModuleOp module_;
  mlir::SymbolTable symbols_;
  mlir::ImplicitLocOpBuilder builder_;
  Type pointer_, i32_, i64_;
  int closures_ = 0;
};

}  // namespace

void outline_closures(mlir::ModuleOp module) { Outliner(module).run(); }

}  // namespace weft::ir::cpu
