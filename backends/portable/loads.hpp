// Reads an element for each lane, by the cheapest way that their places allow.
#pragma once

#include "portable/access.hpp"

namespace weft::ir::portable {

/// The result has the type that the elements have in memory.
Value load(Kernel& kernel, const Access& access);

}  // namespace weft::ir::portable
