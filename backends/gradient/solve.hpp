// Turns a term round: for a point of the source, finds the points of the frame that read it.
//
//   f(x + 1)       x = p - 1
//   f(x + r)       x = p - r, for each r
//   f(2 * x + 1)   x = p / 2, if p % 2 is 1
//   f(2 * x + r)   r = p % 2 + 2 * j and x = p / 2 - j, for each j
//   f(x / 2)       x = 2 * p + t, for each t below 2
//   f(in(x))       no solution: each x scatters
#pragma once

#include "gradient/terms.hpp"

namespace weft::ir::calculus {

struct Solution {
  std::vector<Coordinate> free;   // to be summed over
  std::vector<Solved> solved;     // in terms of the point and the free ones
  Es phases = {};                 // conditions in the same terms
  Es matches = {};                // conditions on the point and the frame's own variables
  Es scattered = {};              // for each dimension: the index, if it could not be solved
  bool reads_along_rows = false;  // the frame's first variable is free, and is no window
};

Solution solve(const Context& context, const Term& term, const Es& point);

}  // namespace weft::ir::calculus
