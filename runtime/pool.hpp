// The default source of threads: workers that start when first needed, spin briefly when idle, and then sleep.
#pragma once

#include <weft/runtime.h>

/// For the compiler: as many as `pool_threads` would settle on now. It settles nothing.
extern "C" WEFT_API int32_t weft_rt_threads();

namespace weft::runtime {

/// A standing request for workers, each of which calls `work(argument)` once.
struct Invitation {
  void (*work)(void* argument) = nullptr;
  void* argument = nullptr;

  // The pool's own.
  int open_places = 0;
  Invitation* next = nullptr;
};

/// Counting the caller: WEFT_NUM_THREADS, or else the CPUs that the process may use.
int pool_threads();

/// Asks for `count` more workers. None may come, if all are busy or the system refuses a thread.
void invite_workers(Invitation& invitation, int count);

/// Returns how many of the places were never taken.
int withdraw(Invitation& invitation);

/// Waits for the workers to end, for good. Later calls run on their callers' threads alone.
void stop_workers();

}  // namespace weft::runtime
