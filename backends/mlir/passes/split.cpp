// LLVM's time grows with the square of a function's size, so a large function is cut into pieces of bounded size.
// The second arm of a branch that holds loops is a piece too. It is most often the copy for edges or for small
// sizes, which then takes no registers from the first, and can be compiled beside it.
//
// A piece is a run of operations from one block, as a function of the frame and of a record. Every value that one
// function computes and another uses has a slot in that record. A piece returns 1 to make its caller stop.
#include <weft/kernel_abi.h>
#include "mlir/options.hpp"
#include "mlir/passes/function_builder.hpp"
#include "mlir/passes/passes.hpp"

#include <mlir/Interfaces/DataLayoutInterfaces.h>

namespace weft::ir::emit {
namespace {

using mlir::Block;
using mlir::Operation;
using mlir::Value;

// Sizes count operations. A loop's body may be hot, and a cut costs it its registers, so it may be much larger.
constexpr size_t max_block_size = 1500;
constexpr size_t max_loop_body_size = 8000;
constexpr size_t piece_size = 500;
constexpr size_t least_alternative_size = 60;  // a call would be a fair part of the time of a smaller one

constexpr int64_t max_record_bytes_on_stack = 32 << 10;
constexpr unsigned slot_alignment = 8;

bool is_address(Value value) { return mlir::isa<LLVM::LLVMPointerType, mlir::MemRefType>(value.getType()); }

Operation* function_of(Block* block) { return block->getParent()->getParentOfType<mlir::FunctionOpInterface>(); }
Block& entry_of(Operation* function) { return function->getRegion(0).front(); }

int loop_depth(Block* block) {
  int depth = 0;
  for (Operation* op = block->getParentOp(); op != nullptr; op = op->getParentOp()) {
    depth += mlir::isa<mlir::scf::ForOp, mlir::scf::WhileOp>(op) ? 1 : 0;
  }
  return depth;
}

size_t size_of(Operation& op) {
  size_t size = 0;
  op.walk([&](Operation* inner) {
    const bool is_free = mlir::isa<mlir::UnrealizedConversionCastOp, LLVM::AllocaOp>(inner) ||
                         inner->hasTrait<mlir::OpTrait::ConstantLike>();
    size += is_free ? 0 : 1;
  });
  return size;
}

size_t size_of(Block& block) {
  size_t size = 0;
  for (Operation& op : block) size += size_of(op);
  return size;
}

/// Whether nothing outside `function` can reach the memory: the address is used only there, and is never stored.
bool stays_within(Value address, Operation* function) {
  return llvm::all_of(address.getUses(), [&](mlir::OpOperand& use) {
    Operation* user = use.getOwner();
    if (function_of(user->getBlock()) != function) return false;
    if (mlir::isa<LLVM::GEPOp, mlir::UnrealizedConversionCastOp>(user))
      return stays_within(user->getResult(0), function);
    if (mlir::isa<LLVM::StoreOp>(user)) return use.getOperandNumber() != 0;
    return !mlir::isPure(user) && user->getNumRegions() == 0;
  });
}

/// Whether a memref is of stack memory outside `region` that may live in registers, which a call would prevent.
bool is_outer_register_tile(Value memref, mlir::Region& region) {
  Operation* source = memref.getDefiningOp();
  while (mlir::isa_and_nonnull<LLVM::GEPOp, mlir::UnrealizedConversionCastOp>(source)) {
    source = source->getOperand(0).getDefiningOp();
  }
  auto alloca = mlir::dyn_cast_or_null<LLVM::AllocaOp>(source);
  return alloca && !region.isAncestor(alloca->getParentRegion()) &&
         mlir::DataLayout().getTypeSize(alloca.getElemType()) <= max_register_bytes + 2 * WEFT_PADDING_BYTES;
}

bool has_separable_alternative(mlir::scf::IfOp branch) {
  mlir::Region& arm = branch.getElseRegion();
  if (branch.getNumResults() != 0 || arm.empty() ||
      size_of(branch.getThenRegion().front()) < least_alternative_size / 2 ||
      size_of(arm.front()) < least_alternative_size) {
    return false;
  }
  bool has_loop = false;
  branch.walk([&](mlir::scf::ForOp) { has_loop = true; });
  bool shares_registers = false;
  arm.walk([&](Operation* op) {
    for (const Value operand : op->getOperands()) {
      shares_registers |= mlir::isa<mlir::MemRefType>(operand.getType()) && is_outer_register_tile(operand, arm);
    }
  });
  return has_loop && !shares_registers;
}

class Splitter {
 public:
  Splitter(FunctionBuilder& builder, Operation* function) : b_(builder), function_(function) {}

