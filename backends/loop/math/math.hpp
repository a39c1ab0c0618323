// Transcendental functions as branch-free arithmetic, which serves scalar, vector and GPU code alike.
#pragma once

#include <weft/loop/expr.hpp>

namespace weft::ir::loop {

/// Whether `e` is an f32 exp, log, pow, sin, cos, tan, tanh, atan2 or erf.
bool is_expandable_math(const Expr& e);

/// Rewrites a node that passes `is_expandable_math`, and returns any other unchanged. Its operands are used as they
/// are. docs/math.md gives the error of each function.
///
/// The result has no loads and no f64. Besides plain f32 and 32-bit integer operations it holds `trunc` (in pow), `fma`
/// (only if `use_fma`, which says that the target fuses it in hardware) and 32 x 32 -> 64-bit products (in sin, cos and
/// tan). It may be contracted, but it MUST NOT BE REASSOCIATED, nor assumed free of NaN, infinities or signed zeros,
/// even under FloatMode::fast: it rounds by adding and subtracting a constant, and carries rounding errors along.
Expr expand_math(const Expr& call, bool use_fma);

/// The same for f64, where there is no C library to call: it rewrites a node that is one of those nine functions of
/// f64, and returns any other unchanged. The result holds `trunc` and 64-bit integers, but no `fma`. It too may be
/// contracted, and MUST NOT BE REASSOCIATED.
Expr expand_f64_math(const Expr& e);

}  // namespace weft::ir::loop
