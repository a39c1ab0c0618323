// Numbers that tell Funcs, and random streams, apart.
//
// A process may hold several copies of these counters: a program that links no library does not export its own to the
// plug-ins that it loads. So each copy counts from a start of its own.
#pragma once

#include <weft/runtime.h>

#include <atomic>
#include <cstdint>
#include <iostream>

namespace weft::ir {

WEFT_API inline std::atomic<uint64_t> images_made{0};
WEFT_API inline std::atomic<uint32_t> random_streams_made{0};

/// Never 0. It differs from run to run, so it must decide no order.
inline uint64_t new_image_id() {
  constexpr uint64_t spread = 0x9E37'79B9'7F4A'7C15;
  return (reinterpret_cast<uintptr_t>(&images_made) * spread + 2 * ++images_made) | 1;
}

/// How many copies have asked before this one. Each leaves a mark in the one table that the C++ library shares across
/// the process.
inline uint32_t count_earlier_copies() {
  constexpr long mark = 0x7765'6674;
  const int own = std::ios_base::xalloc();
  uint32_t count = 0;
  for (int i = 0; i < own; ++i) count += std::clog.iword(i) == mark ? 1 : 0;
  std::clog.iword(own) = mark;
  return count;
}

/// The same in every run of a program, so the start cannot come from an address.
WEFT_API inline uint32_t new_random_stream() {
  constexpr uint32_t spread = 0x9E37'79B9;
  static const uint32_t start = count_earlier_copies() * spread;
  return start + random_streams_made++;
}

}  // namespace weft::ir
