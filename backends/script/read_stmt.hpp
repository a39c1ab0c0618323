#pragma once

#include "script/names.hpp"
#include "script/read_expr.hpp"

namespace weft::ir::script {

/// Reads the body of a pipeline, whose arguments, constants and externs `reader` already has in scope.
Block read_body(ExprReader& reader, const NameFacts& names, const Syntax& body);

}  // namespace weft::ir::script
