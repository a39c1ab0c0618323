#include "driver/generate.hpp"

#include "driver/mlir_context.hpp"
#include "loop/support/files.hpp"
#include "loop/support/guard.hpp"
#include "mlir/emit.hpp"
#include "mlir/passes/passes.hpp"
#include "native/code_generator.hpp"
#include "native/llvm_errors.hpp"
#include "native/llvm_passes.hpp"
#include "native/pieces.hpp"
#include "native/translate.hpp"

#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <mlir/IR/Diagnostics.h>
#include <mlir/IR/Verifier.h>

namespace weft::ir::driver {

using namespace native;

namespace {

using namespace emit;

struct MlirPass {
  const char* name;
  void (*run)(mlir::ModuleOp);
};
constexpr std::array mlir_passes{
    MlirPass{"lower-affine", lower_affine},       MlirPass{"outline", outline_closures},
    MlirPass{"split", split_large_functions},     MlirPass{"lower-control-flow", lower_control_flow},
    MlirPass{"convert-to-llvm", convert_to_llvm},
};

std::string text_of(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream);
  return text + "\n";
}

std::string text_of(const llvm::Module& module) {
  std::string text;
  llvm::raw_string_ostream(text) << module;
  return text;
}

/// No C symbol has a dot, so this is no extern's name.
std::string kernel_name(const Variant& variant) {
  return plain_name(variant.module.name) + "." + plain_name(variant.machine.target.name());
}

/// Owns everything of MLIR's and LLVM's that one compilation makes, and hears their complaints.
class Compilation {
 public:
  Compilation(const LlvmTarget& machine, const Options& options, Dump& dump) : options_(options), dump_(dump) {
    note_errors_in(complaints_, llvm_context_);
    pass("set-up", [&] { generator_.emplace(architecture_of(machine)); });
  }

  std::string mlir_text(const Variant& variant) {
    emit_mlir(variant, variant.module, kernel_name(variant));
    return text_of(*mlir_module_);
  }

  std::string kernels_text(const Variant& variant) {
    emit_mlir(variant, variant.module, kernel_name(variant));
    compile_gpu_kernels(*variant.machine.accelerator, true);
    std::string text = codes_.empty() ? "" : codes_.front().heading;
    for (const KernelCode& code : codes_) text += code.listing;
    return text;
  }

  int32_t needs_of_kernels(const Variant& variant) {
    emit_mlir(variant, variant.module, kernel_name(variant));
    compile_gpu_kernels(*variant.machine.accelerator, false);
    int32_t needs = 0;
    for (const KernelCode& code : codes_) needs |= code.needs;
    return needs;
  }

  /// Adds a kernel and its weft_pipeline_info to the LLVM module.
  void add(const Variant& variant, const std::string& info) {
    const std::string kernel = kernel_name(variant);
    const std::string table = info + ".in_place";
    bool runs_in_place = variant.in_place && variant.in_place->module && add_second_kernel(variant, table);
    make_kernel(variant, variant.module, kernel);
    pass("translate", [&] {
      if (variant.in_place && !variant.in_place->module) runs_in_place = offer_in_place(variant, kernel, table);
      llvm::Constant* gpu_program = program_ ? add_gpu_program(*spare_module_, variant, *program_, codes_) : nullptr;
      add_pipeline_info(*spare_module_, info, kernel, variant, options_, gpu_program, runs_in_place ? table : "");
      link_kernel();
      if (runs_in_place) llvm_module_->getGlobalVariable(table)->setLinkage(llvm::GlobalValue::PrivateLinkage);
    });
  }

  void export_library(std::span<const Variant> variants, std::span<const std::string> infos) {
    pass("export", [&] { add_exports(*llvm_module_, variants, infos); });
  }

