// Checks that a module obeys the rules in ir/stmt.hpp: types, scopes, placement, limits and token order.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

inline constexpr int max_chain_depth = 1024;

/// A broken rule.
struct Finding {
  const Stmt* stmt = nullptr;  // null if the fault is in the arguments or the constants
  std::string message;
  bool is_limit = false;
};

/// The first broken rule, if there is one. Call it on a large stack.
///
/// Types and scopes take linear time. Token order takes nothing in a module without tasks; else each task costs one
/// step for each access that may still be running, and `max_token_steps` bounds the total.
std::optional<Finding> find_fault(const Module& module, uint64_t max_token_steps = UINT64_MAX);

/// For modules that the compiler made: throws Errc::internal, naming `module.last_pass`.
void verify(const Module& module);

}  // namespace weft::ir::loop
