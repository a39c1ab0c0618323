// A point with steps of its own works on a copy of its element. The loop over them has several exits, so LLVM would
// load and store the element in every step.
#pragma once

#include "loop/nest/regions.hpp"

namespace weft::ir::loop {

/// Call just outside the loops over the domain, which `write_steps` writes.
void with_own_element(Writer& writer, Residences& residences, const StageRun& run,
                      const std::function<void()>& write_steps);

}  // namespace weft::ir::loop
