/* Buffers that live on a GPU, for C. Link with weft-runtime. Any thread may call these functions.
 * Those that return an int32_t give 0, or a status with its message in weft_last_error.
 */
#ifndef WEFT_DEVICE_H
#define WEFT_DEVICE_H

#include <weft/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The process has one device of each kind. These open nothing, and are never NULL. */
WEFT_API const weft_device* weft_vulkan(void);
WEFT_API const weft_device* weft_cuda(void);

/* Loads the driver and picks a GPU, unless that was done. Whatever needs the device does it too. */
WEFT_API int32_t weft_device_open(const weft_device* device);
/* What the driver calls the GPU, or "" while the device is not open. */
WEFT_API const char* weft_device_name(const weft_device* device);

/* Points `buffer`, which has its type, rank and dimensions, at new memory that holds no values yet. */
WEFT_API int32_t weft_device_allocate(const weft_device* device, weft_buffer* buffer);
/* Takes the buffer that was allocated, or a view of it. Work that is queued may still be using it.
 * For a borrowed buffer it frees nothing, but waits for that work, after which you may free the memory. */
WEFT_API void weft_device_free(weft_buffer* buffer);

/* Marks `buffer`, whose `data` is an address that CUDA gave you, as being on the device. It needs no freeing.
 * Vulkan has no such addresses, and gives WEFT_UNSUPPORTED. */
WEFT_API int32_t weft_device_borrow(const weft_device* device, weft_buffer* buffer);

/* Sets every element of `to` to the one that has its coordinates in `from`, and waits. Each may be on the host or on
 * any device, and they may overlap. */
WEFT_API int32_t weft_device_copy(const weft_buffer* from, const weft_buffer* to);

/* Waits for the work that is queued, and reports its failure. */
WEFT_API int32_t weft_device_sync(const weft_device* device);

/* Sets how many bytes of idle device memory are kept for later, and frees what is over. The default is 1 GiB. */
WEFT_API void weft_device_set_pool_limit(const weft_device* device, size_t bytes);

/* The list only grows. All but the last two count from the start of the process. */
typedef enum weft_device_counter {
  WEFT_BYTES_TO_DEVICE,
  WEFT_BYTES_TO_HOST,
  WEFT_BYTES_WITHIN_DEVICE,
  WEFT_KERNELS_LOADED,
  WEFT_KERNELS_LAUNCHED,
  WEFT_DRIVER_ALLOCATIONS, /* those that the pool could not serve */
  WEFT_BYTES_IN_USE,
  WEFT_BYTES_POOLED
} weft_device_counter;

WEFT_API uint64_t weft_device_count(const weft_device* device, weft_device_counter counter);

#ifdef __cplusplus
}
#endif

#endif /* WEFT_DEVICE_H */
