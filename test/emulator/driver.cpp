#include "driver.hpp"

#include "launch.hpp"
#include "streams.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <mutex>

namespace emulator {
namespace {

constexpr int most_threads = 1024;
constexpr int usual_shared_bytes = 48 * 1024, most_shared_bytes = 99 * 1024;
constexpr Extents largest_block{1024, 1024, 64};
constexpr Extents largest_grid{0x7fff'ffff, 65535, 65535};

/// Read at each use, so that a test can change it as it goes.
uint64_t setting(const char* name, uint64_t otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr && *text != '\0' ? std::strtoull(text, nullptr, 10) : otherwise;
}
uint64_t total_memory() { return setting("CUDA_EMULATOR_MEMORY", uint64_t{2} << 30); }

void require(bool condition, Status status = invalid_value) {
  if (!condition) throw Failure{status};
}

struct Module {
  std::vector<Kernel> kernels;
  std::vector<uint64_t> globals;
};

struct Context {
  std::map<const void*, std::shared_ptr<Module>> modules;
  Streams streams;
  std::map<const void*, std::unique_ptr<Mark>> events;
  Status fault = success;
  uint64_t launches = 0;
};

struct Device {
  std::mutex mutex;
  bool is_initialized = false;
  int retains = 0;
  Context context;
  Heap heap;
  Turns turns;
};

/// Never destroyed, since the destructors of a program's statics may call the driver.
Device& device() {
  static auto* const instance = new Device;
  return *instance;
}
Context& context() { return device().context; }
Heap& heap() { return device().heap; }

thread_local int pushed_contexts = 0;

template <class Body>
int locked(Body body) {
  const std::lock_guard lock(device().mutex);
  try {
    body();
    return success;
  } catch (const Failure& failure) {
    if (!failure.message.empty()) std::fprintf(stderr, "emulated CUDA: %s\n", failure.message.c_str());
    return failure.status;
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  }
}

void require_device(int ordinal) {
  require(device().is_initialized, not_initialized);
  require(ordinal == 0, invalid_device);
}

void require_context() {
  require_device(0);
  require(pushed_contexts > 0 && device().retains > 0, invalid_context);
  require(context().fault == success, context().fault);
}

template <class Body>
int on_device(int ordinal, Body body) {
  return locked([&] {
    require_device(ordinal);
    body();
  });
}

template <class Body>
int in_context(Body body) {
  return locked([&] {
    require_context();
    body();
  });
}

std::shared_ptr<Stream> stream_of(const void* handle) {
  if (handle == nullptr && setting("CUDA_EMULATOR_NO_DEFAULT_STREAM", 0) != 0)
    throw Failure{invalid_handle, "the default stream is used"};
  auto stream = handle == nullptr ? context().streams.legacy() : context().streams.find(handle);
  require(stream != nullptr, invalid_handle);
  return stream;
}

Mark& event_of(const void* handle) {
  require(context().events.contains(handle), invalid_handle);
  return *context().events[handle];
}

void queue(const void* stream, std::function<void()> work, std::vector<Mark> after = {}) {
  context().streams.queue(stream_of(stream), std::move(work), std::move(after));
}

/// Nothing that is queued runs before this. A fault lasts until the context is reset.
void run_queued(const std::function<void()>& run) {
  try {
    run();
  } catch (const Failure& failure) {
    context().fault = failure.status;
    throw;
  }
}

void synchronize() {
  run_queued([] { context().streams.run_all(); });
}

void synchronize_stream(const void* stream) {
  queue(stream, [] {});
  run_queued([end = end_of(stream_of(stream))] { run_to(end); });
}

void reset() {
  context() = {};
  heap().clear();
}

uint64_t allocate(size_t size) {
  require(size > 0);
  require(Heap::fits(heap().used(), size, total_memory()), out_of_memory);
  return heap().allocate(size);
}

uint8_t* bytes_at(uint64_t address, size_t size) { return size > 0 ? heap().at(address, size) : nullptr; }

/// Device memory outlives what is queued, since freeing it synchronizes.
void queue_copy(void* to, const void* from, size_t size, const void* stream = nullptr) {
  if (size == 0) return;
  require(to != nullptr && from != nullptr);
  queue(stream, [=] { std::memmove(to, from, size); });
}

void queue_fill(uint64_t address, uint32_t value, size_t size, size_t count) {
  require(address % size == 0);
  queue(nullptr, [=, bytes = bytes_at(address, size * count)] {
    for (size_t i = 0; i < count; ++i) std::memcpy(bytes + i * size, &value, size);
  });
}

uint8_t* first_row(const CopyOfRows::Side& side, const CopyOfRows& copy) {
  require(side.x + copy.width <= side.pitch);
  const size_t start = side.y * side.pitch + side.x;
  if (side.memory == CopyOfRows::on_host) return static_cast<uint8_t*>(side.host) + start;
  require(side.memory == CopyOfRows::on_device);
  return heap().at(side.device + start, (copy.height - 1) * side.pitch + copy.width);
}

void queue_rows(const CopyOfRows& copy, const void* stream) {
  if (copy.width == 0 || copy.height == 0) return;
  queue(stream, [copy, to = first_row(copy.to, copy), from = first_row(copy.from, copy)] {
    for (size_t y = 0; y < copy.height; ++y)
      std::memmove(to + y * copy.to.pitch, from + y * copy.from.pitch, copy.width);
  });
}

int device_attribute(int attribute) {
  if (attribute >= 2 && attribute <= 4) return static_cast<int>(largest_block[attribute - 2]);
  if (attribute >= 5 && attribute <= 7) return static_cast<int>(largest_grid[attribute - 5]);
  switch (attribute) {
    case 1: return most_threads;
    case 8: return usual_shared_bytes;
    case 10: return 32;  // the warp size
    case 16: return 1;   // multiprocessors
    case 41: return 1;   // unified addressing
    case 75: return 8;   // the compute capability, major
    case 76: return 0;   // and minor
    case 97: return most_shared_bytes;
    default: throw Failure{invalid_value, "device attribute " + std::to_string(attribute) + " is not emulated"};
  }
}

void* load_module(const char* ptx) {
  const auto module = std::make_shared<Module>();
  module->kernels = parse(ptx, [&](std::span<const uint8_t> bytes) {
    const uint64_t address = module->globals.emplace_back(allocate(bytes.size()));
    std::ranges::copy(bytes, heap().at(address, bytes.size()));
    return address;
  });
  context().modules[module.get()] = module;
  return module.get();
}

/// Writes `message` to the caller's error log. False if there is none.
bool write_log(const std::string& message, std::span<const int> options, void** values) {
  constexpr int log_option = 5, log_size_option = 6;
  const auto log = std::ranges::find(options, log_option);
  const auto size = std::ranges::find(options, log_size_option);
  if (log == options.end() || size == options.end()) return false;
  void*& size_value = values[size - options.begin()];
  const auto room = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(size_value));
  if (room == 0) return false;
  std::snprintf(static_cast<char*>(values[log - options.begin()]), room, "%s", message.c_str());
  size_value = reinterpret_cast<void*>(std::min<uintptr_t>(message.size(), room - 1));
  return true;
}

Module& module_of(const void* handle) {
  require(context().modules.contains(handle), invalid_handle);
  return *context().modules[handle];
}

std::shared_ptr<const Kernel> kernel_of(const void* handle) {
  for (const auto& [key, module] : context().modules) {
    for (const Kernel& kernel : module->kernels) {
      if (&kernel == handle) return {module, &kernel};
    }
  }
  throw Failure{invalid_handle};
}

void check_limits(const Launch& launch) {
  const Kernel& kernel = *launch.kernel;
  for (size_t axis = 0; axis < 3; ++axis) {
    require(launch.blocks[axis] >= 1 && launch.blocks[axis] <= largest_grid[axis]);
    require(launch.threads[axis] >= 1 && launch.threads[axis] <= largest_block[axis]);
  }
  require(launch.threads[0] * launch.threads[1] * launch.threads[2] <= kernel.max_threads);
  require(kernel.required_threads == Extents{} || kernel.required_threads == launch.threads);
  require(kernel.layout(Space::shared).size + launch.dynamic_shared_bytes <= kernel.allowed_shared_bytes);
}

void queue_launch(Launch launch, void* const* parameters, const void* stream) {
  const Layout& layout = launch.kernel->layout(Space::param);
  require(parameters != nullptr || layout.variables.empty());
  launch.parameters.resize(layout.size);
  for (const Variable& variable : layout.variables) {
    std::memcpy(&launch.parameters[variable.offset], *parameters++, variable.size);
  }
  const bool is_lost = ++context().launches > setting("CUDA_EMULATOR_LOST_AFTER", UINT64_MAX);
  queue(stream, [is_lost, launch = std::move(launch)] {
    require(!is_lost, unknown);
    run(launch, heap(), device().turns);
  });
}

struct Description {
  Status status;
  const char* name;
  const char* text;
};

int describe(int status, const char* Description::* field, const char** result) {
  static constexpr Description descriptions[] = {
      {success, "CUDA_SUCCESS", "no error"},
      {invalid_value, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
      {out_of_memory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
      {not_initialized, "CUDA_ERROR_NOT_INITIALIZED", "the driver is not initialized"},
      {no_device, "CUDA_ERROR_NO_DEVICE", "there is no CUDA device"},
      {invalid_device, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
      {invalid_context, "CUDA_ERROR_INVALID_CONTEXT", "no context is current"},
      {invalid_ptx, "CUDA_ERROR_INVALID_PTX", "the PTX did not compile"},
      {invalid_handle, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
      {not_found, "CUDA_ERROR_NOT_FOUND", "there is no such symbol"},
      {not_ready, "CUDA_ERROR_NOT_READY", "the work has not finished"},
      {illegal_address, "CUDA_ERROR_ILLEGAL_ADDRESS", "illegal memory access"},
      {misaligned_address, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
      {launch_failed, "CUDA_ERROR_LAUNCH_FAILED", "the kernel failed"},
      {unknown, "CUDA_ERROR_UNKNOWN", "unknown error"},
  };
  const Description* const found = std::ranges::find(descriptions, status, &Description::status);
  *result = found != std::end(descriptions) ? found->*field : nullptr;
  return *result != nullptr ? success : invalid_value;
}

}  // namespace
}  // namespace emulator

using namespace emulator;

int cuInit(unsigned flags) {
  return locked([&] {
    require(flags == 0);
    require(setting("CUDA_EMULATOR_NO_DEVICE", 0) == 0, no_device);
    device().is_initialized = true;
  });
}

int cuGetErrorName(int status, const char** name) { return describe(status, &Description::name, name); }
int cuGetErrorString(int status, const char** text) { return describe(status, &Description::text, text); }

int cuDeviceGetCount(int* count) {
  return on_device(0, [&] { *count = 1; });
}

int cuDeviceGet(int* device, int ordinal) {
  return on_device(ordinal, [&] { *device = ordinal; });
}

int cuDeviceGetName(char* name, int size, int ordinal) {
  return on_device(ordinal, [&] { std::snprintf(name, size, "%s", "emulated GPU (Weft's test driver)"); });
}

int cuDeviceGetAttribute(int* value, int attribute, int ordinal) {
  return on_device(ordinal, [&] { *value = device_attribute(attribute); });
}

int cuDevicePrimaryCtxRetain(void** handle, int ordinal) {
  return on_device(ordinal, [&] {
    ++device().retains;
    *handle = &context();
  });
}

int cuDevicePrimaryCtxRelease_v2(int ordinal) {
  return on_device(ordinal, [] {
    require(device().retains > 0, invalid_context);
    if (--device().retains == 0) reset();
  });
}

int cuDevicePrimaryCtxReset_v2(int ordinal) { return on_device(ordinal, reset); }

int cuCtxPushCurrent_v2(void* handle) {
  return on_device(0, [&] {
    require(handle == &context(), invalid_context);
    ++pushed_contexts;
  });
}

int cuCtxPopCurrent_v2(void** handle) {
  return on_device(0, [&] {
    require(pushed_contexts > 0, invalid_context);
    --pushed_contexts;
    if (handle != nullptr) *handle = &context();
  });
}

int cuCtxGetCurrent(void** handle) {
  return on_device(0, [&] { *handle = pushed_contexts > 0 ? &context() : nullptr; });
}

int cuCtxSynchronize() { return in_context(synchronize); }

int cuStreamCreate(void** stream, unsigned flags) {
  return in_context([&] { *stream = context().streams.create(flags == 0); });
}

int cuStreamDestroy_v2(void* stream) {
  return in_context([&] { stream_of(stream)->is_destroyed = true; });
}

int cuStreamQuery(void* stream) {
  return in_context([&] { require(stream_of(stream)->waiting.empty(), not_ready); });
}

int cuStreamSynchronize(void* stream) {
  return in_context([&] { synchronize_stream(stream); });
}

int cuStreamWaitEvent(void* stream, void* event, unsigned flags) {
  return in_context([&] {
    require(flags == 0);
    queue(stream, [] {}, {event_of(event)});
  });
}

int cuEventCreate(void** event, unsigned /*flags*/) {
  return in_context([&] {
    auto mark = std::make_unique<Mark>();
    *event = mark.get();
    context().events[*event] = std::move(mark);
  });
}

int cuEventDestroy_v2(void* event) {
  return in_context([&] { require(context().events.erase(event) == 1, invalid_handle); });
}

int cuEventRecord(void* event, void* stream) {
  return in_context([&] {
    queue(stream, [] {});
    event_of(event) = end_of(stream_of(stream));
  });
}

int cuEventQuery(void* event) {
  return in_context([&] { require(has_passed(event_of(event)), not_ready); });
}

int cuMemAlloc_v2(uint64_t* address, size_t size) {
  return in_context([&] { *address = allocate(size); });
}

int cuMemFree_v2(uint64_t address) {
  return in_context([&] {
    synchronize();
    if (address != 0) heap().release(address);
  });
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  return in_context([&] {
    *total = total_memory();
    *free = *total - std::min(heap().used(), *total);
  });
}

int cuMemGetAddressRange_v2(uint64_t* start, size_t* size, uint64_t address) {
  return in_context([&] {
    const Allocation& allocation = heap().holding(address, 1);
    if (start != nullptr) *start = allocation.address;
    if (size != nullptr) *size = allocation.bytes.size();
  });
}

int cuPointerGetAttribute(void* value, int attribute, uint64_t address) {
  constexpr int memory_type = 2, device_ordinal = 9;
  return on_device(0, [&] {
    heap().holding(address, 1);
    require(attribute == memory_type || attribute == device_ordinal);
    *static_cast<int*>(value) = attribute == memory_type ? CopyOfRows::on_device : 0;
  });
}

int cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t size) {
  return in_context([&] {
    queue_copy(bytes_at(to, size), from, size);
    synchronize_stream(nullptr);
  });
}

int cuMemcpyDtoH_v2(void* to, uint64_t from, size_t size) {
  return in_context([&] {
    queue_copy(to, bytes_at(from, size), size);
    synchronize_stream(nullptr);
  });
}

int cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t size) { return cuMemcpyDtoDAsync_v2(to, from, size, nullptr); }

int cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t size, void* stream) {
  return in_context([&] { queue_copy(bytes_at(to, size), from, size, stream); });
}

int cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t size, void* stream) {
  return in_context([&] { queue_copy(to, bytes_at(from, size), size, stream); });
}

int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, void* stream) {
  return in_context([&] { queue_copy(bytes_at(to, size), bytes_at(from, size), size, stream); });
}

