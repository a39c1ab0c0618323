// Checks, prints and traces: all that hands the runtime a message with details.
#pragma once

#include "portable/kernel.hpp"

namespace weft::ir::portable {

/// Fails with the details of the first active lane in which the condition does not hold.
void check(Kernel& kernel, const Expr& condition, const Message& message, std::span<const Expr> details);

void print(Kernel& kernel, const Expr& e);

}  // namespace weft::ir::portable
