// Sliding and folding: what a production can leave out because an earlier iteration made it, and how little storage
// that leaves it needing.
#pragma once

#include "lower/nest/residence.hpp"

namespace weft::ir::loop {

/// The most iterations that a producer may be ahead of its readers.
inline constexpr int max_run_ahead = 7;

/// `needed` is what the readers need in this iteration, and `touched` is that with what the Func's updates touch.
/// Returns the part of `needed` to compute, and records in `residence` how the storage may be folded.
Box slide_window(Writer& writer, const Function& function, const Box& needed, const Box& touched, Residence& residence);

}  // namespace weft::ir::loop
