// Parallel loops.
//
// The range is cut into one segment per thread. A thread works through its own segment, so it keeps to neighbouring
// iterations and meets the same ones in the next stage, and then helps with the others. Parts shrink as a segment
// empties, so the threads finish together.
#include "runtime/stack.hpp"
#include "runtime/team.hpp"

#include <algorithm>
#include <array>
#include <new>

namespace weft::runtime {
namespace {

constexpr uint64_t max_segments = 64;
constexpr uint64_t parts_of_the_rest = 8;

/// Offsets from the loop's begin.
struct alignas(cache_line) Segment {
  std::atomic<uint64_t> next;
  uint64_t end;
};

class Loop : public Work {
 public:
  Loop(const weft_frame& frame, int64_t begin, uint64_t count, weft_loop_body body, const void* closure)
      : Work{join, &frame}, begin_(begin), body_(body), closure_(closure), stage_(current_stage(*frame.call)) {
    // A call has no count of threads until it has a team.
    const uint64_t threads = std::min(count, static_cast<uint64_t>(std::max(frame.call->threads, 1)));
    openings = static_cast<int>(threads) - 1;
    segment_count_ = std::min(threads, max_segments);
    for (uint64_t i = 0, start = 0; i < segment_count_; ++i) {
      const uint64_t end = start + (count - start) / (segment_count_ - i);
      new (&segments_[i]) Segment{start, end};
      start = end;
    }
  }

  void run_alone() { run_parts(0); }

  void run_with(Team& team) {
    team.lock();
    team.add(*this);
    team.announce();
    team.unlock();
    run_parts(0);
    team.lock();
    team.remove(*this);
    team.help_until(*owner, [&] { return guests_ == 0; });
    team.unlock();
  }

 private:
  static void join(Work& work, Team& team) {
    Loop& loop = static_cast<Loop&>(work);
    --loop.openings;
    ++loop.guests_;
    const uint64_t seat = ++loop.seats_taken_;
    team.unlock();
    loop.run_parts(seat);
    team.lock();
    loop.openings = 0;
    if (--loop.guests_ == 0) team.announce();
  }

  void run_parts(uint64_t seat) {
    const auto work = [&] { take_parts(seat); };
    if (!owner->call->must_finish.load(std::memory_order_relaxed)) return with_stack_room(*owner->call, work);
    // Such a call may not fail. A guest with no stack leaves its parts to the loop's owner, which has what was left of
    // the room that it found on its way here.
    if (!try_with_stack_room(work) && seat == 0) work();
  }

  void take_parts(uint64_t seat) {
    weft_frame frame{owner->call, owner};
    StageSpan span(*owner->call);
    for (uint64_t i = 0; i < segment_count_; ++i) {
      Segment& segment = segments_[(seat + i) % segment_count_];
      uint64_t first = segment.next.load(std::memory_order_relaxed);
      while (first < segment.end) {
        const uint64_t last = first + std::max((segment.end - first) / parts_of_the_rest, uint64_t{1});
        if (!segment.next.compare_exchange_weak(first, last, std::memory_order_relaxed)) continue;
        if (weft_rt_poll(&frame) != WEFT_OK) return;
        span.enter(stage_);
        body_(&frame, coordinate(first), coordinate(last), closure_);
        finish(frame);
        first = segment.next.load(std::memory_order_relaxed);
      }
    }
  }

  int64_t coordinate(uint64_t offset) const { return static_cast<int64_t>(static_cast<uint64_t>(begin_) + offset); }

  int guests_ = 0;
  uint64_t seats_taken_ = 0;

  alignas(cache_line) int64_t begin_;
  weft_loop_body body_;
  const void* closure_;
  int32_t stage_;
  uint64_t segment_count_;
  union {  // left uninitialized: most loops use few
    std::array<Segment, max_segments> segments_;
  };
};

}  // namespace
}  // namespace weft::runtime

int32_t weft_rt_parallel_for(weft_frame* frame, int64_t begin, int64_t end, weft_loop_body body, const void* closure) {
  if (begin >= end) return weft_rt_poll(frame);
  const uint64_t count = static_cast<uint64_t>(end) - static_cast<uint64_t>(begin);
  // A small call of a pipeline that was scheduled for large ones should not pay for a team.
  weft::runtime::Team* team = count > 1 ? weft::runtime::Team::of(*frame->call) : nullptr;
  weft::runtime::Loop loop(*frame, begin, count, body, closure);
  if (loop.openings > 0) {
    loop.run_with(*team);
  } else {
    loop.run_alone();
  }
  return weft::runtime::status_of(*frame);
}