  std::string finish(Product product) {
    if (dump_.is_on()) dump_.write("translate.ll", text_of(*llvm_module_));
    pass("translate", [&] { verify_llvm(*llvm_module_); });
    pass("optimize", [&] {
      generator_->optimize(*llvm_module_);
      if (verifies_each_pass()) verify_llvm(*llvm_module_);
    });
    if (dump_.is_on()) dump_.write("optimize.ll", text_of(*llvm_module_));
    if (product == Product::llvm) return text_of(*llvm_module_);
    std::string code;
    pass("codegen", [&] {
      if (dump_.is_on()) {
        spare_module_ = llvm::CloneModule(*llvm_module_);
        dump_.write("codegen.s", generator_->emit(*spare_module_, Product::assembly));
      }
      code = generator_->emit(*llvm_module_, product);
    });
    return code;
  }

  std::vector<std::string> finish_in_pieces(const LlvmTarget& machine) {
    if (dump_.is_on() || verifies_each_pass()) return {finish(Product::object)};
    pass("translate", [&] { verify_llvm(*llvm_module_); });
    std::vector<std::string> objects;
    pass("codegen", [&] { objects = compile_in_pieces(*llvm_module_, *generator_, architecture_of(machine)); });
    for (const std::string& object : objects) mlir_context_.keep_after(object.size());
    return objects;
  }

 private:
  void pass(std::string_view name, const std::function<void()>& work) {
    try {
      work();
    } catch (...) {
      if (complaints_.empty()) rethrow_from_pass(name);
    }
    if (!complaints_.empty()) throw PassFault(name, complaints_);
  }

  void hear(mlir::Diagnostic& diagnostic) {
    if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error || !complaints_.empty()) return;
    llvm::raw_string_ostream stream(complaints_);
    stream << diagnostic << " at " << diagnostic.getLocation();
    for (const mlir::Diagnostic& note : diagnostic.getNotes()) stream << "\n" << note.str().substr(0, max_note_length);
  }

  void verify_mlir() {
    if (mlir::failed(mlir::verify(*mlir_module_))) throw std::logic_error("MLIR's verifier refuses the module");
  }

  void emit_mlir(const Variant& variant, const loop::Module& module, const std::string& kernel) {
    const Accelerator* accelerator = variant.machine.accelerator;
    const emit::EmitOptions how{kernel, options_.checked, variant.machine.target,
                                accelerator != nullptr ? &accelerator->traits : nullptr, variant.guards_externs};
    pass("emit", [&] {
      if (how.device != nullptr) program_ = std::make_unique<loop::DeviceProgram>(module, *how.device);
      mlir_module_ = emit::emit_module(*mlir_context_, module, how, program_.get());
      if (dumps_mlir()) dump_.write("emit.mlir", text_of(*mlir_module_));
      verify_mlir();
    });
  }

  void compile_gpu_kernels(const Accelerator& accelerator, bool with_listings) {
    codes_.clear();
    mlir::Operation* kernels = mlir_module_->lookupSymbol(emit::kernels_symbol);
    if (kernels == nullptr) return;
    for (mlir::Operation& kernel : kernels->getRegion(0).front()) {
      pass(accelerator.extension,
           [&] { codes_.push_back(accelerator.compile(&kernel, llvm_context_, with_listings)); });
      const std::string& symbol = program_->kernels[codes_.size() - 1].symbol;
      if (dump_.is_on()) dump_.write(symbol + "." + accelerator.extension, codes_.back().bytes);
    }
  }

  void run(const MlirPass& step) {
    pass(step.name, [&] {
      step.run(*mlir_module_);
      if (dumps_mlir()) dump_.write(std::string(step.name) + ".mlir", text_of(*mlir_module_));
      if (verifies_each_pass()) verify_mlir();
    });
  }

  /// A dump has one file for each pass, so a second kernel shows only from LLVM's IR on.
  bool dumps_mlir() const { return dump_.is_on() && !is_second_kernel_; }

