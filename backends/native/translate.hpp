// From MLIR's `llvm` dialect to LLVM's own IR.
#pragma once

#include "native/code_generator.hpp"

#include <mlir/IR/BuiltinOps.h>

namespace weft::ir::native {

std::unique_ptr<llvm::Module> translate_to_llvm(mlir::ModuleOp module, llvm::LLVMContext& context,
                                                const std::string& name, const CodeGenerator& generator);

}  // namespace weft::ir::native
