// Rearrangements of lanes that are known at compile time.
#pragma once

#include "mlir/builder/builder.hpp"

namespace weft::ir::emit {

/// A vector of `lanes` lanes, whose lane i is lane `pick(i)` of `vector`, or nothing in particular for -1.
Value permute(Builder& builder, Value vector, int lanes, llvm::function_ref<int64_t(int)> pick);

/// `lanes` lanes from `first`. Those past the end of the vector hold nothing in particular.
Value slice(Builder& builder, Value vector, int first, int lanes);

/// The first `lanes` lanes of vectors of one type, laid end to end.
Value concatenate(Builder& builder, ValueSpan vectors, int lanes);

/// Builds a vector of `lanes` lanes from pieces of `width` lanes. `piece` is told where its piece starts.
Value in_pieces(Builder& builder, int lanes, int width, llvm::function_ref<Value(int first)> piece);

/// Lane 0 of each vector, then lane 1 of each, and so on.
Value interleave(Builder& builder, ValueSpan vectors);

/// Takes n vectors as the rows of square blocks that lie side by side, and transposes each block.
/// n is a power of two that divides the number of lanes.
ValueList transpose_blocks(Builder& builder, ValueSpan rows);

}  // namespace weft::ir::emit
