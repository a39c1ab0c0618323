// The tables and the C functions through which the outside reaches a kernel. They mirror the runtime's headers.
#include <weft/loop.hpp>
#include <weft/loop/conventions.hpp>
#include <weft/loop/memo_calls.hpp>
#include "loop/gpu/kernel.hpp"
#include "native/llvm_passes.hpp"
#include "runtime/device_abi.h"
#include "runtime/float_control.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace weft::ir::native {
namespace {

using llvm::Constant;
using llvm::GlobalValue;

// Of destructors. A user's may call the pipeline, and the runtime's own has 101.
constexpr int default_priority = 65535;
constexpr int after_users_destructors = 102;

using llvm::Value;

class Tables {
 public:
  explicit Tables(llvm::Module& module) : module_(module), builder_(module.getContext()) {}

  llvm::GlobalVariable* global(Constant* value, const llvm::Twine& name = "weft.table") {
    return new llvm::GlobalVariable(module_, value->getType(), true, GlobalValue::PrivateLinkage, value, name);
  }
  Constant* text(llvm::StringRef text) { return builder_.CreateGlobalString(text, "weft.text", 0, &module_); }
  Constant* i32(int64_t value) { return builder_.getInt32(static_cast<uint32_t>(value)); }
  static Constant* record(llvm::ArrayRef<Constant*> fields) { return llvm::ConstantStruct::getAnon(fields); }
  /// Records of one type lie in a structure as they would in an array.
  Constant* list(llvm::ArrayRef<Constant*> records) {
    return global(llvm::ConstantStruct::getAnon(module_.getContext(), records));
  }

  /// An array of weft_argument_info.
  Constant* arguments(const loop::Module& source) {
    std::vector<Constant*> records;
    for (const auto& [name, role, type, rank, any_stride, interleaved] : argument_infos(source)) {
      records.push_back(record({text(name), i32(role), i32(type), i32(rank), i32(any_stride), i32(interleaved)}));
    }
    return list(records);
  }

 protected:
  llvm::Module& module_;
  llvm::IRBuilder<> builder_;
};

class GpuTables : Tables {
 public:
  GpuTables(llvm::Module& module, const loop::DeviceProgram& program) : Tables(module), program_(program) {}

  Constant* add(const Variant& variant, std::span<const KernelCode> codes) {
    std::vector<Constant*> uses, kernels, constants;
    for (const loop::Argument& argument : variant.module.arguments) {
      uses.push_back(builder_.getInt8(use_of(argument.storage, variant.overwrites_outputs)));
    }
    for (const loop::GpuKernel& one : program_.kernels) kernels.push_back(kernel(one, codes[kernels.size()]));
    for (const loop::Constant& constant : program_.constants) {
      const int size = size_of(constant.storage->type);
      constants.push_back(record({data({reinterpret_cast<const char*>(constant.bytes->data()), constant.bytes->size()}),
                                  builder_.getInt64(constant.bytes->size() / size), builder_.getInt64(size)}));
    }
    llvm::GlobalVariable* loaded = global(llvm::ConstantPointerNull::get(builder_.getPtrTy()));
    loaded->setConstant(false);
    auto device = module_.getOrInsertFunction(variant.machine.accelerator->device_function, builder_.getPtrTy());
    return global(record({llvm::cast<Constant>(device.getCallee()), list(uses), list(kernels), i32(std::ssize(kernels)),
                          list(constants), i32(std::ssize(constants)), loaded}));
  }

 private:
  Constant* data(llvm::StringRef bytes) {
    llvm::GlobalVariable* array = global(llvm::ConstantDataArray::getString(module_.getContext(), bytes));
    array->setAlignment(llvm::Align(sizeof(uint64_t)));
    return array;
  }

  int use_of(const loop::StoragePtr& storage, bool overwrites_outputs) const {
    if (!storage) return 0;
    return (program_.is_used_by_host(storage) ? WEFT_USED_BY_HOST : 0) |
           (program_.is_mirrored(storage) ? WEFT_USED_BY_DEVICE : 0) |
           (overwrites_outputs && storage->kind == loop::Storage::Kind::output ? WEFT_OVERWRITTEN : 0);
  }

