// Which floats change with a source. All refusals of operations are made here, so that the modes may pass over them.
#pragma once

#include "gradient/chain.hpp"

namespace weft::ir::calculus {

using detail::Source;

/// For each element of an image: whether it changes smoothly with the source.
using Activity = std::unordered_map<const Image*, std::vector<bool>>;

/// `images` has producers first. Throws bad_definition if the last depends on the source through anything that has no
/// known derivative. The rules of Funcs count only in reverse mode.
Activity find_activity(const std::vector<ImagePtr>& images, const Source& source, const Rules& rules);

/// What the image or the Param is known by.
inline const void* key_of(const Source& source) {
  return source.image ? static_cast<const void*>(source.image.get()) : source.param.get();
}
inline const std::string& name_of(const Source& source) {
  return source.image ? source.image->name : source.param->name;
}

}  // namespace weft::ir::calculus
