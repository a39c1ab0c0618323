// A Weft backend that compiles with Halide, from 14 on.
#pragma once

#include <weft/backend.hpp>
#include <weft/target.hpp>

#include <span>

namespace bench {

/// Translates the algorithm and the schedule. What it cannot translate, or Halide refuses, is Errc::unsupported.
/// Halide's own rules then hold: for one, it assumes that 32-bit signed arithmetic does not wrap.
struct HalideJit {
  static std::shared_ptr<const weft::Executable> compile(const weft::ir::Pipeline& pipeline,
                                                         const weft::Options& options);
  /// Halide's own backward pass of `forward`, with the arguments of `backward`, under one of its autoschedulers. That
  /// is loaded from the library path, and is told the shapes in `arguments`.
  static std::shared_ptr<const weft::Executable> compile_adjoints(const weft::ir::Pipeline& forward,
                                                                  const weft::ir::Pipeline& backward,
                                                                  const std::string& autoscheduler,
                                                                  std::span<void* const> arguments);
  /// Its version, and its own name for the target.
  static std::string describe(const weft::Target& target);
};

static_assert(weft::IsBackend<HalideJit>);

}  // namespace bench
