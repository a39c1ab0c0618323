/* The ABI between generated code and the device runtime. It extends kernel_abi.h, and shares its version and its rules.
 *
 * A call's work goes to one in-order queue. A storage that a GPU kernel touches has a mirror, which knows whether its
 * latest values are on the host, on the device, or on both, and copies them when the other side asks. Any thread of the
 * call may use a mirror.
 */
#ifndef WEFT_DEVICE_ABI_H
#define WEFT_DEVICE_ABI_H

#include <weft/device.h>

#include <weft/kernel_abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a kernel needs of a device, beyond 32-bit arithmetic. */
enum {
  WEFT_NEEDS_INT8 = 1,
  WEFT_NEEDS_INT16 = 2,
  WEFT_NEEDS_INT64 = 4,
  WEFT_NEEDS_FLOAT64 = 8,
  WEFT_NEEDS_STORAGE8 = 16,
  WEFT_NEEDS_STORAGE16 = 32,
  WEFT_NEEDS_ATOMICS64 = 64,
  WEFT_NEEDS_SHARED_ATOMICS64 = 128,
  WEFT_NEEDS_FLOAT_ATOMICS = 256, /* addition of f32, in buffers and in shared memory */
  WEFT_NEEDS_SUBGROUPS = 512,     /* their arithmetic, on 32 bits */
  WEFT_NEEDS_BF16 = 1024,         /* conversions */
  /* Not a need: its one check is that no loop was cut short, so it is waited for only where the driver does that. */
  WEFT_CHECKS_ONLY_LOOPS = 1 << 30
};

/* CUDA: a kernel that has more shared memory than this is given all of it at the launch. */
#define WEFT_STATIC_SHARED_BYTES (48 << 10)

/* A check that a kernel makes. `message` and `types` are as for weft_rt_fail. */
typedef struct weft_gpu_check {
  int32_t code;
  const char* message;
  const char* types;
} weft_gpu_check;

/* Words in a kernel's report. Word 0 starts as 0, and the first thread that fails sets it to its check's number plus
 * one. That thread puts detail i, of 64 bits, in words 2 + 2i (low) and 3 + 2i (high). */
#define WEFT_REPORT_WORDS 256
/* Vulkan: up to so many words are push constants. If there are more, all of them are one last storage buffer. */
#define WEFT_PUSHED_WORDS 32

/* A kernel takes its buffers, then its report if it has checks, then 32-bit words. On CUDA each of those is a
 * parameter. On Vulkan the buffers are the bindings of set 0, counting from 0.
 * The first three words are the runtime's: what to add to the block ids, so that it can launch a large grid in parts.
 */
typedef struct weft_gpu_kernel {
  const char* label; /* the user's "file:line: stage", for messages */
  const char* symbol;
  const void* code; /* a SPIR-V module, or PTX with a 0 after it; aligned to 4 bytes */
  int64_t code_size;
  int32_t threads; /* of a block, all along x */
  int32_t shared_bytes;
  int32_t needs;
  int32_t buffer_count; /* without the report */
  int32_t word_count;   /* with the runtime's three */
  int32_t check_count;
  const weft_gpu_check* checks;
} weft_gpu_kernel;

/* Data that is compiled in, and that kernels read. */
typedef struct weft_gpu_constant {
  const void* data;
  int64_t count;
  int64_t element_size;
} weft_gpu_constant;

/* What a pipeline does with a buffer argument. */
enum {
  WEFT_USED_BY_HOST = 1,
  WEFT_USED_BY_DEVICE = 2,
  WEFT_OVERWRITTEN = 4 /* an output whose earlier values do not matter, so they are never copied */
};

/* The device side of a pipeline. weft_pipeline_info points to it. */
struct weft_gpu_program {
  const weft_device* (*device)(void); /* weft_vulkan or weft_cuda */
  const uint8_t* argument_uses;       /* one for each argument */
  const weft_gpu_kernel* kernels;
  int32_t kernel_count;
  const weft_gpu_constant* constants;
  int32_t constant_count;
  void** loaded; /* a writable cell that starts as NULL, where the runtime keeps the kernels and constants it loaded */
};

/* The WEFT_NEEDS_* that a device meets. It is open. */
WEFT_API int32_t weft_rt_device_features(const weft_device* device);

/* Opens the device and loads the kernels, unless that was done. A call does it too. Returns 0, or a status with its
 * message in weft_last_error. */
WEFT_API int32_t weft_rt_load(const weft_pipeline_info* pipeline);
/* Waits for the device, and frees what was loaded. No call may be running. */
WEFT_API void weft_rt_unload(const weft_pipeline_info* pipeline);

typedef struct weft_mirror weft_mirror;

/* These two do not fail, and last for the call. Under weft_rt_required they, and the next two, give 0. */
WEFT_API weft_mirror* weft_rt_argument_mirror(weft_frame* frame, int32_t argument);
WEFT_API weft_mirror* weft_rt_constant_mirror(weft_frame* frame, int32_t constant);

/* An argument's elements on the device have its declared layout, but not always the host's strides. They count from
 * the start of the kernel's buffer, which is aligned to 16 bytes, and the element at the mins is at the offset.
 * That buffer is whole groups of 16 bytes, and at least one, even for an empty storage.
 * A call whose arguments reach past element INT32_MAX fails before it starts. The stride of an extent of 1 is 0. */
WEFT_API int64_t weft_rt_mirror_offset(const weft_mirror* mirror);
WEFT_API int64_t weft_rt_mirror_stride(const weft_mirror* mirror, int32_t dimension);

/* Mirrors an allocation of the product of `extents` elements, laid out alike on both sides and holding no values yet.
 * `host` is NULL if only kernels use it. The frame owns the mirror. NULL after recording a failure. */
WEFT_API weft_mirror* weft_rt_mirror(weft_frame* frame, void* host, int64_t element_size, int32_t rank,
                                     const int64_t* extents, const char* name);
WEFT_API void weft_rt_release_mirror(weft_frame* frame, weft_mirror* mirror);

/* Comes before host code that reads or writes an output or an allocation. */
WEFT_API int32_t weft_rt_to_host(weft_frame* frame, weft_mirror* mirror);
/* Comes after host code that wrote it. Meanwhile another thread may have launched a kernel that reads another part. */
WEFT_API void weft_rt_host_wrote(weft_mirror* mirror);

/* Queues a kernel over a grid of three extents, unless one is below 1. It writes buffers[i] if written[i] is not 0.
 * `words` leaves out the runtime's three. A kernel that has checks is waited for. */
WEFT_API int32_t weft_rt_launch(weft_frame* frame, int32_t kernel, const int64_t* grid, weft_mirror* const* buffers,
                                const uint8_t* written, const uint32_t* words);

#ifdef __cplusplus
}
#endif

#endif /* WEFT_DEVICE_ABI_H */
