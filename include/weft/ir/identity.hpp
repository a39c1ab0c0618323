// Numbers that tell Funcs, and random streams, apart.
//
// A process may hold several copies of these counters: a program that links no library does not export its own to the
// plug-ins that it loads. So each copy counts from a start of its own.
#pragma once

#include <weft/runtime.h>

#include <atomic>
#include <cstdint>
#include <ios>

namespace weft::ir {

WEFT_API inline std::atomic<uint64_t> images_made{0};
WEFT_API inline std::atomic<uint32_t> random_streams_made{0};

/// Never 0. It differs from run to run, so it must decide no order.
inline uint64_t new_image_id() {
  constexpr uint64_t spread = 0x9E37'79B9'7F4A'7C15;
  return (reinterpret_cast<uintptr_t>(&images_made) * spread + 2 * ++images_made) | 1;
}

/// The same in every run of a program, so the start cannot come from an address. It comes from the one counter that the
/// C++ library keeps for the whole process, and is 0 for the first copy that asks.
WEFT_API inline uint32_t new_random_stream() {
#ifdef __GLIBCXX__
  constexpr int first_index = 4;
#else
  constexpr int first_index = 0;
#endif
  constexpr uint32_t spread = 0x9E37'79B9;
  static const auto start = static_cast<uint32_t>(std::ios_base::xalloc() - first_index) * spread;
  return start + random_streams_made++;
}

}  // namespace weft::ir
