// A weft_buffer whose elements lie in a device's block.
#pragma once

#include "runtime/device/driver.hpp"
#include "runtime/overlap.hpp"

namespace weft::runtime {

inline DeviceBlock* block_of(const weft_buffer& buffer) {
  return buffer.device == nullptr ? nullptr : reinterpret_cast<DeviceBlock*>(buffer.device_handle);
}

/// Points the buffer at the start of a block that holds its reach.
inline void place_in(weft_buffer& buffer, const weft_device& device, DeviceBlock& block) {
  buffer.data = reinterpret_cast<void*>(block.address - static_cast<uint64_t>(reach_of(buffer).begin));
  buffer.device = &device;
  buffer.device_handle = reinterpret_cast<uintptr_t>(&block);
}

}  // namespace weft::runtime
