// The header that goes with an object.
#pragma once

#include "native/variant.hpp"

namespace weft::ir::driver {

using namespace native;

/// Whether C and C++ both let a function or a parameter have this name, with Weft's headers included.
bool is_free_identifier(std::string_view name);

/// The module's name is a free identifier.
std::string c_header(std::span<const Variant> variants);

}  // namespace weft::ir::driver
