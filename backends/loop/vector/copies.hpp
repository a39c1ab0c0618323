// Copies of straight-line code, for what unrolls it after it has become vectors.
#pragma once

#include "loop/arith/structure.hpp"

namespace weft::ir::loop {

/// A Let or a Store, with no effects.
bool is_plain(const Stmt& stmt);

/// Appends a copy of plain statements, with new names, whose expressions have been through a Rewriter's rule.
void append_copy(Block& out, const Block& plain, const std::function<Expr(const Expr&)>& rule, StructuralFacts& facts);

}  // namespace weft::ir::loop
