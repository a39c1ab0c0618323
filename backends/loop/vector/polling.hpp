// Where generated code looks whether its call has been cancelled, or has failed on another thread.
#pragma once

#include "loop/vector/indices.hpp"

namespace weft::ir::loop {

Wide most_iterations(const For& loop, StructuralFacts& facts, Indices& indices);

/// In which iterations a serial loop polls, if it lies inside `depth` others of its function.
Expr when_to_poll(const For& loop, int depth, bool is_in_closure, StructuralFacts& facts, Indices& indices);

}  // namespace weft::ir::loop
