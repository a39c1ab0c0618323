// Which outputs may lie on which inputs: those where no element of the input is loaded after the output's element at
// the same coordinates has been stored.
//
// That holds if the input is read only before the statement that first writes the output, and in that statement only
// at the point that is about to be written, and no point comes twice. The later passes keep it: they may reorder
// points, but they repeat none, and move no load past a store of its own point.
#pragma once

#include <weft/kernel_abi.h>
#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Whether to prove that no point comes twice, or to assume it: that tells whether other tails are worth a try.
enum class Repeats : uint8_t { disproved, assumed_absent };

/// The module is straight from the pass "loops".
std::vector<weft_argument_pair> pairs_in_place(const Module& module, Repeats repeats);

}  // namespace weft::ir::loop
