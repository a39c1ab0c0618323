// A loop along rows, with a row in each lane, takes a scalar access for each element. Unrolled, it reads a short run
// from each row, and the emitter transposes those.
//
//   for r in range(n):                          for step in range(n / 4):
//       sum[lane] += src[r, y + lane]    ->         sum[lane] += src[4 * step, y + lane]
//                                                   ...
//                                                   sum[lane] += src[4 * step + 3, y + lane]
//                                               for r in range(n / 4 * 4, n):
//                                                   sum[lane] += src[r, y + lane]
#pragma once

#include "loop/vector/indices.hpp"

namespace weft::ir::loop {

/// Does that to each such loop that runs in all of its lanes. The block has been vectorized, and `facts` know it.
void unroll_along_rows(Block& block, StructuralFacts& facts, Indices& indices);

}  // namespace weft::ir::loop
