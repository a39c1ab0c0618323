#include "native/llvm_errors.hpp"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/Support/ErrorHandling.h>

#include <cstdio>
#include <mutex>
#include <new>
#include <stdexcept>

namespace weft::ir::native {
namespace {

thread_local bool is_catching = false;
thread_local bool has_failed = false;

/// The handlers belong to the process. Where Weft shares its LLVM, another user's error stays as fatal as it was.
void leave_to_llvm(const char* reason) { std::fprintf(stderr, "LLVM ERROR: %s\n", reason); }

void on_fatal_error(void* /*unused*/, const char* reason, bool /*wants_crash_report*/) {
  if (!is_catching) return leave_to_llvm(reason);
  has_failed = true;
  throw std::runtime_error(std::string("LLVM gave up: ") + reason);
}

void on_bad_alloc(void* /*unused*/, const char* /*reason*/, bool /*wants_crash_report*/) {
  has_failed = is_catching;
  throw std::bad_alloc();
}

}  // namespace

CatchFatalErrors::CatchFatalErrors() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    llvm::install_fatal_error_handler(on_fatal_error);
    llvm::install_bad_alloc_error_handler(on_bad_alloc);
  });
  is_catching = true;
}

CatchFatalErrors::~CatchFatalErrors() { is_catching = has_failed = false; }

void note_errors_in(std::string& complaint, llvm::LLVMContext& context) {
  const auto note = [](const llvm::DiagnosticInfo* diagnostic, void* text) {
    llvm::raw_string_ostream stream(*static_cast<std::string*>(text));
    llvm::DiagnosticPrinterRawOStream printer(stream);
    if (diagnostic->getSeverity() == llvm::DS_Error && stream.str().empty()) diagnostic->print(printer);
  };
  context.setDiagnosticHandlerCallBack(note, &complaint);
}

bool met_fatal_error() { return has_failed; }

}  // namespace weft::ir::native
