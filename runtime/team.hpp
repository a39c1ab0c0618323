// The threads that work on one call, and the work that is open to them.
//
// The caller can always finish a call alone. Helpers are invited, from the pool or the user's executor, when there is
// more work than threads, and leave when they find none.
//
// A thread that waits in a frame runs only work that belongs to that frame or to frames below it. Such work never
// waits for the frames on the thread's stack, so there is no deadlock, and a stack is never deeper than the schedule.
#pragma once

#include "runtime/call.hpp"
#include "runtime/pool.hpp"
#include "runtime/profile.hpp"
#include "runtime/sync.hpp"

namespace weft::runtime {

/// A parallel loop, or a frame's tasks. The team's lock guards it.
struct Work {
  /// Takes one opening and runs it. It is called and left with the team locked, and unlocks it meanwhile.
  void (*run)(Work& work, Team& team) = nullptr;
  const weft_frame* owner = nullptr;
  int openings = 0;  // how many more threads could start now
  Work* next = nullptr;
};

class Team {
 public:
  /// Null if the call runs on one thread.
  static Team* of(Call& call) { return call.threads == 0 ? form(call) : call.team; }

  /// Whether a call that has a team is running, on any thread.
  static bool is_any_at_work();

  /// Ends the caller's use. A helper that comes later finds no work, and the last one frees the team.
  void disband();

  void lock() { mutex_.lock(); }
  /// Also wakes and invites threads for the openings that are left.
  void unlock();

  // The rest needs the lock.
  void add(Work& work);
  void remove(Work& work);
  /// Says that what some thread waits for may have come about.
  void announce() { has_news_ = true; }

  template <class Done>
  void help_until(const weft_frame& frame, const Done& done) {
    while (!done()) {
      if (run_work_under(&frame)) continue;
      StageSpan span(*frame.call);
      span.enter(waiting_stage);
      wait_for_news();
    }
  }

 private:
  Team(const weft_executor& executor, int threads);
  static Team* form(Call& call);
  static void help(void* team);

  bool run_work_under(const weft_frame* frame);
  int count_openings() const;
  /// Unlocks the team while it spins.
  bool spin_for_news(int64_t nanoseconds);
  void wait_for_news();
  void drop_references(int count);

  Mutex mutex_;
  Work* work_ = nullptr;  // the oldest first, so that helpers take the outermost
  bool has_news_ = false;
  bool disbanded_ = false;
  int max_helpers_;
  int helpers_ = 0;  // invited or present
  int busy_helpers_ = 0;
  int sleepers_ = 0;

  weft_executor executor_;
  Invitation invitation_;
  Condition wake_;
  std::atomic<int> references_{1};  // the caller's, and one for each helper
  alignas(cache_line) std::atomic<uint64_t> news_{0};
};

}  // namespace weft::runtime