  Constant* kernel(const loop::GpuKernel& kernel, const KernelCode& code) {
    std::vector<Constant*> checks;
    for (const loop::Assert* check : kernel.checks()) {
      std::string letters;
      for (const loop::Expr& detail : check->details) letters += loop::letter_of(detail->type);
      checks.push_back(record({i32(static_cast<int>(check->message.code)), text(check->message.text), text(letters)}));
    }
    return record(
        {text((kernel.where.known() ? kernel.where.text() + ": " : "") + kernel.stage), text(kernel.symbol),
         data(code.bytes), builder_.getInt64(code.bytes.size()), i32(kernel.threads), i32(kernel.shared_bytes()),
         i32(code.needs | (kernel.checks_only_loops ? WEFT_CHECKS_ONLY_LOOPS : 0)), i32(std::ssize(kernel.buffers())),
         i32(loop::runtime_words + std::ssize(kernel.words)), i32(std::ssize(checks)), list(checks)});
  }

  const loop::DeviceProgram& program_;
};

class Exports : Tables {
 public:
  Exports(llvm::Module& module, std::span<const Variant> variants, std::span<const std::string> infos)
      : Tables(module), source_(variants.front().module), pointer_(builder_.getPtrTy()) {
    std::vector<Constant*> records;
    for (size_t i = 0; i < variants.size(); ++i) {
      llvm::GlobalVariable* info = module.getGlobalVariable(infos[i]);
      info->setLinkage(GlobalValue::PrivateLinkage);
      if (variants[i].machine.accelerator != nullptr) gpu_infos_.push_back(info);
      if (loop::memoizes(variants[i].module)) memoizing_infos_.push_back(info);
      records.push_back(record({info, builder_.getInt64(variants[i].machine.feature_bits)}));
    }
    variants_ = {list(records), i32(std::ssize(variants))};
  }

  void add() {
    llvm::Function* run = add_dispatch("run", "weft_rt_run");
    llvm::Function* required = add_dispatch("required", "weft_rt_required");
    add_c_run(run);
    add_unloading("unload", gpu_infos_, default_priority);
    add_unloading("forget", memoizing_infos_, after_users_destructors);
    add_c_required(required);
    Value* last_error = module_.getOrInsertFunction("weft_last_error", pointer_).getCallee();
    add_to_bundle(record({i32(WEFT_ABI_VERSION), i32(std::ssize(source_.arguments)), text(source_.name),
                          arguments(source_), run, required, add_check_cpu(), llvm::cast<Constant>(last_error)}));
  }

 private:
  /// These run before the CPU is known, so they get none of a variant's features.
  llvm::Function* begin_function(const llvm::Twine& name, llvm::ArrayRef<llvm::Type*> parameters,
                                 GlobalValue::LinkageTypes linkage) {
    auto* type = llvm::FunctionType::get(builder_.getInt32Ty(), parameters, false);
    llvm::Function* function = llvm::Function::Create(type, linkage, name, module_);
    function->setDoesNotThrow();
    function->setUWTableKind(llvm::UWTableKind::Async);
    builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", function));
    return function;
  }

  /// The variant for this CPU. Where there is none, the function returns.
  Value* choose() {
    const auto choose = module_.getOrInsertFunction("weft_rt_choose", pointer_, pointer_, builder_.getInt32Ty());
    Value* info = builder_.CreateCall(choose, variants_);
    llvm::Function* function = builder_.GetInsertBlock()->getParent();
    auto* none = llvm::BasicBlock::Create(module_.getContext(), "", function);
    auto* chosen = llvm::BasicBlock::Create(module_.getContext(), "", function);
    builder_.CreateCondBr(builder_.CreateIsNull(info), none, chosen);
    llvm::IRBuilder<>(none).CreateRet(i32(WEFT_UNSUPPORTED));
    builder_.SetInsertPoint(chosen);
    return info;
  }

