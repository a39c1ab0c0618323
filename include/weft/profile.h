/* Measures the stages of pipelines that were compiled with Options::profile. Link with weft-runtime. */
#ifndef WEFT_PROFILE_H
#define WEFT_PROFILE_H

#include <weft/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One stage, or one whole pipeline, over all the calls that have ended. The strings last as long as the profile. */
typedef struct weft_profile_row {
  const char* pipeline;
  const char* stage; /* NULL: the whole pipeline */
  const char*
      counted_in;      /* if not NULL, the stage is too short to time or in a kernel, and counts as part of this one */
  int64_t runs;        /* calls of a pipeline, or productions of a stage */
  int64_t nanoseconds; /* of a pipeline, as its caller waited; of a stage, summed over threads */
  int64_t peak_heap_bytes;
  int64_t stack_bytes; /* of one thread */
  int32_t threads;     /* the most that worked on it in one call */
  int32_t reserved[5];
  int64_t device_nanoseconds; /* the part of `nanoseconds` for which a GPU ran kernels */
} weft_profile_row;

/* For weft_context's `profile`. The trace keeps at most `max_spans` spans. NULL: out of memory. */
WEFT_API weft_profile* weft_profile_create(size_t max_spans);
/* No call may be using it. The functions below are safe at any time. */
WEFT_API void weft_profile_destroy(weft_profile* profile);

/* Copies up to `capacity` rows, and returns how many there are. Each pipeline's own row comes before its stages'. */
WEFT_API size_t weft_profile_rows(weft_profile* profile, weft_profile_row* rows, size_t capacity);

/* A table for people, and a trace in Chrome's JSON format. Release each with free. NULL: out of memory. */
WEFT_API char* weft_profile_report(weft_profile* profile);
WEFT_API char* weft_profile_trace(weft_profile* profile);

#ifdef __cplusplus
}
#endif

#endif /* WEFT_PROFILE_H */
