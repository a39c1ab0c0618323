// Cpu, and script::Evaluator, which lowers as it does.
#include "driver/compiler.hpp"

namespace weft::detail {

template <>
driver::Request request<Processor::cpu>(const Options& options, Machines /*machines*/) {
  return {options};
}

template struct Compiler<Processor::cpu>;

}  // namespace weft::detail

namespace weft::script {

std::shared_ptr<const Executable> Evaluator::compile(const ir::Pipeline& pipeline, const Options& options) {
  return make_evaluator(detail::lower_pipeline(ir::driver::as_compiled(pipeline, {options}), {options}), options);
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
