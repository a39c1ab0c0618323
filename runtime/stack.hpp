// A generated function keeps up to 256 KiB on the stack, and its thread may have less: musl gives 128 KiB, and a fiber
// less still. So wherever the runtime enters generated code it looks, and moves to a stack of its own if it must.
#pragma once

#include "runtime/call.hpp"

namespace weft::runtime {

/// Whether the stack that this thread is on has room for a generated function, and for the externs that it calls.
bool has_stack_room();

/// If there is no memory for a stack, it does not run the work, and returns false.
bool try_on_spare_stack(void (*work)(const void* argument), const void* argument);

/// The same, but it fails the call.
void run_on_spare_stack(Call& call, void (*work)(const void* argument), const void* argument);

/// Frees the idle ones.
void release_spare_stacks();

template <class Work>
void with_stack_room(Call& call, const Work& work) {
  if (has_stack_room()) [[likely]] {
    work();
  } else {
    run_on_spare_stack(call, [](const void* erased) { (*static_cast<const Work*>(erased))(); }, &work);
  }
}

template <class Work>
bool try_with_stack_room(const Work& work) {
  if (!has_stack_room())
    return try_on_spare_stack([](const void* erased) { (*static_cast<const Work*>(erased))(); }, &work);
  work();
  return true;
}

}  // namespace weft::runtime
