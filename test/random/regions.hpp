// Rough bounds on what a case computes. The generator uses them to keep cases cheap, and to make outputs and `bound`
// directives large enough. They never decide whether a result is right.
#pragma once

#include "case.hpp"

namespace weft::random {

struct Range {
  int64_t low = 0;
  int64_t high = -1;

  int64_t size() const { return high - low + 1; }
  Span span() const { return {static_cast<int>(low), static_cast<int>(size())}; }
};
using Box = std::vector<Range>;

double volume(const Box& box);

/// For each image, a box that holds all that any call needs of it, and all that its updates touch.
std::vector<Box> regions_of(const Case& c);

/// The box of `producer` that a definition reads while its Vars lie in `vars`.
std::optional<Box> box_read(const Case& c, const Definition& definition, const Box& vars, int producer);

/// How often a definition, with the inline reductions in it, runs for one value of its Vars.
double repetitions(const Case& c, const Definition& definition);

}  // namespace weft::random
