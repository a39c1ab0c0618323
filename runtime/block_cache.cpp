#include "runtime/block_cache.hpp"

#include <weft/runtime.h>

#include "runtime/sync.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <span>

namespace weft::runtime {
namespace {

constexpr size_t huge_page = size_t{2} << 20;

struct Block {
  void* memory = nullptr;
  size_t bytes = 0;
};

/// Idle blocks, the oldest first. Threads have shelves of their own, so each gets back what is warm in its cache.
class alignas(cache_line) Shelf {
 public:
  void* take(size_t bytes) {
    if (this->bytes() < bytes) return nullptr;
    const Lock lock(mutex);
    for (size_t i = count_; i-- > 0;) {
      if (blocks_[i].bytes == bytes) return remove(i).memory;
    }
    return nullptr;
  }

  /// Returns the block that had to make room, if any.
  Block put(Block block) {
    const Lock lock(mutex);
    const Block evicted = count_ == blocks_.size() ? remove(0) : Block{};
    blocks_[count_++] = block;
    bytes_.store(bytes() + block.bytes, std::memory_order_relaxed);
    return evicted;
  }

  Block take_oldest() {
    const Lock lock(mutex);
    return count_ == 0 ? Block{} : remove(0);
  }

  size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

  Mutex mutex;

 private:
  Block remove(size_t index) {
    const Block block = blocks_[index];
    const std::span rest = std::span(blocks_).first(count_--).subspan(index);
    std::copy(rest.begin() + 1, rest.end(), rest.begin());
    bytes_.store(bytes() - block.bytes, std::memory_order_relaxed);
    return block;
  }

  std::atomic<size_t> bytes_{0};
  size_t count_ = 0;
  std::array<Block, 128> blocks_{};
};

constinit std::array<Shelf, 32> shelves;
constinit std::atomic<size_t> idle_limit{size_t{256} << 20};
// Idle or in use. It changes only when the system is asked, so reading it costs no traffic between cores.
constinit std::atomic<size_t> owned_bytes{0};

void keep_shelves_whole_across_fork() {
  static constexpr auto lock_all = [] {
    for (Shelf& shelf : shelves) shelf.mutex.lock();
  };
  static constexpr auto unlock_all = [] {
    for (Shelf& shelf : shelves) shelf.mutex.unlock();
  };
  pthread_atfork(lock_all, unlock_all, unlock_all);
}

Shelf& own_shelf() {
  static constinit std::atomic<size_t> threads_seen{0};
  static constinit thread_local Shelf* shelf = nullptr;
  if (shelf == nullptr) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, keep_shelves_whole_across_fork);
    shelf = &shelves[threads_seen.fetch_add(1, std::memory_order_relaxed) % shelves.size()];
  }
  return *shelf;
}

/// Four sizes to each doubling, so that requests of nearly one size share blocks.
size_t size_class(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 4, 4 * cache_line);
  return (bytes + step - 1) & ~(step - 1);
}

void free_block(Block block) {
  if (block.memory == nullptr) return;
  owned_bytes.fetch_sub(block.bytes, std::memory_order_relaxed);
  std::free(block.memory);
}

/// Frees old blocks, from the fullest shelves, until at most `limit` bytes are idle.
void trim(size_t limit) {
  for (;;) {
    size_t idle = 0;
    Shelf* fullest = shelves.data();
    for (Shelf& shelf : shelves) {
      idle += shelf.bytes();
      if (shelf.bytes() > fullest->bytes()) fullest = &shelf;
    }
    if (idle <= limit) return;
    free_block(fullest->take_oldest());
  }
}

/// The system may promise more than this, and then kill the process that uses it.
size_t physical_memory() {
  return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

void* allocate_block(size_t bytes) {
  const bool is_huge = bytes >= huge_page;
  if (is_huge && bytes > physical_memory()) return nullptr;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_huge ? huge_page : cache_line, bytes) != 0) return nullptr;
  if (is_huge) madvise(memory, bytes & ~(huge_page - 1), MADV_HUGEPAGE);
  owned_bytes.fetch_add(bytes, std::memory_order_relaxed);
  return memory;
}

}  // namespace

void* take_block(size_t bytes) {
  bytes = size_class(bytes);
  if (void* block = own_shelf().take(bytes)) return block;
  for (Shelf& shelf : shelves) {
    if (void* block = shelf.take(bytes)) return block;
  }
  if (void* block = allocate_block(bytes)) return block;
  trim(0);
  return allocate_block(bytes);
}

void give_block(void* block, size_t bytes) {
  const Block idle{block, size_class(bytes)};
  const size_t limit = idle_limit.load(std::memory_order_relaxed);
  free_block(idle.bytes > limit ? idle : own_shelf().put(idle));
  if (owned_bytes.load(std::memory_order_relaxed) > limit) trim(limit);
}

}  // namespace weft::runtime

void weft_set_scratch_cache_limit(size_t bytes) {
  weft::runtime::idle_limit.store(bytes, std::memory_order_relaxed);
  weft::runtime::trim(bytes);
}
