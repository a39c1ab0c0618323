#include <weft/detail/portable_backend.hpp>
#include <weft/detail/thrown.hpp>

#include "portable/compiler.hpp"
#include "portable/externs.hpp"
#include "portable/source.hpp"

#include <dlfcn.h>

#include <cfenv>
#include <filesystem>
#include <fstream>

namespace weft::ir::portable {
namespace {

/// A Guard. No exception may pass through a kernel, and no extern may leave its rounding mode behind.
int32_t call_guarded(weft_frame* frame, const void* callee, Invoke invoke, void* record) noexcept {
  const auto& function = *static_cast<const ForeignFunction*>(callee);
  int32_t status = WEFT_OK;
  try {
    invoke(reinterpret_cast<void (*)()>(function.address), record);
  } catch (...) {
    const std::string text = place_of(function.where) + escape_braces(detail::describe_exception_from(function.symbol));
    status = weft_rt_fail(frame, WEFT_EXTERN_FAILED, text.c_str(), "", nullptr);
  }
  fesetmode(FE_DFL_MODE);
  return status;
}

void* address_of(const ForeignFunction& function, std::span<const ForeignPtr> all) {
  if (function.address != nullptr) return function.address;
  for (const ForeignPtr& other : all) {
    if (other->symbol == function.symbol && other->address != nullptr) return other->address;
  }
  if (void* const address = dlsym(RTLD_DEFAULT, function.symbol.c_str())) return address;
  fail(Errc::bad_definition, function.where,
       "the extern function \"" + function.symbol +
           "\" is not among this process's symbols: give the Extern its address, load the library that has it, or link "
           "the program with -rdynamic");
}

Status status_of(int32_t code) {
  return code == WEFT_OK ? Status() : Status(static_cast<Errc>(code), weft_last_error());
}

class LoadedPipeline : public Executable {
 public:
  LoadedPipeline(const Source& source, const Target& target) {
    for (const ForeignPtr& function : source.externs)
      callees_.emplace_back(*function).address = address_of(*function, source.externs);
    library_ = compile_and_load(source.text, source.module.name, target);
    info_ = symbol<const weft_pipeline_info>(info_symbol);
    *symbol<Guard>(guard_symbol) = call_guarded;
    for (size_t i = 0; i < callees_.size(); ++i) symbol<const void*>(callees_symbol)[i] = &callees_[i];
  }
  LoadedPipeline(const LoadedPipeline&) = delete;
  LoadedPipeline& operator=(const LoadedPipeline&) = delete;
  ~LoadedPipeline() override { weft_rt_forget(info_); }

  Status run(weft_context* context, void* const* arguments) const override {
    return status_of(weft_rt_run(info_, context, arguments));
  }
  Status required(void* const* arguments, weft_dim* const* regions) const override {
    return status_of(weft_rt_required(info_, arguments, regions));
  }

 private:
  template <class T>
  T* symbol(const char* name) const {
    if (void* const address = dlsym(library_.get(), name)) return static_cast<T*>(address);
    throw Error(Errc::unsupported, std::string("the C compiler made a library that lacks ") + name);
  }

  std::vector<ForeignFunction> callees_;
  LoadedLibrary library_;
  const weft_pipeline_info* info_ = nullptr;
};

void dump(const Source& source) {
  const char* const directory = std::getenv("WEFT_DUMP_DIR");
  if (directory == nullptr || *directory == '\0') return;
  const detail::Library library{identifier(source.module.name), source.text, "", ".c"};
  detail::write_libraries({&library, 1}, directory);
}

}  // namespace
}  // namespace weft::ir::portable

namespace weft {

using namespace ir::portable;

std::shared_ptr<const Executable> Portable::compile(const ir::Pipeline& pipeline, const Options& options) {
  const Target target(options.target);
  if (target.architecture() != Target::host().architecture() || target.isa() > Target::host().isa()) {
    throw Error(Errc::unsupported, "this machine cannot run code for the target \"" + options.target +
                                       "\": use \"host\", or aot::write to compile for another machine");
  }
  Options as_written = options;
  as_written.schedule = Schedule::as_written;
  const Source source = write_source(scheduled_for_jit(pipeline, options), as_written, Linking::just_in_time);
  dump(source);
  return std::make_shared<LoadedPipeline>(source, target);
}

ir::Pipeline Portable::schedule(const ir::Pipeline& pipeline, const Options& options,
                                std::span<const AnyArgument> arguments) {
  return autoscheduled(pipeline, options, arguments);
}

detail::Library Portable::to_library(std::span<const detail::TargetedPipeline> variants, const Options& options) {
  if (variants.size() != 1)
    throw Error(Errc::bad_argument, "a C file is written for one target: its compiler's flags choose the instructions");
  const auto& [pipeline, target] = variants.front();
  check_function_name(pipeline.name, pipeline.where);
  Options for_target = options;
  for_target.target = target.name();
  const Source source = write_source(pipeline, for_target, Linking::ahead_of_time);
  on_deep_stack([&] { refuse_host_addresses(source.module); });
  const std::string advice = "Generated by Weft. Compile " + pipeline.name + ".c, and link it with weft-runtime.";
  return {pipeline.name, source.text, c_header(source.module, advice), ".c"};
}

ir::FloatUnit Portable::float_unit(const Options& options) { return {Target(options.target).has_fma()}; }

}  // namespace weft
