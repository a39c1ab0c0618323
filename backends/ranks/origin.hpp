// A pipeline as it was at `jit`, and what is known of it before any call.
#pragma once

#include "ranks/localize.hpp"
#include "ranks/sweeps.hpp"

namespace weft::detail::ranks {

/// An element of an Input that a size depends on, such as the length of a domain. Regions follow from it, so every
/// rank needs it before it can plan. The pipeline takes it as a Param.
struct GivenSize {
  NodePtr read;
  ir::VariablePtr param;
};

struct Origin {
  /// See patches.hpp for the last.
  Origin(const ir::Pipeline& given, Options given_options, Compiler given_compiler, bool turns_patches = true);

  ir::Pipeline as_given, pipeline;
  Options options;
  Compiler compiler;
  bool has_turned_patches = false, needs_new_schedule = false;
  std::vector<Parameter> parameters;
  std::vector<GivenSize> sizes;  // their slots follow those of the parameters
  Names names;
  Sweeps sweeps;
  std::vector<std::string> obstacles;  // to combining each sweep
  uint64_t hash = 0;                   // of all that the ranks must agree on

  size_t slots() const { return parameters.size() + sizes.size(); }
};

/// Whether a directive fixes a dimension to a few channels, which loops may rely on.
bool bounds_channels(const Directive& directive);

/// A bit for each dimension along which ranks may compute parts of an output.
uint32_t cuttable_dimensions(const Image& output);

}  // namespace weft::detail::ranks
