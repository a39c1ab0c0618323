// NumPy's .npy format. Its last axis is dimension 0.
#pragma once

#include "weftc/array.hpp"

namespace weft::weftc {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

bool npy_has_type(ir::Type type);
FileArray decode_npy(std::string_view bytes);
std::string encode_npy(const FileArray& array);

}  // namespace weft::weftc
