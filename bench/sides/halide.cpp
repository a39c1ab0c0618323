#include "side.hpp"

#include "../halide/backend.hpp"

bench::Side bench::this_side() {
  return {"14, target " + HalideJit::host_target(),
          [](const weft::AnyPipeline& pipeline) { return weft::jit<HalideJit>(pipeline); }};
}
