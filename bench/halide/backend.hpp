// A Weft backend that compiles with Halide 14.
#pragma once

#include <weft/backend.hpp>

namespace bench {

/// Translates the algorithm and the schedule. What it cannot translate, or Halide refuses, is Errc::unsupported.
/// Halide's own rules then hold: for one, it assumes that 32-bit signed arithmetic does not wrap.
struct HalideJit {
  static std::shared_ptr<const weft::Executable> compile(const weft::ir::Pipeline& pipeline,
                                                         const weft::Options& options);
  static std::string host_target();
};

static_assert(weft::IsBackend<HalideJit>);

}  // namespace bench
