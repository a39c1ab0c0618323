// Reads through a clamp, a mirror or a wrap. Their terms are first gathered as if there were no edge, and what falls
// outside is then folded in, one dimension at a time. So only the rim needs a sum or a scatter.
#pragma once

#include "gradient/terms.hpp"

namespace weft::ir::calculus {

Terms with_edges_folded(Context& context, const Image& like, const std::string& name, Terms terms);

}  // namespace weft::ir::calculus
