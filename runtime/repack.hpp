// Standing in for arguments that the kernel cannot use where they lie.
#pragma once

#include "runtime/arguments.hpp"

#include <array>

namespace weft::runtime {

/// One loop of a copy. The steps are in bytes.
struct Axis {
  int64_t count, to_step, from_step;
};

/// The buffers are on the host, have one shape, and are not empty. Neither needs to be aligned.
void copy_elements(const weft_buffer& to, const weft_buffer& from);

/// A buffer that holds its own dimensions.
struct BufferCopy {
  weft_buffer buffer;
  std::array<weft_dim, WEFT_MAX_RANK> dims;
};

/// Gives `copy` the original's shape, dense in the declared layout, and no data.
void lay_out_copy(const weft_argument_info& declared, const weft_buffer& original, BufferCopy& copy);
/// The same, with memory that the frame owns. False after recording a failure.
bool allocate_copy(weft_frame& frame, const weft_argument_info& declared, const weft_buffer& original,
                   BufferCopy& copy);

/// Runs the kernel on copies of the arguments that need repacking, and copies outputs back if it succeeds.
void run_repacked(Call& call, const ArgumentSpan* placements);

}  // namespace weft::runtime
