#include "lower/large_stack.hpp"

#include <weft/error.hpp>

#include <pthread.h>

#include <exception>

namespace weft::detail {
namespace {

// Address space only: a page costs memory once it is touched.
constexpr size_t stack_bytes = size_t{1} << 30;

thread_local bool stack_is_large = false;

struct Job {
  const std::function<void()>& work;
  std::exception_ptr failure;
};

void* run_job(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  stack_is_large = true;
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
  return nullptr;
}

}  // namespace

void on_large_stack(const std::function<void()>& work) {
  if (stack_is_large) {
    work();
    return;
  }
  Job job{work, nullptr};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, run_job, &job);
  pthread_attr_destroy(&attributes);
  if (status != 0) throw Error(Errc::out_of_memory, "cannot reserve 1 GiB of address space for the compiler's stack");
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace weft::detail
