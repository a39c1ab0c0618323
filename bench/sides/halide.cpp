#include "side.hpp"

#include "../halide/backend.hpp"
#include "../workloads/workload.hpp"

bench::Side bench::this_side() {
  return {HalideJit::describe(target()), [](const weft::AnyPipeline& pipeline) {
            return weft::jit<HalideJit>(pipeline, {.target = target().name()});
          }};
}
