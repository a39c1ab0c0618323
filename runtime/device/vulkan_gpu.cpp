#include "runtime/device/vulkan_gpu.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace weft::runtime::vulkan {

constinit Api vk{};
constinit Gpu gpu{};

namespace {

constexpr uint32_t max_devices = 32;
constexpr uint32_t max_queue_families = 32;

constinit std::atomic<uint32_t> allocation_count{0};

const char* name_of(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
    case VK_ERROR_TOO_MANY_OBJECTS: return "the device allows no more objects";
    case VK_ERROR_DEVICE_LOST: return "the device was lost, and this process cannot use it again";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "there is no Vulkan 1.2 driver. Install the one for your GPU";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver could not start, or finds no GPU";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a layer that was asked for is not installed";
    default: return "the driver failed";
  }
}

bool create_instance(Problem& problem) {
  void* const library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return problem.set(WEFT_DEVICE, "%s. Install the Vulkan loader and a driver", dlerror());
  const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(library, "vkGetInstanceProcAddr"));
  const auto create = find == nullptr ? nullptr : reinterpret_cast<PFN_vkCreateInstance>(find({}, "vkCreateInstance"));
  if (create == nullptr) return problem.set(WEFT_DEVICE, "libvulkan.so.1 is not a Vulkan loader");
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Weft", .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  VkInstance instance{};
  if (!check(create(&info, nullptr, &instance), "vkCreateInstance", problem)) return false;
  gpu.instance = instance;
#define WEFT_FIND(name)                                                 \
  vk.name = reinterpret_cast<PFN_vk##name>(find(instance, "vk" #name)); \
  if (vk.name == nullptr) return problem.set(WEFT_DEVICE, "the Vulkan loader lacks %s. Update it", "vk" #name);
  WEFT_VULKAN_FUNCTIONS(WEFT_FIND)
#undef WEFT_FIND
  return true;
}

/// -1 if the device cannot compute. A queue that can also copies.
int32_t compute_family(VkPhysicalDevice device) {
  std::array<VkQueueFamilyProperties, max_queue_families> families{};
  uint32_t count = families.size();
  vk.GetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  for (uint32_t i = 0; i < count; ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) return static_cast<int32_t>(i);
  }
  return -1;
}

int merit_of(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 4;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 3;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return 2;
    default: return 1;
  }
}

/// `wanted` is a number in the loader's list, or part of a name.
bool matches(const char* wanted, uint32_t number, const char* name) {
  char* end = nullptr;
  const unsigned long given = std::strtoul(wanted, &end, 10);
  return end != wanted && *end == '\0' && given < max_devices ? given == number : strcasestr(name, wanted) != nullptr;
}

bool choose_device(VkPhysicalDevice& chosen, Problem& problem) {
  std::array<VkPhysicalDevice, max_devices> devices{};
  uint32_t count = devices.size();
  const VkResult listed = vk.EnumeratePhysicalDevices(gpu.instance, &count, devices.data());
  if (listed != VK_INCOMPLETE && !check(listed, "vkEnumeratePhysicalDevices", problem)) return false;
  const char* wanted = std::getenv("WEFT_VULKAN_DEVICE");
  if (wanted == nullptr) wanted = "";
  std::array<char, 1024> names{"none"};
  size_t written = 0;
  int best = 0;
  for (uint32_t i = 0; i < count; ++i) {
    VkPhysicalDeviceProperties properties{};
    vk.GetPhysicalDeviceProperties(devices[i], &properties);
    std::snprintf(&names[written], names.size() - written, "%s%u: %s", i == 0 ? "" : ", ", i, properties.deviceName);
    written = std::strlen(names.data());
    const bool is_fit = properties.apiVersion >= VK_API_VERSION_1_2 && compute_family(devices[i]) >= 0;
    if (!is_fit || !matches(wanted, i, properties.deviceName) || merit_of(properties.deviceType) <= best) continue;
    best = merit_of(properties.deviceType);
    chosen = devices[i];
  }
  if (best != 0) return true;
  if (*wanted == '\0') return problem.set(WEFT_DEVICE, "no GPU has Vulkan 1.2. Found: %s", names.data());
  return problem.set(WEFT_DEVICE, "WEFT_VULKAN_DEVICE is \"%s\", which names no GPU that has Vulkan 1.2. Found: %s",
                     wanted, names.data());
}

/// The chain of structures in which features are both reported and asked for.
struct Features {
  Features() = default;
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;
  ~Features() = default;

  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT float_atomics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
  VkPhysicalDeviceFeatures2 v10{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
};

constexpr const char* float_atomics_extension = VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME;

bool has_extension(VkPhysicalDevice device, const char* name) {
  uint32_t count = 0;
  vk.EnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr);
  auto* const all = static_cast<VkExtensionProperties*>(std::calloc(count, sizeof(VkExtensionProperties)));
  const bool found =
      all != nullptr && vk.EnumerateDeviceExtensionProperties(device, nullptr, &count, all) == VK_SUCCESS &&
      std::any_of(all, all + count,
                  [&](const VkExtensionProperties& each) { return std::strcmp(each.extensionName, name) == 0; });
  std::free(all);
  return found;
}

