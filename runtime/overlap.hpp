// Whether strided arrays share bytes. Arrays that only interleave do not.
#pragma once

#include <weft/runtime.h>

#include <array>

namespace weft::runtime {

/// For a valid weft_type.
inline int64_t element_size(int32_t type) {
  static constexpr std::array<uint8_t, WEFT_POINTER + 1> sizes{0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8};
  return sizes[static_cast<size_t>(type)];
}

/// No buffer reaches further, so that sums of a few offsets cannot overflow.
inline constexpr int64_t max_buffer_bytes = int64_t{1} << 56;

/// The question is NP-complete, so a search gives up after `steps`. Views of one array need only a few.
enum class Overlap : uint8_t { no, yes, unknown };

/// The buffers are not empty, and span at most max_buffer_bytes.
Overlap overlap_between(const weft_buffer& a, const weft_buffer& b, int64_t steps);
/// Whether two coordinates name one element.
Overlap overlap_within(const weft_buffer& buffer, int64_t steps);

}  // namespace weft::runtime
