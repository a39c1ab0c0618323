// Each step of a float reduction waits for the one before, so a loop with one accumulator leaves most of a core idle.
// This runs the reductions of neighbouring vectors side by side. Each keeps its order, so no value changes.
//
//   for x in range(n):                        for pair in range((n + 1) / 2):
//       sum = allocate(...)                       a, b = 2 * pair, min(2 * pair + 1, n - 1)
//       for r in range(k):            ->          sum_a, sum_b = allocate(...), allocate(...)
//           sum[lane] += f[x, r]                  for r in range(k):
//       out[x] = sum[lane]                            sum_a[lane] += f[a, r]
//                                                     sum_b[lane] += f[b, r]
//                                                 out[a], out[b] = sum_a[lane], sum_b[lane]
//
// The last iteration may run twice, so the loop must not read what it leaves behind.
#pragma once

#include "loop/plan/options.hpp"
#include "loop/vector/indices.hpp"

namespace weft::ir::loop {

/// The block has been vectorized, and `facts` know it. They do not know the result.
void jam_reductions(Block& block, const Target& target, StructuralFacts& facts, Indices& indices);

}  // namespace weft::ir::loop
