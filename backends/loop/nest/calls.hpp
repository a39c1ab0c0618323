// The statements that touch whole boxes: an extern stage's call, and prefetches.
#pragma once

#include "loop/nest/regions.hpp"

namespace weft::ir::loop {

void write_extern_call(Writer& writer, const Residences& residences, const Regions& regions, const PlannedStage& stage,
                       const Box& box);

/// Fetches what a later iteration will read. `regions` is that of the loop that the request names.
void write_prefetch(Writer& writer, const Residences& residences, Regions& regions, const StageRun& run,
                    const PrefetchRequest& request);

}  // namespace weft::ir::loop
