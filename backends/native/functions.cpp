// Finishing the generated functions, now that each closure is one.
#include "mlir/markers.hpp"
#include "native/llvm_passes.hpp"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

namespace weft::ir::native {
namespace {

llvm::Value* frame_of(llvm::CallInst& call) { return call.getFunction()->getArg(0); }

/// Calls `replace` on each call of a marker, and then removes the marker. It returns the call's value, if it has one.
void resolve(llvm::Module& module, llvm::StringRef name, llvm::function_ref<llvm::Value*(llvm::CallInst&)> replace) {
  llvm::Function* marker = module.getFunction(name);
  if (marker == nullptr) return;
  while (!marker->use_empty()) {
    auto& call = llvm::cast<llvm::CallInst>(*marker->user_back());
    if (llvm::Value* value = replace(call)) call.replaceAllUsesWith(value);
    call.eraseFromParent();
  }
  marker->eraseFromParent();
}

/// Ends the block before `call`, which is left with what follows it where nothing reaches them.
llvm::BasicBlock* cut_before(llvm::CallInst& call) {
  llvm::BasicBlock* block = call.getParent();
  block->splitBasicBlock(&call);
  block->getTerminator()->eraseFromParent();
  return block;
}

llvm::Value* return_at(llvm::CallInst& call, uint32_t result) {
  llvm::IRBuilder<> builder(cut_before(call));
  builder.CreateRet(builder.getInt32(result));
  return nullptr;
}

/// A function's failures share one way out.
llvm::BasicBlock* add_unwind_block(llvm::Function& function) {
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(function.getContext(), "unwind", &function));
  const llvm::FunctionCallee unwind =
      function.getParent()->getOrInsertFunction("weft_rt_unwind", builder.getInt32Ty(), builder.getPtrTy());
  builder.CreateRet(builder.CreateCall(unwind, function.getArg(0)));
  return builder.GetInsertBlock();
}

void hoist_allocas(llvm::Function& function) {
  llvm::BasicBlock& entry = function.getEntryBlock();
  for (llvm::BasicBlock& block : llvm::drop_begin(function)) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(block)) {
      if (llvm::isa<llvm::AllocaInst>(instruction)) instruction.moveBefore(entry.begin());
    }
  }
}

/// Whether all that a function does is check its arguments and hand loops to other threads. Beside what that takes,
/// its own speed is nothing.
bool only_starts_threads(const llvm::Function& function) {
  const llvm::Function* start = function.getParent()->getFunction("weft_rt_parallel_for");
  const auto is_here = [&](const llvm::User* user) {
    return llvm::cast<llvm::Instruction>(user)->getFunction() == &function;
  };
  if (start == nullptr || llvm::none_of(start->users(), is_here)) return false;
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
  llvm::FindFunctionBackedges(function, back_edges);
  return back_edges.empty() && llvm::none_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
           return instruction.getType()->isVectorTy();
         });
}

void annotate_definition(llvm::Function& function, const LlvmTarget& machine) {
  if (only_starts_threads(function)) {
    function.addFnAttr(llvm::Attribute::OptimizeNone);
    function.addFnAttr(llvm::Attribute::NoInline);
  }
  function.setLinkage(llvm::GlobalValue::InternalLinkage);
  function.setUWTableKind(llvm::UWTableKind::Async);
  function.addFnAttr("target-cpu", machine.base_cpu);
  function.addFnAttr("tune-cpu", machine.tune_cpu);
  function.addFnAttr("target-features", machine.features);
  // The schedule has chosen the width. Tuned for some CPUs, LLVM would halve it.
  if (machine.target.vector_bytes() == 64) function.addFnAttr("prefer-vector-width", "512");
  // A large frame must not step over the stack's guard page.
  function.addFnAttr("probe-stack", "inline-asm");
}

void annotate_declaration(llvm::Function& function) {
  const std::string_view name = function.getName();
  // An extern named "abs" need not be the C library's.
  function.addFnAttr(llvm::Attribute::NoBuiltin);
  if (name == "weft_rt_unwind" || name == "weft_rt_fail") function.addFnAttr(llvm::Attribute::Cold);
  if (name == "weft_rt_allocate") {
    function.addRetAttr(llvm::Attribute::NoAlias);
    function.addRetAttr(llvm::Attribute::getWithAlignment(function.getContext(), llvm::Align(64)));
  }
}

}  // namespace

void resolve_markers(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) hoist_allocas(function);
  }
  resolve(module, emit::frame_marker, frame_of);
  resolve(module, emit::done_marker, [](llvm::CallInst& call) { return llvm::ConstantInt::get(call.getType(), 0); });
  resolve(module, emit::finish_marker, [](llvm::CallInst& call) { return return_at(call, 0); });
  resolve(module, emit::stop_marker, [](llvm::CallInst& call) { return return_at(call, 1); });
  llvm::DenseMap<llvm::Function*, llvm::BasicBlock*> unwind_blocks;
  resolve(module, emit::unwind_marker, [&](llvm::CallInst& call) {
    llvm::BasicBlock*& unwind = unwind_blocks[call.getFunction()];
    if (unwind == nullptr) unwind = add_unwind_block(*call.getFunction());
    llvm::IRBuilder<>(cut_before(call)).CreateBr(unwind);
    return nullptr;
  });
}

void annotate_functions(llvm::Module& module, const LlvmTarget& machine) {
  for (llvm::Function& function : module) {
    if (function.isIntrinsic()) continue;
    function.setDoesNotThrow();
    if (function.isDeclaration()) {
      annotate_declaration(function);
    } else {
      annotate_definition(function, machine);
    }
  }
}

}  // namespace weft::ir::native
