// Makes an adjoint out of its readers' terms: one pure definition, which gathers them wherever that can be done.
#pragma once

#include "gradient/terms.hpp"

namespace weft::ir::calculus {

/// `like` has the source's name, place, types and Vars. There is at least one term.
Adjoint gather(Context& context, const Image& like, const std::string& name, Terms terms);

/// The terms that hand on all of an adjoint as it is.
Terms terms_of(const Adjoint& adjoint, const Es& point, const ImagePtr& owner);

}  // namespace weft::ir::calculus
