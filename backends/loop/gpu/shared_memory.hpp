// A block's shared arrays, when the size of some is known only at the launch.
#pragma once

#include "loop/arith/structure.hpp"
#include "loop/gpu/kernel.hpp"

namespace weft::ir::loop {

/// A bound on an index of a kernel that the host can compute, or null. `own` are the variables that the kernel binds.
Expr bound_on_host(const Expr& e, const ExprSet& own, StructuralFacts& facts);

/// The elements that an array needs, in the host's terms.
struct LateSize {
  size_t array = 0;
  Expr count;
};

/// Those arrays share equally what the others leave of the memory that every device has. Returns the host's checks
/// that this is enough. Refuses a kernel whose arrays no device could hold.
Block divide_shared_memory(const KernelName& kernel, std::vector<KernelArray>& arrays,
                           const std::vector<LateSize>& late, const DeviceTraits& device);

}  // namespace weft::ir::loop
