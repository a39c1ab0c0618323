#include "runtime/device/vulkan_queue.hpp"

#include <algorithm>

namespace weft::runtime::vulkan {
namespace {

// Room for several pieces, so that the host fills one while the device reads another.
constexpr int64_t staging_capacity = 4 * Queue::max_staged_bytes;
// The largest minStorageBufferOffsetAlignment that Vulkan allows.
constexpr int64_t staging_alignment = 256;

}  // namespace

// A driver need not go on reporting the loss, but what was queued is gone for good.
bool Queue::check(VkResult result, const char* action, Problem& problem) {
  is_lost_ = is_lost_ || result == VK_ERROR_DEVICE_LOST;
  return vulkan::check(is_lost_ ? VK_ERROR_DEVICE_LOST : result, action, problem);
}

bool Queue::open(Problem& problem) {
  if (!create_storage(staging_, staging_capacity,
                      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                      VK_MEMORY_PROPERTY_HOST_CACHED_BIT, problem)) {
    return false;
  }
  void* mapped = nullptr;
  if (!check(vk.MapMemory(gpu.device, staging_.memory, 0, VK_WHOLE_SIZE, 0, &mapped), "vkMapMemory", problem)) {
    destroy_storage(staging_);
    return false;
  }
  staging_bytes_ = static_cast<char*>(mapped);
  return true;
}

bool Queue::stage(int64_t bytes, Staged& staged, Problem& problem) {
  if (staging_used_ + bytes > staging_capacity && !wait(problem)) return false;
  staged = {staging_.buffer, static_cast<VkDeviceSize>(staging_used_), staging_bytes_ + staging_used_};
  staging_used_ += (bytes + staging_alignment - 1) / staging_alignment * staging_alignment;
  return true;
}

bool Queue::complete(Slot& slot, Problem& problem) {
  const VkFenceCreateInfo fence{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                     .queueFamilyIndex = gpu.queue_family};
  if (!check(create(slot.fence, vk.CreateFence, fence), "vkCreateFence", problem) ||
      !check(create(slot.command_pool, vk.CreateCommandPool, pool), "vkCreateCommandPool", problem)) {
    return false;
  }
  const VkCommandBufferAllocateInfo commands{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                             .commandPool = slot.command_pool,
                                             .commandBufferCount = 1};
  return check(vk.AllocateCommandBuffers(gpu.device, &commands, &slot.commands), "vkAllocateCommandBuffers", problem);
}

bool Queue::finish(Slot& slot, Problem& problem) {
  if (!slot.is_pending) return true;
  if (!check(vk.WaitForFences(gpu.device, 1, &slot.fence, VK_TRUE, UINT64_MAX), "vkWaitForFences", problem) ||
      !check(vk.ResetFences(gpu.device, 1, &slot.fence), "vkResetFences", problem)) {
    return false;
  }
  slot.is_pending = false;
  return true;
}

VkCommandBuffer Queue::begin(Problem& problem) {
  Slot& slot = slots_[next_];
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  const bool is_begun = check(VK_SUCCESS, "an earlier call", problem) && finish(slot, problem) &&
                        (slot.commands != VK_NULL_HANDLE || complete(slot, problem)) &&
                        check(vk.ResetCommandPool(gpu.device, slot.command_pool, 0), "vkResetCommandPool", problem) &&
                        check(vk.BeginCommandBuffer(slot.commands, &info), "vkBeginCommandBuffer", problem);
  if (!is_begun) return VK_NULL_HANDLE;
  constexpr VkPipelineStageFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  constexpr VkAccessFlags reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes, reads | writes};
  vk.CmdPipelineBarrier(slot.commands, stages, stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
  return slot.commands;
}

VkDescriptorSet Queue::make_set(VkDescriptorSetLayout layout, uint32_t buffer_count, Problem& problem) {
  Slot& slot = slots_[next_];
  if (buffer_count > slot.descriptor_capacity) {
    vk.DestroyDescriptorPool(gpu.device, slot.descriptor_pool, nullptr);
    slot.descriptor_pool = VK_NULL_HANDLE;
    slot.descriptor_capacity = std::max(buffer_count, 8U);
  }
  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, slot.descriptor_capacity};
  const VkDescriptorPoolCreateInfo pool{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size};
  if (!check(create(slot.descriptor_pool, vk.CreateDescriptorPool, pool), "vkCreateDescriptorPool", problem)) {
    return VK_NULL_HANDLE;
  }
  vk.ResetDescriptorPool(gpu.device, slot.descriptor_pool, 0);
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = slot.descriptor_pool,
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set{};
  const bool is_made = check(vk.AllocateDescriptorSets(gpu.device, &info, &set), "vkAllocateDescriptorSets", problem);
  return is_made ? set : VK_NULL_HANDLE;
}

bool Queue::submit(Problem& problem) {
  Slot& slot = slots_[next_];
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &slot.commands};
  if (!check(vk.EndCommandBuffer(slot.commands), "vkEndCommandBuffer", problem) ||
      !check(vk.QueueSubmit(gpu.queue, 1, &info, slot.fence), "vkQueueSubmit", problem)) {
    return false;
  }
  slot.is_pending = true;
  next_ = (next_ + 1) % slots_.size();
  return true;
}

bool Queue::wait(Problem& problem) {
  // The newest first, so that the thread sleeps only once.
  for (size_t age = 1; age <= slots_.size(); ++age) {
    if (!finish(slots_[(next_ + slots_.size() - age) % slots_.size()], problem)) return false;
  }
  next_ = 0;
  staging_used_ = 0;
  return check(VK_SUCCESS, "an earlier call", problem);
}

}  // namespace weft::runtime::vulkan
