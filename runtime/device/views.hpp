// A weft_buffer whose elements lie in a device's block.
#pragma once

#include "runtime/device/driver.hpp"
#include "runtime/overlap.hpp"

namespace weft::runtime {

inline DeviceBlock* block_of(const weft_buffer& buffer) {
  return buffer.device == nullptr ? nullptr : reinterpret_cast<DeviceBlock*>(buffer.device_handle);
}

/// The part of a buffer that has the mins and extents of `box`. Its dimensions are kept in `dims`.
inline weft_buffer part_of(const weft_buffer& whole, const weft_dim* box, weft_dim* dims) {
  uint64_t offset = 0;
  for (int32_t d = 0; d < whole.rank; ++d) {
    dims[d] = {box[d].min, box[d].extent, whole.dims[d].stride};
    offset += static_cast<uint64_t>(int64_t{box[d].min} - whole.dims[d].min) * static_cast<uint64_t>(dims[d].stride);
  }
  weft_buffer part = whole;
  part.dims = dims;
  part.data = reinterpret_cast<void*>(address_of(whole) + offset * static_cast<uint64_t>(element_size(whole.type)));
  return part;
}

/// The first dimension in which the buffer does not cover the box, or its rank.
inline int32_t first_shortfall(const weft_buffer& buffer, const weft_dim* box) {
  for (int32_t d = 0; d < buffer.rank; ++d) {
    const int64_t skipped = int64_t{box[d].min} - buffer.dims[d].min;
    if (skipped < 0 || skipped + box[d].extent > buffer.dims[d].extent) return d;
  }
  return buffer.rank;
}

/// Points the buffer at the start of a block that holds its reach.
inline void place_in(weft_buffer& buffer, const weft_device& device, DeviceBlock& block) {
  buffer.data = reinterpret_cast<void*>(block.address - static_cast<uint64_t>(reach_of(buffer).begin));
  buffer.device = &device;
  buffer.device_handle = reinterpret_cast<uintptr_t>(&block);
}

}  // namespace weft::runtime
