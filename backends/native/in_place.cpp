// What a kernel for calls in place needs of its LLVM module.
#include "native/llvm_passes.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

namespace weft::ir::native {
namespace {

/// The name of the memory space that an access is tagged with: its storage's, perhaps with a suffix that starts with #.
llvm::StringRef space_of(const llvm::MDNode& tag) {
  return llvm::cast<llvm::MDString>(llvm::cast<llvm::MDNode>(tag.getOperand(0))->getOperand(0))->getString();
}

bool may_name(llvm::StringRef space, llvm::StringRef storage) {
  return space.consume_front(storage) && (space.empty() || space.starts_with("#"));
}

}  // namespace

bool allocates_on_heap(const llvm::Module& module, std::span<const std::string> names) {
  const auto may_be_named = [&](const llvm::User* user) {
    const auto& call = llvm::cast<llvm::CallInst>(*user);
    llvm::StringRef name;
    return !llvm::getConstantStringInfo(call.getArgOperand(call.arg_size() - 1), name) ||
           llvm::any_of(names,
                        [&](const std::string& each) { return name == llvm::StringRef(each).split('\0').first; });
  };
  const llvm::Function* const allocate = module.getFunction("weft_rt_allocate");
  return !names.empty() && allocate != nullptr && llvm::any_of(allocate->users(), may_be_named);
}

void let_pairs_alias(llvm::Module& module, const loop::Module& source, std::span<const weft_argument_pair> pairs) {
  const auto is_paired = [&](llvm::StringRef space) {
    return llvm::any_of(pairs, [&](const weft_argument_pair& pair) {
      return may_name(space, source.arguments[pair.input].storage->name) ||
             may_name(space, source.arguments[pair.output].storage->name);
    });
  };
  llvm::MDNode* shared = nullptr;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      llvm::MDNode* const tag = instruction.getMetadata(llvm::LLVMContext::MD_tbaa);
      if (tag == nullptr || !is_paired(space_of(*tag))) continue;
      if (shared == nullptr) shared = tag;
      instruction.setMetadata(llvm::LLVMContext::MD_tbaa, shared);
    }
  }
}

}  // namespace weft::ir::native
