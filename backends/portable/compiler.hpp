// Runs the user's C compiler, with no shell.
#pragma once

#include <weft/target.hpp>

#include <memory>

namespace weft::ir::portable {

/// A handle from dlopen, which closes itself.
using LoadedLibrary = std::shared_ptr<void>;

/// Throws `unsupported`, with the compiler's own message, if it is missing or fails. `name` is for that message.
LoadedLibrary compile_and_load(const std::string& source, const std::string& name, const Target& target);

}  // namespace weft::ir::portable
