// The Cpu backend, for the rest of the library: from a pipeline or a module of the loop IR to code.
//
// Each function moves to a large stack by itself. A module may come from any pass, and goes through those that remain.
#pragma once

#include <weft/backend.hpp>
#include <weft/detail/library.hpp>

#include "cpu/generate.hpp"

namespace weft::ir::cpu {

/// Lowers through the pass named `last`, or through all of them.
loop::Module lower(const Pipeline& pipeline, const Options& options, Dump& dump, std::string_view last = {});
loop::Module lower(loop::Module module, const Options& options, Dump& dump, std::string_view last = {});

std::shared_ptr<const Executable> compile(loop::Module module, const Options& options);

/// MLIR as it is emitted, LLVM's IR after optimization, or assembly.
std::string to_text(loop::Module module, const Options& options, Product product);

/// An object and its header, for the comma-separated targets of `options`. detail::write_libraries stores them.
detail::Library to_library(const loop::Module& module, const Options& options);

}  // namespace weft::ir::cpu
