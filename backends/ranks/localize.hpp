// Lets a pipeline run on windows of its arguments, and still see them whole.
//
// Shapes become Params. A read that wraps around gets an Input of its own, whose coordinates go on past the edge: the
// rank with the first rows is given rows -1 to 9, and the exchange fills row -1 from the last. The read then wraps
// around its window, which changes nothing unless the window is the whole period.
#pragma once

#include "ranks/graph.hpp"

namespace weft::detail::ranks {

/// A call's slots are its arguments, the elements that its sizes read, and what its reductions add.
struct Names {
  struct Scalar {
    size_t slot = 0;
    Op field = Op::variable;  // or which part of the slot's shape it is
    size_t dimension = 0;
  };
  std::map<uint64_t, size_t> slots;  // by an image's id. That of an output's first tuple element
  std::map<ir::VariablePtr, Scalar> scalars;
};

/// The coordinates that a read wraps around. Both are uniform.
struct Period {
  NodePtr min, extent;
  bool is_remainder = false;  // so the extent's sign does not count
};

/// What an Input of the rewritten pipeline is a window of.
struct Source {
  size_t slot = 0;
  int32_t interleaved = 0;
  std::vector<std::optional<Period>> periods;
};

/// Turns the shapes of outputs into Params, except where those in `kept` are specialized on their own Buffers.
ir::Pipeline with_whole_outputs(const ir::Pipeline& pipeline, std::span<const uint64_t> kept, Names& names);

struct Localized {
  ir::Pipeline pipeline;
  std::vector<Source> sources;  // for each Input, in order
};

/// With `clamps`, reads are clamped to their windows in place of wrapping, so `required` tells how far they go.
Localized with_windows(const ir::Pipeline& pipeline, Names& names, bool clamps);

}  // namespace weft::detail::ranks
