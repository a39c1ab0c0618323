// A driver, and what the runtime keeps for it: its limits, its idle memory and its counters.
#pragma once

#include "runtime/device/driver.hpp"
#include "runtime/device_descriptor.hpp"
#include "runtime/sync.hpp"

#include <atomic>

namespace weft::runtime {

class Device {
 public:
  /// `driver` is null if the build left it out.
  constexpr Device(const weft_device& descriptor, const Driver* driver) : descriptor_(descriptor), driver_(driver) {}

  bool open(Problem& problem);
  bool is_open() const { return phase_.load(std::memory_order_acquire) == Phase::open; }
  /// Does nothing for a device that was never opened.
  bool wait(Problem& problem);
  bool wait(Stream stream, Problem& problem) {
    return stream != nullptr && is_open() ? driver_->streams->wait(stream, problem) : wait(problem);
  }
  /// False once the process is ending or has forked. The driver may be gone then, so what it holds is left alone.
  bool can_free() const { return is_open() && !is_exiting_.load(std::memory_order_relaxed); }

  const weft_device& descriptor() const { return descriptor_; }
  // These two need an open device.
  const Driver& driver() const { return *driver_; }
  const DeviceLimits& limits() const { return limits_; }

  /// At least `bytes`, and never none. The device is open.
  DeviceBlock* take_block(int64_t bytes, Stream stream, Problem& problem);
  /// Queued work may still use the block: whoever takes it next queues theirs after that.
  void give_block(DeviceBlock* block);
  /// The same, of one that the stream has been working on since it was taken.
  void give_block(DeviceBlock* block, Stream stream);
  void set_pool_limit(uint64_t bytes);

  // In order.cpp. These two go around the work that a stream is given on a block.
  bool begin_use(DeviceBlock& block, Stream stream, bool writes, Problem& problem);
  void end_use(DeviceBlock& block, Stream stream, bool writes);
  /// The stream of a call's work.
  Stream stream_of(const weft_context& context);
  bool has_seen_streams() const { return has_seen_streams_.load(std::memory_order_relaxed); }

  void count(weft_device_counter counter, int64_t more) {
    counters_[counter].fetch_add(static_cast<uint64_t>(more), std::memory_order_relaxed);
  }
  uint64_t counted(weft_device_counter counter) const { return counters_[counter].load(std::memory_order_relaxed); }

  /// Makes the context's `sync` wait for this device too.
  void leave_work_for(weft_context& context) const;

  /// Held while a pipeline is loaded.
  Mutex loading;

 private:
  enum class Phase : uint8_t { closed, open, forked };

  static void finish_all_at_exit();
  static void disown_all_after_fork();

  DeviceBlock* take_idle(int64_t bytes, Stream stream);
  /// Whether the stream could use the block without waiting for another.
  bool is_ready_for(const DeviceBlock& block, Stream stream);
  bool is_unfinished(uint64_t until) const { return until > waits_finished_.load(std::memory_order_relaxed); }
  void free_block(DeviceBlock* block);
  /// Keeps the idle blocks that fit in `limit` bytes, newest first, and frees the rest.
  void trim(uint64_t limit);

  const weft_device& descriptor_;
  const Driver* driver_;
  Mutex opening_;
  std::atomic<Phase> phase_{Phase::closed};
  std::atomic<bool> is_exiting_{false};
  DeviceLimits limits_{};

  Mutex pool_mutex_;
  DeviceBlock* idle_ = nullptr;  // the newest first
  std::atomic<uint64_t> pool_limit_{uint64_t{1} << 30};

  Mutex order_mutex_;  // guards the uses of all blocks
  void* own_event_ = nullptr;
  std::atomic<bool> has_seen_streams_{false};
  std::atomic<uint64_t> waits_begun_{0}, waits_finished_{0};

  std::array<std::atomic<uint64_t>, WEFT_BYTES_POOLED + 1> counters_{};
};

/// Makes the problem this thread's weft_last_error, and returns its code.
int32_t report(const Problem& problem);
/// Records it as the call's failure, and returns the call's status.
int32_t fail(Call& call, const Problem& problem);

}  // namespace weft::runtime
