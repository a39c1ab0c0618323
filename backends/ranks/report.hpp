#pragma once

#include "ranks/plan.hpp"

namespace weft::detail::ranks {

/// Collective. Every rank gets the same.
Explanation report_on(const Plan& plan, const Slots& slots, const Group& group);

}  // namespace weft::detail::ranks
