// The state of one call, and of each activation of generated code within it.
#pragma once

#include <weft/kernel_abi.h>

#include <atomic>

struct weft_mirror;

namespace weft::runtime {

struct Allocation;
struct Recording;
class TaskSet;
class Team;

/// It lives on the caller's stack. No other thread touches it once the kernel's frame has finished.
struct Call {
  const weft_pipeline_info* pipeline = nullptr;
  const weft_context* context = nullptr;  // never null
  void* const* arguments = nullptr;
  weft_dim* const* regions = nullptr;  // only under weft_rt_required
  bool is_query = false;

  std::atomic<int32_t> status{WEFT_OK};
  char* message = nullptr;  // of the first failure, from malloc

  // Set by the caller's thread at the first parallel loop or task.
  int threads = 0;
  Team* team = nullptr;

  weft_mirror** mirrors = nullptr;  // of a GPU pipeline's arguments
  Recording* recording = nullptr;   // only if the context has a profile

  bool is_in_place = false;              // an output lies on an input, so the pipeline's weft_in_place runs
  std::atomic<bool> must_finish{false};  // it may have overwritten an input, so nothing may stop it

  weft_kernel kernel() const { return is_in_place ? pipeline->in_place->kernel : pipeline->kernel; }
};

}  // namespace weft::runtime

struct weft_frame {
  weft::runtime::Call* call = nullptr;
  const weft_frame* parent = nullptr;
  weft::runtime::Allocation* allocations = nullptr;
  weft::runtime::TaskSet* tasks = nullptr;
};

namespace weft::runtime {

/// Waits for the frame's tasks, and drops their set.
void finish_tasks(weft_frame& frame);
void release_allocations(weft_frame& frame);
/// Has `finalize(memory)` called when memory from weft_rt_allocate is released.
void call_on_release(void* memory, void (*finalize)(void* memory));

/// Ends an activation. Tasks come first, because they may use the memory.
inline void finish(weft_frame& frame) {
  if (frame.tasks != nullptr) finish_tasks(frame);
  if (frame.allocations != nullptr) release_allocations(frame);
}

inline int32_t status_of(const weft_frame& frame) { return frame.call->status.load(std::memory_order_acquire); }

}  // namespace weft::runtime
