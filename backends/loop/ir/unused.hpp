#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Removes the lets, the constants and the empty loops and branches that nothing needs.
void remove_unused(Module& module);

}  // namespace weft::ir::loop
