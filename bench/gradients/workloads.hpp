// Pipelines that people differentiate. None has a schedule.
#pragma once

#include <weft/cpu.hpp>

#include <functional>

namespace bench {

struct Passes {
  struct Arguments {
    std::vector<weft::AnyArgument> forward, backward;
  };

  weft::AnyPipeline forward;
  /// From the Inputs of `forward` and the adjoint of its output, to the gradient of each of those Inputs.
  weft::AnyPipeline backward;
  /// `scale` multiplies the number of points.
  std::function<Arguments(int scale)> arguments;
};

std::vector<std::pair<std::string, Passes (*)()>> differentiated_workloads();

}  // namespace bench
