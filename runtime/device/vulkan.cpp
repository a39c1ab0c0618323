// The Vulkan driver: blocks, copies and kernels.
#include "runtime/device/vulkan_queue.hpp"

#include <alloca.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

namespace weft::runtime {
namespace vulkan {
namespace {

constinit Queue queue;

// Vulkan's buffers have no addresses, so blocks get made-up ones, where no host memory can be.
constinit std::atomic<uint64_t> next_address{uint64_t{1} << 62};

struct VulkanKernel {
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  VkPipeline pipeline;
};

VkBuffer buffer_of(const DeviceBlock& block) { return reinterpret_cast<VkBuffer>(block.buffer); }

bool open(DeviceLimits& limits, Problem& problem) {
  if (!open_gpu(limits, problem)) return false;
  if (queue.open(problem)) return true;
  close_gpu();
  return false;
}

bool wait(Problem& problem) {
  const Lock lock(queue.mutex);
  return queue.wait(problem);
}

bool allocate(DeviceBlock& block, Problem& problem) {
  Storage storage{};
  const auto bytes = static_cast<uint64_t>(block.bytes);
  if (!create_storage(storage, bytes, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0, problem)) return false;
  block.buffer = reinterpret_cast<uint64_t>(storage.buffer);
  block.memory = reinterpret_cast<uint64_t>(storage.memory);
  block.address = next_address.fetch_add(bytes, std::memory_order_relaxed);
  return true;
}

// If the wait fails, here or in `unload`, the device may still be using the objects, so they are left.
void free_block(const DeviceBlock& block) {
  Problem ignored;
  if (wait(ignored)) destroy_storage({buffer_of(block), reinterpret_cast<VkDeviceMemory>(block.memory)});
}

/// One end of a copy between two buffers.
struct BufferRows {
  VkBuffer buffer;
  VkDeviceSize offset;
  int64_t pitch;
};

BufferRows rows_of(const CopyEnd& end) { return {buffer_of(*end.block), end.address - end.block->address, end.pitch}; }

void record_rows(VkCommandBuffer commands, const BufferRows& to, const BufferRows& from, int64_t width, int64_t rows) {
  std::array<VkBufferCopy, 128> regions;
  for (int64_t row = 0; row < rows;) {
    uint32_t count = 0;
    for (; count < regions.size() && row < rows; ++count, ++row) {
      regions[count] = {from.offset + static_cast<VkDeviceSize>(row * from.pitch),
                        to.offset + static_cast<VkDeviceSize>(row * to.pitch), static_cast<VkDeviceSize>(width)};
    }
    vk.CmdCopyBuffer(commands, from.buffer, to.buffer, count, regions.data());
  }
}

void record_barrier_for_host(VkCommandBuffer commands) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT,
                                VK_ACCESS_HOST_READ_BIT};
  vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0,
                        nullptr, 0, nullptr);
}

char* host_row(const CopyEnd& end, int64_t row) { return reinterpret_cast<char*>(end.address) + row * end.pitch; }

/// One submission. Unless it stays within the device, it is small enough to stage.
bool copy_piece(const RowCopy& copy, Problem& problem) {
  const bool is_upload = copy.direction == Direction::to_device;
  const bool is_download = copy.direction == Direction::to_host;
  const auto width = static_cast<size_t>(copy.width);
  const Lock lock(queue.mutex);
  Queue::Staged staged{};
  if ((is_upload || is_download) && !queue.stage(copy.width * copy.rows, staged, problem)) return false;
  for (int64_t row = 0; is_upload && row < copy.rows; ++row) {
    std::memcpy(staged.bytes + row * copy.width, host_row(copy.from, row), width);
  }
  VkCommandBuffer commands = queue.begin(problem);
  if (commands == VK_NULL_HANDLE) return false;
  const BufferRows staging{staged.buffer, staged.offset, copy.width};
  const BufferRows to = is_download ? staging : rows_of(copy.to);
  const BufferRows from = is_upload ? staging : rows_of(copy.from);
  if (to.pitch == copy.width && from.pitch == copy.width) {
    record_rows(commands, to, from, copy.width * copy.rows, 1);
  } else {
    record_rows(commands, to, from, copy.width, copy.rows);
  }
  if (is_download) record_barrier_for_host(commands);
  if (!queue.submit(problem) || (is_download && !queue.wait(problem))) return false;
  for (int64_t row = 0; is_download && row < copy.rows; ++row) {
    std::memcpy(host_row(copy.to, row), staged.bytes + row * copy.width, width);
  }
  return true;
}

