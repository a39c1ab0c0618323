// The compiler recurses over expressions, so it runs on a stack of its own, which is sized to the job.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace weft::detail {

/// Runs `work` on such a stack, under the default floating-point state, and passes on what it throws. Every entry to
/// the compiler goes through here, so that neither the size of the user's stack nor the state of the thread matters.
///
/// If `work` turns out to need a larger stack, it is unwound and runs again. So it must not consume what it is given.
void on_large_stack(const std::function<void()>& work);

/// Says that the work will recurse so many levels deep. Off the compiler's stack it does nothing.
void need_stack_for(size_t depth);

/// No expression of the loop IR that exists now, on any thread, is deeper.
uint32_t deepest_live_expression();

}  // namespace weft::detail
