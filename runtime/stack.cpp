#include "runtime/stack.hpp"

#include "runtime/failure.hpp"
#include "runtime/stack_switch.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <array>
#include <utility>

namespace weft::runtime {
namespace {

constexpr size_t room_bytes = size_t{768} << 10;
constexpr size_t spare_bytes = size_t{8} << 20;

struct Bounds {
  uintptr_t low = 0, high = 0;
};

/// Of the thread's own stack, or of the spare one that it is on. `high` is 0 until it is first needed.
constinit thread_local Bounds stack_in_use;

constinit std::array<std::atomic<char*>, 32> idle_stacks{};

[[gnu::noinline]] Bounds own_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {1, 1};
  void* low = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &low, &bytes);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(low), reinterpret_cast<uintptr_t>(low) + bytes};
}

char* take_stack() {
  for (std::atomic<char*>& slot : idle_stacks) {
    if (slot.load(std::memory_order_relaxed) == nullptr) continue;
    if (char* stack = slot.exchange(nullptr, std::memory_order_acquire)) return stack;
  }
  return map_stack(spare_bytes);
}

void give_stack(char* stack) {
  for (std::atomic<char*>& slot : idle_stacks) {
    char* none = nullptr;
    if (slot.compare_exchange_strong(none, stack, std::memory_order_release, std::memory_order_relaxed)) return;
  }
  munmap(stack, spare_bytes);
}

}  // namespace

/// A place outside the known stack is on a fiber's, whose size there is no way to learn.
bool has_stack_room() {
  Bounds& bounds = stack_in_use;
  if (bounds.high == 0) bounds = own_stack();
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  return here > bounds.low + room_bytes && here < bounds.high;
}

bool try_on_spare_stack(void (*work)(const void*), const void* argument) {
  char* const stack = take_stack();
  if (stack == nullptr) return false;
  const auto low = reinterpret_cast<uintptr_t>(stack);
  const Bounds home = std::exchange(stack_in_use, {low + stack_guard_bytes, low + spare_bytes});
  run_on_stack(stack, spare_bytes, work, argument);
  stack_in_use = home;
  give_stack(stack);
  return true;
}

void run_on_spare_stack(Call& call, void (*work)(const void*), const void* argument) {
  if (try_on_spare_stack(work, argument)) return;
  fail(call, WEFT_OUT_OF_MEMORY,
       Text(*call.pipeline).add("this thread's stack is too small, and there is no memory for another"));
}

void release_spare_stacks() {
  for (std::atomic<char*>& slot : idle_stacks) {
    if (char* stack = slot.exchange(nullptr, std::memory_order_acquire)) munmap(stack, spare_bytes);
  }
}

}  // namespace weft::runtime
