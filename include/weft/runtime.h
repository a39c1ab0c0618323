/* The C ABI between a program and the pipelines that it calls. Link with weft-runtime. */
#ifndef WEFT_RUNTIME_H
#define WEFT_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_API __attribute__((visibility("default")))
#define WEFT_ABI_VERSION 1
#define WEFT_MAX_RANK 16

typedef enum weft_type {
  WEFT_BOOL = 1,
  WEFT_I8,
  WEFT_I16,
  WEFT_I32,
  WEFT_I64,
  WEFT_U8,
  WEFT_U16,
  WEFT_U32,
  WEFT_U64,
  WEFT_F16,
  WEFT_BF16,
  WEFT_F32,
  WEFT_F64,
  WEFT_POINTER
} weft_type;

/* The stride counts elements. min + extent is at most INT32_MAX + 1. */
typedef struct weft_dim {
  int32_t min;
  int32_t extent;
  int64_t stride;
} weft_dim;

typedef struct weft_device weft_device;

/* A view of an array. It owns neither its elements nor its dimensions. Dimension 0 is innermost. */
typedef struct weft_buffer {
  void* data; /* the element at the mins; on a device, an address that only the device understands */
  weft_dim* dims;
  int32_t type; /* a weft_type */
  int32_t rank;
  const weft_device* device; /* NULL: host memory */
  uint64_t device_handle;
} weft_buffer;

/* Without this, gcc takes a pointer to const for a read, and warns when an output is not yet initialized. */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 11
__attribute__((access(none, 1)))
#endif
static inline weft_buffer weft_wrap(const void* data, weft_type type, int32_t rank, weft_dim* dims) {
  weft_buffer buffer = {(void*)data, dims, (int32_t)type, rank, NULL, 0}; /* NOLINT(*-use-nullptr): C */
  return buffer;
}

/* What a call returns. These are the values of weft::Errc, and the list only grows. */
typedef enum weft_status {
  WEFT_OK,
  WEFT_UNBOUND_INPUT,
  WEFT_BAD_DEFINITION,
  WEFT_BAD_SCHEDULE,
  WEFT_OUT_OF_BOUNDS,
  WEFT_BAD_ARGUMENT,
  WEFT_REQUIREMENT_FAILED,
  WEFT_EXTERN_FAILED,
  WEFT_OUT_OF_MEMORY,
  WEFT_CANCELLED,
  WEFT_SYNTAX,
  WEFT_LIMIT,
  WEFT_DEVICE,
  WEFT_UNSUPPORTED,
  WEFT_INTERNAL
} weft_status;

/* Lends threads to a call, in place of the default pool. */
typedef struct weft_executor {
  /* Runs work(argument) once, on any thread, at any later time. A call finishes even if that is after it returns. */
  void (*submit)(void* user, void (*work)(void* argument), void* argument);
  void* user;
  int32_t threads; /* how many may usefully run at once, counting the caller */
} weft_executor;

/* Supplies a call's scratch memory. Both functions are called from any thread. */
typedef struct weft_allocator {
  void* (*allocate)(void* user, size_t bytes, size_t alignment); /* NULL: out of memory */
  void (*release)(void* user, void* memory, size_t bytes);
  void* user;
} weft_allocator;

enum { WEFT_TRACE_LOAD, WEFT_TRACE_STORE };

/* One element that a traced Func or Input had read or written. It lasts until the tracer returns. */
typedef struct weft_trace_event {
  const char* label;
  int32_t kind;    /* WEFT_TRACE_LOAD or WEFT_TRACE_STORE */
  int32_t element; /* of a tuple; else 0 */
  int32_t type;    /* a weft_type, which says which member of `value` is set */
  int32_t rank;
  const int32_t* coordinates;
  union {
    int64_t i;  /* a signed integer */
    uint64_t u; /* an unsigned integer, or a bool */
    double f;   /* any float */
    void* pointer;
  } value;
} weft_trace_event;

/* Hears of a call's traced loads and stores, on the threads that make them. */
typedef struct weft_tracer {
  /* Returns NULL, or a text with which the call fails as WEFT_EXTERN_FAILED. The text is copied at once. */
  const char* (*trace)(void* user, const weft_trace_event* event);
  void* user;
} weft_tracer;

typedef struct weft_profile weft_profile;

/* Settings for calls. All zero means the defaults. */
typedef struct weft_context {
  weft_executor executor;
  weft_allocator allocator;
  int32_t max_threads; /* counting the caller; 0: no limit */
  int32_t cancelled;   /* read and written atomically; not 0 stops the calls that use this context */
  /* Set by a call that leaves device work running. Waits for it, and returns 0, or an Errc with its message. */
  int32_t (*sync)(struct weft_context* context, const char** message);
  weft_profile* profile; /* gathers what profiled pipelines measure; NULL: nothing does */
  weft_tracer tracer;    /* without one, each event is a line on stderr */
  void* cuda_stream;     /* a CUstream for the calls' work; NULL: the legacy default stream */
  void* reserved[3];
} weft_context;

/* The message of the last call that failed on this thread. It lasts until the next one fails. */
WEFT_API const char* weft_last_error(void);

/* Sets how many bytes of idle scratch memory are kept for later calls, and frees what is over. The default is 256 MiB.
 */
WEFT_API void weft_set_scratch_cache_limit(size_t bytes);

/* Sets how many bytes memoized Funcs may keep in all, and frees what is over. The default is 64 MiB. */
WEFT_API void weft_set_memoize_limit(size_t bytes);

enum { WEFT_SCALAR_ARGUMENT, WEFT_INPUT_ARGUMENT, WEFT_OUTPUT_ARGUMENT };

typedef struct weft_argument_info {
  const char* name;
  int32_t role;
  int32_t type; /* a weft_type */
  int32_t rank;
  uint32_t any_stride; /* one bit for each dimension that runs directly with any stride */
  int32_t interleaved; /* if not 0: the last dimension has stride 1 and this extent, and dimension 0 this stride */
} weft_argument_info;

/* A pipeline that was compiled ahead of time. `arguments[i]` points to a scalar's value or to a weft_buffer. */
typedef struct weft_entry {
  int32_t abi_version; /* first in every version */
  int32_t argument_count;
  const char* name;
  const weft_argument_info* arguments;
  int32_t (*run)(weft_context* context, void* const* arguments);
  /* Runs nothing, and sets the mins and extents of regions[i], unless it is NULL, to what is read of input i. */
  int32_t (*required)(void* const* arguments, weft_dim* const* regions);
  /* WEFT_UNSUPPORTED if this CPU cannot run the pipeline. */
  int32_t (*check_cpu)(void);
  /* weft_last_error of the runtime that the pipeline is linked with. */
  const char* (*last_error)(void);
} weft_entry;

/* A shared library of such pipelines. */
typedef struct weft_bundle weft_bundle;

/* Returns 0, or a status with its message in weft_last_error. Opening a library runs its code, so trust it first. */
WEFT_API int32_t weft_bundle_open(const char* path, weft_bundle** bundle);
WEFT_API void weft_bundle_close(weft_bundle* bundle);
/* The pipelines, which last until the bundle is closed. NULL from the index past the last one. */
WEFT_API const weft_entry* weft_bundle_entry(const weft_bundle* bundle, size_t index);

#ifdef __cplusplus
}
#endif

#endif /* WEFT_RUNTIME_H */
