#include "loop/support/large_stack.hpp"

#include <weft/detail/float_environment.hpp>
#include <weft/error.hpp>

#include "runtime/stack_switch.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <exception>

namespace weft::detail {
namespace {

// A page costs memory only once it is touched, but a process may have a limit on its address space too.
constexpr size_t base_bytes = size_t{16} << 20;  // for nested statements, and for MLIR and LLVM
constexpr size_t bytes_per_level = size_t{8} << 10;
constexpr size_t most_bytes = size_t{1} << 30;
constexpr size_t usual_depth = 2048;

size_t bytes_for(size_t depth) { return std::min(base_bytes + (depth * bytes_per_level), most_bytes); }

thread_local size_t depth_that_fits = 0;  // 0 off the compiler's stack

/// It is no std::exception, so nothing on the way takes it for a fault.
struct StackTooSmall {
  size_t depth;
};

struct Job {
  const std::function<void()>& work;
  mutable std::exception_ptr failure = {};
};

void run_job(const void* argument) {
  const Job& job = *static_cast<const Job*>(argument);
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
}

/// It stays on the caller's thread, which may hold locks that the compiler takes: the loader's, in a plug-in's
/// constructor.
void run_on_stack_for(size_t depth, const std::function<void()>& work) {
  const size_t bytes = bytes_for(depth);
  char* const stack = runtime::map_stack(bytes);
  if (stack == nullptr) {
    throw Error(Errc::out_of_memory, "there is no memory for the compiler's stack: " + std::to_string(bytes >> 20) +
                                         " MiB, for expressions up to " + std::to_string(depth) + " operations deep");
  }
  const DefaultFloatEnvironment environment;
  const Job job{work};
  int may_be_cancelled = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &may_be_cancelled);
  depth_that_fits = bytes == most_bytes ? SIZE_MAX : depth;
  runtime::run_on_stack(stack, bytes, run_job, &job);
  depth_that_fits = 0;
  pthread_setcancelstate(may_be_cancelled, nullptr);
  munmap(stack, bytes);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace

void on_large_stack(const std::function<void()>& work) {
  if (depth_that_fits != 0) return work();
  for (size_t depth = std::max<size_t>(usual_depth, deepest_live_expression());;) {
    try {
      return run_on_stack_for(depth, work);
    } catch (const StackTooSmall& needed) {
      depth = std::max(std::bit_ceil(needed.depth), 2 * depth);
    }
  }
}

void need_stack_for(size_t depth) {
  if (depth_that_fits != 0 && depth > depth_that_fits) throw StackTooSmall{depth};
}

}  // namespace weft::detail
