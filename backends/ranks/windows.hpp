// Calls a phase, or asks it which windows of its sources a box of its outputs needs.
#pragma once

#include "ranks/boxes.hpp"
#include "ranks/phases.hpp"

namespace weft::detail::ranks {

/// What the pipeline sees of a scalar or of an array.
struct Slot {
  std::string_view name;
  Type type = Type::u8;
  uint64_t bits = 0;                    // of a scalar
  std::vector<weft_dim> dims = {};      // of the whole
  const Distribution* array = nullptr;  // null if each rank has all of it

  Box whole() const { return box_of(dims); }
  /// What this rank holds.
  Box own() const { return array != nullptr ? array->own() : whole(); }
};
using Slots = std::vector<Slot>;

[[noreturn]] void throw_uncovered(const Slot& slot, const Box& need);

/// Stands for a dimension of which any part may be asked for.
inline constexpr Span unbounded{-(1 << 30), INT32_MAX};

/// Of a uniform node of type i32.
int32_t evaluate(const NodePtr& node, const Names& names, const Slots& slots);

struct Window {
  /// Where the elements are in the source, and where the pipeline reads them.
  struct Part {
    Box in_source, in_window;
    bool operator==(const Part&) const = default;
  };
  Box box;
  std::vector<Part> parts;  // more than one if it crosses an edge that wraps
  bool operator==(const Window&) const = default;
};

/// One for each source. `outputs` has a box for each output Func. Throws if a source lacks what is needed.
std::vector<Window> windows_for(const Phase& phase, const Names& names, const Slots& slots,
                                const std::vector<Box>& outputs);

/// Whether the rank's own block can serve as the window.
bool is_at_hand(const Window& window, const Slot& slot);

/// `buffers` has the windows, and then the outputs' tuple elements.
void run_phase(const Phase& phase, const Slots& slots, weft_context* context, std::vector<View> buffers);

}  // namespace weft::detail::ranks
