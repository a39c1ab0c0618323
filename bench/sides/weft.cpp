#include "side.hpp"

#include <weft/detail/cpu_backend.hpp>
#include <weft/target.hpp>

bench::Side bench::this_side() {
  return {"host target (" + weft::Target(weft::Target::host().isa()).name() + "), default options",
          [](const weft::AnyPipeline& pipeline) { return weft::jit<weft::Cpu>(pipeline); }};
}
