// Running a function on another stack, without leaving the thread. The compiler uses this too.
#pragma once

#include <cstddef>

namespace weft::runtime {

inline constexpr size_t stack_guard_bytes = size_t{64} << 10;  // a whole page on every machine

/// Its lowest bytes are a guard. Null if there is no memory. `munmap` frees it.
char* map_stack(size_t bytes);

/// `work` must not throw.
void run_on_stack(char* stack, size_t bytes, void (*work)(const void* argument), const void* argument);

}  // namespace weft::runtime
