// The CUDA driver. It works in the primary context, and on the legacy default stream unless it is given another, as
// CUDA's own runtime does. So the user's pointers are valid here, and the user's work is ordered with Weft's.
#include "runtime/device/cuda_api.hpp"
#include "runtime/device/driver.hpp"

#include <alloca.h>
#include <dlfcn.h>

#include <atomic>
#include <cinttypes>
#include <cstdlib>

namespace weft::runtime {
namespace cuda {
namespace {

// Set by `open`, and constant afterwards.
constinit Api api{};
constinit int ordinal = 0;
constinit Handle context = nullptr;

constexpr Handle default_stream = nullptr;
constinit std::atomic<bool> has_used_other_streams{false};

struct CudaKernel {
  Handle module, function;
};

bool check(Result result, Problem& problem) {
  if (result == success) return true;
  const char* name = nullptr;
  const char* text = nullptr;
  if (api.error_name(result, &name) != success || api.error_text(result, &text) != success) {
    return problem.set(WEFT_DEVICE, "the CUDA driver gave the error %d", result);
  }
  const int32_t code = result == out_of_memory             ? WEFT_OUT_OF_MEMORY
                       : result == launch_out_of_resources ? WEFT_LIMIT
                                                           : WEFT_DEVICE;
  return problem.set(code, "the CUDA driver gave %s (%s)", name, text);
}

/// Runs `work` in Weft's context, and gives the thread its own context back.
template <class Work>
Result in_context(const Work& work) {
  if (const Result pushed = api.push_context(context); pushed != success) return pushed;
  const Result result = work();
  Handle popped = nullptr;
  api.pop_context(&popped);
  return result;
}

Handle noting(Stream stream) {
  if (stream != nullptr) has_used_other_streams.store(true, std::memory_order_relaxed);
  return stream;
}

/// In Weft's context. A stream of the user's may be gone, so only the whole context can be asked about those.
Result finish_all() {
  return has_used_other_streams.load(std::memory_order_relaxed) ? api.wait_for_context()
                                                                : api.wait_for_stream(default_stream);
}

bool load_library(Problem& problem) {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return problem.set(WEFT_DEVICE, "%s. Install NVIDIA's driver", dlerror());
#define WEFT_FIND(name, symbol, ...)                                        \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, #symbol)); \
  if (api.name == nullptr) return problem.set(WEFT_DEVICE, "libcuda.so.1 lacks %s. Update NVIDIA's driver", #symbol);
  WEFT_CUDA_FUNCTIONS(WEFT_FIND)
#undef WEFT_FIND
  return true;
}

bool choose_ordinal(Problem& problem) {
  int count = 0;
  if (!check(api.device_count(&count), problem)) return false;
  if (count == 0) return problem.set(WEFT_DEVICE, "the driver finds no GPU");
  const char* const wanted = std::getenv("WEFT_CUDA_DEVICE");
  if (wanted == nullptr || *wanted == '\0') {
    ordinal = 0;
    return true;
  }
  char* end = nullptr;
  const long number = std::strtol(wanted, &end, 10);
  if (*end != '\0' || number < 0 || number >= count) {
    return problem.set(WEFT_DEVICE, "WEFT_CUDA_DEVICE is \"%s\", but the GPUs have the numbers 0 to %d", wanted,
                       count - 1);
  }
  ordinal = static_cast<int>(number);
  return true;
}

bool read_limits(int device, DeviceLimits& limits, Problem& problem) {
  const auto read = [&](int attribute, int64_t& limit) {
    int value = 0;
    const Result result = api.device_attribute(&value, attribute, device);
    limit = value;
    return check(result, problem);
  };
  int64_t generation = 0;
  if (!read(device_major_version, generation)) return false;
  limits.features = WEFT_NEEDS_INT8 | WEFT_NEEDS_INT16 | WEFT_NEEDS_INT64 | WEFT_NEEDS_FLOAT64 | WEFT_NEEDS_STORAGE8 |
                    WEFT_NEEDS_STORAGE16 | WEFT_NEEDS_ATOMICS64 | (generation >= 8 ? WEFT_NEEDS_BF16 : 0);
  limits.binding_alignment = 16;
  limits.binding_bytes = INT64_MAX;
  return check(api.device_name(limits.name.data(), static_cast<int>(limits.name.size()) - 1, device), problem) &&
         read(device_max_threads, limits.threads) && read(device_max_shared_bytes, limits.shared_bytes) &&
         read(device_max_grid_x, limits.grid[0]) && read(device_max_grid_x + 1, limits.grid[1]) &&
         read(device_max_grid_x + 2, limits.grid[2]);
}

bool open(DeviceLimits& limits, Problem& problem) {
  int device = 0;
  return load_library(problem) && check(api.init(0), problem) && choose_ordinal(problem) &&
         check(api.device_at(&device, ordinal), problem) && read_limits(device, limits, problem) &&
         check(api.retain_primary_context(&context, device), problem);
}

bool allocate(DeviceBlock& block, Problem& problem) {
  Address address = 0;
  const Result result = in_context([&] { return api.allocate(&address, static_cast<size_t>(block.bytes)); });
  block.address = address;
  return check(result, problem);
}

// What fails here and in `unload` is a lost device, which fails the next wait too.
void free_block(const DeviceBlock& block) {
  in_context([&] {
    finish_all();
    return api.free(block.address);
  });
}

bool check_borrowed(uint64_t address, Problem& problem) {
  int owner = 0;
  const Result result = in_context([&] { return api.pointer_attribute(&owner, pointer_device_ordinal, address); });
  if (result == invalid_value) return problem.set(WEFT_BAD_ARGUMENT, "0x%" PRIx64 " is not in CUDA's memory", address);
  if (result != success || owner == ordinal) return check(result, problem);
  return problem.set(WEFT_BAD_ARGUMENT, "they are on GPU %d, but Weft uses GPU %d. Set WEFT_CUDA_DEVICE", owner,
                     ordinal);
}

Plane plane_of(const CopyEnd& end, bool is_on_host) {
  return {.memory_type = is_on_host ? host_memory : device_memory,
          .host = is_on_host ? reinterpret_cast<void*>(end.address) : nullptr,
          .device = is_on_host ? 0 : end.address,
          .pitch = static_cast<size_t>(end.pitch)};
}

Result queue_row(Direction direction, const Plane& to, const Plane& from, size_t bytes, Stream stream) {
  if (direction == Direction::to_device) return api.queue_to_device(to.device, from.host, bytes, stream);
  if (direction == Direction::to_host) return api.queue_to_host(to.host, from.device, bytes, stream);
  return api.queue_within_device(to.device, from.device, bytes, stream);
}

/// The queued copy of rows may refuse a pitch within a device, and has no form for unaligned ones.
Result queue_rows(Direction direction, BufferCopy2d rows, Stream stream) {
  if (rows.height == 1) return queue_row(direction, rows.destination, rows.source, rows.width_in_bytes, stream);
  Result result = api.queue_rows(&rows, stream);
  if (result != invalid_value || direction != Direction::within_device) return result;
  for (result = success; result == success && rows.height > 0; --rows.height) {
    result = queue_row(direction, rows.destination, rows.source, rows.width_in_bytes, stream);
    for (Plane* end : {&rows.destination, &rows.source}) end->device += end->pitch;
  }
  return result;
}

bool copy(const RowCopy& copy, Problem& problem) {
  const Plane to = plane_of(copy.to, copy.direction == Direction::to_host);
  const Plane from = plane_of(copy.from, copy.direction == Direction::to_device);
  const BufferCopy2d rows{from, to, static_cast<size_t>(copy.width), static_cast<size_t>(copy.rows)};
  const auto queue = [&] {
    if (copy.stream != nullptr) {
      const Result queued = queue_rows(copy.direction, rows, noting(copy.stream));
      return queued != success || copy.direction == Direction::within_device ? queued
                                                                             : api.wait_for_stream(copy.stream);
    }
    if (copy.rows > 1) return api.copy_rows(&rows);
    if (copy.direction == Direction::to_device) return api.copy_to_device(to.device, from.host, rows.width_in_bytes);
    if (copy.direction == Direction::to_host) return api.copy_to_host(to.host, from.device, rows.width_in_bytes);
    return api.copy_within_device(to.device, from.device, rows.width_in_bytes);
  };
  return check(in_context(queue), problem);
}

void unload(void* loaded) {
  in_context([&] {
    finish_all();
    return api.unload_module(static_cast<CudaKernel*>(loaded)->module);
  });
  std::free(loaded);
}

bool compile(const weft_gpu_kernel& kernel, Handle& module, Problem& problem) {
  std::array<char, 1024> log{};
  std::array<int, 2> options{jit_error_log, jit_error_log_size};
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  const auto load = [&] {
    return api.load_module(&module, kernel.code, options.size(), options.data(), values.data());
  };
  return check(in_context(load), problem) || (log[0] != '\0' && problem.explain("%s; ", log.data()));
}

int dynamic_shared_bytes(const weft_gpu_kernel& kernel) {
  return kernel.shared_bytes > WEFT_STATIC_SHARED_BYTES ? kernel.shared_bytes : 0;
}

bool find_function(const weft_gpu_kernel& kernel, CudaKernel& loaded, Problem& problem) {
  int threads = 0;
  const auto find = [&] {
    const Result found = api.find_function(&loaded.function, loaded.module, kernel.symbol);
    if (found != success) return found;
    const int bytes = dynamic_shared_bytes(kernel);
    const Result allowed =
        bytes == 0 ? success : api.set_function_attribute(loaded.function, function_dynamic_shared_bytes, bytes);
    return allowed != success ? allowed : api.function_attribute(&threads, function_max_threads, loaded.function);
  };
  if (!check(in_context(find), problem)) return false;
  return kernel.threads <= threads ||
         problem.set(WEFT_LIMIT, "it has %d threads in a block, but registers for only %d. Use a smaller tile",
                     kernel.threads, threads);
}

void* load(const weft_gpu_kernel& kernel, Problem& problem) {
  auto* const loaded = static_cast<CudaKernel*>(std::calloc(1, sizeof(CudaKernel)));
  if (loaded == nullptr) {
    problem.set(WEFT_OUT_OF_MEMORY, "the host is out of memory");
  } else if (!compile(kernel, loaded->module, problem)) {
    std::free(loaded);
  } else if (!find_function(kernel, *loaded, problem)) {
    unload(loaded);
  } else {
    return loaded;
  }
  return nullptr;
}

bool launch(const DriverLaunch& launch, Problem& problem) {
  auto** const parameters = static_cast<void**>(alloca((launch.bindings.size() + launch.words.size()) * sizeof(void*)));
  void** next = parameters;
  for (const Binding& binding : launch.bindings) *next++ = const_cast<uint64_t*>(&binding.address);
  for (const uint32_t& word : launch.words) *next++ = const_cast<uint32_t*>(&word);
  const auto queue = [&] {
    return api.launch(static_cast<CudaKernel*>(launch.loaded)->function, launch.grid[0], launch.grid[1], launch.grid[2],
                      static_cast<unsigned>(launch.kernel->threads), 1, 1,
                      static_cast<unsigned>(dynamic_shared_bytes(*launch.kernel)), noting(launch.stream), parameters,
                      nullptr);
  };
  return check(in_context(queue), problem);
}

bool wait(Problem& problem) {
  return check(in_context([] { return finish_all(); }), problem);
}

constexpr StreamFunctions streams{
    .record =
        [](void*& event, Stream stream, Problem& problem) {
          const auto record = [&] {
            const Result made = event == nullptr ? api.create_event(&event, event_without_timing) : success;
            return made != success ? made : api.record_event(event, stream);
          };
          return check(in_context(record), problem);
        },
    .follow =
        [](Stream stream, void* event, Problem& problem) {
          return check(in_context([&] { return api.follow_event(stream, event, 0); }), problem);
        },
    .has_happened = [](void* event) { return in_context([&] { return api.query_event(event); }) == success; },
    .destroy = [](void* event) { in_context([&] { return api.destroy_event(event); }); },
    .wait = [](Stream stream,
               Problem& problem) { return check(in_context([&] { return api.wait_for_stream(stream); }), problem); },
};

}  // namespace
}  // namespace cuda

constinit const Driver cuda_driver{cuda::open, cuda::allocate, cuda::free_block, cuda::check_borrowed, cuda::copy,
                                   cuda::load, cuda::unload,   cuda::launch,     cuda::wait,           &cuda::streams};

}  // namespace weft::runtime
