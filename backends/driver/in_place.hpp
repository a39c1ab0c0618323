// Gives a pipeline a kernel for calls in place, if it can have one.
#pragma once

#include "loop/plan/options.hpp"
#include "native/variant.hpp"

namespace weft::ir::driver {

/// Lowers the pipeline, and sets the variant's `module` and `in_place`. Call it on a large stack.
///
/// A tile that shifts inwards computes some points twice, which is wrong in place, but is the faster tail otherwise. So
/// where only that stands in the way, there is a second kernel whose outputs have guarded tails.
void lower_with_in_place(const Pipeline& pipeline, const loop::LowerOptions& options, native::Variant& variant);

}  // namespace weft::ir::driver
