// The C functions that a module calls.
#pragma once

#include <weft/loop/stmt.hpp>

#include <map>

namespace weft::ir::native {

/// By symbol. Where Externs share one, this holds one that has an address, if any does.
using Externs = std::map<std::string, loop::ForeignPtr, std::less<>>;

void add_extern(Externs& externs, const loop::ForeignPtr& function);
Externs externs_of(const loop::Module& module);

}  // namespace weft::ir::native
