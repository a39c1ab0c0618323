#include "runtime/stack_switch.hpp"

#include <sys/mman.h>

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

}  // namespace

char* map_stack(size_t bytes) {
  void* stack = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return nullptr;
  mprotect(stack, stack_guard_bytes, PROT_NONE);
  return static_cast<char*>(stack);
}

void run_on_stack(char* stack, size_t bytes, void (*work)(const void*), const void* argument) {
  if (__sanitizer_start_switch_fiber == nullptr) return weft_call_on_stack(argument, work, stack + bytes);
  const Visit visit{work, argument};
  void* kept = nullptr;
  __sanitizer_start_switch_fiber(&kept, stack, bytes);
  weft_call_on_stack(&visit, visit_under_sanitizer, stack + bytes);
  __sanitizer_finish_switch_fiber(kept, nullptr, nullptr);
}

}  // namespace weft::runtime
