// Whether strided arrays share bytes. Arrays that only interleave do not.
#pragma once

#include "runtime/buffers.hpp"

namespace weft::runtime {

/// The question is NP-complete, so a search gives up after `steps`. Views of one array need only a few.
enum class Overlap : uint8_t { no, yes, unknown };

/// The buffers are not empty, and span at most max_buffer_bytes.
Overlap overlap_between(const weft_buffer& a, const weft_buffer& b, int64_t steps);
/// Whether two coordinates name one element.
Overlap overlap_within(const weft_buffer& buffer, int64_t steps);

}  // namespace weft::runtime
