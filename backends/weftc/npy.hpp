// NumPy's .npy format. Its last axis is dimension 0.
#pragma once

#include "loop/support/npy.hpp"
#include "weftc/array.hpp"

namespace weft::weftc {

FileArray decode_npy(std::string_view bytes);
std::string encode_npy(const FileArray& array);

}  // namespace weft::weftc
