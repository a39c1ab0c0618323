// What a profile holds of the calls that have ended.
#pragma once

#include <weft/profile.h>

#include "runtime/sync.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>

namespace weft::runtime {

/// A growing array of plain values, from malloc.
template <class T>
class List {
 public:
  List() = default;
  List(const List&) = delete;
  List& operator=(const List&) = delete;
  ~List() { std::free(items_); }

  /// False if memory has run out.
  bool reserve(size_t capacity) {
    if (capacity <= capacity_) return true;
    capacity = std::max(capacity, 2 * capacity_);
    void* larger = std::realloc(items_, capacity * sizeof(T));
    if (larger == nullptr) return false;
    items_ = static_cast<T*>(larger);
    capacity_ = capacity;
    return true;
  }

  bool add(const T& item) {
    if (!reserve(size_ + 1)) return false;
    items_[size_++] = item;
    return true;
  }

  size_t size() const { return size_; }
  T& operator[](size_t i) const { return items_[i]; }
  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }

 private:
  T* items_ = nullptr;
  size_t size_ = 0, capacity_ = 0;
};

struct TraceSpan {
  int64_t start, nanoseconds;
  int32_t row;  // or waiting_stage; until its call ends, the stage
  int32_t thread;
};

}  // namespace weft::runtime

struct weft_profile {
  /// First in every version: a bundle may have a runtime of its own.
  int32_t abi_version = WEFT_ABI_VERSION;
  int64_t created_at = 0;
  int64_t clock_nanoseconds = 0;  // what reading the clock adds to a span
  int64_t max_spans = 0;
  std::atomic<int64_t> spans_taken{0};  // by running calls too

  weft::runtime::Mutex mutex;  // guards the rest
  weft::runtime::List<weft_profile_row> rows;
  weft::runtime::List<char*> names;  // of pipelines and stages, which the rows point to
  weft::runtime::List<weft::runtime::TraceSpan> spans;
  int64_t dropped_spans = 0;
  int64_t calls_without_probes = 0;
};
