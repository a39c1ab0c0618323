// Records one call, and adds it to the profile when it ends.
#include "runtime/profile_abi.h"
#include "runtime/profile_lane.hpp"

#include <cstring>
#include <new>
#include <span>

namespace weft::runtime {

struct Gauge {
  std::atomic<int64_t> bytes{0};
  std::atomic<int64_t> peak{0};

  void add(int64_t more) {
    const int64_t now = bytes.fetch_add(more, std::memory_order_relaxed) + more;
    int64_t seen = peak.load(std::memory_order_relaxed);
    while (seen < now && !peak.compare_exchange_weak(seen, now, std::memory_order_relaxed)) {
    }
  }
};

struct Recording {
  struct DeclaredStage {
    const char* name = "";
    int32_t counted_in = 0;
    int64_t fixed_bytes = 0;
    Gauge heap;
  };
  struct Storage {
    const char* name;
    DeclaredStage* stage;
  };

  weft_profile& profile;
  uint64_t serial;
  int64_t start;
  const char* name = nullptr;  // null until the kernel gives it, so for ever if it has no probes
  std::span<DeclaredStage> stages = {};
  size_t declared_stages = 0;
  List<Storage> storages = {};
  std::atomic<Lane*> lanes{nullptr};
  Gauge heap = {};
  Gauge other_heap = {};  // stage 0's, which repacks arguments before any stage is declared
};

namespace {

[[gnu::noinline]] Lane* find_or_add_lane(Recording& recording) {
  if (recording.name == nullptr) return nullptr;
  const int32_t thread = this_thread();
  for (Lane* lane = recording.lanes.load(std::memory_order_acquire); lane != nullptr; lane = lane->next) {
    if (lane->thread == thread) return lane;
  }
  const size_t bytes = sizeof(Lane) + recording.stages.size() * sizeof(Lane::Tally);
  void* memory = std::aligned_alloc(cache_line, (bytes + cache_line - 1) / cache_line * cache_line);
  if (memory == nullptr) return nullptr;
  auto* tallies = reinterpret_cast<Lane::Tally*>(static_cast<char*>(memory) + sizeof(Lane));
  for (size_t i = 0; i < recording.stages.size(); ++i) new (tallies + i) Lane::Tally;
  Lane* lane = new (memory) Lane(recording.profile, tallies);
  lane->next = recording.lanes.load(std::memory_order_relaxed);
  while (!recording.lanes.compare_exchange_weak(lane->next, lane, std::memory_order_release)) {
  }
  return lane;
}

/// Null if the pipeline has no probes, or memory has run out.
Lane* this_lane(Recording* recording) {
  struct Latest {
    uint64_t serial;
    Lane* lane;
  };
  static constinit thread_local Latest latest{0, nullptr};
  if (recording == nullptr) return nullptr;
  if (latest.serial != recording->serial || latest.lane == nullptr)
    latest = {recording->serial, find_or_add_lane(*recording)};
  return latest.lane;
}

bool has_rows_at(const weft_profile& profile, size_t first, const Recording& recording) {
  const size_t end = first + 1 + recording.stages.size();
  if (profile.rows[first].stage != nullptr || std::strcmp(profile.rows[first].pipeline, recording.name) != 0)
    return false;
  if (end > profile.rows.size() || (end < profile.rows.size() && profile.rows[end].stage != nullptr)) return false;
  for (size_t i = 0; i < recording.stages.size(); ++i) {
    const weft_profile_row& row = profile.rows[first + 1 + i];
    const Recording::DeclaredStage& stage = recording.stages[i];
    const char* counted_in = row.counted_in != nullptr ? row.counted_in : row.stage;
    if (row.stage == nullptr || std::strcmp(row.stage, stage.name) != 0) return false;
    if (std::strcmp(counted_in, recording.stages[stage.counted_in].name) != 0) return false;
  }
  return true;
}

/// The profile may outlive the pipeline's code, so it has its own names.
bool keep_name(weft_profile& profile, const char* name) {
  char* copy = strdup(name);
  if (copy != nullptr && profile.names.add(copy)) return true;
  std::free(copy);
  return false;
}

/// The pipeline's own row, which those of its stages follow. Null if memory has run out.
weft_profile_row* rows_for(weft_profile& profile, const Recording& recording) {
  const size_t first = profile.rows.size();
  for (size_t i = 0; i < first; ++i) {
    if (has_rows_at(profile, i, recording)) return &profile.rows[i];
  }
  const size_t first_name = profile.names.size();
  bool has_room = profile.rows.reserve(first + 1 + recording.stages.size()) && keep_name(profile, recording.name);
  for (const Recording::DeclaredStage& stage : recording.stages) has_room = has_room && keep_name(profile, stage.name);
  if (!has_room) return nullptr;
  char* const* names = &profile.names[first_name];
  profile.rows.add({.pipeline = names[0]});
  for (size_t i = 0; i < recording.stages.size(); ++i) {
    const auto host = static_cast<size_t>(recording.stages[i].counted_in);
    profile.rows.add(
        {.pipeline = names[0], .stage = names[1 + i], .counted_in = host != i ? names[1 + host] : nullptr});
  }
  return &profile.rows[first];
}

template <class T>
void raise(T& most, T value) {
  most = std::max(most, value);
}

void add_stage(weft_profile_row& row, const Recording& recording, size_t index, int32_t max_threads) {
  int64_t nanoseconds = 0;
  int32_t threads = 0;
  for (const Lane* lane = recording.lanes; lane != nullptr; lane = lane->next) {
    row.runs += lane->tally(index).runs;
    nanoseconds += lane->tally(index).nanoseconds;
    row.device_nanoseconds += lane->tally(index).on_device;
    threads += lane->tally(index).has_worked ? 1 : 0;
  }
  // Estimates for the stages inside it may come to more than was measured for the whole.
  row.nanoseconds += std::max<int64_t>(nanoseconds, 0);
  raise(row.threads, std::min(threads, max_threads));
  const Recording::DeclaredStage& stage = recording.stages[index];
  const int64_t heap_bytes = (index == 0 ? recording.other_heap : stage.heap).peak;
  raise(row.peak_heap_bytes, heap_bytes);
  row.stack_bytes = row.peak_heap_bytes > 0 ? 0 : std::max(row.stack_bytes, stage.fixed_bytes);
}

void add_spans(weft_profile& profile, const Lane& lane, int32_t pipeline_row) {
  profile.dropped_spans += lane.dropped_spans;
  for (TraceSpan span : lane.spans) {
    // Stage 0 has one span, which is the whole call.
    if (span.row != waiting_stage) span.row += pipeline_row + (span.row == 0 ? 0 : 1);
    if (!profile.spans.add(span)) ++profile.dropped_spans;
  }
}

void add_call(weft_profile& profile, const Recording& recording, int64_t nanoseconds, int32_t max_threads) {
  weft_profile_row* rows = rows_for(profile, recording);
  if (rows == nullptr) return;
  int32_t threads = 0;
  for (const Lane* lane = recording.lanes; lane != nullptr; lane = lane->next, ++threads)
    add_spans(profile, *lane, static_cast<int32_t>(rows - profile.rows.begin()));
  for (size_t i = 0; i < recording.stages.size(); ++i) add_stage(rows[1 + i], recording, i, max_threads);
  ++rows->runs;
  rows->device_nanoseconds = 0;
  for (const weft_profile_row& stage : std::span(rows + 1, recording.stages.size()))
    rows->device_nanoseconds += stage.device_nanoseconds;
  rows->nanoseconds += nanoseconds;
  raise(rows->threads, std::min(threads, max_threads));
  raise(rows->peak_heap_bytes, recording.heap.peak.load());
}

/// The recording of a call whose kernel has declared its stages.
Recording* declared(const weft_frame* frame) {
  Recording* recording = frame->call->recording;
  return recording != nullptr && recording->name != nullptr ? recording : nullptr;
}

}  // namespace

void start_recording(Call& call) {
  static constinit std::atomic<uint64_t> serial{0};
  weft_profile& profile = *call.context->profile;
  void* memory = profile.abi_version == WEFT_ABI_VERSION ? std::malloc(sizeof(Recording)) : nullptr;
  if (memory != nullptr) call.recording = new (memory) Recording{profile, ++serial, nanoseconds_now()};
}

void finish_recording(Call& call) {
  Recording& recording = *call.recording;
  for (Lane* lane = recording.lanes; lane != nullptr; lane = lane->next) lane->leave_to(0);
  const int64_t nanoseconds = nanoseconds_now() - recording.start;
  {
    const Lock lock(recording.profile.mutex);
    if (recording.name != nullptr) {
      // An executor may send a new thread for each piece of work, but no more than this many work at once.
      add_call(recording.profile, recording, nanoseconds, std::max(call.threads, 1));
    } else if (call.status == WEFT_OK) {
      ++recording.profile.calls_without_probes;
    }
  }
  while (Lane* lane = recording.lanes) {
    recording.lanes = lane->next;
    lane->~Lane();
    std::free(lane);
  }
  std::free(recording.stages.data());
  recording.~Recording();
  std::free(call.recording);
  call.recording = nullptr;
}

bool is_being_profiled(const Call& call) { return call.recording != nullptr && call.recording->name != nullptr; }

void note_device_time(Recording& recording, int64_t nanoseconds) {
  if (Lane* lane = this_lane(&recording)) lane->add_device_time(nanoseconds);
}

Gauge* note_allocation(Recording& recording, const char* name, size_t bytes) {
  const auto* storage = std::ranges::find_if(
      recording.storages, [name](const Recording::Storage& one) { return std::strcmp(one.name, name) == 0; });
  Gauge& gauge = storage != recording.storages.end() ? storage->stage->heap : recording.other_heap;
  gauge.add(static_cast<int64_t>(bytes));
  recording.heap.add(static_cast<int64_t>(bytes));
  return &gauge;
}

void note_release(Recording& recording, Gauge& gauge, size_t bytes) {
  gauge.add(-static_cast<int64_t>(bytes));
  recording.heap.add(-static_cast<int64_t>(bytes));
}

int32_t innermost_stage(Recording& recording) {
  const Lane* lane = this_lane(&recording);
  return lane != nullptr ? lane->stage() : 0;
}

void StageSpan::open(int32_t stage) {
  Lane* lane = this_lane(recording_);
  if (lane == nullptr) return;
  depth_ = lane->depth();
  lane->enter(stage, /*runs=*/0, /*may_sample=*/false);
}

void StageSpan::close() { this_lane(recording_)->leave_to(depth_); }

}  // namespace weft::runtime

