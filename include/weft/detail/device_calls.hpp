// How a Buffer reaches its device: through pointers, so that a program without devices has nothing to link.
#pragma once

#include <weft/device.h>

namespace weft::detail {

/// What every weft_device begins with. It is part of the ABI that WEFT_ABI_VERSION numbers.
struct DeviceCalls {
  decltype(&weft_device_allocate) allocate;
  decltype(&weft_device_free) free;
  decltype(&weft_device_borrow) borrow;
  decltype(&weft_device_copy) copy;
  decltype(&weft_last_error) last_error;
};

inline const DeviceCalls& calls_of(const weft_device* device) { return *reinterpret_cast<const DeviceCalls*>(device); }

}  // namespace weft::detail
