// Calls whose output lies on an input, and needs no copy.
#pragma once

#include "runtime/call.hpp"

namespace weft::runtime {

/// Whether the pipeline lets the pair share elements, and each of the output's is the input's at the same coordinates.
/// Both arguments have been checked, and are not empty.
bool can_overwrite(const Call& call, weft_argument_pair pair);

/// Has the call run the pipeline's weft_in_place.
void choose_in_place(Call& call);

}  // namespace weft::runtime
