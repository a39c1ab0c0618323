// What code is generated from, and what is asked for.
#pragma once

#include <weft/kernel_abi.h>
#include <weft/loop/stmt.hpp>
#include "native/machine.hpp"

namespace weft::ir::native {

/// What becomes a weft_in_place.
struct InPlace {
  std::vector<weft_argument_pair> pairs;
  /// The kernel, unless the Variant's own will do.
  std::optional<loop::Module> module;
  bool announces_writing = false;
  /// The names of the allocations that must turn out to be on the stack.
  std::vector<std::string> late_allocations;
};

/// A pipeline as it was lowered for one machine.
struct Variant {
  loop::Module module;
  LlvmTarget machine;
  /// A pipeline computes the whole of each output, so a stand-in for one needs no copy of what was there. A script may
  /// not.
  bool overwrites_outputs = false;
  /// Code that this process will link lets its externs throw.
  bool guards_externs = false;
  std::optional<InPlace> in_place = {};
};

enum class Product : uint8_t { mlir, llvm, assembly, object };

/// In code for the JIT, the symbol of the weft_pipeline_info.
inline constexpr std::string_view info_symbol = "weft.info";

}  // namespace weft::ir::native
