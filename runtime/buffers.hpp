// The shape of a weft_buffer.
#pragma once

#include <weft/runtime.h>

#include <algorithm>
#include <array>
#include <span>

namespace weft::runtime {

/// For a valid weft_type.
inline int64_t element_size(int32_t type) {
  static constexpr std::array<uint8_t, WEFT_POINTER + 1> sizes{0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8};
  return sizes[static_cast<size_t>(type)];
}

/// No buffer reaches further, so that sums of a few offsets cannot overflow.
inline constexpr int64_t max_buffer_bytes = int64_t{1} << 56;

inline std::span<const weft_dim> dims_of(const weft_buffer& buffer) {
  return {buffer.dims, static_cast<size_t>(buffer.rank)};
}

inline uint64_t address_of(const weft_buffer& buffer) { return reinterpret_cast<uintptr_t>(buffer.data); }

inline bool is_empty(const weft_buffer& buffer) {
  return std::ranges::any_of(dims_of(buffer), [](const weft_dim& dim) { return dim.extent == 0; });
}

/// The bytes that a buffer spans, counted from its `data`.
struct Reach {
  int64_t begin, end;
  int64_t bytes() const { return end - begin; }
};

/// None for an empty buffer. Its `bytes` are more than max_buffer_bytes if its strides reach too far.
inline Reach reach_of(const weft_buffer& buffer) {
  if (is_empty(buffer)) return {0, 0};
  const int64_t size = element_size(buffer.type);
  Reach reach{0, size};
  for (const weft_dim& dim : dims_of(buffer)) {
    int64_t step = 0;
    if (__builtin_mul_overflow(dim.stride, (dim.extent - 1) * size, &step) || step > max_buffer_bytes ||
        step < -max_buffer_bytes) {
      return {0, max_buffer_bytes + 1};
    }
    (step < 0 ? reach.begin : reach.end) += step;
  }
  return reach;
}

}  // namespace weft::runtime
