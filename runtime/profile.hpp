// What the rest of the runtime tells the profiler. A call that has no profile pays one test for each.
#pragma once

#include "runtime/call.hpp"

namespace weft::runtime {

/// Sets `call.recording`, for a call whose context has a profile.
void start_recording(Call& call);
/// Adds the recording to the profile, and frees it. No other thread may still be working on the call.
void finish_recording(Call& call);

/// The heap bytes of one stage.
struct Gauge;
Gauge* note_allocation(Recording& recording, const char* name, size_t bytes);
void note_release(Recording& recording, Gauge& gauge, size_t bytes);

/// Whether it has a profile, and its code has probes.
bool is_being_profiled(const Call& call);
/// For the stage that this thread is working on.
void note_device_time(Recording& recording, int64_t nanoseconds);

int32_t innermost_stage(Recording& recording);
/// The stage that this thread is working on.
inline int32_t current_stage(const Call& call) {
  return call.recording != nullptr ? innermost_stage(*call.recording) : 0;
}

/// Time that belongs to no stage, because the thread waits for others.
inline constexpr int32_t waiting_stage = -1;

/// Gives this thread's time to a stage, from the first `enter` to the end of the scope.
class StageSpan {
 public:
  explicit StageSpan(const Call& call) : recording_(call.recording) {}
  StageSpan(const StageSpan&) = delete;
  StageSpan& operator=(const StageSpan&) = delete;
  ~StageSpan() {
    if (depth_ >= 0) close();
  }

  void enter(int32_t stage) {
    if (recording_ != nullptr && depth_ < 0) open(stage);
  }

 private:
  void open(int32_t stage);
  void close();

  Recording* recording_;
  int depth_ = -1;  // of the thread's spans, before this one
};

}  // namespace weft::runtime