int cuMemcpy2DUnaligned_v2(const CopyOfRows* copy) {
  return in_context([&] {
    queue_rows(*copy, nullptr);
    if (copy->from.memory == CopyOfRows::on_host || copy->to.memory == CopyOfRows::on_host) synchronize_stream(nullptr);
  });
}

int cuMemcpy2DAsync_v2(const CopyOfRows* copy, void* stream) {
  constexpr size_t pitch_alignment = 512;  // of cuMemAllocPitch. The real driver may refuse any other within a device
  return in_context([&] {
    const bool is_within_device =
        copy->from.memory == CopyOfRows::on_device && copy->to.memory == CopyOfRows::on_device;
    require(!is_within_device || (copy->from.pitch % pitch_alignment == 0 && copy->to.pitch % pitch_alignment == 0));
    queue_rows(*copy, stream);
  });
}

int cuMemsetD8_v2(uint64_t to, unsigned char value, size_t count) {
  return in_context([&] { queue_fill(to, value, 1, count); });
}

int cuMemsetD32_v2(uint64_t to, unsigned value, size_t count) {
  return in_context([&] { queue_fill(to, value, 4, count); });
}

int cuModuleLoadDataEx(void** module, const void* ptx, unsigned option_count, const int* options, void** values) {
  return in_context([&] {
    require(ptx != nullptr);
    try {
      *module = load_module(static_cast<const char*>(ptx));
    } catch (Failure& failure) {
      if (write_log(failure.message, {options, option_count}, values)) failure.message.clear();
      throw;
    }
  });
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  return in_context([&] {
    std::vector<Kernel>& kernels = module_of(module).kernels;
    const auto found = std::ranges::find(kernels, name, &Kernel::name);
    require(found != kernels.end(), not_found);
    *function = &*found;
  });
}

