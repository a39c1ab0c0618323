// An in-order queue of commands, and the memory through which the host and the device trade data.
#pragma once

#include "runtime/device/vulkan_gpu.hpp"
#include "runtime/sync.hpp"

namespace weft::runtime::vulkan {

/// Whoever uses it holds `mutex`.
class Queue {
 public:
  /// The most that one `stage` gives.
  static constexpr int64_t max_staged_bytes = int64_t{4} << 20;

  struct Staged {
    VkBuffer buffer;
    VkDeviceSize offset;
    char* bytes;
  };

  bool open(Problem& problem);

  /// Memory that both sides can use, until the next `stage` or the end of the next submission, whichever is later.
  /// It comes before `begin`.
  bool stage(int64_t bytes, Staged& staged, Problem& problem);

  /// Starts commands that see all that earlier ones did. It waits only if very many submissions are unfinished.
  VkCommandBuffer begin(Problem& problem);
  /// One set for the commands that were begun.
  VkDescriptorSet make_set(VkDescriptorSetLayout layout, uint32_t buffer_count, Problem& problem);
  bool submit(Problem& problem);

  bool wait(Problem& problem);

  Mutex mutex;

 private:
  /// What one submission needs. It is made at its first use.
  struct Slot {
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkFence fence;
    VkDescriptorPool descriptor_pool;
    uint32_t descriptor_capacity;
    bool is_pending;
  };

  bool check(VkResult result, const char* action, Problem& problem);
  bool complete(Slot& slot, Problem& problem);
  bool finish(Slot& slot, Problem& problem);

  std::array<Slot, 64> slots_{};
  size_t next_ = 0;
  Storage staging_{};
  char* staging_bytes_ = nullptr;
  int64_t staging_used_ = 0;
  bool is_lost_ = false;
};

}  // namespace weft::runtime::vulkan
