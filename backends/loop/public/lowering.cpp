#include <weft/loop.hpp>

#include "loop/automatic/automatic.hpp"
#include "loop/gpu/passes.hpp"
#include "loop/lower.hpp"
#include "loop/support/large_stack.hpp"
#include "runtime/pool.hpp"

namespace weft::ir::loop {
namespace {

template <class Work>
auto deeply(const Work& work) {
  decltype(work()) result;
  on_deep_stack([&] { result = work(); });
  return result;
}

}  // namespace

void on_deep_stack(const std::function<void()>& work) { detail::on_large_stack(work); }

Module lower(const Pipeline& pipeline, const Options& options, std::string_view last) {
  return deeply([&] {
    const LowerOptions how = lowering_for(options);
    Module module = run_passes(automatic::as_compiled(pipeline, options.schedule, {how}), how,
                               last.empty() ? pass_names().back() : last);
    refuse_gpu_loops(module);
    return module;
  });
}

Module finish(const Module& module, const Options& options) {
  return deeply([&] { return resume(module, lowering_for(options), pass_names().back()); });
}

Pipeline scheduled_for_jit(const Pipeline& pipeline, const Options& options) {
  return deeply(
      [&] { return automatic::as_compiled(pipeline, options.schedule, {lowering_for(options), weft_rt_threads()}); });
}

Pipeline autoscheduled(const Pipeline& pipeline, const Options& options, std::span<const AnyArgument> arguments) {
  const automatic::Request request{lowering_for(options), weft_rt_threads(), automatic::examples_of(arguments)};
  return deeply([&] { return automatic::propose(pipeline, request).pipeline; });
}

}  // namespace weft::ir::loop

namespace weft::detail {

// jit.hpp declares it, beside the language that this file does without.
WEFT_API std::string loop_nest(const ir::Pipeline& pipeline) {
  using namespace ir::loop;
  LowerOptions for_any_gpu = lowering_for({});
  for_any_gpu.device = {.rounds_as_ieee = true};
  return deeply([&] { return to_script(run_passes(pipeline, for_any_gpu, pass_names().front())); });
}

}  // namespace weft::detail
