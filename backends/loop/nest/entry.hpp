// The checks that a pipeline makes before it writes anything.
#pragma once

#include "loop/nest/regions.hpp"

namespace weft::ir::loop {

/// The requirements and whatever else does not depend on a region. Returns whether any output has an element.
Expr write_argument_checks(Writer& writer);

/// Infers every region at the root, and checks that it fits in 32 bits, in its bound() and in its buffer.
void write_region_checks(Writer& writer, Regions& root);

}  // namespace weft::ir::loop
