// Sliding and folding: what a production can leave out because an earlier iteration made it, and how little storage
// that leaves it needing.
#pragma once

#include "loop/nest/residence.hpp"

namespace weft::ir::loop {

/// The most iterations that a producer may be ahead of its readers.
inline constexpr int max_run_ahead = 7;

struct WindowRequest {
  Box needed;   // by the readers, in this iteration
  Box touched;  // that, with what the Func's updates touch
  /// What the readers need for just the part of themselves that is new, if they slide too.
  std::optional<Box> needed_afresh = {};
  /// How many of the innermost loops hold no other production of the same storage.
  size_t private_loops = SIZE_MAX;
};

/// Returns the part of `needed` to compute, and records in `residence` how the storage may be folded.
Box slide_window(Writer& writer, const Function& function, const WindowRequest& request, Residence& residence);

/// The same for a Function whose last update is a Scan, in the dimension that this runs along. There the result may
/// start before `needed`, at the first row of the scan. It is nothing, and nothing is recorded, unless that slides.
std::optional<Box> slide_scan(Writer& writer, const Function& function, WindowRequest request, Residence& residence);

}  // namespace weft::ir::loop
