// Locks and waits. They need no constructor to run, and nothing from the C++ library.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <cstdint>
#include <ctime>

namespace weft::runtime {

inline constexpr size_t cache_line = 64;

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

class Mutex {
 public:
  /// Holders let go within a microsecond unless they were preempted, so sleeping comes last.
  void lock() {
    constexpr int attempts = 64;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      if (pthread_mutex_trylock(&mutex_) == 0) return;
      for (int pause = 0; pause <= attempt / 4; ++pause) relax();
    }
    pthread_mutex_lock(&mutex_);
  }
  void unlock() { pthread_mutex_unlock(&mutex_); }

 private:
  friend class Condition;
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

class Lock {
 public:
  explicit Lock(Mutex& mutex) : mutex_(mutex) { mutex_.lock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

class Condition {
 public:
  void wait(Mutex& mutex) { pthread_cond_wait(&condition_, &mutex.mutex_); }
  void wake_one() { pthread_cond_signal(&condition_); }
  void wake_all() { pthread_cond_broadcast(&condition_); }

 private:
  pthread_cond_t condition_ = PTHREAD_COND_INITIALIZER;
};

inline int64_t nanoseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

/// Polls `done` for about `nanoseconds`, and returns its last answer.
/// After a while it yields between rounds, because the thread that it waits for may need this CPU. It does not at
/// first, because on a busy machine a yield can cost a whole time slice.
template <class Done>
bool spin_until(int64_t nanoseconds, const Done& done) {
  constexpr int polls_per_round = 64;
  constexpr int64_t yield_after_nanoseconds = 25'000;
  for (int64_t start = 0;;) {
    for (int poll = 0; poll < polls_per_round; ++poll) {
      if (done()) return true;
      relax();
    }
    const int64_t now = nanoseconds_now();
    if (start == 0) start = now;
    if (now - start >= nanoseconds) return false;
    if (now - start >= yield_after_nanoseconds) sched_yield();
  }
}

}  // namespace weft::runtime
