// The program's signals go to the program's threads. Faults and profilers' samples belong to whoever causes them.
#pragma once

#include <csignal>
#include <initializer_list>

namespace weft::runtime {

/// A thread that is started while this lives takes none of the program's signals.
class WithoutProgramSignals {
 public:
  WithoutProgramSignals() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) sigdelset(&blocked, own);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous_);
  }
  WithoutProgramSignals(const WithoutProgramSignals&) = delete;
  WithoutProgramSignals& operator=(const WithoutProgramSignals&) = delete;
  ~WithoutProgramSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace weft::runtime