using weft::runtime::Lane;
using weft::runtime::Recording;

int32_t weft_rt_profile_pipeline(weft_frame* frame, int32_t stage_count, const char* name) {
  Recording* recording = frame->call->recording;
  const auto count = static_cast<size_t>(stage_count);
  void* stages = recording != nullptr ? std::malloc(count * sizeof(Recording::DeclaredStage)) : nullptr;
  if (stages == nullptr) return 0;
  recording->stages = {static_cast<Recording::DeclaredStage*>(stages), count};
  for (Recording::DeclaredStage& stage : recording->stages) new (&stage) Recording::DeclaredStage;
  recording->name = name;
  if (Lane* lane = weft::runtime::this_lane(recording)) {
    lane->enter(0, /*runs=*/1, /*may_sample=*/false);
    lane->backdate(recording->start);
  }
  return 0;
}

int32_t weft_rt_profile_stage(weft_frame* frame, int32_t counted_in, const char* name) {
  if (Recording* recording = weft::runtime::declared(frame)) {
    Recording::DeclaredStage& stage = recording->stages[recording->declared_stages++];
    stage.name = name;
    stage.counted_in = counted_in;
  }
  return 0;
}

int32_t weft_rt_profile_storage(weft_frame* frame, int64_t bytes, const char* name) {
  if (Recording* recording = weft::runtime::declared(frame)) {
    Recording::DeclaredStage& stage = recording->stages[recording->declared_stages - 1];
    stage.fixed_bytes += bytes;
    recording->storages.add({name, &stage});
  }
  return 0;
}

int32_t weft_rt_profile_enter(weft_frame* frame, int32_t stage, int32_t runs, int32_t may_sample) {
  if (Lane* lane = weft::runtime::this_lane(frame->call->recording)) lane->enter(stage, runs, may_sample != 0);
  return 0;
}

int32_t weft_rt_profile_leave(weft_frame* frame) {
  if (Lane* lane = weft::runtime::this_lane(frame->call->recording)) lane->leave();
  return 0;
}