bool has_subgroup_arithmetic(VkPhysicalDevice device) {
  VkPhysicalDeviceSubgroupProperties groups{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &groups};
  vk.GetPhysicalDeviceProperties2(device, &properties);
  return (groups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
         (groups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0;
}

/// Asks for what kernels can use and the device has, and for no more: some features cost speed. Gives WEFT_NEEDS_*.
int32_t choose_features(VkPhysicalDevice device, Features& wanted) {
  Features present;
  if (has_extension(device, float_atomics_extension)) present.v12.pNext = &present.float_atomics;
  vk.GetPhysicalDeviceFeatures2(device, &present.v10);
  const char* const masked = std::getenv("WEFT_VULKAN_WITHOUT");
  int32_t features = 0;
  const auto take = [&](const char* name, bool is_present, int32_t feature) -> VkBool32 {
    if (!is_present || (masked != nullptr && std::strstr(masked, name) != nullptr)) return VK_FALSE;
    features |= feature;
    return VK_TRUE;
  };
#define WEFT_TAKE(group, name, feature) wanted.group.name = take(#name, present.group.name != VK_FALSE, feature)
  WEFT_TAKE(v12, shaderInt8, WEFT_NEEDS_INT8);
  WEFT_TAKE(v10.features, shaderInt16, WEFT_NEEDS_INT16);
  WEFT_TAKE(v10.features, shaderInt64, WEFT_NEEDS_INT64);
  WEFT_TAKE(v10.features, shaderFloat64, WEFT_NEEDS_FLOAT64);
  WEFT_TAKE(v12, storageBuffer8BitAccess, WEFT_NEEDS_STORAGE8);
  WEFT_TAKE(v11, storageBuffer16BitAccess, WEFT_NEEDS_STORAGE16);
  WEFT_TAKE(v12, shaderBufferInt64Atomics, WEFT_NEEDS_ATOMICS64);
  WEFT_TAKE(v12, shaderSharedInt64Atomics, WEFT_NEEDS_SHARED_ATOMICS64);
  if (present.float_atomics.shaderSharedFloat32AtomicAdd != VK_FALSE)
    WEFT_TAKE(float_atomics, shaderBufferFloat32AtomicAdd, WEFT_NEEDS_FLOAT_ATOMICS);
#undef WEFT_TAKE
  wanted.float_atomics.shaderSharedFloat32AtomicAdd = wanted.float_atomics.shaderBufferFloat32AtomicAdd;
  if ((features & WEFT_NEEDS_FLOAT_ATOMICS) != 0) wanted.v12.pNext = &wanted.float_atomics;
  take("subgroupArithmetic", has_subgroup_arithmetic(device), WEFT_NEEDS_SUBGROUPS);
  return features;
}

bool read_limits(VkPhysicalDevice device, DeviceLimits& limits, Problem& problem) {
  VkPhysicalDeviceFloatControlsProperties floats{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceMaintenance3Properties more{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES, &floats};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &more};
  vk.GetPhysicalDeviceProperties2(device, &properties);
  vk.GetPhysicalDeviceMemoryProperties(device, &gpu.memory);
  gpu.limits = properties.properties.limits;
  gpu.max_allocation_bytes = more.maxMemoryAllocationSize;

  static_assert(sizeof limits.name == sizeof properties.properties.deviceName);
  std::memcpy(limits.name.data(), properties.properties.deviceName, sizeof limits.name);
  limits.cuts_loops_short = std::strstr(limits.name.data(), "llvmpipe") != nullptr;
  limits.threads = std::min(gpu.limits.maxComputeWorkGroupInvocations, gpu.limits.maxComputeWorkGroupSize[0]);
  limits.shared_bytes = gpu.limits.maxComputeSharedMemorySize;
  std::copy_n(gpu.limits.maxComputeWorkGroupCount, limits.grid.size(), limits.grid.begin());
  limits.binding_alignment = std::max<int64_t>(static_cast<int64_t>(gpu.limits.minStorageBufferOffsetAlignment), 16);
  limits.binding_bytes = int64_t{gpu.limits.maxStorageBufferRange} / 16 * 16;

  // Kernels ask for IEEE behaviour at each width of float that they use.
  if (floats.shaderSignedZeroInfNanPreserveFloat64 == VK_FALSE) limits.features &= ~WEFT_NEEDS_FLOAT64;
  return floats.shaderSignedZeroInfNanPreserveFloat32 != VK_FALSE ||
         problem.set(WEFT_DEVICE,
                     "%s cannot preserve signed zeros, infinities and NaN. Set WEFT_VULKAN_DEVICE to another",
                     limits.name.data());
}

bool create_device(DeviceLimits& limits, Problem& problem) {
  VkPhysicalDevice physical{};
  if (!choose_device(physical, problem)) return false;
  Features features;
  limits.features = choose_features(physical, features);
  if (!read_limits(physical, limits, problem)) return false;
  gpu.queue_family = static_cast<uint32_t>(compute_family(physical));
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = gpu.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.v10,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = (limits.features & WEFT_NEEDS_FLOAT_ATOMICS) != 0 ? 1U : 0U,
                                .ppEnabledExtensionNames = &float_atomics_extension};
  VkDevice device{};
  if (!check(vk.CreateDevice(physical, &info, nullptr, &device), "vkCreateDevice", problem)) return false;
  gpu.device = device;
  vk.GetDeviceQueue(device, gpu.queue_family, 0, &gpu.queue);
  return true;
}

/// -1 if there is none. Drivers list the faster types first.
int32_t memory_type_for(const VkMemoryRequirements& needs, VkMemoryPropertyFlags properties) {
  for (uint32_t i = 0; i < gpu.memory.memoryTypeCount; ++i) {
    const VkMemoryType& type = gpu.memory.memoryTypes[i];
    if ((needs.memoryTypeBits >> i & 1U) != 0 && (type.propertyFlags & properties) == properties &&
        needs.size <= gpu.memory.memoryHeaps[type.heapIndex].size) {
      return static_cast<int32_t>(i);
    }
  }
  return -1;
}

bool give_memory(Storage& storage, VkMemoryPropertyFlags required, VkMemoryPropertyFlags preferred, Problem& problem) {
  VkMemoryRequirements needs{};
  vk.GetBufferMemoryRequirements(gpu.device, storage.buffer, &needs);
  int32_t type = memory_type_for(needs, required | preferred);
  if (type < 0) type = memory_type_for(needs, required);
  if (type < 0) return problem.set(WEFT_OUT_OF_MEMORY, "the device has less memory than that");
  const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                  .allocationSize = needs.size,
                                  .memoryTypeIndex = static_cast<uint32_t>(type)};
  VkDeviceMemory memory{};
  if (!check(vk.AllocateMemory(gpu.device, &info, nullptr, &memory), "vkAllocateMemory", problem)) return false;
  storage.memory = memory;
  return check(vk.BindBufferMemory(gpu.device, storage.buffer, memory, 0), "vkBindBufferMemory", problem);
}

}  // namespace

