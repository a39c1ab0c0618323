// Calls in place.
#pragma once

#include <weft/backend.hpp>

namespace weft::random {

/// Runs `inner` with its first buffer input and its first output starting at one address, and gives the results back in
/// the caller's own buffers. Null if the pipeline has no buffer input.
std::shared_ptr<const Executable> in_place(const ir::Pipeline& pipeline, std::shared_ptr<const Executable> inner);

}  // namespace weft::random
