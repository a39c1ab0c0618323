#pragma once

#include <weft/detail/ranks.hpp>

namespace weft::detail::ranks {

/// "an Array of f32 over [0, 9] x [0, 4], with blocks 1a2b3c4d"
std::string text_of(const Distribution& array);

/// Throws unless it is a Buffer on the host. `buffer` is null for a default one.
void require_on_host(const weft_buffer* buffer, const std::string& name);

}  // namespace weft::detail::ranks