  /// Leaves it in the spare module.
  void make_kernel(const Variant& variant, const loop::Module& module, const std::string& kernel) {
    emit_mlir(variant, module, kernel);
    if (program_) {
      compile_gpu_kernels(*variant.machine.accelerator, false);
      run({"lower-launches", lower_launches});
    }
    for (const MlirPass& step : mlir_passes) run(step);
    pass("translate", [&] {
      spare_module_ = translate_to_llvm(*mlir_module_, llvm_context_, plain_name(module.name), *generator_);
      resolve_markers(*spare_module_);
      annotate_functions(*spare_module_, variant.machine);
    });
  }

  /// Adds a weft_in_place for the kernel in the spare module, unless it turns out to allocate after it has written.
  bool offer_in_place(const Variant& variant, const std::string& kernel, const std::string& table) {
    if (allocates_on_heap(*spare_module_, variant.in_place->late_allocations)) return false;
    let_pairs_alias(*spare_module_, variant.module, variant.in_place->pairs);
    add_in_place(*spare_module_, table, kernel, *variant.in_place);
    return true;
  }

  bool add_second_kernel(const Variant& variant, const std::string& table) {
    const std::string kernel = kernel_name(variant) + ".in_place";
    is_second_kernel_ = true;
    make_kernel(variant, *variant.in_place->module, kernel);
    is_second_kernel_ = false;
    bool is_added = false;
    pass("translate", [&] {
      is_added = offer_in_place(variant, kernel, table);
      if (is_added) link_kernel();
    });
    return is_added;
  }

  void link_kernel() {
    if (!llvm_module_) {
      llvm_module_ = std::move(spare_module_);
    } else if (llvm::Linker::linkModules(*llvm_module_, std::move(spare_module_))) {
      throw std::logic_error("the variants do not link");
    }
  }

  static constexpr size_t max_note_length = 2000;

  const Options& options_;
  Dump& dump_;
  std::string complaints_;
  bool is_second_kernel_ = false;
  std::optional<CodeGenerator> generator_;
  std::unique_ptr<loop::DeviceProgram> program_;  // of the variant that is being added, if it is for a GPU
  std::vector<KernelCode> codes_;
  BorrowedContext mlir_context_;
  mlir::ScopedDiagnosticHandler listening_{&*mlir_context_, [this](mlir::Diagnostic& diagnostic) { hear(diagnostic); }};
  mlir::OwningOpRef<mlir::ModuleOp> mlir_module_;
  llvm::LLVMContext llvm_context_;
  std::unique_ptr<llvm::Module> llvm_module_;
  std::unique_ptr<llvm::Module> spare_module_;
};

}  // namespace

std::vector<std::string> generate_for_jit(const Variant& variant, const Options& options, Dump& dump) {
  const CatchFatalErrors catching;
  const Fragile<Compilation> compilation(new Compilation(variant.machine, options, dump));
  compilation->add(variant, std::string(info_symbol));
  return compilation->finish_in_pieces(variant.machine);
}

std::string generate(const Variant& variant, const Options& options, Product product, Dump& dump) {
  const CatchFatalErrors catching;
  const Fragile<Compilation> compilation(new Compilation(variant.machine, options, dump));
  if (product == Product::mlir) return compilation->mlir_text(variant);
  if (product == Product::assembly && variant.machine.accelerator != nullptr) return compilation->kernels_text(variant);
  compilation->add(variant, std::string(info_symbol));
  return compilation->finish(product);
}

int32_t needs_of_kernels(const Variant& variant, const Options& options, Dump& dump) {
  const CatchFatalErrors catching;
  const Fragile<Compilation> compilation(new Compilation(variant.machine, options, dump));
  return compilation->needs_of_kernels(variant);
}

std::string generate_library(std::span<const Variant> variants, const Options& options, Dump& dump) {
  const CatchFatalErrors catching;
  const Fragile<Compilation> compilation(new Compilation(variants.front().machine, options, dump));
  std::vector<std::string> infos;
  for (const Variant& variant : variants) {
    infos.push_back(kernel_name(variant) + ".info");
    compilation->add(variant, infos.back());
  }
  compilation->export_library(variants, infos);
  return compilation->finish(Product::object);
}

}  // namespace weft::ir::driver