int cuModuleUnload(void* module) {
  return in_context([&] {
    synchronize();
    for (const uint64_t address : module_of(module).globals) heap().release(address);
    context().modules.erase(module);
  });
}

int cuFuncGetAttribute(int* value, int attribute, void* function) {
  constexpr int threads = 0, shared_bytes = 1, local_bytes = 3;
  return in_context([&] {
    const std::shared_ptr<const Kernel> kernel = kernel_of(function);
    require(attribute == threads || attribute == shared_bytes || attribute == local_bytes);
    const Layout& layout = kernel->layout(attribute == shared_bytes ? Space::shared : Space::local);
    *value = static_cast<int>(attribute == threads ? kernel->max_threads : layout.size);
  });
}

int cuFuncSetAttribute(void* function, int attribute, int value) {
  constexpr int dynamic_shared_bytes = 8;
  return in_context([&] {
    const std::shared_ptr<const Kernel> kernel = kernel_of(function);
    const size_t bytes = kernel->layout(Space::shared).size + static_cast<size_t>(value);
    require(attribute == dynamic_shared_bytes && bytes <= most_shared_bytes);
    kernel->allowed_shared_bytes = bytes;
  });
}

int cuLaunchKernel(void* function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned threads_x,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, void* stream, void** parameters,
                   void** extra) {
  const auto body = [&] {
    require(extra == nullptr);
    Launch launch{kernel_of(function), {blocks_x, blocks_y, blocks_z}, {threads_x, threads_y, threads_z}, shared_bytes};
    check_limits(launch);
    queue_launch(std::move(launch), parameters, stream);
  };
  return in_context(body);
}
