// What the public headers declare of Cpu, Vulkan and Cuda, which differ only in their accelerator. Each target's folder
// defines its `request`, and instantiates its Compiler.
#pragma once

#include <weft/detail/script_module.hpp>

#include "driver/compile.hpp"
#include "driver/tune.hpp"
#include "loop/lower.hpp"
#include "script/evaluate.hpp"
#include "script/state.hpp"

namespace weft::detail {

namespace driver = ir::driver;

enum class Machines : uint8_t { any, this_one };

template <Processor P>
driver::Request request(const Options& options, Machines machines = Machines::any);

[[noreturn]] inline void fail_as_left_out(const std::string& option) {
  throw Error(Errc::unsupported,
              "this build of Weft left out that backend: configure it with -D" + option + "=enabled");
}

/// The last pass by its name, which leaves out the profiler's probes.
inline std::string_view named(std::string_view pass) {
  return pass.empty() ? std::string_view(ir::loop::pass_names().back()) : pass;
}

inline ir::loop::Module lower_pipeline(const ir::Pipeline& pipeline, const driver::Request& how,
                                       std::string_view pass = {}) {
  driver::Dump dump(pipeline.name);
  return driver::lower(pipeline, how, dump, named(pass));
}

/// Calls `use` with a script's module, and with the options that it must have.
template <Processor P, class Use>
auto with_script(const script::Module& module, Options options, const Use& use) {
  const ir::loop::Module ready = compilable(module, options, float_unit(request<P>(options)));
  return use(ready, request<P>(options));
}

template <Processor P>
std::string script_text(const script::Module& module, const Options& options, driver::Product product) {
  return with_script<P>(module, options,
                        [&](const auto& ready, const auto& how) { return driver::to_text(ready, how, product); });
}

template <Processor P>
std::shared_ptr<const Executable> Compiler<P>::compile(const ir::Pipeline& pipeline, const Options& options) {
  return driver::compile(pipeline, request<P>(options, Machines::this_one));
}

template <Processor P>
std::string Compiler<P>::to_mlir(const ir::Pipeline& pipeline, const Options& options) {
  return driver::to_text(pipeline, request<P>(options), driver::Product::mlir);
}

template <Processor P>
std::string Compiler<P>::to_llvm(const ir::Pipeline& pipeline, const Options& options) {
  return driver::to_text(pipeline, request<P>(options), driver::Product::llvm);
}

template <Processor P>
std::string Compiler<P>::to_assembly(const ir::Pipeline& pipeline, const Options& options) {
  return driver::to_text(pipeline, request<P>(options), driver::Product::assembly);
}

template <Processor P>
ir::Pipeline Compiler<P>::schedule(const ir::Pipeline& pipeline, const Options& options,
                                   std::span<const AnyArgument> arguments) {
  return driver::schedule(pipeline, request<P>(options), arguments);
}

template <Processor P>
ir::Pipeline Compiler<P>::tune(const ir::Pipeline& pipeline, const Options& options, double seconds,
                               std::span<const AnyArgument> arguments) {
  return P == Processor::cpu ? driver::tune(pipeline, options, seconds, arguments)
                             : schedule(pipeline, options, arguments);
}

template <Processor P>
Library Compiler<P>::to_library(std::span<const TargetedPipeline> variants, const Options& options) {
  return driver::to_library(variants, request<P>(options));
}

template <Processor P>
ir::FloatUnit Compiler<P>::float_unit(const Options& options) {
  return driver::float_unit(request<P>(options, Machines::this_one));
}

template <Processor P>
std::string Compiler<P>::first_wrong_pass(const ir::Pipeline& pipeline, const Options& options, const Judge& is_right) {
  const driver::Request how = request<P>(options, Machines::this_one);
  const ir::Pipeline scheduled = driver::as_compiled(pipeline, how);
  for (const std::string& pass : ir::loop::pass_names()) {
    if (!is_right(*make_evaluator(lower_pipeline(scheduled, how, pass), options))) return pass;
  }
  return {};
}

template <Processor P>
script::Module Compiler<P>::Scripts::lower(const ir::Pipeline& pipeline, std::string_view pass,
                                           const Options& options) {
  check_pass(pass);
  return make_script(lower_pipeline(pipeline, request<P>(options), pass), false);
}

template <Processor P>
script::Module Compiler<P>::Scripts::lower(const script::Module& module, std::string_view pass,
                                           const Options& options) {
  check_pass(pass, module.last_pass());
  driver::Dump dump(module.name());
  return make_script(driver::lower(resumable(module), request<P>(options), dump, named(pass)),
                     module.state().is_parsed);
}

template <Processor P>
std::shared_ptr<const Executable> Compiler<P>::Scripts::compile(const script::Module& module, const Options& options) {
  return with_script<P>(module, options,
                        [](const auto& ready, const auto& how) { return driver::compile(ready, how); });
}

template <Processor P>
std::string Compiler<P>::Scripts::to_mlir(const script::Module& module, const Options& options) {
  return script_text<P>(module, options, driver::Product::mlir);
}

template <Processor P>
std::string Compiler<P>::Scripts::to_llvm(const script::Module& module, const Options& options) {
  return script_text<P>(module, options, driver::Product::llvm);
}

template <Processor P>
std::string Compiler<P>::Scripts::to_assembly(const script::Module& module, const Options& options) {
  return script_text<P>(module, options, driver::Product::assembly);
}

template <Processor P>
Library Compiler<P>::Scripts::to_library(const script::Module& module, const Options& options) {
  return with_script<P>(module, options,
                        [](const auto& ready, const auto& how) { return driver::to_library(ready, how); });
}

}  // namespace weft::detail
