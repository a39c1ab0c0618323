// Weft's total operations, in terms of those that hardware has.
#pragma once

#include "loop/arith/structure.hpp"
#include "loop/plan/options.hpp"

namespace weft::ir::loop {

/// An equal expression made of simpler operations on the same operands, or null if the node is primitive.
///
/// Among the primitives, an integer is divided only if it is not negative and the divisor is positive, a shift amount
/// is below the width and not negative, and f16 and bf16 are only selected and reinterpreted. StructuralFacts prove the
/// first two. A float is cast to an integer only if it fits, or if the result is not chosen.
Expr expand(const Expr& e, StructuralFacts& facts, const Target& target);

/// A rounding_mul_shift_right in a type twice as wide, if there is one and its amount is a small constant. Else null.
Expr widen_rounding_multiply(const Expr& e, StructuralFacts& facts);

}  // namespace weft::ir::loop
