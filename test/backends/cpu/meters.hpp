// Buffers with known values, and what measures a call: its memory, and how often it computes.
#pragma once

#include <weft/kernel_abi.h>
#include <weft/cpu.hpp>

#include "checks.hpp"

#include <atomic>
#include <cstdlib>

namespace weft::test {

template <class T, class... Extents>
auto numbered(Extents... extents) {
  const Buffer<T, sizeof...(Extents)> buffer(extents...);
  for (size_t i = 0; i < static_cast<size_t>(buffer.size()); ++i) buffer.data()[i] = static_cast<T>(i * 7 % 251);
  return buffer;
}

/// Whether each element is what `expected` gives for its coordinates.
template <class T, int N, class Expected>
bool all_of(const Buffer<T, N>& buffer, const Expected& expected) {
  for (int i = buffer.min(0); i < buffer.min(0) + buffer.extent(0); ++i) {
    if constexpr (N == 1) {
      if (buffer(i) != expected(i)) return false;
    } else {
      for (int j = buffer.min(1); j < buffer.min(1) + buffer.extent(1); ++j) {
        if (buffer(i, j) != expected(i, j)) return false;
      }
    }
  }
  return true;
}

template <class T, int N>
bool are_equal(const Buffer<T, N>& a, const Buffer<T, N>& b) {
  return all_of(a, b);
}

/// A context whose allocator counts what is taken.
class Heap {
 public:
  Context context;

  Heap() {
    context.set_allocator({allocate, [](void* /*self*/, void* memory, size_t /*bytes*/) { std::free(memory); }, this});
  }
  size_t taken() const { return taken_; }
  void refuse_size(size_t bytes) { refused_ = bytes; }

 private:
  static void* allocate(void* self, size_t bytes, size_t alignment) {
    Heap& heap = *static_cast<Heap*>(self);
    heap.taken_ += bytes;
    void* memory = nullptr;
    return bytes != heap.refused_ && posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
  }

  std::atomic<size_t> taken_{0};
  size_t refused_ = 0;
};

inline std::atomic<int> evaluations{0};

inline int32_t count_evaluation(int32_t value) {
  ++evaluations;
  return value;
}

/// The value, through an Extern that counts its calls.
inline Expr<int32_t> counted(const Expr<int32_t>& value) {
  return Extern{"count_evaluation", &count_evaluation}(value);
}

template <class Call>
int evaluations_in(const Call& call) {
  evaluations = 0;
  call();
  return evaluations;
}

/// What a refusal starts with, for a directive that is so many lines above.
inline std::string line_above(int lines, ir::Location here = ir::Location::current()) {
  return ".cpp:" + std::to_string(static_cast<int>(here.line) - lines) + ": ";
}

}  // namespace weft::test
