// Gives a stage a copy for each side of a `select` on Params, where that saves work. The branch then leaves the loops.
//
//   out(x) = select(smooth, blur(x), src(x))         for x:
//                                              ->        if smooth:
//                                                            out[x] = blur[x]
//                                                        else:
//                                                            out[x] = src[x]
//
// The same goes for a `select` on the parity of a row. Cases copy the whole stage, so they cannot follow many flags.
// They only save time: what a call needs, and which Funcs it skips, follow from guards (guards.hpp).
#pragma once

#include "loop/plan/function.hpp"

namespace weft::ir::loop {

/// Sets each stage's `cases`.
void find_cases(Plan& plan);

/// Replaces the decided conditions, and drops each side of a `select` that they rule out.
Rewriter deciding(const ExprMap<Expr>& decided);

}  // namespace weft::ir::loop
