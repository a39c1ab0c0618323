// The corners of an interpolation are scattered in one pass, which finds their indices and weights once.
#pragma once

#include "gradient/terms.hpp"

namespace weft::ir::calculus {

/// Terms with the same sum.
Terms with_taps_joined(Context& context, const Image& like, const std::string& name, const Terms& terms);

}  // namespace weft::ir::calculus
