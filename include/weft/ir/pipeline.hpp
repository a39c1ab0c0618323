// A recorded pipeline: what a backend compiles.
#pragma once

#include <weft/ir/image.hpp>

namespace weft::ir {

/// A Param or an Input.
struct PipelineInput {
  VariablePtr scalar = {};
  ImagePtr image = {};
  /// The `in`s that `autoschedule` gave an Input. Its own log is shared with other pipelines.
  std::vector<Directive> wrappers = {};
};

/// `pipeline.require`: a condition on Params and shapes that is checked on entry and assumed afterwards.
struct Requirement {
  NodePtr condition;
  std::string message;
  Location where;
};

/// A call's arguments are the inputs in order, then one buffer for each tuple element of each output.
struct Pipeline {
  std::string name = {};
  std::vector<PipelineInput> inputs = {};
  std::vector<ImagePtr> outputs = {};
  std::vector<Requirement> requirements = {};
  Location where = {};
};

/// What the float modes need to know of the hardware that a pipeline is compiled for.
struct FloatUnit {
  bool has_fma = true;
  /// Whether division, roots and fma are certain to round once, to the nearest.
  bool rounds_exactly = true;
};

}  // namespace weft::ir
