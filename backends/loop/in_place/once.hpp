// Whether a nest of loops comes to each point at most once.
#pragma once

#include <weft/loop/stmt.hpp>
#include "loop/arith/facts.hpp"

namespace weft::ir::loop {

/// Whether no two iterations of `loops` have the same `coordinates`, by showing how to get each counter back from them.
/// `varying` has every variable that the nest binds, and `facts` hold in every iteration.
bool visits_once(Facts& facts, std::span<const For* const> loops, std::span<const Expr> coordinates,
                 const ExprSet& varying);

}  // namespace weft::ir::loop
