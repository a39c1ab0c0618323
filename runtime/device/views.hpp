// Where the elements of a weft_buffer lie.
#pragma once

#include "runtime/device/driver.hpp"
#include "runtime/overlap.hpp"

#include <algorithm>

namespace weft::runtime {

inline uint64_t address_of(const weft_buffer& buffer) { return reinterpret_cast<uintptr_t>(buffer.data); }
inline DeviceBlock* block_of(const weft_buffer& buffer) {
  return buffer.device == nullptr ? nullptr : reinterpret_cast<DeviceBlock*>(buffer.device_handle);
}

inline bool is_empty(const weft_buffer& buffer) {
  return std::any_of(buffer.dims, buffer.dims + buffer.rank, [](const weft_dim& dim) { return dim.extent == 0; });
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
  for (const weft_dim& dim : std::span(buffer.dims, static_cast<size_t>(buffer.rank))) {
    int64_t step = 0;
    if (__builtin_mul_overflow(dim.stride, (dim.extent - 1) * size, &step) || step > max_buffer_bytes ||
        step < -max_buffer_bytes) {
      return {0, max_buffer_bytes + 1};
    }
    (step < 0 ? reach.begin : reach.end) += step;
  }
  return reach;
}

/// Points the buffer at the start of a block that holds its reach.
inline void place_in(weft_buffer& buffer, const weft_device& device, DeviceBlock& block) {
  buffer.data = reinterpret_cast<void*>(block.address - static_cast<uint64_t>(reach_of(buffer).begin));
  buffer.device = &device;
  buffer.device_handle = reinterpret_cast<uintptr_t>(&block);
}

}  // namespace weft::runtime
