// The arguments that an explanation counts for.
#pragma once

#include "explain/census.hpp"
#include "loop/plan/function.hpp"

namespace weft::ir::explain {

struct Arguments {
  struct Buffer {
    std::vector<weft_dim> dims;
    /// Why a call would copy it. Empty if it would not.
    std::string repacked_because = {};
  };

  Values values;
  std::unordered_map<const loop::Storage*, Buffer> buffers;
  bool is_assumed = false;
};

/// Dense Buffers the size of a picture, and no value for any Param.
Arguments assume_arguments(const loop::Plan& plan, const loop::Module& module);

/// `given` is as a kernel takes it. Throws what a call would throw for a Buffer that it cannot use.
Arguments inspect_arguments(const loop::Module& module, std::span<void* const> given, bool strict_layout);

}  // namespace weft::ir::explain
