// Turning every failure inside the compiler into an Error that names the pass.
#pragma once

#include <weft/runtime.h>
#include <weft/error.hpp>

#include <functional>
#include <string_view>

namespace weft::ir {

/// A bug in Weft, which has been put down to a pass.
class WEFT_API PassFault : public Error {
 public:
  PassFault(std::string_view pass, std::string_view cause);

  std::string pass;
};

/// Call it in a catch block. An Error about the user's program goes on as it is.
[[noreturn]] void rethrow_from_pass(std::string_view pass);

void run_pass(std::string_view pass, const std::function<void()>& work);

}  // namespace weft::ir