  void run() {
    function_->walk([&](mlir::scf::IfOp branch) {
      if (has_separable_alternative(branch)) alternatives_.insert(branch.elseBlock());
    });
    if (size_of(*function_) <= max_block_size && alternatives_.empty()) return;
    b_.setLoc(function_->getLoc());
    b_.setInsertionPointToStart(&entry_of(function_));
    record_ = LLVM::UndefOp::create(b_, b_.pointer());  // until its size is known
    hoist_allocas();
    split(entry_of(function_));
    for (Operation* piece : pieces_) connect(piece);
    connect(function_);
    make_record();
  }

 private:
  /// Stack memory belongs to the whole function, until one piece proves to be its only user.
  void hoist_allocas() {
    llvm::SmallVector<LLVM::AllocaOp> allocas;
    function_->walk([&](LLVM::AllocaOp alloca) { allocas.push_back(alloca); });
    for (LLVM::AllocaOp alloca : allocas) {
      alloca_depths_[alloca] = loop_depth(alloca->getBlock());
      alloca->moveAfter(record_);
      b_.setInsertionPoint(record_);
      alloca.getArraySizeMutable().set(b_.clone(*alloca.getArraySize().getDefiningOp())->getResult(0));
    }
  }

  bool must_stay(Operation& op) const { return &op == record_ || mlir::isa<LLVM::AllocaOp>(op); }

  /// Inner blocks come first. Pieces are made from the end, so that each can take in what only it uses.
  void split(Block& block) {
    llvm::SmallVector<Block*> inner;
    for (Operation& op : block) {
      for (mlir::Region& region : op.getRegions()) llvm::append_range(inner, llvm::make_pointer_range(region));
    }
    for (Block* one : llvm::reverse(inner)) split(*one);

    const int depth = loop_depth(&block);
    const bool is_large = size_of(block) > (depth == 0 ? max_block_size : max_loop_body_size);
    if (!is_large && !alternatives_.contains(&block)) return;
    for (Operation* end = block.getTerminator(); end->getPrevNode() != nullptr && !must_stay(*end->getPrevNode());) {
      end = cut_piece_before(end, depth, is_large ? piece_size : SIZE_MAX);
    }
  }

  /// Returns the first operation of what calls the piece.
  Operation* cut_piece_before(Operation* end, int depth, size_t wanted_size) {
    b_.setInsertionPoint(end);
    LLVM::LLVMFuncOp piece = b_.add_function("piece", {b_.pointer(), b_.pointer()});
    Block& body = entry_of(piece);
    for (size_t size = 0; size < wanted_size && end->getPrevNode() != nullptr && !must_stay(*end->getPrevNode());) {
      size += size_of(*end->getPrevNode());
      end->getPrevNode()->moveBefore(&body.front());
    }
    take_private_operands(piece, depth);
    pieces_.push_back(piece);

    const Value frame = b_.frame();
    auto call = LLVM::CallOp::create(b_, piece, mlir::ValueRange{frame, record_.getResult()});
    calls_[piece] = call;
    b_.unwind_on_failure(call.getResult());
    return frame.getDefiningOp();
  }

  /// The emitter hoists all that it can. What only this piece uses moves back, so that it needs no slot.
  void take_private_operands(Operation* piece, int depth) {
    llvm::SmallVector<Value> pending;
    piece->walk([&](Operation* op) { llvm::append_range(pending, op->getOperands()); });
    const auto is_inside = [&](Operation* op) { return function_of(op->getBlock()) == piece; };
    for (size_t taken = 0; !pending.empty();) {
      const Value value = pending.pop_back_val();
      Operation* source = value.getDefiningOp();
      if (source == nullptr || source->getNumRegions() != 0 || function_of(source->getBlock()) != function_) continue;
      if (mlir::isa<LLVM::AllocaOp>(source)) {
        // Inside a further loop, the contents would have to last from one call of the piece to the next.
        if (alloca_depths_[source] < depth || !stays_within(value, piece)) continue;
      } else {
        // Addresses come in any case, or memory that could be registers would be left behind.
        const bool has_room = taken < 2 * piece_size || is_address(value);
        if (!has_room || is_remade(value) || !mlir::isPure(source) || !llvm::all_of(source->getUsers(), is_inside))
          continue;
      }
      source->moveBefore(&entry_of(piece).front());
      llvm::append_range(pending, source->getOperands());
      ++taken;
    }
  }

