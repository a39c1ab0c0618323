// Loading the objects of a pipeline into this process.
#pragma once

#include <weft/backend.hpp>

#include "native/externs.hpp"

namespace weft::ir::native {

/// The code is freed with the Executable. An extern without an address is looked up among the process's symbols.
std::shared_ptr<const Executable> link(std::span<const std::string> objects, const Externs& externs);

}  // namespace weft::ir::native
