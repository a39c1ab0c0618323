// The loop IR as Weft Script.
#pragma once

#include <weft/loop/stmt.hpp>
#include "loop/ir/print_expr.hpp"

namespace weft::ir::loop {

/// Text that parses back to the same structure, if the module passes `verify`.
std::string print(const Module& module);

}  // namespace weft::ir::loop
