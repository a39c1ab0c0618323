// Weft Script on the Cpu backend, and the Evaluator backend, which lowers as Cpu does.
#include "cpu/compile.hpp"
#include "lower/lower.hpp"
#include "script/evaluate.hpp"
#include "script/state.hpp"

namespace weft {
namespace {

std::string to_text(const script::Module& module, Options options, ir::cpu::Product product) {
  ir::loop::Module ready = detail::compilable(module, options);
  return ir::cpu::to_text(std::move(ready), options, product);
}

/// The last pass by its name, which leaves out the profiler's probes.
std::string_view named(std::string_view pass) {
  return pass.empty() ? std::string_view(ir::loop::pass_names().back()) : pass;
}

ir::loop::Module lower_pipeline(const ir::Pipeline& pipeline, const Options& options, std::string_view pass = {}) {
  ir::cpu::Dump dump(pipeline.name);
  return ir::cpu::lower(pipeline, options, dump, named(pass));
}

}  // namespace

script::Module Cpu::Scripts::lower(const ir::Pipeline& pipeline, std::string_view pass, const Options& options) {
  detail::check_pass(pass);
  return detail::make_script(lower_pipeline(pipeline, options, pass), false);
}

script::Module Cpu::Scripts::lower(const script::Module& module, std::string_view pass, const Options& options) {
  detail::check_pass(pass, module.last_pass());
  ir::cpu::Dump dump(module.name());
  return detail::make_script(ir::cpu::lower(detail::resumable(module), options, dump, named(pass)),
                             module.state().is_parsed);
}

std::shared_ptr<const Executable> Cpu::Scripts::compile(const script::Module& module, const Options& options) {
  Options effective = options;
  ir::loop::Module ready = detail::compilable(module, effective);
  return ir::cpu::compile(std::move(ready), effective);
}

std::string Cpu::Scripts::to_mlir(const script::Module& module, const Options& options) {
  return to_text(module, options, ir::cpu::Product::mlir);
}

std::string Cpu::Scripts::to_llvm(const script::Module& module, const Options& options) {
  return to_text(module, options, ir::cpu::Product::llvm);
}

std::string Cpu::Scripts::to_assembly(const script::Module& module, const Options& options) {
  return to_text(module, options, ir::cpu::Product::assembly);
}

detail::Library Cpu::Scripts::to_library(const script::Module& module, const Options& options) {
  Options effective = options;
  const ir::loop::Module ready = detail::compilable(module, effective);
  return ir::cpu::to_library(ready, effective);
}

std::string Cpu::first_wrong_pass(const ir::Pipeline& pipeline, const Options& options, const detail::Judge& is_right) {
  for (const std::string& pass : ir::loop::pass_names()) {
    if (!is_right(*make_evaluator(lower_pipeline(pipeline, options, pass), options))) return pass;
  }
  return {};
}

namespace script {

std::shared_ptr<const Executable> Evaluator::compile(const ir::Pipeline& pipeline, const Options& options) {
  return make_evaluator(lower_pipeline(pipeline, options), options);
}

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
  return make_evaluator(module.state().module, options);
}

}  // namespace script
}  // namespace weft
