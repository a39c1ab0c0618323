// From the loop IR, after its last pass, through MLIR and LLVM. Call it on a large stack.
#pragma once

#include "cpu/dump.hpp"
#include "cpu/machine.hpp"
#include "lower/ir/stmt.hpp"

namespace weft::ir::cpu {

/// A pipeline as it was lowered for one machine.
struct Variant {
  loop::Module module;
  Machine machine;
  /// A pipeline computes the whole of each output, so a device needs no copy of what was there. A script may not.
  bool overwrites_outputs = false;
};

enum class Product : uint8_t { mlir, llvm, assembly, object };

/// In code for the JIT, the symbol of the weft_pipeline_info.
inline constexpr std::string_view info_symbol = "weft.info";

/// Code for the JIT, or its text.
std::string generate(const Variant& variant, const Options& options, Product product, Dump& dump);

/// An object that exports the pipeline as C functions, and runs the first variant that the CPU can.
/// The variants have one name, one signature and one triple.
std::string generate_library(std::span<const Variant> variants, const Options& options, Dump& dump);

}  // namespace weft::ir::cpu
