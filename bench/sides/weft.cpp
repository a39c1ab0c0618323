#include "../workloads/workload.hpp"
#include "side.hpp"

#include <weft/detail/cpu_backend.hpp>

bench::Side bench::this_side() {
  return {
      "target " + target().name() + " (" + weft::Target(target().isa()).name() + "), default options",
      [](const weft::AnyPipeline& pipeline) { return weft::jit<weft::Cpu>(pipeline, {.target = target().name()}); }};
}
