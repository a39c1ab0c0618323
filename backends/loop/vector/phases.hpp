// A `select` on `x % n` computes every side in every lane. This gives each remainder vectors of its own, in which the
// condition is a constant. With 8 lanes, and `x` even:
//
//   out[x + lane] = select((x + lane) % 2 == 0,         out[x + 2 * lane_id(4)] = a[x / 2 + lane_id(4)]
//                          a[(x + lane) / 2],      ->   out[x + 2 * lane_id(4) + 1] = b[x / 2 + lane_id(4)]
//                          b[(x + lane) / 2])
//
// The emitter then interleaves the stores. If it is not known that `x` is even, that is tested, and the other arm is
// the code as it was. The same test serves a plain `a[x / 2]`, whose shuffle it makes a constant.
#pragma once

#include "loop/plan/options.hpp"
#include "loop/vector/indices.hpp"

namespace weft::ir::loop {

/// `body` is that of a vectorized loop, on whole vectors. It is returned as it is unless phases pay.
Block split_into_phases(Block body, int lanes, const Target& target, StructuralFacts& facts, Indices& indices);

}  // namespace weft::ir::loop
