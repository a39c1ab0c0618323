// Compiles a pipeline for the ranks: one phase for each reduction that they combine, and a last for the outputs.
// Each phase is an ordinary pipeline.
#pragma once

#include "ranks/origin.hpp"

namespace weft::detail::ranks {

struct Output {
  size_t slot = 0, elements = 1;
  /// A bit for each dimension along which ranks may compute parts of it.
  uint32_t cuttable = 0;
  bool is_interleaved = false;
};

struct Phase {
  /// For each input in order: a scalar's meaning, or nothing for the next of `sources`.
  std::vector<std::optional<Names::Scalar>> inputs;
  std::vector<Source> sources;
  std::vector<Output> outputs;
  bool makes_part = false;  // of a reduction
  std::shared_ptr<const Executable> code;
  /// Tells how far the reads that wrap go. Null if there are none.
  std::shared_ptr<const Executable> clamped;
  /// Why the user's schedule was replaced, if it was.
  std::string refusal;
};

struct Phases {
  struct Reduction {
    size_t sweep = 0;
    size_t share = 0;  // a slot. Those of the parts of all ranks follow it, and are the outputs of its phase
    std::vector<Type> types;
  };
  std::vector<Reduction> reductions;
  std::vector<Phase> all;  // one for each of those, and the last
  Names names;
};

/// `combined` has the numbers of some sweeps, in order.
Phases compile_phases(const Origin& origin, const std::vector<size_t>& combined);

}  // namespace weft::detail::ranks
