// The pool of device memory, so that a repeated call asks the driver for none.
#include "runtime/device/device.hpp"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdlib>
#include <utility>

namespace weft::runtime {
namespace {

// Vulkan may allow only 4,096 allocations, and the list is searched from end to end.
constexpr int max_idle_blocks = 256;

/// Four sizes to each doubling, so that requests of nearly one size share blocks. Large blocks waste less than that.
int64_t size_class(int64_t bytes) {
  constexpr int64_t least_step = 256;
  constexpr int64_t greatest_step = int64_t{8} << 20;
  const auto quarter = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 4);
  const int64_t step = std::clamp(quarter, least_step, greatest_step);
  return std::max((bytes + step - 1) / step, int64_t{1}) * step;
}

}  // namespace

DeviceBlock* Device::take_idle(int64_t bytes, Stream stream) {
  const Lock lock(pool_mutex_);
  for (DeviceBlock** link = &idle_; *link != nullptr; link = &(*link)->next_idle) {
    if ((*link)->bytes != bytes || !is_ready_for(**link, stream)) continue;
    count(WEFT_BYTES_POOLED, -bytes);
    return std::exchange(*link, (*link)->next_idle);
  }
  return nullptr;
}

DeviceBlock* Device::take_block(int64_t bytes, Stream stream, Problem& problem) {
  DeviceBlock* block = take_idle(size_class(bytes), stream);
  if (block == nullptr) {
    block = static_cast<DeviceBlock*>(std::malloc(sizeof(DeviceBlock)));
    if (block == nullptr) {
      problem.set(WEFT_OUT_OF_MEMORY, "the host is out of memory");
      return nullptr;
    }
    *block = {.bytes = size_class(bytes)};
    bool is_allocated = driver_->allocate(*block, problem);
    if (!is_allocated && problem.code() == WEFT_OUT_OF_MEMORY) {
      trim(0);
      is_allocated = driver_->allocate(*block, problem);
    }
    if (!is_allocated) {
      std::free(block);
      problem.explain("cannot allocate %" PRId64 " bytes on %s, where Weft is using %" PRIu64 ": ", bytes,
                      limits_.name.data(), counted(WEFT_BYTES_IN_USE));
      return nullptr;
    }
    count(WEFT_DRIVER_ALLOCATIONS, 1);
  }
  count(WEFT_BYTES_IN_USE, block->bytes);
  if (begin_use(*block, stream, true, problem)) return block;
  give_block(block);
  return nullptr;
}

void Device::give_block(DeviceBlock* block, Stream stream) {
  if (is_open()) end_use(*block, stream, true);
  give_block(block);
}

void Device::free_block(DeviceBlock* block) {
  driver_->free(*block);
  for (const BlockUse& use : block->uses) {
    if (use.event != nullptr) driver_->streams->destroy(use.event);
  }
  std::free(block);
}

void Device::give_block(DeviceBlock* block) {
  if (!is_open()) return;  // after a fork, when the lock may be held by a thread that is gone
  count(WEFT_BYTES_IN_USE, -block->bytes);
  {
    const Lock lock(pool_mutex_);
    block->next_idle = std::exchange(idle_, block);
    count(WEFT_BYTES_POOLED, block->bytes);
  }
  trim(pool_limit_.load(std::memory_order_relaxed));
}

void Device::set_pool_limit(uint64_t bytes) {
  pool_limit_.store(bytes, std::memory_order_relaxed);
  trim(bytes);
}

void Device::trim(uint64_t limit) {
  if (!can_free()) return;
  DeviceBlock* evicted = nullptr;
  {
    const Lock lock(pool_mutex_);
    int kept = 0;
    for (DeviceBlock** link = &idle_; *link != nullptr;) {
      DeviceBlock* const block = *link;
      if (static_cast<uint64_t>(block->bytes) <= limit && kept++ < max_idle_blocks) {
        limit -= static_cast<uint64_t>(block->bytes);
        link = &block->next_idle;
      } else {
        *link = std::exchange(block->next_idle, evicted);
        evicted = block;
        count(WEFT_BYTES_POOLED, -block->bytes);
      }
    }
  }
  // Outside the lock, since freeing waits for the device.
  while (evicted != nullptr) free_block(std::exchange(evicted, evicted->next_idle));
}

}  // namespace weft::runtime
