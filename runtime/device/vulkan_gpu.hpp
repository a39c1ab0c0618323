// The Vulkan device that the process uses, and the loader's functions.
#pragma once

#include "runtime/device/driver.hpp"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

namespace weft::runtime::vulkan {

// clang-format off
#define WEFT_VULKAN_FUNCTIONS(X) \
  X(DestroyInstance) X(EnumeratePhysicalDevices) X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) \
  X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceQueueFamilyProperties) \
  X(EnumerateDeviceExtensionProperties) X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) \
  X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory) \
  X(AllocateMemory) X(FreeMemory) X(MapMemory) \
  X(CreateFence) X(WaitForFences) X(ResetFences) \
  X(CreateCommandPool) X(ResetCommandPool) X(AllocateCommandBuffers) \
  X(BeginCommandBuffer) X(EndCommandBuffer) X(CmdPipelineBarrier) X(CmdCopyBuffer) \
  X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdPushConstants) X(CmdDispatch) \
  X(CreateDescriptorPool) X(DestroyDescriptorPool) X(ResetDescriptorPool) \
  X(AllocateDescriptorSets) X(UpdateDescriptorSets) X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) \
  X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineLayout) X(DestroyPipelineLayout) \
  X(CreateComputePipelines) X(DestroyPipeline)
// clang-format on

struct Api {
#define WEFT_DECLARE(name) PFN_vk##name name;
  WEFT_VULKAN_FUNCTIONS(WEFT_DECLARE)
#undef WEFT_DECLARE
};

struct Gpu {
  VkInstance instance;
  VkDevice device;
  VkQueue queue;
  uint32_t queue_family;
  VkPhysicalDeviceLimits limits;
  VkDeviceSize max_allocation_bytes;
  VkPhysicalDeviceMemoryProperties memory;
};

// Set by `open_gpu`, and constant afterwards.
extern Api vk;
extern Gpu gpu;

bool open_gpu(DeviceLimits& limits, Problem& problem);
/// Undoes it. Nothing has been made on the device.
void close_gpu();

/// `action` names the call that gave the result.
bool check(VkResult result, const char* action, Problem& problem);

/// Makes an object unless `handle` has one. It is set only on success: a failed call may leave anything in its result.
template <class Handle, class Create, class Info>
VkResult create(Handle& handle, Create function, const Info& info) {
  if (handle != VK_NULL_HANDLE) return VK_SUCCESS;
  Handle made{};
  const VkResult result = function(gpu.device, &info, nullptr, &made);
  if (result == VK_SUCCESS) handle = made;
  return result;
}

/// A buffer with memory of its own.
struct Storage {
  VkBuffer buffer;
  VkDeviceMemory memory;
};

/// Its memory has the `required` properties, and the `preferred` ones if it can.
bool create_storage(Storage& storage, VkDeviceSize bytes, VkMemoryPropertyFlags required,
                    VkMemoryPropertyFlags preferred, Problem& problem);
void destroy_storage(const Storage& storage);

}  // namespace weft::runtime::vulkan
