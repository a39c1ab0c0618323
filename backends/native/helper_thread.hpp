// Threads that help one compilation, and end before it does.
#pragma once

#include "loop/support/large_stack.hpp"
#include "native/llvm_errors.hpp"
#include "runtime/signals.hpp"

#include <thread>

namespace weft::ir::native {

/// The compilation must not depend on the work: the system may refuse the thread, and what the work throws is dropped.
inline std::jthread start_helper(const std::function<void()>& work) {
  const auto guarded = [work] {
    try {
      detail::on_large_stack([&] {
        const CatchFatalErrors catching;
        work();
      });
    } catch (const std::exception&) {
      return;
    }
  };
  const runtime::WithoutProgramSignals inherited;
  try {
    return std::jthread(guarded);
  } catch (const std::system_error&) {
    return {};
  }
}

}  // namespace weft::ir::native
