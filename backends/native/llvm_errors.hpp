// LLVM ends the process on a fatal error. Inside a CatchFatalErrors, it throws instead.
#pragma once

#include <llvm/Support/Error.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace llvm {
class LLVMContext;
}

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

template <class T>
T value_of(llvm::Expected<T> result) {
  if (!result) throw std::runtime_error(llvm::toString(result.takeError()));
  return std::move(*result);
}

/// Has the context's first error written to `complaint`, where LLVM would print it and exit.
void note_errors_in(std::string& complaint, llvm::LLVMContext& context);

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
