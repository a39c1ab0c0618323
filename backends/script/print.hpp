// The loop IR as Weft Script.
#pragma once

#include "loop/ir/print_expr.hpp"
#include "loop/ir/stmt.hpp"

namespace weft::ir::loop {

/// Text that parses back to the same structure, if the module passes `verify`.
std::string print(const Module& module);

}  // namespace weft::ir::loop
