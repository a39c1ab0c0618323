/* The ABI between generated code and the runtime. It is versioned by WEFT_ABI_VERSION.
 *
 * Generated code is a kernel and the closures outlined from it. Each takes the frame that it runs in and returns a
 * status: 0, or an Errc. A function here that returns a status other than 0 has already recorded the failure, and the
 * generated code then returns at once, through weft_rt_unwind. Only a call's first failure is reported.
 */
#ifndef WEFT_KERNEL_ABI_H
#define WEFT_KERNEL_ABI_H

#include <weft/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One activation of a kernel or closure. It owns the memory and the tasks that the activation makes. */
typedef struct weft_frame weft_frame;

/* arguments[i] points to a scalar's value, or to a weft_buffer that has its declared layout, is aligned to its
 * element type, and, if it is an output, overlaps no other argument but as a weft_in_place allows. */
typedef int32_t (*weft_kernel)(weft_frame* frame, void* const* arguments);

typedef struct weft_gpu_program weft_gpu_program;

enum {
  WEFT_STRICT_LAYOUT = 1,
  WEFT_OVERWRITES_OUTPUTS = 2, /* what the outputs held before does not matter, so it is never copied */
  /* 4 is the runtime's own. */
  WEFT_HAS_IN_PLACE = 8 /* the weft_pipeline_info has its last field, which older objects lack */
};

/* The positions of an input and an output among the arguments. */
typedef struct weft_argument_pair {
  int32_t input;
  int32_t output;
} weft_argument_pair;

/* A kernel for calls in which an output's elements are those that an input has at the same coordinates. It reads none
 * of them after writing it, and cannot fail once it has written any output. */
typedef struct weft_in_place {
  weft_kernel kernel;
  const weft_argument_pair* pairs; /* those that may share their elements */
  int32_t pair_count;
  int32_t announces_writing; /* not 0: it calls weft_rt_begin_writing, and can be cancelled until then */
} weft_in_place;

typedef struct weft_pipeline_info {
  int32_t abi_version;
  int32_t flags;
  const char* name;
  const char* location; /* the user's "file:line", or "" */
  weft_kernel kernel;
  const weft_argument_info* arguments;
  int32_t argument_count;
  const weft_gpu_program* gpu;   /* NULL for the Cpu backend */
  const weft_in_place* in_place; /* only under WEFT_HAS_IN_PLACE */
} weft_pipeline_info;

/* Validates the arguments, repacks those that need it, and runs the kernel. */
WEFT_API int32_t weft_rt_run(const weft_pipeline_info* pipeline, weft_context* context, void* const* arguments);

/* Runs the kernel as far as its needs, and reports them as Executable::required does. */
WEFT_API int32_t weft_rt_required(const weft_pipeline_info* pipeline, void* const* arguments, weft_dim* const* regions);

/* One bit for each feature. Only the runtime's own table says which. */
WEFT_API uint64_t weft_rt_cpu_features(void);

/* One compilation of a pipeline, and the CPU features that it needs. */
typedef struct weft_variant {
  const weft_pipeline_info* pipeline;
  uint64_t features;
} weft_variant;

/* The first variant that this CPU can run. If there is none, NULL, and weft_last_error says what the CPU lacks. */
WEFT_API const weft_pipeline_info* weft_rt_choose(const weft_variant* variants, int32_t count);

/* Every object puts a pointer to its weft_entry in this section, and defines this symbol, weakly, as the section's
 * start and end. So a shared library of such objects lists them all. */
#define WEFT_ENTRY_SECTION "weft_entries"
#define WEFT_ENTRY_TABLE "weft_entry_table"

/* Checks that an argument covers `box`, a (min, extent) per dimension; under weft_rt_required, records the box.
 * An empty box is always covered. `readers` says who needs it. */
WEFT_API int32_t weft_rt_need(weft_frame* frame, int32_t argument, const int64_t* box, const char* readers);

/* Not 0 under weft_rt_required: the kernel then returns 0 once it has stated its needs. */
WEFT_API int32_t weft_rt_is_query(const weft_frame* frame);

