// The words for an exception that a user's function throws into a call.
#pragma once

#include <exception>
#include <string>

namespace weft::detail {

/// Call it while that exception is being handled.
inline std::string describe_exception_from(const std::string& symbol) {
  const std::string start = "the extern function " + symbol + " threw ";
  try {
    throw;
  } catch (const std::exception& thrown) {
    return start + "an exception: " + thrown.what();
  } catch (const std::string& text) {
    return start + "a string: " + text;
  } catch (const char* text) {
    return start + "a string: " + (text != nullptr ? text : "");
  } catch (...) {
    return start + "something that is not a std::exception";
  }
}

}  // namespace weft::detail
