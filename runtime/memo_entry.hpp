// What one memoized production keeps: its whole key and its values, in one block of memory.
#pragma once

#include "runtime/buffers.hpp"

#include <weft/kernel_abi.h>

namespace weft::runtime {

/// The arguments of weft_rt_recall and weft_rt_remember.
struct Production {
  const weft_pipeline_info* pipeline;
  int32_t site;
  std::span<const weft_buffer* const> keys, values;

  uint64_t hash() const;
  /// Of an entry for it.
  size_t bytes() const;
};

/// The shapes of all buffers follow it, then the elements of the keys, then those of the values. Only its links and its
/// count of users ever change, so the rest is read under no lock.
struct MemoEntry {
  const weft_pipeline_info* pipeline;
  int32_t site;
  uint64_t hash;
  size_t bytes;

  int users = 1;  // the cache, and the calls that are reading it
  MemoEntry* next_in_bucket = nullptr;
  MemoEntry* older = nullptr;
  MemoEntry* newer = nullptr;

  /// From malloc, or null.
  static MemoEntry* make(const Production& production, uint64_t hash);
  /// Compares the whole key, so a collision of hashes costs only time. If it is the same, fills the values.
  bool copy_to(const Production& production) const;
};

}  // namespace weft::runtime
