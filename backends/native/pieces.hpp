// Compiles the functions of one module on several cores.
#pragma once

#include "native/code_generator.hpp"

namespace weft::ir::native {

/// Optimizes a module, and makes objects that `link` joins again. A small module, or one core, gives one object.
/// The module is good for nothing afterwards.
std::vector<std::string> compile_in_pieces(llvm::Module& module, const CodeGenerator& generator,
                                           const Architecture& architecture);

}  // namespace weft::ir::native
