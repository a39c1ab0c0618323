#include "native/code_generator.hpp"

#include "native/llvm_errors.hpp"
#include "native/strides.hpp"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>
#include <llvm/Passes/StandardInstrumentations.h>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>

namespace weft::ir::native {
namespace {

// The emitter has already vectorized, unrolled, shared and hoisted, so the standard pipelines would only cost time.
constexpr const char* pass_list =
    "function(lower-expect,simplifycfg,sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,"
    "licm),"
    "instcombine<no-verify-fixpoint>,simplifycfg),constmerge";

void register_x86() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
}

void register_aarch64() {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

/// Functions carry their own features, so one machine serves every Target of a triple.
std::unique_ptr<llvm::TargetMachine> make_target_machine(const llvm::Triple& triple, llvm::StringRef base_cpu) {
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) throw std::runtime_error(error);
  // By default LLVM fuses only the operations whose own flags allow it.
  llvm::TargetOptions options;
  options.UseInitArray = true;
  // A loop of a few instructions takes twice as long if it straddles a cache line.
  if (triple.isX86()) options.LoopAlignment = 32;
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, base_cpu, "", options, llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

struct IdleMachines {
  std::mutex mutex;
  std::multimap<std::string, std::unique_ptr<llvm::TargetMachine>> by_triple;
  std::set<std::string> registered;
};

/// Never destroyed, since a thread may still compile while the process exits.
IdleMachines& idle_machines() {
  static auto* const idle = new IdleMachines;
  return *idle;
}

/// A module this large comes from a generated expression, and LLVM would take minutes over it. Its straight-line
/// functions get the quick instruction selector instead.
void hurry_if_enormous(llvm::Module& module) {
  constexpr unsigned enormous = 20'000;
  std::vector<llvm::Function*> straight;
  unsigned instructions = 0;
  for (llvm::Function& function : module) {
    if (function.size() != 1) continue;
    straight.push_back(&function);
    instructions += function.getInstructionCount();
  }
  if (instructions < enormous) return;
  for (llvm::Function* function : straight) {
    function->addFnAttr(llvm::Attribute::OptimizeNone);
    function->addFnAttr(llvm::Attribute::NoInline);
  }
}

/// Whether addresses scale an index for free, and cores reorder instructions by themselves.
bool is_lean(const llvm::Triple& triple) { return triple.isX86(); }

/// The code generator's passes, without those that cost such a machine more time than they gain.
class LeanPasses : public llvm::legacy::PassManager {
 public:
  explicit LeanPasses(const llvm::Triple& triple) : is_lean_(is_lean(triple)) {}

  void add(llvm::Pass* pass) override {
    constexpr std::array needless{"loop-reduce", "canon-freeze", "machine-scheduler", "post-RA-sched",
                                  "x86-fixup-vector-constants"};
    const llvm::PassInfo* info = llvm::PassRegistry::getPassRegistry()->getPassInfo(pass->getPassID());
    if (is_lean_ && info != nullptr && llvm::is_contained(needless, info->getPassArgument())) {
      delete pass;
    } else {
      PassManager::add(pass);
    }
  }

 private:
  bool is_lean_;
};

struct Optimizer {
  llvm::PassInstrumentationCallbacks callbacks;
  llvm::OptNoneInstrumentation skips_optnone{/*DebugLogging=*/false};
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::ModulePassManager passes;
};

}  // namespace

Architecture architecture_of(const LlvmTarget& machine) {
  constexpr std::array registrations{register_x86, register_aarch64};
  return {machine.triple, machine.base_cpu, registrations.at(static_cast<size_t>(machine.target.architecture()))};
}

CodeGenerator::CodeGenerator(const Architecture& machine) {
  IdleMachines& idle = idle_machines();
  const std::lock_guard lock(idle.mutex);  // also while LLVM registers a target, which no other thread may watch
  if (idle.registered.insert(machine.triple).second) machine.register_target();
  auto kept = idle.by_triple.extract(machine.triple);
  target_machine_ =
      kept ? std::move(kept.mapped()) : make_target_machine(llvm::Triple(machine.triple), machine.base_cpu);
}

CodeGenerator::~CodeGenerator() {
  Fragile<llvm::TargetMachine> used(target_machine_.release());
  if (met_fatal_error()) return;
  IdleMachines& idle = idle_machines();
  const std::lock_guard lock(idle.mutex);
  const std::string triple = used->getTargetTriple().str();
  idle.by_triple.emplace(triple, used.release());
}

std::string CodeGenerator::triple() const { return target_machine_->getTargetTriple().str(); }

std::string CodeGenerator::data_layout() const { return target_machine_->createDataLayout().getStringRepresentation(); }

void CodeGenerator::optimize(llvm::Module& module, const std::string& more_passes) const {
  const Fragile<Optimizer> optimizer(new Optimizer);
  auto& [callbacks, skips_optnone, loops, functions, call_graphs, modules, passes] = *optimizer;
  skips_optnone.registerCallbacks(callbacks);
  llvm::PassBuilder builder(target_machine_.get(), {}, {}, &callbacks);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  if (llvm::Error error = builder.parsePassPipeline(passes, pass_list + more_passes)) {
    throw std::logic_error(llvm::toString(std::move(error)));
  }
  if (is_lean(target_machine_->getTargetTriple()))
    passes.addPass(llvm::createModuleToFunctionPassAdaptor(StepByStrides()));
  passes.run(module, modules);
  hurry_if_enormous(module);
}

std::string CodeGenerator::emit(llvm::Module& module, Product product) const {
  // A TargetMachine never forgets the addresses of the globals in llvm.used, and counts their sections. A later module
  // would get other sections wherever its globals came to lie at those addresses, so such a module gets its own.
  const bool leaves_traces = module.getNamedGlobal("llvm.used") != nullptr;
  const Fragile<llvm::TargetMachine> own(
      leaves_traces ? make_target_machine(target_machine_->getTargetTriple(), target_machine_->getTargetCPU()).release()
                    : nullptr);
  llvm::TargetMachine& machine = own ? *own : *target_machine_;
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  {
    const Fragile<LeanPasses> passes(new LeanPasses(machine.getTargetTriple()));
    const auto kind =
        product == Product::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (machine.addPassesToEmitFile(*passes, stream, nullptr, kind)) {
      throw std::logic_error("the target cannot write this kind of file");
    }
    passes->run(module);
  }
  return std::string(code);
}

}  // namespace weft::ir::native
