// Random schedules.
#pragma once

#include "case.hpp"
#include "dice.hpp"

namespace weft::random {

/// Follows the loop nest as it grows, so that most schedules are legal. A few take liberties, to test the refusals.
void add_schedule(Case& c, Dice& dice, const Flavor& flavor);

}  // namespace weft::random
