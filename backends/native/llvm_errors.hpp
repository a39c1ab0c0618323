// LLVM ends the process on a fatal error. Inside a CatchFatalErrors, it throws instead.
#pragma once

#include <memory>

namespace weft::ir::native {

class CatchFatalErrors {
 public:
  CatchFatalErrors();
  CatchFatalErrors(const CatchFatalErrors&) = delete;
  CatchFatalErrors& operator=(const CatchFatalErrors&) = delete;
  ~CatchFatalErrors();
};

/// Whether this thread is leaving a fatal error. LLVM cleans nothing up on the way, so its objects are then unsound.
bool met_fatal_error();

/// Leaks an object that a fatal error may have left half changed, since its destructor could crash.
struct DeleteIfSound {
  template <class T>
  void operator()(T* object) const {
    if (!met_fatal_error()) delete object;
  }
};
template <class T>
using Fragile = std::unique_ptr<T, DeleteIfSound>;

}  // namespace weft::ir::native
