// Turns a `select` on Params into a branch where that saves work, so that what lies behind a flag that is off is not
// computed.
//
//   out(x) = select(smooth, blur(x), src(x))         if smooth:                 # blur's `is_wanted`
//   blur.compute_root()                        ->        produce blur
//                                                    for x:
//                                                        if smooth:             # out's two cases
//                                                            out[x] = blur[x]
//                                                        else:
//                                                            out[x] = src[x]
//
// The same goes for a `select` on the parity of a row, whose branch leaves the inner loops.
//
// Cases copy the whole stage, so they cannot follow many flags. Then each such `select` becomes an `if` by itself.
//
// Regions stay as they are, so the arguments that a call needs do not depend on what pays.
#pragma once

#include "loop/plan/function.hpp"

namespace weft::ir::loop {

/// Sets each stage's `cases` or `choices`, and each Function's `is_wanted`.
void find_cases(Plan& plan);

/// Replaces the decided conditions, and drops each side of a `select` that they rule out.
Rewriter deciding(const ExprMap<Expr>& decided);

}  // namespace weft::ir::loop
