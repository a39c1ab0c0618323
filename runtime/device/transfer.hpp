// Copying strided arrays to, from and between devices.
#pragma once

#include "runtime/device/device.hpp"

namespace weft::runtime {

/// The buffers have one type and the same extents, and their devices are open. They may overlap.
/// The bytes between the elements of `to` are left alone. A copy to a device may still be queued on return.
bool transfer(const weft_buffer& to, const weft_buffer& from, Stream stream, Problem& problem);

/// Whether a buffer on a device lies inside the block that it names. The message goes on from the buffer's name.
bool check_lies_in_block(const weft_buffer& buffer, Problem& problem);

}  // namespace weft::runtime
