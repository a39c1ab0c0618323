// What the public headers declare of Cpu, Vulkan, Cuda and script::Evaluator. They differ only in the accelerator.
#include <weft/device.h>
#include <weft/detail/script_module.hpp>

#include "cuda/ptx.hpp"
#include "driver/compile.hpp"
#include "loop/lower.hpp"
#include "script/evaluate.hpp"
#include "script/state.hpp"
#include "vulkan/spirv.hpp"

namespace weft::detail {
namespace {

namespace cpu = ir::cpu;

cpu::Request request(Processor processor, const Options& options) {
  if (processor == Processor::cpu) return {options};
#if WEFT_HAS_VULKAN
  if (processor == Processor::vulkan) return {options, &ir::vulkan::accelerator};
#endif
#if WEFT_HAS_CUDA
  if (processor == Processor::cuda) return {options, &ir::cuda::accelerator};
#endif
  const std::string option = processor == Processor::vulkan ? "vulkan" : "cuda";
  throw Error(Errc::unsupported,
              "this build of Weft left out that backend: configure it with -D" + option + "=enabled");
}

/// The JIT knows which driver will run the code. If none opens, loading the code says why.
cpu::Request for_this_machine(cpu::Request how) {
#if WEFT_HAS_VULKAN
  if (how.accelerator == &ir::vulkan::accelerator && weft_device_open(weft_vulkan()) == WEFT_OK &&
      std::string_view(weft_device_name(weft_vulkan())).starts_with("llvmpipe")) {
    how.accelerator = &ir::vulkan::lavapipe;
  }
#endif
  return how;
}

/// The last pass by its name, which leaves out the profiler's probes.
std::string_view named(std::string_view pass) {
  return pass.empty() ? std::string_view(ir::loop::pass_names().back()) : pass;
}

ir::loop::Module lower_pipeline(const ir::Pipeline& pipeline, const cpu::Request& how, std::string_view pass = {}) {
  cpu::Dump dump(pipeline.name);
  return cpu::lower(pipeline, how, dump, named(pass));
}

/// Calls `use` with a script's module, and with the options that it must have.
template <class Use>
auto with_script(Processor processor, const script::Module& module, Options options, const Use& use) {
  const ir::loop::Module ready = compilable(module, options, float_unit(request(processor, options)));
  return use(ready, request(processor, options));
}

std::string script_text(Processor processor, const script::Module& module, const Options& options,
                        cpu::Product product) {
  return with_script(processor, module, options,
                     [&](const auto& ready, const auto& how) { return cpu::to_text(ready, how, product); });
}

}  // namespace

template <Processor P>
std::shared_ptr<const Executable> Compiler<P>::compile(const ir::Pipeline& pipeline, const Options& options) {
  return cpu::compile(pipeline, for_this_machine(request(P, options)));
}

template <Processor P>
std::string Compiler<P>::to_mlir(const ir::Pipeline& pipeline, const Options& options) {
  return cpu::to_text(pipeline, request(P, options), cpu::Product::mlir);
}

template <Processor P>
std::string Compiler<P>::to_llvm(const ir::Pipeline& pipeline, const Options& options) {
  return cpu::to_text(pipeline, request(P, options), cpu::Product::llvm);
}

template <Processor P>
std::string Compiler<P>::to_assembly(const ir::Pipeline& pipeline, const Options& options) {
  return cpu::to_text(pipeline, request(P, options), cpu::Product::assembly);
}

template <Processor P>
Library Compiler<P>::to_library(std::span<const TargetedPipeline> variants, const Options& options) {
  return cpu::to_library(variants, request(P, options));
}

template <Processor P>
ir::FloatUnit Compiler<P>::float_unit(const Options& options) {
  return cpu::float_unit(for_this_machine(request(P, options)));
}

template <Processor P>
std::string Compiler<P>::first_wrong_pass(const ir::Pipeline& pipeline, const Options& options, const Judge& is_right) {
  for (const std::string& pass : ir::loop::pass_names()) {
    if (!is_right(*make_evaluator(lower_pipeline(pipeline, for_this_machine(request(P, options)), pass), options)))
      return pass;
  }
  return {};
}

template <Processor P>
script::Module Compiler<P>::Scripts::lower(const ir::Pipeline& pipeline, std::string_view pass,
                                           const Options& options) {
  check_pass(pass);
  return make_script(lower_pipeline(pipeline, request(P, options), pass), false);
}

template <Processor P>
script::Module Compiler<P>::Scripts::lower(const script::Module& module, std::string_view pass,
                                           const Options& options) {
  check_pass(pass, module.last_pass());
  cpu::Dump dump(module.name());
  return make_script(cpu::lower(resumable(module), request(P, options), dump, named(pass)), module.state().is_parsed);
}

template <Processor P>
std::shared_ptr<const Executable> Compiler<P>::Scripts::compile(const script::Module& module, const Options& options) {
  return with_script(P, module, options, [](const auto& ready, const auto& how) { return cpu::compile(ready, how); });
}

template <Processor P>
std::string Compiler<P>::Scripts::to_mlir(const script::Module& module, const Options& options) {
  return script_text(P, module, options, cpu::Product::mlir);
}

template <Processor P>
std::string Compiler<P>::Scripts::to_llvm(const script::Module& module, const Options& options) {
  return script_text(P, module, options, cpu::Product::llvm);
}

template <Processor P>
std::string Compiler<P>::Scripts::to_assembly(const script::Module& module, const Options& options) {
  return script_text(P, module, options, cpu::Product::assembly);
}

template <Processor P>
Library Compiler<P>::Scripts::to_library(const script::Module& module, const Options& options) {
  return with_script(P, module, options,
                     [](const auto& ready, const auto& how) { return cpu::to_library(ready, how); });
}

template struct Compiler<Processor::cpu>;
template struct Compiler<Processor::vulkan>;
template struct Compiler<Processor::cuda>;

// jit.hpp declares it, beside the language that this library does without.
WEFT_API std::string loop_nest(const ir::Pipeline& pipeline) { return cpu::loop_nest(pipeline); }

}  // namespace weft::detail

namespace weft::script {

std::shared_ptr<const Executable> Evaluator::compile(const ir::Pipeline& pipeline, const Options& options) {
  return make_evaluator(detail::lower_pipeline(pipeline, {options}), options);
}

ir::FloatUnit Evaluator::float_unit(const Options& options) { return Cpu::float_unit(options); }

std::string Evaluator::first_wrong_pass(const ir::Pipeline& pipeline, const Options& options,
                                        const detail::Judge& is_right) {
  return Cpu::first_wrong_pass(pipeline, options, is_right);
}

Module Evaluator::Scripts::lower(const ir::Pipeline& pipeline, std::string_view pass, const Options& options) {
  return Cpu::Scripts::lower(pipeline, pass, options);
}

Module Evaluator::Scripts::lower(const Module& module, std::string_view pass, const Options& options) {
  return Cpu::Scripts::lower(module, pass, options);
}

std::shared_ptr<const Executable> Evaluator::Scripts::compile(const Module& module, const Options& options) {
  return make_evaluator(detail::with_rings_checked(module), options);
}

}  // namespace weft::script