/* The arguments as the caller gave them, before any was repacked. */
WEFT_API void* const* weft_rt_given_arguments(const weft_frame* frame);

/* Messages: each "{}" stands for the next detail, and "{{" and "}}" for braces. `types` has a letter per detail:
 * i (signed), u (unsigned), b (boolean), f (the bits of a double), s (the same, widened from a
 * shorter float) or p (pointer). */
WEFT_API int32_t weft_rt_fail(weft_frame* frame, int32_t code, const char* message, const char* types,
                              const uint64_t* details);
WEFT_API void weft_rt_print(const char* message, const char* types, const uint64_t* details);

/* Gives an event to the context's tracer, or else prints the message. Its details are the coordinates, then the value.
 */
WEFT_API int32_t weft_rt_trace(weft_frame* frame, const char* label, int32_t kind, int32_t element, int32_t type,
                               const char* message, const char* types, const uint64_t* details);

/* From now on a call in place is not cancelled. Returns 0. */
WEFT_API int32_t weft_rt_begin_writing(weft_frame* frame);

/* Memoization. `buffers` holds `keys` buffers, and then `values` more. An entry is found by the pipeline, the site, the
 * shapes of all the buffers and the elements of the keys. Neither function can fail, and both ignore empty values.
 * weft_rt_recall fills the values and returns 1, or returns 0. */
WEFT_API int32_t weft_rt_recall(weft_frame* frame, int32_t site, const weft_buffer* const* buffers, int32_t keys,
                                int32_t values);
WEFT_API void weft_rt_remember(weft_frame* frame, int32_t site, const weft_buffer* const* buffers, int32_t keys,
                               int32_t values);
/* Frees a pipeline's entries. It must be called before another weft_pipeline_info can come to have the same address. */
WEFT_API void weft_rt_forget(const weft_pipeline_info* pipeline);

/* Not 0 once the call has failed or has been cancelled. */
WEFT_API int32_t weft_rt_poll(weft_frame* frame);

/* Stops and waits for the frame's tasks, which may use the caller's stack, and returns the call's status.
 * The runtime releases the frame's memory after the generated function has returned. */
WEFT_API int32_t weft_rt_unwind(weft_frame* frame);

enum { WEFT_PADDING_BYTES = 256 };

/* Memory for the product of `extents` elements (an extent below 0 counts as 0), aligned to 64 bytes, with
 * WEFT_PADDING_BYTES that may be read on either side. NULL after recording out_of_memory, which covers a product that
 * overflows. */
WEFT_API void* weft_rt_allocate(weft_frame* frame, int64_t element_size, int32_t rank, const int64_t* extents,
                                const char* name);
WEFT_API void weft_rt_release(weft_frame* frame, void* memory);

/* Runs body over parts [first, last) that together make up [begin, end), and returns when all have finished. */
typedef int32_t (*weft_loop_body)(weft_frame* frame, int64_t first, int64_t last, const void* closure);
WEFT_API int32_t weft_rt_parallel_for(weft_frame* frame, int64_t begin, int64_t end, weft_loop_body body,
                                      const void* closure);

/* Names a task of the same frame. 0, like the token of any finished task, means done. */
typedef uint64_t weft_token;
typedef int32_t (*weft_task_body)(weft_frame* frame, const void* closure);

/* Copies the closure, to an address aligned to 16 bytes, and runs body once every task in `after` has finished. While
 * too many of the frame's tasks are unfinished it runs or waits for some, so run-ahead is bounded. Once the call has
 * failed, tasks are skipped. */
WEFT_API int32_t weft_rt_spawn(weft_frame* frame, weft_task_body body, const void* closure, int64_t closure_size,
                               const weft_token* after, int32_t after_count, weft_token* token);
WEFT_API int32_t weft_rt_await(weft_frame* frame, weft_token token);

#ifdef __cplusplus
}
#endif

#endif /* WEFT_KERNEL_ABI_H */