bool copy(const RowCopy& whole, Problem& problem) {
  constexpr int64_t max_rows = 16'384;  // each takes memory in the command buffer
  const int64_t max_bytes = whole.direction == Direction::within_device ? INT64_MAX : Queue::max_staged_bytes;
  const int64_t width = std::min(whole.width, max_bytes);
  const int64_t rows = std::min(max_bytes / width, max_rows);
  for (int64_t row = 0; row < whole.rows; row += rows) {
    for (int64_t column = 0; column < whole.width; column += width) {
      RowCopy piece = whole;
      piece.to.address += static_cast<uint64_t>(row * whole.to.pitch + column);
      piece.from.address += static_cast<uint64_t>(row * whole.from.pitch + column);
      piece.width = std::min(width, whole.width - column);
      piece.rows = std::min(rows, whole.rows - row);
      if (!copy_piece(piece, problem)) return false;
    }
  }
  return true;
}

bool pushes_words(const weft_gpu_kernel& kernel) { return kernel.word_count <= WEFT_PUSHED_WORDS; }

uint32_t binding_count(const weft_gpu_kernel& kernel) {
  return static_cast<uint32_t>(kernel.buffer_count + (kernel.check_count != 0 ? 1 : 0) +
                               (pushes_words(kernel) ? 0 : 1));
}

bool create_layouts(const weft_gpu_kernel& kernel, VulkanKernel& loaded, Problem& problem) {
  const uint32_t count = binding_count(kernel);
  const uint32_t most = std::min({gpu.limits.maxPerStageDescriptorStorageBuffers,
                                  gpu.limits.maxDescriptorSetStorageBuffers, gpu.limits.maxPerStageResources});
  if (count > most) {
    return problem.set(WEFT_LIMIT, "it uses %u buffers, but the device allows %u. Split it with compute_root", count,
                       most);
  }
  auto* const bindings =
      static_cast<VkDescriptorSetLayoutBinding*>(alloca(count * sizeof(VkDescriptorSetLayoutBinding)));
  for (uint32_t i = 0; i < count; ++i) {
    bindings[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
  }
  const VkDescriptorSetLayoutCreateInfo set{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = count, .pBindings = bindings};
  const VkPushConstantRange words{VK_SHADER_STAGE_COMPUTE_BIT, 0, static_cast<uint32_t>(kernel.word_count) * 4};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &loaded.set_layout,
                                          .pushConstantRangeCount = pushes_words(kernel) ? 1U : 0U,
                                          .pPushConstantRanges = &words};
  return check(create(loaded.set_layout, vk.CreateDescriptorSetLayout, set), "vkCreateDescriptorSetLayout", problem) &&
         check(create(loaded.layout, vk.CreatePipelineLayout, layout), "vkCreatePipelineLayout", problem);
}

bool create_pipeline(const weft_gpu_kernel& kernel, VulkanKernel& loaded, Problem& problem) {
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = static_cast<size_t>(kernel.code_size),
                                      .pCode = static_cast<const uint32_t*>(kernel.code)};
  VkShaderModule module{};
  if (!check(create(module, vk.CreateShaderModule, code), "vkCreateShaderModule", problem)) return false;
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                   .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                   .module = module,
                                                   .pName = kernel.symbol},
                                         .layout = loaded.layout};
  const VkResult result = vk.CreateComputePipelines(gpu.device, VK_NULL_HANDLE, 1, &info, nullptr, &loaded.pipeline);
  vk.DestroyShaderModule(gpu.device, module, nullptr);
  return check(result, "vkCreateComputePipelines", problem);
}

