#include "runtime/pool.hpp"

#include "runtime/sync.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <new>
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
  int workers = 0;
  int busy = 0;
  int sleeping = 0;
  alignas(cache_line) std::atomic<int> open_places{0};
  alignas(cache_line) std::atomic<int> threads{0};  // 0 until first asked for
};
constinit Pool pool;

/// The main thread's mask, since the thread that makes the first call may be pinned.
bool get_process_affinity(cpu_set_t& cpus) { return sched_getaffinity(getpid(), sizeof cpus, &cpus) == 0; }

long wanted_threads() {
  if (const char* text = std::getenv("WEFT_NUM_THREADS")) {
    char* end = nullptr;
    const long count = std::strtol(text, &end, 10);
    if (*end == '\0' && count > 0) return count;
  }
  cpu_set_t cpus;
  return get_process_affinity(cpus) ? CPU_COUNT(&cpus) : sysconf(_SC_NPROCESSORS_ONLN);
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

/// Called and left with the pool locked.
Invitation& wait_for_invitation() {
  while (pool.invitations == nullptr) {
    pool.mutex.unlock();
    const bool seen = spin_until(spin_nanoseconds, [] { return pool.open_places.load(std::memory_order_relaxed) > 0; });
    pool.mutex.lock();
    if (seen || pool.invitations != nullptr) continue;
    ++pool.sleeping;
    pool.wake.wait(pool.mutex);
    --pool.sleeping;
  }
  return *pool.invitations;
}

void* run_worker(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "weft-worker");
  pool.mutex.lock();
  for (;;) {
    Invitation& invitation = wait_for_invitation();
    close_places(invitation, 1);
    ++pool.busy;
    pool.mutex.unlock();
    invitation.work(invitation.argument);
    pool.mutex.lock();
    --pool.busy;
  }
}

bool start_worker() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  cpu_set_t cpus;
  if (get_process_affinity(cpus)) pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus);

  // The program's signals go to the program's threads. Faults and profilers' samples belong to whoever causes them.
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) sigdelset(&blocked, own);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  pthread_t thread{};
  const bool started = pthread_create(&thread, &attributes, run_worker, nullptr) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  return started;
}

}  // namespace

int pool_threads() {
  int threads = pool.threads.load(std::memory_order_acquire);
  if (threads != 0) return threads;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, restart_after_fork);
  threads = static_cast<int>(std::clamp(wanted_threads(), 1L, max_threads));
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
    while (pool.workers < std::min(max_workers, pool.busy + open_places) && start_worker()) ++pool.workers;
  }
  for (; to_wake > 0; --to_wake) pool.wake.wake_one();
}

int withdraw(Invitation& invitation) {
  const Lock lock(pool.mutex);
  const int untaken = invitation.open_places;
  if (untaken > 0) close_places(invitation, untaken);
  return untaken;
}

}  // namespace weft::runtime
