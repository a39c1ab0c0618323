#include "native/warm_up.hpp"

#include "native/code_generator.hpp"
#include "native/helper_thread.hpp"
#include "native/llvm_passes.hpp"
#include "runtime/pool.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <atomic>

namespace weft::ir::native {
namespace {

/// for (i = 0; i != count; ++i) vectors[i] = vectors[i] * 3
void add_vector_loop(llvm::Module& module, const Target& target) {
  llvm::IRBuilder<> builder(module.getContext());
  auto* signature = llvm::FunctionType::get(builder.getVoidTy(), {builder.getPtrTy(), builder.getInt64Ty()}, false);
  auto* function = llvm::Function::Create(signature, llvm::Function::ExternalLinkage, "loop", module);
  const auto block = [&] { return llvm::BasicBlock::Create(module.getContext(), "", function); };
  const std::array blocks{block(), block(), block()};
  builder.SetInsertPoint(blocks[0]);
  builder.CreateBr(blocks[1]);
  builder.SetInsertPoint(blocks[1]);
  llvm::PHINode* const i = builder.CreatePHI(builder.getInt64Ty(), 2);
  llvm::Type* const vector = llvm::FixedVectorType::get(builder.getFloatTy(), natural_lanes<float>(target));
  llvm::Value* const address = builder.CreateGEP(vector, function->getArg(0), i);
  builder.CreateStore(builder.CreateFMul(builder.CreateLoad(vector, address), llvm::ConstantFP::get(vector, 3)),
                      address);
  i->addIncoming(builder.getInt64(0), blocks[0]);
  i->addIncoming(builder.CreateAdd(i, builder.getInt64(1)), blocks[1]);
  builder.CreateCondBr(builder.CreateICmpEQ(i->getIncomingValue(1), function->getArg(1)), blocks[2], blocks[1]);
  builder.SetInsertPoint(blocks[2]);
  builder.CreateRetVoid();
}

struct Sample {
  llvm::LLVMContext context;
  llvm::Module module{"warm-up", context};
};

}  // namespace

std::jthread warm_up(const LlvmTarget& machine) {
  static std::atomic_flag is_warm;
  if (is_warm.test_and_set() || weft_rt_threads() < 2) return {};
  return start_helper([machine] {
    const CodeGenerator generator(architecture_of(machine));
    const Fragile<Sample> sample(new Sample);
    sample->module.setTargetTriple(llvm::Triple(generator.triple()));
    sample->module.setDataLayout(generator.data_layout());
    add_vector_loop(sample->module, machine.target);
    annotate_functions(sample->module, machine);
    generator.optimize(sample->module);
    generator.emit(sample->module, Product::object);
  });
}

}  // namespace weft::ir::native
