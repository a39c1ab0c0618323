// Which rank does which work: its boxes of the outputs, and its share of a reduction's domain.
#pragma once

#include "ranks/exchange.hpp"
#include "ranks/windows.hpp"

namespace weft::detail::ranks {

/// Who computes an output: ranks whose boxes tile it, or none if each computes all of it.
using Workers = std::optional<std::vector<Holding>>;

/// The ways to divide the outputs, each with the Workers of every output. In the first, a rank computes its own block
/// of an Array wherever it can.
std::vector<std::vector<Workers>> ways_to_divide(const Phase& phase, const Slots& slots, int ranks);

/// The box of each output that a rank computes. Empty if it has no work.
std::vector<Box> boxes_of_rank(const Phase& phase, const Slots& slots, const std::vector<Workers>& way, int rank);

/// The largest Array that a sweep runs over along a dimension that is divided among ranks, or null.
const Slot* swept_array(const Sweep& sweep, const Slots& slots);
/// Whether a rank's part of the sweep's Func reads only part of what is divided.
bool is_divided_by_vars(const Sweep& sweep, const Slots& slots);

/// Where it can, that lies on the rank's block of the swept Array.
Box share_of_domain(const Sweep& sweep, const Names& names, const Slots& slots, const Group& group);

/// Cuts a rank's boxes into an interior, all of whose windows are at hand, and a rim around it.
std::vector<std::vector<Box>> pieces_of(const Phase& phase, const Names& names, const Slots& slots,
                                        const std::vector<Box>& boxes);

}  // namespace weft::detail::ranks