  llvm::Function* add_dispatch(const char* suffix, const char* callee) {
    llvm::Function* function =
        begin_function(source_.name + "." + suffix, {pointer_, pointer_}, GlobalValue::InternalLinkage);
    const auto runtime = module_.getOrInsertFunction(callee, builder_.getInt32Ty(), pointer_, pointer_, pointer_);
    Value* info = choose();
    builder_.CreateRet(builder_.CreateCall(runtime, {info, function->getArg(0), function->getArg(1)}));
    return function;
  }

  llvm::Function* add_check_cpu() {
    llvm::Function* function = begin_function(source_.name + ".check_cpu", {}, GlobalValue::InternalLinkage);
    choose();
    builder_.CreateRet(i32(WEFT_OK));
    return function;
  }

  /// So that closing a bundle frees its kernels, and what it has memoized. It calls `weft_rt_<verb>` on each info.
  void add_unloading(const std::string& verb, std::span<Constant* const> infos, int priority) {
    if (infos.empty()) return;
    auto* type = llvm::FunctionType::get(builder_.getVoidTy(), false);
    auto* function = llvm::Function::Create(type, GlobalValue::InternalLinkage, source_.name + "." + verb, module_);
    builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", function));
    const auto unload = module_.getOrInsertFunction("weft_rt_" + verb, builder_.getVoidTy(), pointer_);
    for (Constant* info : infos) builder_.CreateCall(unload, info);
    builder_.CreateRetVoid();
    llvm::appendToGlobalDtors(module_, function, priority);
  }

  /// A 16-bit float is passed as its bits. A narrow integer's upper bits are not used, so it needs no attribute.
  llvm::Type* c_type(const loop::Argument& argument) {
    if (argument.storage || argument.variable->type == Type::pointer) return pointer_;
    if (argument.variable->type == Type::f32) return builder_.getFloatTy();
    if (argument.variable->type == Type::f64) return builder_.getDoubleTy();
    return builder_.getIntNTy(8 * size_of(argument.variable->type));
  }

  llvm::Function* begin_c_function(const std::string& name, std::vector<llvm::Type*> parameters) {
    // The code generator may add calls of the last three.
    if (module_.getNamedValue(name) != nullptr || name == "memcpy" || name == "memmove" || name == "memset") {
      fail(Errc::bad_definition, source_.where,
           "the pipeline \"" + source_.name + "\" would define the C function " + name +
               ", which is also a function that it calls: give the pipeline another name");
    }
    for (const loop::Argument& argument : source_.arguments) parameters.push_back(c_type(argument));
    return begin_function(name, parameters, GlobalValue::ExternalLinkage);
  }

  Value* on_stack(llvm::ArrayRef<Value*> values) {
    llvm::Type* type = values.empty() ? pointer_ : values.front()->getType();
    Value* array = builder_.CreateAlloca(type, i32(std::ssize(values)));
    for (size_t i = 0; i < values.size(); ++i)
      builder_.CreateStore(values[i], builder_.CreateConstGEP1_64(type, array, i));
    return array;
  }

  /// The array that the runtime takes, from the function's parameters after the first `skipped`.
  Value* pack_arguments(llvm::Function& function, size_t skipped) {
    std::vector<Value*> pointers;
    for (size_t i = 0; i < source_.arguments.size(); ++i) {
      Value* parameter = function.getArg(skipped + i);
      pointers.push_back(source_.arguments[i].storage ? parameter : on_stack(parameter));
    }
    return on_stack(pointers);
  }

  void add_c_run(llvm::Function* run) {
    llvm::Function* function = begin_c_function(source_.name, {pointer_});
    builder_.CreateRet(builder_.CreateCall(run, {function->getArg(0), pack_arguments(*function, 1)}));
  }

