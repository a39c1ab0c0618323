// trace_loads and trace_stores. An event is a `print` around the value, so every pass keeps it as it keeps any effect.
// It has the Func's own coordinates, whatever folding or hoisting then does to the access.
#pragma once

#include "loop/plan/function.hpp"

namespace weft::ir::loop {

/// `value`, with an event if the Function asks for those of that kind: WEFT_TRACE_LOAD or WEFT_TRACE_STORE.
Expr traced(int kind, const Function& function, size_t element, std::span<const Expr> coordinates, const Expr& value);

/// For an update that becomes an Accumulate, which has no value of the element to report.
void refuse_tracing(const PlannedStage& stage);

}  // namespace weft::ir::loop
