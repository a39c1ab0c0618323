#include "loop/support/guard.hpp"

#include <new>

namespace weft::ir {

PassFault::PassFault(std::string_view pass, std::string_view cause)
    : Error(Errc::internal, "a bug in Weft, in the pass \"" + std::string(pass) + "\": " + std::string(cause) +
                                "\nPlease report it, with the files that WEFT_DUMP_DIR writes."),
      pass(pass) {}

void rethrow_from_pass(std::string_view pass) {
  try {
    throw;
  } catch (const PassFault&) {
    throw;
  } catch (const Error& error) {
    if (error.code() != Errc::internal) throw;
    throw PassFault(pass, error.what());
  } catch (const std::bad_alloc&) {
    throw Error(Errc::out_of_memory, "the compiler ran out of memory in the pass \"" + std::string(pass) + "\"");
  } catch (const std::exception& error) {
    throw PassFault(pass, error.what());
  }
}

void run_pass(std::string_view pass, const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    rethrow_from_pass(pass);
  }
}

}  // namespace weft::ir
