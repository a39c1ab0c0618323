#include "runtime/stack.hpp"

#include "runtime/failure.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <array>
#include <utility>

// Calls work(argument) with the stack pointer at `top`. The frame pointer leads a debugger back to the first stack.
extern "C" [[gnu::visibility("hidden")]] void weft_call_on_stack(const void* argument, void (*work)(const void*),
                                                                 void* top);
asm(R"(
  .pushsection .text
  .balign 16
  .globl weft_call_on_stack
  .hidden weft_call_on_stack
  .type weft_call_on_stack, %function
weft_call_on_stack:
  .cfi_startproc
)"
#if defined(__x86_64__)
    R"(
  pushq %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  movq %rsp, %rbp
  .cfi_def_cfa_register %rbp
  movq %rdx, %rsp
  callq *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
)"
#else
    R"(
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa sp, 0
  ret
)"
#endif
    R"(
  .cfi_endproc
  .size weft_call_on_stack, . - weft_call_on_stack
  .popsection
)");

// AddressSanitizer must be told of a change of stack, also when only the program that links this library has it.
extern "C" [[gnu::weak]] void __sanitizer_start_switch_fiber(void** kept, const void* bottom, size_t size);
extern "C" [[gnu::weak]] void __sanitizer_finish_switch_fiber(void* kept, const void** old_bottom, size_t* old_size);

namespace weft::runtime {
namespace {

constexpr size_t room_bytes = size_t{768} << 10;
constexpr size_t spare_bytes = size_t{8} << 20;
constexpr size_t guard_bytes = size_t{64} << 10;  // a whole page on every machine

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
  void* stack = mmap(nullptr, spare_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return nullptr;
  mprotect(stack, guard_bytes, PROT_NONE);
  return static_cast<char*>(stack);
}

void give_stack(char* stack) {
  for (std::atomic<char*>& slot : idle_stacks) {
    char* none = nullptr;
    if (slot.compare_exchange_strong(none, stack, std::memory_order_release, std::memory_order_relaxed)) return;
  }
  munmap(stack, spare_bytes);
}

struct Visit {
  void (*work)(const void*);
  const void* argument;
};

void visit_under_sanitizer(const void* erased) {
  const Visit visit = *static_cast<const Visit*>(erased);
  const void* home = nullptr;
  size_t home_bytes = 0;
  __sanitizer_finish_switch_fiber(nullptr, &home, &home_bytes);
  visit.work(visit.argument);
  __sanitizer_start_switch_fiber(nullptr, home, home_bytes);
}

void switch_to(char* stack, const Visit& visit) {
  if (__sanitizer_start_switch_fiber == nullptr)
    return weft_call_on_stack(visit.argument, visit.work, stack + spare_bytes);
  void* kept = nullptr;
  __sanitizer_start_switch_fiber(&kept, stack, spare_bytes);
  weft_call_on_stack(&visit, visit_under_sanitizer, stack + spare_bytes);
  __sanitizer_finish_switch_fiber(kept, nullptr, nullptr);
}

}  // namespace

/// A place outside the known stack is on a fiber's, whose size there is no way to learn.
bool has_stack_room() {
  Bounds& bounds = stack_in_use;
  if (bounds.high == 0) bounds = own_stack();
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  return here > bounds.low + room_bytes && here < bounds.high;
}

void run_on_spare_stack(Call& call, void (*work)(const void*), const void* argument) {
  char* const stack = take_stack();
  if (stack == nullptr) {
    fail(call, WEFT_OUT_OF_MEMORY,
         Text(*call.pipeline).add("this thread's stack is too small, and there is no memory for another"));
    return;
  }
  const auto low = reinterpret_cast<uintptr_t>(stack);
  const Bounds home = std::exchange(stack_in_use, {low + guard_bytes, low + spare_bytes});
  switch_to(stack, {work, argument});
  stack_in_use = home;
  give_stack(stack);
}

void release_spare_stacks() {
  for (std::atomic<char*>& slot : idle_stacks) {
    if (char* stack = slot.exchange(nullptr, std::memory_order_acquire)) munmap(stack, spare_bytes);
  }
}

}  // namespace weft::runtime
