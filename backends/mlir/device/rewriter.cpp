#include "mlir/device/rewriter.hpp"

#include <mlir/Dialect/SCF/IR/SCF.h>

namespace weft::ir::emit {

namespace arith = mlir::arith;
namespace gpu = mlir::gpu;
namespace memref = mlir::memref;
namespace scf = mlir::scf;

void KernelRewriter::move_body(mlir::ValueRange arguments) {
  const mlir::OpBuilder::InsertionGuard guard(b_);
  mlir::Block& from = kernel_.getBody().front();
  mlir::Block& to = *b_.getBlock();
  for (auto [parameter, argument] : llvm::zip_equal(from.getArguments(), arguments)) {
    if (mlir::isa<mlir::MemRefType>(parameter.getType())) {
      arrays_[parameter] = argument;
    } else {
      Value(parameter).replaceAllUsesWith(argument);
    }
  }
  llvm::SmallVector<mlir::Operation*> ops;
  from.walk([&](mlir::Operation* op) { ops.push_back(op); });
  to.getOperations().splice(b_.getInsertionPoint(), from.getOperations(), from.begin(), std::prev(from.end()));
  for (mlir::Operation* op : ops) {
    b_.setInsertionPoint(op);
    b_.setLoc(op->getLoc());
    if (replace(op)) op->erase();
  }
  llvm::SmallVector<mlir::Operation*> indices;
  to.walk([&](mlir::Operation* op) {
    if (mlir::isa<arith::IndexCastOp, gpu::ThreadIdOp, gpu::BlockIdOp, gpu::LaneIdOp>(op)) indices.push_back(op);
  });
  for (mlir::Operation* op : llvm::reverse(indices)) op->erase();
}

bool KernelRewriter::replace(mlir::Operation* op) {
  if (auto read = mlir::dyn_cast<memref::LoadOp>(op)) {
    read.replaceAllUsesWith(load(address_of(read.getMemref(), read.getIndices()), read.getType()));
  } else if (auto write = mlir::dyn_cast<memref::StoreOp>(op)) {
    store(address_of(write.getMemref(), write.getIndices()), write.getValue());
  } else if (auto atomic = mlir::dyn_cast<memref::AtomicRMWOp>(op)) {
    const Value place = address_of(atomic.getMemref(), atomic.getIndices());
    atomic.replaceAllUsesWith(update(atomic.getKind(), place, atomic.getValue()));
  } else if (auto generic = mlir::dyn_cast<memref::GenericAtomicRMWOp>(op)) {
    retry_until_swapped(generic);
  } else if (auto reduction = mlir::dyn_cast<gpu::SubgroupReduceOp>(op)) {
    reduction.replaceAllUsesWith(reduce_in_subgroup(reduction.getOp(), reduction.getValue()));
  } else if (mlir::isa<gpu::BarrierOp>(op)) {
    barrier();
  } else if (auto id = mlir::dyn_cast<arith::IndexCastOp>(op); id && !id.getType().isIndex()) {
    auto block = id.getIn().getDefiningOp<gpu::BlockIdOp>();
    id.replaceAllUsesWith(block                                       ? block_id(static_cast<int>(block.getDimension()))
                          : id.getIn().getDefiningOp<gpu::LaneIdOp>() ? lane_id()
                                                                      : thread_id());
  } else {
    return false;
  }
  return true;
}

mlir::Value KernelRewriter::address_of(Value memref, mlir::ValueRange indices) {
  Value position = indices.front().getDefiningOp<arith::IndexCastOp>().getIn();
  int32_t offset = 0;
  if (auto sum = position.getDefiningOp<arith::AddIOp>(); sum && sum.hasNoSignedWrap()) {
    offset = static_cast<int32_t>(sum.getRhs().getDefiningOp<arith::ConstantIntOp>().value());
    position = sum.getLhs();
    sum.setOverflowFlags(arith::IntegerOverflowFlags::none);  // SPIR-V would need an extension for it
  }
  return address(arrays_.at(memref), mlir::cast<mlir::MemRefType>(memref.getType()), position, offset);
}

/// The first attempt guesses that the word is 0, and learns its value if not.
void KernelRewriter::retry_until_swapped(memref::GenericAtomicRMWOp op) {
  const Value place = address_of(op.getMemref(), op.getIndices());
  const mlir::Type word = op.getType();
  auto loop = scf::WhileOp::create(b_, word, arith::ConstantIntOp::create(b_, word, 0).getResult());
  loop.getBefore().takeBody(op.getRegion());
  mlir::Block& attempt = loop.getBefore().front();
  const Value expected = attempt.getArgument(0);
  const Value wanted = attempt.back().getOperand(0);
  attempt.back().erase();
  b_.setInsertionPointToEnd(&attempt);
  const Value seen = compare_and_swap(place, expected, wanted);
  scf::ConditionOp::create(b_, arith::CmpIOp::create(b_, arith::CmpIPredicate::ne, seen, expected), seen);
  mlir::Block* again = b_.createBlock(&loop.getAfter(), {}, word, b_.getLoc());
  scf::YieldOp::create(b_, again->getArguments());
}

}  // namespace weft::ir::emit
