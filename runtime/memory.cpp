// Scratch memory, owned by the frame that asked for it.
#include "runtime/block_cache.hpp"
#include "runtime/failure.hpp"
#include "runtime/profile.hpp"
#include "runtime/sync.hpp"

#include <algorithm>
#include <cinttypes>
#include <new>
#include <span>

namespace weft::runtime {

/// Stands just before the elements, in the padding that generated code may read.
struct alignas(cache_line) Allocation {
  void* block;
  size_t block_bytes;
  Allocation* previous;
  Allocation* next;
  void (*finalize)(void* memory);
  Gauge* gauge = nullptr;  // only under a profile
};

namespace {

constexpr size_t padding = WEFT_PADDING_BYTES;
constexpr int64_t max_allocation_bytes = int64_t{1} << 40;

// Large blocks all start at a page, so their rows would compete for the same cache sets. Each is shifted a little.
constexpr size_t shifted_from_bytes = size_t{128} << 10;
constexpr size_t shift_step = 5 * cache_line;
constexpr size_t shift_count = 12;

/// Above the limit if the product overflows.
int64_t size_in_bytes(int64_t element_size, std::span<const int64_t> extents) {
  int64_t bytes = element_size;
  for (const int64_t extent : extents) {
    if (extent <= 0) return 0;
    if (__builtin_mul_overflow(bytes, extent, &bytes)) bytes = INT64_MAX;
  }
  return bytes;
}

[[gnu::cold, gnu::noinline]] void fail_allocation(Call& call, int64_t element_size, std::span<const int64_t> extents,
                                                  const char* name) {
  Text text(*call.pipeline);
  text.add("out of memory for \"%s\", which needs ", name);
  for (const int64_t extent : extents) text.add("%" PRId64 " x ", extent);
  text.add("%" PRId64 " bytes", element_size);
  if (size_in_bytes(element_size, extents) > max_allocation_bytes) {
    text.add(", past the limit of 1 TiB on one allocation");
  } else if (call.context->allocator.allocate != nullptr) {
    text.add(" from the context's allocator");
  }
  fail(call, WEFT_OUT_OF_MEMORY, text.add(". Store it at an inner loop, or call with a smaller output"));
}

Allocation* allocate(const weft_allocator& allocator, size_t element_bytes) {
  size_t bytes = padding + element_bytes + padding;
  size_t shift = 0;
  void* block = nullptr;
  if (allocator.allocate != nullptr) {
    block = allocator.allocate(allocator.user, bytes, cache_line);
  } else if (bytes < shifted_from_bytes) {
    block = take_block(bytes);
  } else {
    bytes += shift_count * shift_step;
    block = take_block(bytes);
    shift = reinterpret_cast<uintptr_t>(block) / shifted_from_bytes * 0x9E3779B1U / 65536 % shift_count * shift_step;
  }
  if (block == nullptr) return nullptr;
  char* elements = static_cast<char*>(block) + shift + padding;
  return new (elements - sizeof(Allocation)) Allocation{block, bytes, nullptr, nullptr, nullptr};
}

void release(weft_frame& frame, Allocation& allocation) {
  if (allocation.finalize != nullptr) allocation.finalize(&allocation + 1);
  (allocation.previous != nullptr ? allocation.previous->next : frame.allocations) = allocation.next;
  if (allocation.next != nullptr) allocation.next->previous = allocation.previous;
  if (allocation.gauge != nullptr) note_release(*frame.call->recording, *allocation.gauge, allocation.block_bytes);
  const weft_allocator& allocator = frame.call->context->allocator;
  if (allocator.allocate != nullptr) {
    allocator.release(allocator.user, allocation.block, allocation.block_bytes);
  } else {
    give_block(allocation.block, allocation.block_bytes);
  }
}

}  // namespace

void call_on_release(void* memory, void (*finalize)(void* memory)) {
  static_cast<Allocation*>(memory)[-1].finalize = finalize;
}

void release_allocations(weft_frame& frame) {
  while (frame.allocations != nullptr) release(frame, *frame.allocations);
}

}  // namespace weft::runtime

using weft::runtime::Allocation;

void* weft_rt_allocate(weft_frame* frame, int64_t element_size, int32_t rank, const int64_t* extents,
                       const char* name) {
  const std::span shape(extents, static_cast<size_t>(rank));
  const int64_t bytes = weft::runtime::size_in_bytes(element_size, shape);
  Allocation* allocation = nullptr;
  if (bytes <= weft::runtime::max_allocation_bytes) {
    allocation = weft::runtime::allocate(frame->call->context->allocator, static_cast<size_t>(bytes));
  }
  if (allocation == nullptr) {
    weft::runtime::fail_allocation(*frame->call, element_size, shape, name);
    return nullptr;
  }
  if (auto* recording = frame->call->recording)
    allocation->gauge = note_allocation(*recording, name, allocation->block_bytes);
  allocation->next = frame->allocations;
  if (allocation->next != nullptr) allocation->next->previous = allocation;
  frame->allocations = allocation;
  return allocation + 1;
}

void weft_rt_release(weft_frame* frame, void* memory) {
  weft::runtime::release(*frame, static_cast<Allocation*>(memory)[-1]);
}
