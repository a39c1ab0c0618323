// The profiler's probes: calls to the functions of runtime/profile_abi.h.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Adds a place, and if need be a number, to the names that several stages have. Call it before any pass copies them.
void name_stages_apart(Module& module);

/// Adds probes to a module that has been through every pass, so that they change none of the passes' decisions.
void add_probes(Module& module);

/// A probe is a call_extern with a message, which no other has. Its pointer operands are placeholders: the first is
/// for the frame, and a later one for the message's text.
inline bool is_probe(const Expr& e) { return e->op == Op::call_extern && e->message != nullptr; }

}  // namespace weft::ir::loop
