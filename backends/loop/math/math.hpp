// Transcendental functions as branch-free arithmetic, which serves scalar, vector and GPU code alike.
#pragma once

#include <weft/loop/expr.hpp>

namespace weft::ir::loop {

/// Rewrites a math function of f32 or f64. Its operands are used as they are. docs/math.md gives the errors.
///
/// The result has no loads, and that of f32 has no f64. Besides plain operations on floats and on integers of their
/// width it holds `trunc` (in pow), `sqrt`, `fma` (only if `use_fma`, which says that the target fuses it in hardware)
/// and 32 x 32 -> 64-bit products (in sin, cos and tan). It may be contracted, but it MUST NOT BE REASSOCIATED, nor
/// assumed free of NaN, infinities or signed zeros, even under FloatMode::fast: it rounds by adding and subtracting a
/// constant, and carries rounding errors along.
Expr expand_math(const Expr& call, bool use_fma);

/// A much shorter formula for a function's usual arguments. It keeps the same bound on the error, but its last bit may
/// differ, so code that uses it must do so wherever it applies.
struct Shortcut {
  Expr applies, value;
};

/// For a target that has FMA. Its members are null if the function has none.
Shortcut shortcut_for(const Expr& call);

}  // namespace weft::ir::loop
