// The types of each operation's operands and result.
#pragma once

#include <weft/loop/expr.hpp>

namespace weft::ir::loop {

/// Looks at the node itself, and not inside its operands.
bool is_well_typed(const Expr& e);

/// For a node that is not.
std::string describe_types(const Expr& e);

}  // namespace weft::ir::loop
