#include "native/link.hpp"

#include <weft/ir/format.hpp>

#include "loop/support/files.hpp"
#include "loop/support/guard.hpp"
#include "mlir/guarded_calls.hpp"
#include "native/llvm_errors.hpp"
#include "native/variant.hpp"
#include "runtime/device_abi.h"
#include "runtime/float_control.hpp"
#include "script/call_foreign.hpp"

#include <llvm/ADT/StringMap.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/Object/ELFObjectFile.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <deque>

namespace weft::ir::native {
namespace {

/// One mapping, so that 32-bit offsets reach every section.
class CodeMemory : public llvm::SectionMemoryManager {
 public:
  CodeMemory() : SectionMemoryManager(nullptr, /*ReserveAlloc=*/true) {}

  // Nothing throws through generated code, and each registered table would slow every exception in the process.
  void registerEHFrames(uint8_t* /*address*/, uint64_t /*load_address*/, size_t /*size*/) override {}
};

void* address_of(std::string_view symbol, const Externs& externs) {
  const auto known = externs.find(symbol);
  if (known != externs.end() && known->second->address != nullptr) return known->second->address;
  if (void* address = dlsym(RTLD_DEFAULT, std::string(symbol).c_str())) return address;
  if (known == externs.end()) throw std::runtime_error("the process has no function " + std::string(symbol));
  fail(Errc::bad_definition, known->second->where,
       "the extern function \"" + std::string(symbol) +
           "\" is not among this process's symbols: give the Extern its address, load the library that has it, or link "
           "the program with -rdynamic");
}

/// What emit::guarded_call_symbol names.
int32_t call_guarded(weft_frame* frame, const script::ForeignCaller* callee, uint64_t* words) noexcept {
  const runtime::DefaultFloatControl floats;  // the extern may change it
  try {
    words[0] = (*callee)(words);
    return WEFT_OK;
  } catch (const Error& error) {
    return weft_rt_fail(frame, static_cast<int32_t>(error.code()), escape_braces(error.what()).c_str(), "", nullptr);
  }
}

ForeignFunction callee_named(std::string_view name, const Externs& externs) {
  ForeignFunction callee = emit::function_of_callee(name);
  const ForeignFunction& known = *externs.at(callee.symbol);
  callee.address = address_of(callee.symbol, externs);
  callee.where = known.where;
  if (known.result == callee.result && known.parameters == callee.parameters) callee.invoke = known.invoke;
  return callee;
}

/// Finds every symbol first, because to LLVM a missing one is fatal.
class Symbols : public llvm::LegacyJITSymbolResolver {
 public:
  void define(llvm::StringRef name, uint64_t address) { addresses_[name] = reinterpret_cast<void*>(address); }

