#include "weftc/npy.hpp"

#include <algorithm>

namespace weft::weftc {

FileArray decode_npy(std::string_view bytes) {
  const ir::NpyHeader header = ir::read_npy_header(bytes, bytes.size());
  FileArray array(header.type, header.extents);
  const auto size = static_cast<size_t>(detail::count_points(array.dims) * size_of(header.type));
  char* const data = static_cast<char*>(array.memory.data);
  bytes.copy(data, size, header.bytes);
  for (size_t at = 0; at < size; at += size_of(header.type)) mend_npy_element(header, data + at);
  if (header.is_fortran) std::ranges::reverse(array.dims);
  return array;
}

std::string encode_npy(const FileArray& array) {
  std::vector<int64_t> extents;
  for (const Dim& dim : array.dims) extents.push_back(dim.extent);
  const FileArray dense = array.copy();
  return npy_header(array.type, extents)
      .append(static_cast<const char*>(dense.memory.data),
              static_cast<size_t>(detail::count_points(dense.dims) * size_of(array.type)));
}

}  // namespace weft::weftc
