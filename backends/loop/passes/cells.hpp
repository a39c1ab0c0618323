// Turns a scalar that is kept in memory into names, once no branch or loop stands between its stores:
//
//   chosen = allocate(f32, [])
//   chosen[()] = src[x - 1]          ->      chosen = src[x - 1]
//   out[x] = chosen[()] + 1                  out[x] = chosen + 1
//
// So where partitioning or unrolling decides the `if` that a select had become, nothing is left of it.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

void forward_cells(Block& body);

}  // namespace weft::ir::loop
