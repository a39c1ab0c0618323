// How the statements of a module add to what is known.
#pragma once

#include <weft/loop/stmt.hpp>
#include "loop/arith/facts.hpp"

namespace weft::ir::loop {

inline void learn_arguments(Facts& facts, const Module& module) {
  for (const Argument& argument : module.arguments) {
    if (argument.storage) facts.bind_argument(argument.storage);
  }
}

/// Learns what holds after a statement. Bounds checks are left out: they are many, and slow proofs without helping.
inline void learn_after(Facts& facts, const Stmt& stmt) {
  if (const auto* let = stmt.as<Let>()) facts.bind_let(let->variable, let->value);
  const auto* check = stmt.as<Assert>();
  if (check != nullptr && check->message.code != Errc::out_of_bounds) facts.assume(check->condition);
}

}  // namespace weft::ir::loop
