// Random pipelines of doubles, whose reads stay inside an Input of `side` x `side`.
#pragma once

#include <weft/cpu.hpp>

namespace weft::test {

inline constexpr int side = 6;

using Field = Func<double, 2>;

struct RandomPipeline {
  Input<double, 2> in{"in"};
  Param<double> gain{"gain"};
  Field out;
  std::string recipe;  // the kinds of its stages, in order
};

RandomPipeline random_pipeline(uint64_t seed);

}  // namespace weft::test
