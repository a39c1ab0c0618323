#include "lower/large_stack.hpp"

#include <weft/detail/float_environment.hpp>

#include "lower/ir/expr.hpp"

#include <pthread.h>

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

thread_local size_t depth_that_fits = 0;  // 0 off the compiler's thread

/// It is no std::exception, so nothing on the way takes it for a fault.
struct StackTooSmall {
  size_t depth;
};

struct Job {
  const std::function<void()>& work;
  size_t depth;
  std::exception_ptr failure = {};
};

void* run_job(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  const DefaultFloatEnvironment environment;
  depth_that_fits = bytes_for(job.depth) == most_bytes ? SIZE_MAX : job.depth;
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
  return nullptr;
}

void run_on_thread(Job job) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes_for(job.depth));
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, run_job, &job);
  pthread_attr_destroy(&attributes);
  if (status != 0) {
    throw Error(Errc::out_of_memory, "cannot start the compiler's thread, with a stack of " +
                                         std::to_string(bytes_for(job.depth) >> 20) + " MiB for expressions up to " +
                                         std::to_string(job.depth) + " operations deep");
  }
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace

void on_large_stack(const std::function<void()>& work) {
  if (depth_that_fits != 0) return work();
  for (size_t depth = std::max<size_t>(usual_depth, ir::loop::deepest_live_expression());;) {
    try {
      return run_on_thread({work, depth});
    } catch (const StackTooSmall& needed) {
      depth = std::max(std::bit_ceil(needed.depth), 2 * depth);
    }
  }
}

void need_stack_for(size_t depth) {
  if (depth_that_fits != 0 && depth > depth_that_fits) throw StackTooSmall{depth};
}

}  // namespace weft::detail
