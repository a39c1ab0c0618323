// Threads whose stacks have a chosen size.
#pragma once

#include <weft/runtime.h>

#include <doctest/doctest.h>
#include <pthread.h>

#include <functional>
#include <list>
#include <mutex>

namespace weft::test {

/// Starts a thread for each job, and joins them all when it ends.
class ThreadPerJob {
 public:
  explicit ThreadPerJob(size_t stack_bytes = size_t{4} << 20) : stack_bytes_(stack_bytes) {}
  ThreadPerJob(const ThreadPerJob&) = delete;
  ThreadPerJob& operator=(const ThreadPerJob&) = delete;
  ~ThreadPerJob() {
    while (const Job* job = next_to_join()) pthread_join(job->thread, nullptr);
  }

  void start(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    Job& job = jobs_.emplace_back(Job{std::move(work)});
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes_);
    const auto run = [](void* started) -> void* { return static_cast<Job*>(started)->work(), nullptr; };
    CHECK(pthread_create(&job.thread, &attributes, run, &job) == 0);
    pthread_attr_destroy(&attributes);
  }

  weft_executor executor(int threads) {
    const auto submit = [](void* self, void (*work)(void*), void* argument) {
      static_cast<ThreadPerJob*>(self)->start([=] { work(argument); });
    };
    return {submit, this, threads};
  }

 private:
  struct Job {
    std::function<void()> work;
    pthread_t thread = {};
  };

  /// A job may start another.
  const Job* next_to_join() {
    const std::scoped_lock lock(mutex_);
    return joined_ < jobs_.size() ? &*std::next(jobs_.begin(), static_cast<ptrdiff_t>(joined_++)) : nullptr;
  }

  size_t stack_bytes_;
  std::mutex mutex_;
  std::list<Job> jobs_;
  size_t joined_ = 0;
};

}  // namespace weft::test
