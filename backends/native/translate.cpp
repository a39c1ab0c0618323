// From the `llvm` dialect to LLVM's own IR.
#include "native/translate.hpp"
#include "native/code_generator.hpp"
#include "native/llvm_passes.hpp"

#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>

namespace weft::ir::native {

std::unique_ptr<llvm::Module> translate_to_llvm(mlir::ModuleOp module, llvm::LLVMContext& context,
                                                const std::string& name, const CodeGenerator& generator) {
  mlir::registerBuiltinDialectTranslation(*module.getContext());
  mlir::registerLLVMDialectTranslation(*module.getContext());
  // Translation folds sizes and offsets, so it needs the real layout.
  module->setAttr(mlir::LLVM::LLVMDialect::getDataLayoutAttrName(),
                  mlir::StringAttr::get(module.getContext(), generator.data_layout()));
  auto translated = mlir::translateModuleToLLVMIR(module, context, name, /*disableVerification=*/true);
  if (!translated) throw std::logic_error("the module has no translation to LLVM's IR");
  translated->setTargetTriple(llvm::Triple(generator.triple()));
  return translated;
}

void verify_llvm(const llvm::Module& module) {
  constexpr size_t max_length = 2000;
  std::string report;
  llvm::raw_string_ostream stream(report);
  if (llvm::verifyModule(module, &stream)) throw std::logic_error(report.substr(0, max_length));
}

}  // namespace weft::ir::native
