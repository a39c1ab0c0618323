// Which dimensions of which Inputs the variables of each definition run along.
#pragma once

#include "ranks/graph.hpp"

#include <set>

namespace weft::detail::ranks {

/// An argument's position, and one of its dimensions.
using InputDimension = std::pair<size_t, size_t>;
using InputDimensions = std::set<InputDimension>;

/// An update whose domain runs over Inputs, as a total does and a stencil does not.
struct Sweep {
  const Image* func = nullptr;
  size_t stage = 0;
  std::vector<InputDimensions> of_axes;  // those that each axis indexes, with no pure Var beside it
  InputDimensions of_vars;               // those that the pure Vars index
  FloatMode float_mode = FloatMode::contract;

  const Definition& update() const { return func->definitions[stage]; }
};

struct Sweeps {
  std::vector<Sweep> all;  // producers first
  /// For an Input's position, a Func that reads it, or what comes from it, at an index that depends on data.
  std::map<size_t, const Image*> read_by_data;
};

/// They point into the pipeline.
Sweeps find_sweeps(const ir::Pipeline& pipeline, FloatMode float_mode);

}  // namespace weft::detail::ranks
