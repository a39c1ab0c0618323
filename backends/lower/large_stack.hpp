#pragma once

#include <functional>

namespace weft::detail {

/// Runs `work` on a stack that holds a recursive walk of the deepest expression allowed, and passes on what it throws.
/// Every entry to the compiler goes through here, so that the size of the user's stack does not matter.
void on_large_stack(const std::function<void()>& work);

}  // namespace weft::detail
