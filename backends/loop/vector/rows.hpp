// How long the rows of an allocation are.
#pragma once

#include "loop/vector/indices.hpp"

namespace weft::ir::loop {

inline constexpr int cache_line = 64;

/// Long rows start on cache lines, and not a multiple of a page apart, which would map a column to one cache set.
Expr padded_row(const Expr& extent, int element_bytes, StructuralFacts& facts, Indices& indices);

}  // namespace weft::ir::loop
