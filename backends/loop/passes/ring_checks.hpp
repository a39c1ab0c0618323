// Lowering makes each ring large enough for its window, but a dump may have been edited since.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Makes each iteration that produces into a ring check that what it touches fits there at once.
void check_rings(Module& module);

}  // namespace weft::ir::loop
