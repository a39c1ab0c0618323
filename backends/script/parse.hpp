// Weft Script as the loop IR.
#pragma once

#include <weft/loop/stmt.hpp>

#include <string_view>

namespace weft::ir::loop {

/// Returns a module that passes `verify`, or throws Errc::syntax or Errc::limit with `name:line:column`.
/// Extern functions have no address.
Module parse(std::string_view text, const std::string& name = "<script>");

}  // namespace weft::ir::loop
