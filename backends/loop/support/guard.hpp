// Turning every failure inside the compiler into an Error that names the pass.
#pragma once

#include <weft/error.hpp>

#include <functional>
#include <string_view>

namespace weft::ir::cpu {

[[noreturn]] void fail_in_pass(std::string_view pass, std::string_view cause);

/// Call it in a catch block. An Error about the user's program goes on as it is.
[[noreturn]] void rethrow_from_pass(std::string_view pass);

void run_pass(std::string_view pass, const std::function<void()>& work);

}  // namespace weft::ir::cpu
