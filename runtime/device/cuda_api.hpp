// The part of NVIDIA's driver API that the runtime uses, so that building needs no toolkit.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::runtime::cuda {

using Result = int;
using Address = unsigned long long;
using Handle = void*;  // a context, module, function, stream or event

enum : Result { success = 0, invalid_value = 1, out_of_memory = 2, launch_out_of_resources = 701 };
enum : int { device_max_threads = 1, device_max_grid_x = 5, device_major_version = 75, device_max_shared_bytes = 97 };
enum : int { function_max_threads = 0, function_dynamic_shared_bytes = 8 };
enum : unsigned { event_without_timing = 2 };
enum : int { pointer_device_ordinal = 9 };
enum : int { jit_error_log = 5, jit_error_log_size = 6 };
enum : int { host_memory = 1, device_memory = 2 };

/// Half of a CUDA_MEMCPY2D.
struct Plane {
  size_t x_in_bytes, y;
  int memory_type;
  void* host;
  Address device;
  Handle array;
  size_t pitch;
};

struct BufferCopy2d {
  Plane source, destination;
  size_t width_in_bytes, height;
};

// Each is: its name here, its symbol, and its parameters. A symbol without _ptds or _ptsz means the legacy stream.
#define WEFT_CUDA_FUNCTIONS(X)                                                                                    \
  X(init, cuInit, unsigned)                                                                                       \
  X(error_name, cuGetErrorName, Result, const char**)                                                             \
  X(error_text, cuGetErrorString, Result, const char**)                                                           \
  X(device_count, cuDeviceGetCount, int*)                                                                         \
  X(device_at, cuDeviceGet, int*, int)                                                                            \
  X(device_name, cuDeviceGetName, char*, int, int)                                                                \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                                       \
  X(retain_primary_context, cuDevicePrimaryCtxRetain, Handle*, int)                                               \
  X(push_context, cuCtxPushCurrent_v2, Handle)                                                                    \
  X(pop_context, cuCtxPopCurrent_v2, Handle*)                                                                     \
  X(allocate, cuMemAlloc_v2, Address*, size_t)                                                                    \
  X(free, cuMemFree_v2, Address)                                                                                  \
  X(copy_to_device, cuMemcpyHtoD_v2, Address, const void*, size_t)                                                \
  X(copy_to_host, cuMemcpyDtoH_v2, void*, Address, size_t)                                                        \
  X(copy_within_device, cuMemcpyDtoD_v2, Address, Address, size_t)                                                \
  X(copy_rows, cuMemcpy2DUnaligned_v2, const BufferCopy2d*)                                                       \
  X(pointer_attribute, cuPointerGetAttribute, void*, int, Address)                                                \
  X(load_module, cuModuleLoadDataEx, Handle*, const void*, unsigned, int*, void**)                                \
  X(find_function, cuModuleGetFunction, Handle*, Handle, const char*)                                             \
  X(unload_module, cuModuleUnload, Handle)                                                                        \
  X(function_attribute, cuFuncGetAttribute, int*, int, Handle)                                                    \
  X(launch, cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, \
    void**, void**)                                                                                               \
  X(set_function_attribute, cuFuncSetAttribute, Handle, int, int)                                                 \
  X(queue_to_device, cuMemcpyHtoDAsync_v2, Address, const void*, size_t, Handle)                                  \
  X(queue_to_host, cuMemcpyDtoHAsync_v2, void*, Address, size_t, Handle)                                          \
  X(queue_within_device, cuMemcpyDtoDAsync_v2, Address, Address, size_t, Handle)                                  \
  X(queue_rows, cuMemcpy2DAsync_v2, const BufferCopy2d*, Handle)                                                  \
  X(create_event, cuEventCreate, Handle*, unsigned)                                                               \
  X(record_event, cuEventRecord, Handle, Handle)                                                                  \
  X(query_event, cuEventQuery, Handle)                                                                            \
  X(destroy_event, cuEventDestroy_v2, Handle)                                                                     \
  X(follow_event, cuStreamWaitEvent, Handle, Handle, unsigned)                                                    \
  X(wait_for_context, cuCtxSynchronize, void)                                                                     \
  X(wait_for_stream, cuStreamSynchronize, Handle)

struct Api {
#define WEFT_DECLARE(name, symbol, ...) Result (*name)(__VA_ARGS__);  // NOLINT(bugprone-macro-parentheses)
  WEFT_CUDA_FUNCTIONS(WEFT_DECLARE)
#undef WEFT_DECLARE
};

}  // namespace weft::runtime::cuda