void destroy(const VulkanKernel& kernel) {
  vk.DestroyPipeline(gpu.device, kernel.pipeline, nullptr);
  vk.DestroyPipelineLayout(gpu.device, kernel.layout, nullptr);
  vk.DestroyDescriptorSetLayout(gpu.device, kernel.set_layout, nullptr);
}

void* load(const weft_gpu_kernel& kernel, Problem& problem) {
  auto* const loaded = static_cast<VulkanKernel*>(std::calloc(1, sizeof(VulkanKernel)));
  if (loaded == nullptr) {
    problem.set(WEFT_OUT_OF_MEMORY, "the host is out of memory");
    return nullptr;
  }
  if (create_layouts(kernel, *loaded, problem) && create_pipeline(kernel, *loaded, problem)) return loaded;
  destroy(*loaded);
  std::free(loaded);
  return nullptr;
}

void unload(void* loaded) {
  Problem ignored;
  if (wait(ignored)) destroy(*static_cast<VulkanKernel*>(loaded));
  std::free(loaded);
}

bool record_buffers(VkCommandBuffer commands, const VulkanKernel& kernel,
                    std::span<const VkDescriptorBufferInfo> buffers, Problem& problem) {
  if (buffers.empty()) return true;
  const auto count = static_cast<uint32_t>(buffers.size());
  VkDescriptorSet set = queue.make_set(kernel.set_layout, count, problem);
  if (set == VK_NULL_HANDLE) return false;
  // A write that is longer than its binding runs on into the next ones.
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set,
                                   .descriptorCount = count,
                                   .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                   .pBufferInfo = buffers.data()};
  vk.UpdateDescriptorSets(gpu.device, 1, &write, 0, nullptr);
  vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.layout, 0, 1, &set, 0, nullptr);
  return true;
}

bool launch(const DriverLaunch& launch, Problem& problem) {
  const VulkanKernel& kernel = *static_cast<const VulkanKernel*>(launch.loaded);
  const uint32_t count = binding_count(*launch.kernel);
  auto* const buffers = static_cast<VkDescriptorBufferInfo*>(alloca(count * sizeof(VkDescriptorBufferInfo)));
  std::ranges::transform(launch.bindings, buffers, [](const Binding& binding) {
    // In whole groups of 16 bytes, so that a kernel may see the buffer as words or vectors too.
    return VkDescriptorBufferInfo{buffer_of(*binding.block), binding.address - binding.block->address,
                                  static_cast<VkDeviceSize>(binding.bytes + 15) / 16 * 16};
  });
  const size_t word_bytes = launch.words.size_bytes();

  const Lock lock(queue.mutex);
  if (!pushes_words(*launch.kernel)) {
    Queue::Staged staged{};
    if (!queue.stage(static_cast<int64_t>(word_bytes), staged, problem)) return false;
    std::memcpy(staged.bytes, launch.words.data(), word_bytes);
    buffers[count - 1] = {staged.buffer, staged.offset, word_bytes};
  }
  VkCommandBuffer commands = queue.begin(problem);
  if (commands == VK_NULL_HANDLE || !record_buffers(commands, kernel, {buffers, count}, problem)) return false;
  vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.pipeline);
  if (pushes_words(*launch.kernel)) {
    vk.CmdPushConstants(commands, kernel.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, static_cast<uint32_t>(word_bytes),
                        launch.words.data());
  }
  vk.CmdDispatch(commands, launch.grid[0], launch.grid[1], launch.grid[2]);
  return queue.submit(problem);
}

}  // namespace
}  // namespace vulkan

constinit const Driver vulkan_driver{vulkan::open, vulkan::allocate, vulkan::free_block, nullptr,     vulkan::copy,
                                     vulkan::load, vulkan::unload,   vulkan::launch,     vulkan::wait};

}  // namespace weft::runtime
