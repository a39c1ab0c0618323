// Keeps in registers what one iteration of a scan stores and the next one loads.
#pragma once

#include <weft/loop/stmt.hpp>
#include "loop/vector/indices.hpp"

namespace weft::ir::loop {

/// Takes a serial loop that the vectorizer has made, and returns a statement that does the same.
Stmt carry_across_iterations(For loop, const Origin& where, StructuralFacts& facts, Indices& indices);

}  // namespace weft::ir::loop
