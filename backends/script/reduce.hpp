// Makes a module smaller while it keeps some property, such as showing a bug.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// `has_property` is given the text of valid modules with the same arguments, each shorter than the last that had it.
/// Call it on a large stack.
Module reduce(Module module, const std::function<bool(const std::string& text)>& has_property);

}  // namespace weft::ir::loop
