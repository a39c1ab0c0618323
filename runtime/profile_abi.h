/* The probes that Options::profile compiles in. They cannot fail, and do nothing unless the call has a profile.
 * Each returns 0, because a call in the loop IR has a value. Names are printable UTF-8, unless a comment says not. */
#ifndef WEFT_PROFILE_ABI_H
#define WEFT_PROFILE_ABI_H

#include <weft/kernel_abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The kernel starts with this, and then declares its stages and their storage, each in order from 0.
 * Stage 0 stands for all that the call does outside the others. */
WEFT_API int32_t weft_rt_profile_pipeline(weft_frame* frame, int32_t stage_count, const char* name);

/* `counted_in` is the stage itself, or, if it has no probes, the one that it runs in. */
WEFT_API int32_t weft_rt_profile_stage(weft_frame* frame, int32_t counted_in, const char* name);

/* Storage of the latest stage. `name` is as weft_rt_allocate gets it. `bytes` is its size, if constant, else 0. */
WEFT_API int32_t weft_rt_profile_storage(weft_frame* frame, int64_t bytes, const char* name);

/* Spans nest, on each thread. Code that unwinds leaves its spans open. `runs` is 1 for a production of the stage, and
 * 0 for a part of one. If `may_sample` is 0, the span is timed however short it is. */
WEFT_API int32_t weft_rt_profile_enter(weft_frame* frame, int32_t stage, int32_t runs, int32_t may_sample);
WEFT_API int32_t weft_rt_profile_leave(weft_frame* frame);

#ifdef __cplusplus
}
#endif

#endif /* WEFT_PROFILE_ABI_H */
