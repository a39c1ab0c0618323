// Operations that a CPU has instructions or a library for, in terms of those that every GPU has.
#pragma once

#include "loop/arith/structure.hpp"
#include "loop/plan/options.hpp"

namespace weft::ir::loop {

/// An equal expression made of simpler operations, or null if `expand` or an instruction takes the node as it is.
/// Throws Errc::unsupported, without a place, if the device has no way to compute it.
Expr expand_for_device(const Expr& e, const DeviceTraits& device, bool may_approximate);

}  // namespace weft::ir::loop