bool check(VkResult result, const char* action, Problem& problem) {
  if (result == VK_SUCCESS) return true;
  const bool is_full = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
                       result == VK_ERROR_TOO_MANY_OBJECTS;
  return problem.set(is_full ? WEFT_OUT_OF_MEMORY : WEFT_DEVICE, "%s (%s gave %d)", name_of(result), action, result);
}

bool open_gpu(DeviceLimits& limits, Problem& problem) {
  if (create_instance(problem) && create_device(limits, problem)) return true;
  close_gpu();
  return false;
}

void close_gpu() {
  if (gpu.device != VK_NULL_HANDLE) vk.DestroyDevice(gpu.device, nullptr);
  if (gpu.instance != VK_NULL_HANDLE && vk.DestroyInstance != nullptr) vk.DestroyInstance(gpu.instance, nullptr);
  gpu = {};
}

bool create_storage(Storage& storage, VkDeviceSize bytes, VkMemoryPropertyFlags required,
                    VkMemoryPropertyFlags preferred, Problem& problem) {
  if (bytes > gpu.max_allocation_bytes) {
    return problem.set(WEFT_OUT_OF_MEMORY, "the device allows %llu bytes in one allocation",
                       static_cast<unsigned long long>(gpu.max_allocation_bytes));
  }
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = bytes,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkBuffer buffer{};
  if (!check(vk.CreateBuffer(gpu.device, &info, nullptr, &buffer), "vkCreateBuffer", problem)) return false;
  storage = {buffer, VK_NULL_HANDLE};
  if (allocation_count.fetch_add(1, std::memory_order_relaxed) >= gpu.limits.maxMemoryAllocationCount) {
    problem.set(WEFT_OUT_OF_MEMORY, "the device allows %u allocations at once", gpu.limits.maxMemoryAllocationCount);
  } else if (give_memory(storage, required, preferred, problem)) {
    return true;
  }
  destroy_storage(storage);
  return false;
}

void destroy_storage(const Storage& storage) {
  vk.DestroyBuffer(gpu.device, storage.buffer, nullptr);
  vk.FreeMemory(gpu.device, storage.memory, nullptr);
  allocation_count.fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace weft::runtime::vulkan
