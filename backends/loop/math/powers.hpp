// Powers whose exponent is written as a number, which a few products can compute.
//
// Their last bit may differ from the general function's, and inlining can turn any exponent into a constant. So they
// are marked on each definition as it was written, and only those are expanded.
#pragma once

#include <weft/ir/pipeline.hpp>
#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Marks a `pow` with a constant exponent. Any other node stays as it is.
Expr with_written_exponent(const Expr& e);

/// Removes every mark. Until then a power has no interval, like the general one, so no region depends on its exponent.
void expand_written_powers(Block& block, FloatUnit unit);

}  // namespace weft::ir::loop
