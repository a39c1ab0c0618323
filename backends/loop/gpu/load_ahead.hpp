// Hides the wait for memory in a loop that stages tiles:
//
//   for s in range(n):                     ahead = a[0]
//       shared[t] = a[s]                   for s in range(n):
//       barrier()                  ->          shared[t] = ahead
//       compute()                              barrier()
//                                              if s + 1 < n: ahead = a[s + 1]
//                                              compute()
#pragma once

#include "loop/gpu/kernel.hpp"

namespace weft::ir::loop {

/// `body` is flat. The arrays that it comes to need are added to `arrays`.
void load_tiles_ahead(Block& body, std::vector<KernelArray>& arrays);

}  // namespace weft::ir::loop
