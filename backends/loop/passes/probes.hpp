// The profiler's probes: calls to the functions of runtime/profile_abi.h.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Adds a place, and if need be a number, to the names that several stages have. Call it before any pass copies them.
void name_stages_apart(Module& module);

/// Adds probes to a module that has been through "tidy", so that they change none of the decisions about loops.
void add_probes(Module& module);

}  // namespace weft::ir::loop
