#include "side.hpp"

#include <weft/detail/portable_backend.hpp>

namespace bench {

Side this_side() {
  return {.description = "target " + target().name(), .prepare = [](const weft::AnyPipeline& pipeline) {
            return weft::jit<weft::Portable>(pipeline, {.target = target().name()});
          }};
}

}  // namespace bench
