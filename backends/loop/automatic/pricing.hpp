// What a group of stages costs in tiles of some size: their work with its halos, their loops, and their traffic.
#pragma once

#include "loop/automatic/algorithm.hpp"

namespace weft::ir::loop::automatic {

inline constexpr double cost_of_launch = 10'000;  // cycles, of a parallel loop

/// A stage at the root, and the Funcs that are computed in its tiles.
struct Group {
  Body* head = nullptr;
  std::vector<Part*> members;  // readers first
  double cost = 0;
  size_t applicants = 0;
};

/// Gives the cycles from the start of a group to its end, and sets each member's `box_in_tile` and `slides`.
using Price = std::function<double(const Group& group, const Tiling& tiling)>;
Price make_price(Algorithm& algorithm);

}  // namespace weft::ir::loop::automatic
