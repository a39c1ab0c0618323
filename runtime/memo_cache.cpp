// The entries of all memoized Funcs: a hash table, and a list from the one used longest ago to the latest.
//
// The lock covers only the links. Keys are hashed and compared, and values copied, outside it, so an entry that is
// evicted while a call reads it lasts until that call lets go.
#include "runtime/call.hpp"
#include "runtime/memo_entry.hpp"
#include "runtime/sync.hpp"

#include <cstdlib>
#include <utility>

namespace weft::runtime {
namespace {

constexpr size_t default_memo_bytes = size_t{64} << 20;
constexpr size_t least_buckets = 64;

class MemoCache {
 public:
  size_t limit() const { return limit_.load(std::memory_order_relaxed); }

  void set_limit(size_t bytes) {
    const Lock lock(guarded_mutex());
    limit_.store(bytes, std::memory_order_relaxed);
    shrink_to(bytes);
    drop_idle_buckets();
  }

  /// The entry that probably has the production's key, or null. Give it back with `release`.
  MemoEntry* borrow(const Production& production, uint64_t hash) {
    const Lock lock(guarded_mutex());
    MemoEntry* const entry = find(production.pipeline, production.site, hash);
    if (entry == nullptr) return nullptr;
    ++entry->users;
    unlist(*entry);
    list_as_latest(*entry);
    return entry;
  }

  void release(MemoEntry& entry) {
    const Lock lock(mutex_);
    drop_user(entry);
  }

  /// Takes the entry over. It replaces one with the same hash, which another thread may have just made.
  void insert(MemoEntry& entry) {
    const Lock lock(guarded_mutex());
    if (MemoEntry* const twin = find(entry.pipeline, entry.site, entry.hash)) evict(*twin);
    if (count_ >= bucket_count_) add_buckets();
    if (entry.bytes > limit() || bucket_count_ == 0) return drop_user(entry);
    shrink_to(limit() - entry.bytes);
    add_to_bucket(entry);
    list_as_latest(entry);
    bytes_ += entry.bytes;
    ++count_;
  }

  void forget(const weft_pipeline_info* pipeline) {
    if (!is_in_use_.load(std::memory_order_acquire)) return;
    const Lock lock(mutex_);
    for (MemoEntry* next = oldest_; next != nullptr;) {
      MemoEntry& entry = *std::exchange(next, next->newer);
      if (entry.pipeline == pipeline) evict(entry);
    }
    drop_idle_buckets();
  }

 private:
  /// From its first use on, the lock is held across a fork, so that the child's cache is whole.
  Mutex& guarded_mutex();

  MemoEntry*& bucket_of(uint64_t hash) { return buckets_[hash % bucket_count_]; }
  void add_to_bucket(MemoEntry& entry) { entry.next_in_bucket = std::exchange(bucket_of(entry.hash), &entry); }

  MemoEntry* find(const weft_pipeline_info* pipeline, int32_t site, uint64_t hash) {
    for (MemoEntry* entry = count_ == 0 ? nullptr : bucket_of(hash); entry != nullptr; entry = entry->next_in_bucket) {
      if (entry->hash == hash && entry->pipeline == pipeline && entry->site == site) return entry;
    }
    return nullptr;
  }

  /// If there is no memory for more, the chains grow longer instead.
  void add_buckets() {
    const size_t count = std::max(2 * bucket_count_, least_buckets);
    auto* const buckets = static_cast<MemoEntry**>(std::calloc(count, sizeof(MemoEntry*)));
    if (buckets == nullptr) return;
    std::free(std::exchange(buckets_, buckets));
    bucket_count_ = count;
    for (MemoEntry* entry = oldest_; entry != nullptr; entry = entry->newer) add_to_bucket(*entry);
  }

  void drop_idle_buckets() {
    if (count_ > 0) return;
    std::free(std::exchange(buckets_, nullptr));
    bucket_count_ = 0;
  }

  void list_as_latest(MemoEntry& entry) {
    entry.newer = nullptr;
    entry.older = std::exchange(latest_, &entry);
    (entry.older != nullptr ? entry.older->newer : oldest_) = &entry;
  }

  void unlist(const MemoEntry& entry) {
    (entry.older != nullptr ? entry.older->newer : oldest_) = entry.newer;
    (entry.newer != nullptr ? entry.newer->older : latest_) = entry.older;
  }

  static void drop_user(MemoEntry& entry) {
    if (--entry.users == 0) std::free(&entry);
  }

  void evict(MemoEntry& entry) {
    MemoEntry** link = &bucket_of(entry.hash);
    while (*link != &entry) link = &(*link)->next_in_bucket;
    *link = entry.next_in_bucket;
    unlist(entry);
    bytes_ -= entry.bytes;
    --count_;
    drop_user(entry);
  }

  void shrink_to(size_t bytes) {
    while (bytes_ > bytes) evict(*oldest_);
  }

  Mutex mutex_;
  std::atomic<bool> is_in_use_{false};
  std::atomic<size_t> limit_{default_memo_bytes};
  size_t bytes_ = 0, count_ = 0, bucket_count_ = 0;
  MemoEntry** buckets_ = nullptr;
  MemoEntry* oldest_ = nullptr;
  MemoEntry* latest_ = nullptr;
};

constinit MemoCache memos;

Mutex& MemoCache::guarded_mutex() {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    static constexpr auto unlock = [] { memos.mutex_.unlock(); };
    pthread_atfork([] { memos.mutex_.lock(); }, unlock, unlock);
    memos.is_in_use_.store(true, std::memory_order_release);
  });
  return mutex_;
}

Production production_of(const weft_frame& frame, int32_t site, const weft_buffer* const* buffers, int32_t keys,
                         int32_t values) {
  return {
      frame.call->pipeline, site, {buffers, static_cast<size_t>(keys)}, {buffers + keys, static_cast<size_t>(values)}};
}

bool can_be_kept(const Production& production) {
  return std::ranges::none_of(production.values, [](const weft_buffer* value) { return is_empty(*value); }) &&
         production.bytes() <= memos.limit();
}

}  // namespace
}  // namespace weft::runtime

using weft::runtime::MemoEntry;
using weft::runtime::memos;

int32_t weft_rt_recall(weft_frame* frame, int32_t site, const weft_buffer* const* buffers, int32_t keys,
                       int32_t values) {
  const auto production = weft::runtime::production_of(*frame, site, buffers, keys, values);
  MemoEntry* const entry =
      weft::runtime::can_be_kept(production) ? memos.borrow(production, production.hash()) : nullptr;
  if (entry == nullptr) return 0;
  const bool is_found = entry->copy_to(production);
  memos.release(*entry);
  return is_found ? 1 : 0;
}

void weft_rt_remember(weft_frame* frame, int32_t site, const weft_buffer* const* buffers, int32_t keys,
                      int32_t values) {
  const auto production = weft::runtime::production_of(*frame, site, buffers, keys, values);
  // Once a call has failed, its tasks are skipped, so the values may not have been computed.
  if (weft::runtime::status_of(*frame) != WEFT_OK || !weft::runtime::can_be_kept(production)) return;
  if (MemoEntry* const entry = MemoEntry::make(production, production.hash())) memos.insert(*entry);
}

void weft_rt_forget(const weft_pipeline_info* pipeline) { memos.forget(pipeline); }

void weft_set_memoize_limit(size_t bytes) { memos.set_limit(bytes); }