  Value record_in(Operation* function) {
    return function == function_ ? Value(record_) : entry_of(function).getArgument(1);
  }

  Value slot_at(int64_t offset) {
    const Value record = record_in(function_of(b_.getBlock()));
    return LLVM::GEPOp::create(b_, b_.pointer(), b_.getI8Type(), record, b_.constant(b_.getI64Type(), offset));
  }

  /// The first time, also stores the value there as soon as it is computed.
  int64_t slot_of(Value value) {
    const auto [slot, is_new] = slots_.try_emplace(value, record_bytes_);
    if (!is_new) return slot->second;
    const auto bytes = static_cast<int64_t>(mlir::DataLayout().getTypeSize(b_.lowered(value.getType())));
    record_bytes_ += static_cast<int64_t>(llvm::alignTo(bytes, slot_alignment));
    const mlir::OpBuilder::InsertionGuard guard(b_);
    b_.setInsertionPointAfterValue(value);
    if (value.getParentBlock() == record_->getBlock() && !value.getDefiningOp()) b_.setInsertionPointAfter(record_);
    const Value address = slot_at(slot->second);
    LLVM::StoreOp::create(b_, b_.lowered(value), address, slot_alignment);
    return slot->second;
  }

  /// Brings another function's value to `function`, outside its loops unless a piece inside them computes it.
  Value fetch(Value value, Operation* function, Operation* first_user) {
    b_.setInsertionPoint(entry_of(function).findAncestorOpInBlock(*first_user));
    if (value == record_) return record_in(function);
    if (is_remade(value)) return b_.clone(*value.getDefiningOp())->getResult(0);
    Operation* call = calls_.lookup(function_of(value.getParentBlock()));
    if (call != nullptr && function_of(call->getBlock()) == function) b_.setInsertionPointAfter(call);
    const Value address = slot_at(slot_of(value));
    return b_.cast(LLVM::LoadOp::create(b_, b_.lowered(value.getType()), address, slot_alignment), value.getType());
  }

  void connect(Operation* function) {
    llvm::SmallVector<Operation*> ops;
    function->walk<mlir::WalkOrder::PreOrder>([&](Operation* op) { ops.push_back(op); });
    llvm::DenseMap<Value, Value> fetched;
    for (Operation* op : ops) {
      for (mlir::OpOperand& operand : op->getOpOperands()) {
        if (function_of(operand.get().getParentBlock()) == function) continue;
        Value& local = fetched[operand.get()];
        if (!local) local = fetch(operand.get(), function, op);
        operand.set(local);
      }
      auto call = mlir::dyn_cast<mlir::func::CallOp>(op);
      const std::string_view callee = call && function != function_ ? call.getCallee() : "";
      if (callee == unwind_marker || callee == finish_marker) call.setCallee(b_.marker(stop_marker).getName());
    }
  }

  void make_record() {
    b_.setInsertionPoint(record_);
    Value memory;
    if (record_bytes_ <= max_record_bytes_on_stack) {
      memory = b_.reserve(LLVM::LLVMArrayType::get(b_.getI64Type(), record_bytes_ / slot_alignment));
    } else {
      // One element, with the empty name that a zero byte spells.
      const Value name = b_.reserve(b_.getI8Type());
      LLVM::StoreOp::create(b_, b_.constant(b_.getI8Type(), 0), name);
      memory =
          b_.call_runtime("weft_rt_allocate", b_.pointer(),
                          {b_.constant(b_.getI64Type(), record_bytes_), b_.constant(b_.getI32Type(), 0), name, name});
      b_.unwind_on_failure(memory);
    }
    record_.replaceAllUsesWith(memory);
    record_.erase();
  }

  FunctionBuilder& b_;
  Operation* function_;
  LLVM::UndefOp record_;
  int64_t record_bytes_ = 0;
  llvm::DenseSet<Block*> alternatives_;
  llvm::SmallVector<Operation*> pieces_;
  llvm::DenseMap<Operation*, Operation*> calls_;  // of each piece
  llvm::DenseMap<Operation*, int> alloca_depths_;
  llvm::DenseMap<Value, int64_t> slots_;
};

}  // namespace

void split_large_functions(mlir::ModuleOp module) {
  FunctionBuilder builder(module);
  for (mlir::FunctionOpInterface function : llvm::to_vector(module.getOps<mlir::FunctionOpInterface>())) {
    if (!function.isExternal()) Splitter(builder, function).run();
  }
}

}  // namespace weft::ir::emit
