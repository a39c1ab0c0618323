// All that one rank does in a call, for arguments of one shape. It holds no address, so later calls use it again.
//
// Its memories are numbered: first the slots, and then windows and outputs that lie in a scratch area.
#pragma once

#include "ranks/work.hpp"

namespace weft::detail::ranks {

/// One call of a phase.
struct Piece {
  std::vector<Box> outputs;
  std::vector<Window> windows;
  std::vector<Place> places;  // of the windows, and then of the outputs' tuple elements
  bool waits = false;         // for the exchange
};

struct Step {
  Exchange inputs, outputs;
  std::vector<Piece> pieces;
};

struct Scratch {
  size_t memory = 0, offset = 0;
  Type type = Type::u8;
  std::vector<weft_dim> dims;

  size_t bytes() const { return static_cast<size_t>(count_points(dims) * size_of(type)); }
};

struct Plan {
  const Origin* origin = nullptr;
  std::shared_ptr<const Phases> phases;
  std::vector<Step> steps;  // one for each phase
  Slots added_slots;        // by the reductions
  size_t memories = 0;
  std::vector<Scratch> scratch;
  size_t scratch_bytes = 0;
  /// The slots of Arrays that this rank comes to hold whole, and did not.
  std::set<size_t> held_whole;
  /// The sweeps whose parts were too large to combine, or could not be compiled.
  std::set<size_t> given_up;

  /// Whether it also serves the same shapes with the Params in `slots`, which has the added ones too.
  bool serves(const Slots& slots, const Group& group) const;
};

using PhasesFor = std::function<std::shared_ptr<const Phases>(const std::vector<size_t>& combined)>;

/// Collective. With `is_in_place`, the outputs are written only once all ranks have succeeded.
Plan make_plan(const Origin& origin, const PhasesFor& phases_for, const Slots& arguments, const Group& group,
               bool is_in_place);

}  // namespace weft::detail::ranks
