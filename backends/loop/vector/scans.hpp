// Keeps in registers what one iteration of a scan stores and the next one loads.
#pragma once

#include <weft/loop/stmt.hpp>
#include "loop/vector/indices.hpp"

namespace weft::ir::emit {

/// Takes a serial loop that `prepare` has made, and returns a statement that does the same.
loop::Stmt carry_across_iterations(loop::For loop, const Location& where, Facts& facts, Indices& indices);

}  // namespace weft::ir::emit