  /// The regions are the input buffers' own dimensions.
  void add_c_required(llvm::Function* required) {
    llvm::Function* function = begin_c_function(source_.name + "_required", {});
    Constant* null = llvm::ConstantPointerNull::get(pointer_);
    Constant* no_buffer = list({null, null});  // stands in for a null one, which the runtime goes on to refuse
    std::vector<Value*> regions(source_.arguments.size(), null);
    for (size_t i = 0; i < regions.size(); ++i) {
      if (!source_.arguments[i].storage) continue;
      Value* buffer = builder_.CreateSelect(builder_.CreateIsNull(function->getArg(i)), no_buffer, function->getArg(i));
      regions[i] = builder_.CreateLoad(pointer_, builder_.CreatePtrAdd(buffer, i32(offsetof(weft_buffer, dims))));
    }
    Value* arguments = pack_arguments(*function, 0);
    builder_.CreateRet(builder_.CreateCall(required, {arguments, on_stack(regions)}));
  }

  /// The linker defines these for a section whose name is a C identifier.
  Constant* section_bound(const char* which) {
    auto* bound = new llvm::GlobalVariable(module_, pointer_, true, GlobalValue::ExternalLinkage, nullptr,
                                           llvm::Twine(which) + WEFT_ENTRY_SECTION);
    bound->setVisibility(GlobalValue::HiddenVisibility);
    return bound;
  }

  void add_to_bundle(Constant* entry) {
    llvm::GlobalVariable* slot = global(global(entry));
    slot->setSection(WEFT_ENTRY_SECTION);
    slot->setAlignment(llvm::Align(sizeof(uint64_t)));
    llvm::appendToUsed(module_, {slot});
    llvm::GlobalVariable* table =
        global(record({section_bound("__start_"), section_bound("__stop_")}), WEFT_ENTRY_TABLE);
    table->setLinkage(GlobalValue::WeakAnyLinkage);
    table->setDSOLocal(false);
  }

  const loop::Module& source_;
  llvm::PointerType* pointer_;
  std::array<Value*, 2> variants_{};  // the array and its length
  std::vector<Constant*> gpu_infos_, memoizing_infos_;
};

}  // namespace

Constant* add_gpu_program(llvm::Module& module, const Variant& variant, const loop::DeviceProgram& program,
                          std::span<const KernelCode> codes) {
  return GpuTables(module, program).add(variant, codes);
}

void add_in_place(llvm::Module& module, const std::string& symbol, const std::string& kernel, const InPlace& in_place) {
  Tables tables(module);
  std::vector<Constant*> pairs;
  for (const auto& [input, output] : in_place.pairs)
    pairs.push_back(Tables::record({tables.i32(input), tables.i32(output)}));
  Constant* table = Tables::record({module.getFunction(kernel), tables.list(pairs), tables.i32(std::ssize(pairs)),
                                    tables.i32(in_place.announces_writing ? 1 : 0)});
  tables.global(table, symbol)->setLinkage(GlobalValue::ExternalLinkage);
}

void add_pipeline_info(llvm::Module& module, const std::string& symbol, const std::string& kernel,
                       const Variant& variant, const Options& options, Constant* gpu_program,
                       const std::string& in_place) {
  const loop::Module& source = variant.module;
  Tables tables(module);
  Constant* const null = llvm::ConstantPointerNull::get(llvm::PointerType::get(module.getContext(), 0));
  Constant* info = Tables::record({
      tables.i32(WEFT_ABI_VERSION),
      tables.i32(
          (loop::pipeline_flags(source, options) & ~(gpu_program != nullptr ? runtime::keeps_float_control : 0)) |
          (variant.overwrites_outputs ? WEFT_OVERWRITES_OUTPUTS : 0) | (in_place.empty() ? 0 : WEFT_HAS_IN_PLACE)),
      tables.text(source.name),
      tables.text(source.where.text()),
      module.getFunction(kernel),
      tables.arguments(source),
      tables.i32(std::ssize(source.arguments)),
      gpu_program != nullptr ? gpu_program : null,
      in_place.empty() ? null : module.getOrInsertGlobal(in_place, null->getType()),
  });
  tables.global(info, symbol)->setLinkage(GlobalValue::ExternalLinkage);
}

void add_exports(llvm::Module& module, std::span<const Variant> variants, std::span<const std::string> infos) {
  Exports(module, variants, infos).add();
}

}  // namespace weft::ir::native
