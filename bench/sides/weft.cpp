#include "side.hpp"

#include <weft/detail/cpu_backend.hpp>
#include <weft/ir/walk.hpp>

namespace bench {
namespace {

constexpr std::chrono::seconds tuning_budget(2);

weft::Options options() { return {.target = target().name()}; }

/// Every directive goes, `bound` too. The automatic schedule is what `jit` then makes, with no hint.
weft::AnyPipeline reschedule(const Workload& workload, const std::string& how) {
  for (const weft::ir::Image* image : weft::ir::ImageOrder(workload.pipeline.ir().outputs)) {
    const_cast<weft::ir::Image*>(image)->schedule.clear();  // the workload is this process's own
  }
  if (how == "automatic") return workload.pipeline;
  return weft::tune<weft::Cpu>(workload.pipeline, tuning_budget, options(), workload.arguments);
}

}  // namespace

Side this_side() {
  return {
      .description = "target " + target().name() + " (" + weft::Target(target().isa()).name() + "), default options",
      .prepare = [](const weft::AnyPipeline& pipeline) { return weft::jit<weft::Cpu>(pipeline, options()); },
      .reschedule = reschedule};
}

}  // namespace bench
