// Calls of C functions whose signatures are known only at run time.
#pragma once

#include <weft/ir/node.hpp>

#include <span>

namespace weft::ir::script {

/// The arguments and the result are bits, as in a constant. A function without an address is looked up among the
/// process's symbols.
uint64_t call_foreign(const ForeignFunction& function, std::span<const Type> types, std::span<uint64_t> arguments);

}  // namespace weft::ir::script
