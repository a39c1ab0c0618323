// Tasks and their tokens.
//
// A frame has 64 slots for unfinished tasks, which bounds both run-ahead and memory, and makes a set of tasks one word.
// A token is a serial number and a slot. If the slot has moved on to another token, the task is done.
#include "runtime/block_cache.hpp"
#include "runtime/stack.hpp"
#include "runtime/team.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <new>
#include <span>

namespace weft::runtime {
namespace {

using SlotSet = uint64_t;
constexpr size_t slot_count = 64;
constexpr SlotSet all_slots = ~SlotSet{0};

constexpr SlotSet only(size_t slot) { return SlotSet{1} << slot; }
size_t first_of(SlotSet slots) { return static_cast<size_t>(std::countr_zero(slots)); }

struct alignas(cache_line) Slot {
  weft_token token;
  SlotSet predecessors;  // those that have not finished
  SlotSet successors;
  weft_task_body body;
  size_t closure_size;
  void* large_closure;  // from the block cache, if it does not fit below
  alignas(16) std::array<std::byte, 464> small_closure;

  bool is_large() const { return closure_size > small_closure.size(); }
  void* closure() { return is_large() ? large_closure : small_closure.data(); }
};

void run_task(const weft_frame& owner, weft_task_body body, const void* closure) {
  weft_frame frame{owner.call, &owner};
  if (weft_rt_poll(&frame) != WEFT_OK) return;
  with_stack_room(*owner.call, [&] { body(&frame, closure); });
  finish(frame);
}

}  // namespace

class TaskSet : public Work {
 public:
  /// Null where tasks have to run as they are made: on one thread, or when memory is short.
  static TaskSet* of(weft_frame& frame) {
    if (frame.tasks != nullptr) return frame.tasks;
    Team* team = Team::of(*frame.call);
    void* memory = team != nullptr ? take_block(sizeof(TaskSet)) : nullptr;
    if (memory == nullptr) return nullptr;
    frame.tasks = new (memory) TaskSet(frame, *team);
    team->lock();
    team->add(*frame.tasks);
    team->unlock();
    return frame.tasks;
  }

  /// Returns 0, and starts nothing, if there is no memory for the closure.
  weft_token spawn(weft_task_body body, std::span<const std::byte> closure, std::span<const weft_token> after) {
    if (known_free_ == 0) wait_for_slots();
    const size_t index = first_of(known_free_);
    Slot& slot = slots_[index];
    slot.body = body;
    slot.closure_size = closure.size();
    if (slot.is_large()) slot.large_closure = take_block(closure.size());
    if (slot.closure() == nullptr) return 0;
    if (!closure.empty()) std::memcpy(slot.closure(), closure.data(), closure.size());
    const weft_token token = ++serial_ * slot_count + index;

    team_.lock();
    slot.token = token;
    slot.predecessors = slot.successors = 0;
    for (const weft_token earlier : after) {
      if (is_done(earlier)) continue;
      slot.predecessors |= only(earlier % slot_count);
      slots_[earlier % slot_count].successors |= only(index);
    }
    unfinished_ |= only(index);
    if (slot.predecessors == 0) make_ready(index);
    known_free_ = ~unfinished_;
    team_.unlock();
    return token;
  }

  void await(weft_token token) {
    team_.lock();
    if (!is_done(token)) wait_for(only(token % slot_count));
    team_.unlock();
  }

  void finish_all() {
    team_.lock();
    wait_for(unfinished_);
    team_.remove(*this);
    team_.unlock();
  }

 private:
  TaskSet(const weft_frame& frame, Team& team) : Work{run_oldest, &frame}, team_(team) {}

  bool is_done(weft_token token) const {
    const size_t index = token % slot_count;
    return (unfinished_ & only(index)) == 0 || slots_[index].token != token;
  }

  void wait_for(SlotSet tasks) {
    awaited_ = tasks;
    team_.help_until(*owner, [&] { return (unfinished_ & tasks) == 0; });
    awaited_ = 0;
  }

  void wait_for_slots() {
    team_.lock();
    awaited_ = all_slots;
    team_.help_until(*owner, [&] { return unfinished_ != all_slots; });
    awaited_ = 0;
    known_free_ = ~unfinished_;
    team_.unlock();
  }

  void make_ready(size_t index) {
    ready_ |= only(index);
    ++openings;
    team_.announce();
  }

  /// Program order puts what others wait for first.
  size_t take_oldest() {
    size_t oldest = first_of(ready_);
    for (SlotSet rest = ready_ & (ready_ - 1); rest != 0; rest &= rest - 1) {
      if (slots_[first_of(rest)].token < slots_[oldest].token) oldest = first_of(rest);
    }
    ready_ &= ~only(oldest);
    --openings;
    return oldest;
  }

  void complete(size_t index) {
    unfinished_ &= ~only(index);
    for (SlotSet rest = slots_[index].successors; rest != 0; rest &= rest - 1) {
      SlotSet& predecessors = slots_[first_of(rest)].predecessors;
      predecessors &= ~only(index);
      if (predecessors == 0) make_ready(first_of(rest));
    }
    if ((awaited_ & only(index)) != 0) team_.announce();
  }

  static void run_oldest(Work& work, Team& team) {
    TaskSet& tasks = static_cast<TaskSet&>(work);
    const size_t index = tasks.take_oldest();
    Slot& slot = tasks.slots_[index];
    team.unlock();
    run_task(*tasks.owner, slot.body, slot.closure());
    if (slot.is_large()) give_block(slot.large_closure, slot.closure_size);
    team.lock();
    tasks.complete(index);
  }

  Team& team_;
  SlotSet unfinished_ = 0;
  SlotSet ready_ = 0;
  SlotSet awaited_ = 0;

  // Only the frame's own thread uses these, and a free slot, so it fills one without the lock.
  alignas(cache_line) SlotSet known_free_ = all_slots;
  uint64_t serial_ = 0;

  std::array<Slot, slot_count> slots_;
};

void finish_tasks(weft_frame& frame) {
  frame.tasks->finish_all();
  give_block(frame.tasks, sizeof(TaskSet));
  frame.tasks = nullptr;
}

}  // namespace weft::runtime

int32_t weft_rt_spawn(weft_frame* frame, weft_task_body body, const void* closure, int64_t closure_size,
                      const weft_token* after, int32_t after_count, weft_token* token) {
  *token = 0;
  if (const int32_t status = weft_rt_poll(frame); status != WEFT_OK) return status;
  if (weft::runtime::TaskSet* tasks = weft::runtime::TaskSet::of(*frame)) {
    *token = tasks->spawn(body, {static_cast<const std::byte*>(closure), static_cast<size_t>(closure_size)},
                          {after, static_cast<size_t>(after_count)});
  }
  if (*token == 0) {
    for (int32_t i = 0; i < after_count; ++i) weft_rt_await(frame, after[i]);
    weft::runtime::run_task(*frame, body, closure);
  }
  return weft::runtime::status_of(*frame);
}

int32_t weft_rt_await(weft_frame* frame, weft_token token) {
  if (token != 0 && frame->tasks != nullptr) frame->tasks->await(token);
  return weft_rt_poll(frame);
}
