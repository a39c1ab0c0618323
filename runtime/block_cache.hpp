// Memory that is kept between calls, so that a repeated call neither allocates nor takes page faults.
#pragma once

#include <cstddef>

namespace weft::runtime {

/// At least `bytes`, aligned to a cache line. Null if the machine cannot supply it.
void* take_block(size_t bytes);

/// `bytes` is what was asked for. Any thread may give a block back.
void give_block(void* block, size_t bytes);

}  // namespace weft::runtime
