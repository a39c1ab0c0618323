#include "native/strides.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

namespace weft::ir::native {
namespace {

using namespace llvm::PatternMatch;

constexpr size_t max_counters = 4;  // each takes a register

/// What `user` multiplies the counter by, if the loop does not change that. Else null.
llvm::Value* stride_in(llvm::User* user, llvm::PHINode& counter, const llvm::Loop& loop) {
  llvm::Value* stride = nullptr;
  const llvm::APInt* shift = nullptr;
  if (!loop.contains(llvm::cast<llvm::Instruction>(user))) return nullptr;
  if (match(user, m_Shl(m_Specific(&counter), m_APInt(shift)))) {
    return llvm::ConstantInt::get(counter.getType(), llvm::APInt(shift->getBitWidth(), 1).shl(*shift));
  }
  return match(user, m_c_Mul(m_Specific(&counter), m_Value(stride))) && loop.isLoopInvariant(stride) ? stride : nullptr;
}

void step_by_strides(llvm::PHINode& counter, const llvm::Loop& loop) {
  llvm::BasicBlock* const before = loop.getLoopPredecessor();
  llvm::BasicBlock* const latch = loop.getLoopLatch();
  if (before == nullptr || latch == nullptr || counter.getNumIncomingValues() != 2 ||
      !counter.getType()->isIntegerTy(64) ||
      !match(counter.getIncomingValueForBlock(latch), m_Add(m_Specific(&counter), m_One()))) {
    return;
  }
  size_t counters = 0;
  for (llvm::User* user : llvm::SmallSetVector<llvm::User*, 8>(counter.user_begin(), counter.user_end())) {
    llvm::Value* const stride = stride_in(user, counter, loop);
    if (stride == nullptr || ++counters > max_counters) continue;
    llvm::IRBuilder<> builder(&counter);
    llvm::PHINode* const product = builder.CreatePHI(counter.getType(), 2);
    builder.SetInsertPoint(before->getTerminator());
    llvm::Value* const first = counter.getIncomingValueForBlock(before);
    product->addIncoming(match(first, m_Zero()) ? first : builder.CreateMul(first, stride), before);
    builder.SetInsertPoint(llvm::cast<llvm::Instruction>(counter.getIncomingValueForBlock(latch)));
    product->addIncoming(builder.CreateAdd(product, stride), latch);
    user->replaceAllUsesWith(product);
    llvm::cast<llvm::Instruction>(user)->eraseFromParent();
  }
}

}  // namespace

llvm::PreservedAnalyses StepByStrides::run(llvm::Function& function, llvm::FunctionAnalysisManager& analyses) {
  for (const llvm::Loop* loop : analyses.getResult<llvm::LoopAnalysis>(function).getLoopsInPreorder()) {
    if (!loop->isInnermost()) continue;
    for (llvm::PHINode* counter : llvm::to_vector(llvm::make_pointer_range(loop->getHeader()->phis()))) {
      step_by_strides(*counter, *loop);
    }
  }
  return llvm::PreservedAnalyses::allInSet<llvm::CFGAnalyses>();
}

}  // namespace weft::ir::native
