// Which elements a load or a store names.
#pragma once

#include "mlir/host/arrays.hpp"
#include "mlir/host/notes.hpp"

namespace weft::ir::emit {

/// Lane i names the element at `base + offsets[i]` from the array's origin.
struct LaneAccess {
  Array* array = nullptr;
  std::vector<Expr> indices;
  std::vector<LaneSplit> dimensions;
  int lanes = 1;
  Linear base;
  Expr offsets;  // null if all lanes name one element
  Expr step;     // if `offsets` is the lane times a scalar, that scalar
  Origin where;
  bool is_in_small_array = false;  // a test at run time has shown that 32 bits reach all its elements
  bool is_fallback = false;        // of a test at run time, whose other side is faster

  /// The one dimension whose index differs between lanes, or -1.
  int varying_dimension() const;
  LaneAccess as_fallback() const {
    LaneAccess copy = *this;
    copy.is_fallback = true;
    return copy;
  }
};

LaneAccess describe(HostKernel& kernel, Array& array, const std::vector<Expr>& indices);

Place place_of(HostKernel& kernel, const Array& array, const Linear& offset);
inline Place place_of(HostKernel& kernel, const LaneAccess& access) {
  return place_of(kernel, *access.array, access.base);
}
Place place_of_lane(HostKernel& kernel, const LaneAccess& access, int lane);

std::optional<int64_t> constant_step(HostKernel& kernel, const LaneAccess& access);

/// Tells a Listener that the access takes a step for each lane.
void note_lanes(HostKernel& kernel, const LaneAccess& access, LanesNote::Kind kind);

/// Fails with out_of_bounds, unless each index lies in its dimension or `only_if` is false.
void check_bounds(HostKernel& kernel, const Array& array, const std::vector<Expr>& indices, const char* verb,
                  const Expr& only_if = boolean(true));

/// An access as a place and a vector of offsets from it, in 32 bits where they must fit.
struct Scattered {
  Place place;
  Value offsets;

  Place lane(Builder& builder, Value number) const;
};
Scattered scattered(HostKernel& kernel, const LaneAccess& access);

/// The test for `is_in_small_array`. Null if `scattered` needs none to give 32 bits.
Expr test_for_small_array(HostKernel& kernel, const LaneAccess& access);

/// Where the lanes lie side by side, provided that a scalar condition holds.
struct MaybeDense {
  Expr condition;
  Linear base;
};
std::optional<MaybeDense> maybe_dense(HostKernel& kernel, const LaneAccess& access);

/// Whether the machine has masked loads and stores of an array's elements.
bool has_masked_access(const Target& target, const Array& array);

}  // namespace weft::ir::emit
