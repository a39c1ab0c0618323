// What one thread measures in one call. It shares nothing with other threads but the trace's budget.
#pragma once

#include "runtime/profile.hpp"
#include "runtime/profile_data.hpp"

#include <unistd.h>

#include <array>

namespace weft::runtime {

inline int32_t this_thread() {
  static constinit thread_local int32_t id = 0;
  return id != 0 ? id : id = gettid();
}

/// Reading the clock twice takes as long as a short row of pixels. So once a stage's productions have proved short,
/// only a random few are timed, and each of the others is taken to be like those.
class alignas(cache_line) Lane {
 public:
  struct Tally {
    int64_t runs = 0;
    int64_t nanoseconds = 0;  // without the spans inside
    int64_t on_device = 0;
    int64_t typical = 0;  // the same, of one short production
    int short_streak = 0;
    int left_untimed = 0;
    bool has_worked = false;
  };

  /// `tallies` has one for each stage.
  Lane(weft_profile& profile, Tally* tallies) : profile_(profile), tallies_(tallies) {}

  void enter(int32_t stage, int32_t runs, bool may_sample) {
    if (depth_++ >= max_depth) return;
    Open& span = open_[depth_ - 1] = {.stage = stage, .is_sampled = may_sample};
    if (stage != waiting_stage) {
      Tally& tally = tallies_[stage];
      tally.has_worked = true;
      tally.runs += runs;
      if (span.is_sampled && tally.left_untimed > 0) {
        --tally.left_untimed;
        return;
      }
    }
    span.start = nanoseconds_now();
  }

  /// Says that the innermost span began earlier.
  void backdate(int64_t start) { open_[depth_ - 1].start = start; }

  void leave() {
    if (depth_ == 0) return;
    if (--depth_ >= max_depth) return;
    const Open& span = open_[depth_];
    const int64_t whole = span.start != untimed ? measure(span) : tallies_[span.stage].typical + span.inside;
    if (span.stage != waiting_stage) tallies_[span.stage].nanoseconds += whole - span.inside;
    if (depth_ > 0) open_[depth_ - 1].inside += whole;
  }

  void leave_to(int depth) {
    while (depth_ > depth) leave();
  }

  void add_device_time(int64_t nanoseconds) { tallies_[std::max(stage(), 0)].on_device += nanoseconds; }

  int depth() const { return depth_; }
  int32_t stage() const { return depth_ == 0 ? 0 : open_[std::min(depth_, max_depth) - 1].stage; }
  const Tally& tally(size_t stage) const { return tallies_[stage]; }

  const int32_t thread = this_thread();
  Lane* next = nullptr;
  List<TraceSpan> spans;
  int64_t dropped_spans = 0;

 private:
  static constexpr int max_depth = 256;  // a span further in counts as part of the one around it
  static constexpr int64_t untimed = -1;
  static constexpr int64_t short_nanoseconds = 4'000;
  static constexpr int64_t long_nanoseconds = 100'000;
  static constexpr int streak_before_sampling = 8;

  struct Open {
    int32_t stage;
    bool is_sampled;
    int64_t start = untimed;
    int64_t inside = 0;  // the time of the spans in it
  };

  int64_t measure(const Open& span) {
    const int64_t whole = nanoseconds_now() - span.start;
    const bool is_short = whole < short_nanoseconds;
    if (span.is_sampled && learn(tallies_[span.stage], is_short, whole - span.inside)) return whole;
    if (!is_short || span.stage != waiting_stage) trace({span.start, whole, span.stage, thread});
    return whole;
  }

  /// Tells whether the stage is being sampled.
  bool learn(Tally& tally, bool is_short, int64_t own_nanoseconds) {
    tally.short_streak = is_short ? std::min(tally.short_streak + 1, streak_before_sampling) : 0;
    if (!is_short) return false;
    const int64_t sample = std::max<int64_t>(own_nanoseconds - profile_.clock_nanoseconds, 0);
    tally.typical = (tally.typical * (tally.short_streak - 1) + sample + tally.short_streak / 2) / tally.short_streak;
    if (tally.short_streak < streak_before_sampling) return false;
    // From 0 to 63. A fixed gap could fall in step with a loop.
    random_ = random_ * 1664525 + 1013904223;
    tally.left_untimed = static_cast<int>(random_ >> 26);
    return true;
  }

  /// Spans end from the inside out, so some room is kept for long ones, which show the outline of a call.
  void trace(const TraceSpan& span) {
    const int64_t room = profile_.max_spans - (span.nanoseconds < long_nanoseconds ? profile_.max_spans / 4 : 0);
    int64_t taken = profile_.spans_taken.load(std::memory_order_relaxed);
    while (taken < room && !profile_.spans_taken.compare_exchange_weak(taken, taken + 1, std::memory_order_relaxed)) {
    }
    if (taken >= room || !spans.add(span)) ++dropped_spans;
  }

  weft_profile& profile_;
  Tally* tallies_;
  int depth_ = 0;
  uint32_t random_ = 1;
  union {  // left uninitialized: most calls use few
    std::array<Open, max_depth> open_;
  };
};

}  // namespace weft::runtime
