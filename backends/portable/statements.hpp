#pragma once

#include "portable/kernel.hpp"

namespace weft::ir::portable {

/// The C for a module that has been through every pass: its helpers, its closures and the function `weft_body`, which
/// is a weft_kernel. `externs` gains the functions that it calls.
std::string kernel_source(const Module& module, const Options& options, Linking linking,
                          std::vector<ForeignPtr>& externs);

}  // namespace weft::ir::portable
