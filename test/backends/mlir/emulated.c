/* Runs one kernel on AArch64 Linux with no C library, so that a test needs only a linker and an emulator.
 *
 * Standard input holds each argument as its rank (-1 for a scalar) and its size in bytes, both int64_t, then its
 * dimensions, then its bytes. Standard output gets the bytes of each, as the kernel has left them. */
#include <weft/kernel_abi.h>

enum { max_arguments = 512, padding = 256, page = 65536 };
enum { call_read = 63, call_write = 64, call_exit = 93, call_mmap = 222, call_mprotect = 226 };

extern const weft_pipeline_info pipeline __asm__("weft.info");

static long system_call(long number, long a, long b, long c, long d, long e) {
#ifdef __aarch64__
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
#else
#error "only for AArch64"
#endif
}

static long transfer(long call, long file, void* bytes, long count) {
  long done = 0;
  for (long step = 1; done < count && step > 0; done += step) {
    step = system_call(call, file, (long)bytes + done, count - done, 0, 0);
  }
  return done;
}

/* The memory ends at a page that faults. */
static char* fenced(long bytes) {
  const long usable = (bytes + page - 1) / page * page;
  const long start = system_call(call_mmap, 0, usable + page, 0, /* private and anonymous */ 0x22, -1);
  system_call(call_mprotect, start, usable, /* read and write */ 3, 0, 0);
  return (char*)(start + usable - bytes);
}

void* memset(void* to, int byte, size_t count) {
  for (size_t i = 0; i < count; ++i) ((char*)to)[i] = (char)byte;
  return to;
}

static void* arguments[max_arguments];

void* const* weft_rt_given_arguments(const weft_frame* frame) { return arguments; }
int32_t weft_rt_is_query(const weft_frame* frame) { return 0; }
int32_t weft_rt_poll(weft_frame* frame) { return 0; }
int32_t weft_rt_unwind(weft_frame* frame) { return 1; }
void weft_rt_release(weft_frame* frame, void* memory) {}

int32_t weft_rt_fail(weft_frame* frame, int32_t code, const char* message, const char* types, const uint64_t* details) {
  return code;
}

void* weft_rt_allocate(weft_frame* frame, int64_t element_size, int32_t rank, const int64_t* extents,
                       const char* name) {
  for (int d = 0; d < rank; ++d) element_size *= extents[d] < 0 ? 0 : extents[d];
  return fenced((element_size + 63) / 64 * 64 + 2 * padding) + padding;
}

int32_t weft_rt_parallel_for(weft_frame* frame, int64_t begin, int64_t end, weft_loop_body body, const void* closure) {
  return begin < end ? body(frame, begin, end, closure) : 0;
}

void _start(void) {
  static weft_buffer buffers[max_arguments];
  static weft_dim dims[max_arguments][WEFT_MAX_RANK];
  static int64_t headers[max_arguments][2];
  int count = 0;
  for (; transfer(call_read, 0, headers[count], sizeof headers[0]) > 0; ++count) {
    const int64_t rank = headers[count][0], size = headers[count][1];
    transfer(call_read, 0, dims[count], rank * (long)sizeof(weft_dim));
    buffers[count].dims = dims[count];
    buffers[count].data = fenced(size);
    transfer(call_read, 0, buffers[count].data, size);
    arguments[count] = rank < 0 ? buffers[count].data : &buffers[count];
  }
  const int32_t status = pipeline.kernel(0, arguments);
  for (int i = 0; i < count; ++i) transfer(call_write, 1, buffers[i].data, headers[i][1]);
  system_call(call_exit, status, 0, 0, 0, 0);
}
