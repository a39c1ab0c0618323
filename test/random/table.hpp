// The constant Buffers of random pipelines.
#pragma once

#include <weft/buffer.hpp>
#include <weft/ir/scalar.hpp>

#include "case.hpp"

namespace weft::random {

inline void fill_table(void* data, Type type, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    ir::store_bits(type, static_cast<char*>(data) + i * ir::size_of(type), sample(type, i));
}

/// For printed cases.
template <class T, int N>
Buffer<T, N> table(const std::vector<Span>& box) {
  std::array<int, N> extents{};
  for (int d = 0; d < N; ++d) extents[d] = box[d].extent;
  Buffer<T, N> buffer(extents);
  fill_table(buffer.data(), detail::type_of<T>, buffer.size());
  for (int d = 0; d < N; ++d) buffer = buffer.translated(d, box[d].min);
  return buffer;
}

}  // namespace weft::random
