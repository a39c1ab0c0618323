// The one exception type that Weft throws, and the kinds of failure it tells apart.
#pragma once

#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>

namespace weft {

/// Kinds of failure. The numbers are part of the C ABI: the list only grows.
enum class Errc : int {
  unbound_input = 1,
  bad_definition,
  bad_schedule,
  out_of_bounds,
  bad_argument,
  requirement_failed,
  extern_failed,
  out_of_memory,
  cancelled,
  syntax,
  limit,
  device,
  unsupported,
  internal,
};

class Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Errc code() const noexcept { return code_; }

 private:
  Errc code_;
};

namespace ir {

/// A place in the user's source. `file` has static storage duration.
struct Location {
  const char* file = nullptr;
  uint32_t line = 0;

  Location() = default;
  constexpr Location(const char* file, uint32_t line) : file(file), line(line) {}
  Location(const std::source_location& where) : file(where.file_name()), line(where.line()) {}

  /// As a default argument, the place of the call.
  static constexpr Location current(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE()) {
    return {file, line};
  }

  bool known() const { return file != nullptr; }
  [[gnu::cold]] std::string text() const {
    return known() ? std::string(file) + ":" + std::to_string(line) : std::string();
  }
};

#if __cpp_exceptions
/// Throws an Error whose message starts with the user's file and line, where those are known.
[[noreturn, gnu::cold]] inline void fail(Errc code, const Location& where, const std::string& message) {
  throw Error(code, where.known() ? where.text() + ": " + message : message);
}
#endif

}  // namespace ir
}  // namespace weft
