// memoize: a production is skipped if one with the same key has run before.
//
// The key is read off the statements themselves: the value of everything that they use and do not bind, and the
// elements that they may load from storage which they do not fill. Those decide all that they do.
#pragma once

#include "loop/nest/regions.hpp"

namespace weft::ir::loop {

/// Called right after the Function's Produce has been added to the writer's block. Does nothing unless it is memoized.
void memoize_production(Writer& writer, Residences& residences, Regions& regions, const Function& function);

}  // namespace weft::ir::loop
