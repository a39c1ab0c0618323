#pragma once

#include "loop/ir/verify.hpp"

namespace weft::ir::loop {

/// Looks for conflicting accesses that no tokens order, in a module whose types and scopes are right.
std::optional<Finding> find_token_fault(const Module& module, uint64_t max_steps);

}  // namespace weft::ir::loop
