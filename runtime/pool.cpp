#include "runtime/pool.hpp"

#include "runtime/cpus.hpp"
#include "runtime/signals.hpp"
#include "runtime/sync.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <new>
#include <span>
#include <utility>

namespace weft::runtime {
namespace {

constexpr long max_threads = 1024;
// Long enough to bridge a short serial stage, or the gap between calls in a loop.
constexpr int64_t spin_nanoseconds = 500'000;
// Generated functions keep up to 256 KiB each on the stack, nest as deep as the schedule does, and call externs.
constexpr size_t stack_bytes = size_t{16} << 20;

struct Pool {
  Mutex mutex;
  Condition wake;
  Invitation* invitations = nullptr;  // the oldest first
  cpu_set_t cpus{};                   // that workers may run on
  bool is_stopping = false;
  int workers = 0;
  int busy = 0;
  int sleeping = 0;
  alignas(cache_line) std::atomic<int> open_places{0};
  alignas(cache_line) std::atomic<int> threads{0};  // 0 until first asked for
  std::array<pthread_t, max_threads> handles{};     // of the workers
};
constinit Pool pool;

long wanted_threads(const cpu_set_t& cpus) {
  if (const char* text = std::getenv("WEFT_NUM_THREADS")) {
    char* end = nullptr;
    const long count = std::strtol(text, &end, 10);
    if (*end == '\0' && count > 0) return count;
  }
  return usable_cpus(cpus);
}

/// A child has no workers, and none of the calls that other threads were making. It starts again.
void restart_after_fork() {
  pthread_atfork(nullptr, nullptr, [] { new (&pool) Pool; });
}

/// The link that points to `invitation`; for null, the end of the list.
Invitation*& link_to(const Invitation* invitation) {
  Invitation** link = &pool.invitations;
  while (*link != invitation) link = &(*link)->next;
  return *link;
}

void close_places(Invitation& invitation, int count) {
  invitation.open_places -= count;
  pool.open_places.fetch_sub(count, std::memory_order_relaxed);
  if (invitation.open_places == 0) link_to(&invitation) = std::exchange(invitation.next, nullptr);
}

/// Called and left with the pool locked. Null once the pool is stopping.
Invitation* wait_for_invitation() {
  while (pool.invitations == nullptr && !pool.is_stopping) {
    pool.mutex.unlock();
    const bool seen = spin_until(spin_nanoseconds, [] { return pool.open_places.load(std::memory_order_relaxed) > 0; });
    pool.mutex.lock();
    if (seen || pool.invitations != nullptr || pool.is_stopping) continue;
    ++pool.sleeping;
    pool.wake.wait(pool.mutex);
    --pool.sleeping;
  }
  return pool.is_stopping ? nullptr : pool.invitations;
}

void* run_worker(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "weft-worker");
  pool.mutex.lock();
  while (Invitation* const invitation = wait_for_invitation()) {
    close_places(*invitation, 1);
    ++pool.busy;
    pool.mutex.unlock();
    invitation->work(invitation->argument);
    pool.mutex.lock();
    --pool.busy;
  }
  pool.mutex.unlock();
  return nullptr;
}

/// Called with the pool locked.
bool start_worker() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  if (CPU_COUNT(&pool.cpus) > 0) pthread_attr_setaffinity_np(&attributes, sizeof pool.cpus, &pool.cpus);

  const WithoutProgramSignals inherited;
  const bool started =
      pthread_create(&pool.handles[static_cast<size_t>(pool.workers)], &attributes, run_worker, nullptr) == 0;
  pthread_attr_destroy(&attributes);
  return started;
}

}  // namespace

int pool_threads() {
  int threads = pool.threads.load(std::memory_order_acquire);
  if (threads != 0) return threads;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, restart_after_fork);
  const cpu_set_t cpus = process_cpus();
  threads = static_cast<int>(std::clamp(wanted_threads(cpus), 1L, max_threads));
  const Lock lock(pool.mutex);
  pool.cpus = cpus;
  pool.threads.store(threads, std::memory_order_release);
  return threads;
}

void invite_workers(Invitation& invitation, int count) {
  const int max_workers = pool_threads() - 1;
  int to_wake = 0;
  {
    const Lock lock(pool.mutex);
    if (invitation.open_places == 0) link_to(nullptr) = &invitation;
    invitation.open_places += count;
    const int open_places = pool.open_places.fetch_add(count, std::memory_order_relaxed) + count;
    const int spinning = pool.workers - pool.busy - pool.sleeping;
    to_wake = std::min({open_places - spinning, pool.sleeping, count});
    const int wanted = pool.is_stopping ? 0 : std::min(max_workers, pool.busy + open_places);
    while (pool.workers < wanted && start_worker()) ++pool.workers;
  }
  for (; to_wake > 0; --to_wake) pool.wake.wake_one();
}

int withdraw(Invitation& invitation) {
  const Lock lock(pool.mutex);
  const int untaken = invitation.open_places;
  if (untaken > 0) close_places(invitation, untaken);
  return untaken;
}

void stop_workers() {
  size_t workers = 0;
  {
    const Lock lock(pool.mutex);
    pool.is_stopping = true;
    workers = static_cast<size_t>(pool.workers);
    pool.open_places.fetch_add(1, std::memory_order_relaxed);  // ends their spinning
  }
  pool.wake.wake_all();
  for (const pthread_t worker : std::span(pool.handles).first(workers)) pthread_join(worker, nullptr);
}

}  // namespace weft::runtime

int32_t weft_rt_threads() {
  using namespace weft::runtime;
  return static_cast<int32_t>(std::clamp(wanted_threads(process_cpus()), 1L, max_threads));
}