  /// Those that the object uses and no other defines. The code will point into `callees`.
  void find_others(const llvm::object::ObjectFile& object, const Externs& externs,
                   std::deque<script::ForeignCaller>& callees) {
    for (const llvm::object::SymbolRef& symbol : object.symbols()) {
      const llvm::StringRef name = value_of(symbol.getName());
      const bool is_undefined = (value_of(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0;
      if (!is_undefined || name.empty() || name == "_GLOBAL_OFFSET_TABLE_" || addresses_.contains(name)) continue;
      if (name.starts_with(emit::callee_prefix)) {
        addresses_[name] = &callees.emplace_back(callee_named(name, externs));
      } else {
        addresses_[name] = name == llvm::StringRef(emit::guarded_call_symbol) ? reinterpret_cast<void*>(call_guarded)
                                                                              : address_of(name, externs);
      }
    }
  }

  void* find(llvm::StringRef name) const { return addresses_.lookup(name); }
  llvm::JITSymbol findSymbol(const std::string& name) override {
    return {reinterpret_cast<uintptr_t>(find(name)), llvm::JITSymbolFlags::Exported};
  }
  llvm::JITSymbol findSymbolInLogicalDylib(const std::string& /*name*/) override { return nullptr; }

 private:
  llvm::StringMap<void*> addresses_;
};

/// An object that has its addresses, and waits for those of the others. It has a linker of its own, which takes those
/// for far away, as they may be.
struct PlacedObject {
  PlacedObject(std::string_view bytes, CodeMemory& memory, Symbols& symbols)
      : file(value_of(llvm::object::ObjectFile::createObjectFile({bytes, "pipeline"}))),
        linker(new llvm::RuntimeDyld(memory, symbols)),
        loaded(linker->loadObject(*file)) {
    check();
    for (const auto& [name, symbol] : linker->getSymbolTable()) {
      if (symbol.getFlags().isExported()) symbols.define(name, symbol.getAddress());
    }
  }

  void check() const {
    if (linker->hasError()) throw std::runtime_error(linker->getErrorString().str());
  }

  std::unique_ptr<llvm::object::ObjectFile> file;
  Fragile<llvm::RuntimeDyld> linker;
  std::unique_ptr<llvm::RuntimeDyld::LoadedObjectInfo> loaded;
};

/// perf reads names for anonymous code from this file, a line for each function.
void name_for_perf(const llvm::object::ObjectFile& object, const llvm::RuntimeDyld::LoadedObjectInfo& loaded) {
  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return;
  for (const llvm::object::ELFSymbolRef symbol : object.symbols()) {
    if (symbol.getELFType() != llvm::ELF::STT_FUNC) continue;
    const uint64_t address = loaded.getSectionLoadAddress(*value_of(symbol.getSection())) + value_of(symbol.getValue());
    dprintf(file, "%" PRIx64 " %" PRIx64 " %s\n", address, symbol.getSize(), value_of(symbol.getName()).str().c_str());
  }
  close(file);
}

Status status_of(int32_t code) {
  return code == WEFT_OK ? Status() : Status(static_cast<Errc>(code), weft_last_error());
}

class LinkedPipeline : public Executable {
 public:
  LinkedPipeline(std::span<const std::string> objects, const Externs& externs) {
    Symbols symbols;
    std::vector<PlacedObject> placed;
    for (const std::string& bytes : objects) placed.emplace_back(bytes, memories_.emplace_back(), symbols);
    for (const PlacedObject& object : placed) {
      symbols.find_others(*object.file, externs, callees_);
      object.linker->resolveRelocations();
      object.check();
    }
    for (CodeMemory& memory : memories_) {
      if (std::string error; memory.finalizeMemory(&error)) {
        throw Error(Errc::unsupported,
                    "the system does not let this process run new code (" + error + "): use aot::write");
      }
    }
    info_ = static_cast<const weft_pipeline_info*>(symbols.find(info_symbol));
    if (info_ == nullptr) throw std::runtime_error("the object describes no pipeline");
    if (const Status status = status_of(info_->gpu != nullptr ? weft_rt_load(info_) : WEFT_OK); !status) {
      throw Error(status.code(), status.message());
    }

    const std::string named = environment("WEFT_JIT_SYMBOLS");
    if (named.empty() || named == "0") return;
    debugger_ = llvm::JITEventListener::createGDBRegistrationListener();
    for (const auto& [object, memory] : llvm::zip_equal(placed, memories_)) {
      name_for_perf(*object.file, *object.loaded);
      debugger_->notifyObjectLoaded(reinterpret_cast<uintptr_t>(&memory), *object.file, *object.loaded);
    }
  }
  LinkedPipeline(const LinkedPipeline&) = delete;
  LinkedPipeline& operator=(const LinkedPipeline&) = delete;
  ~LinkedPipeline() override {
    weft_rt_forget(info_);
    if (info_->gpu != nullptr) weft_rt_unload(info_);
    if (debugger_ == nullptr) return;
    for (const CodeMemory& memory : memories_) debugger_->notifyFreeingObject(reinterpret_cast<uintptr_t>(&memory));
  }

  Status run(weft_context* context, void* const* arguments) const override {
    return status_of(weft_rt_run(info_, context, arguments));
  }
  Status required(void* const* arguments, weft_dim* const* regions) const override {
    return status_of(weft_rt_required(info_, arguments, regions));
  }

 private:
  std::deque<CodeMemory> memories_;  // one for each object
  std::deque<script::ForeignCaller> callees_;
  const weft_pipeline_info* info_ = nullptr;
  llvm::JITEventListener* debugger_ = nullptr;
};

}  // namespace

std::shared_ptr<const Executable> link(std::span<const std::string> objects, const Externs& externs) {
  const CatchFatalErrors catching;
  std::shared_ptr<const Executable> linked;
  run_pass("link", [&] { linked = std::make_shared<LinkedPipeline>(objects, externs); });
  return linked;
}

}  // namespace weft::ir::native
