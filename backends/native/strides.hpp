// Strength reduction for the one shape that the emitter makes: the counter of an innermost loop times a stride.
// LLVM's own pass searches among all the ways to write every address, which takes a fifth of a compilation.
#pragma once

#include <llvm/IR/PassManager.h>

namespace weft::ir::native {

/// Gives each such product a counter of its own, which steps by the stride.
struct StepByStrides : llvm::PassInfoMixin<StepByStrides> {
  static llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);
};

}  // namespace weft::ir::native
