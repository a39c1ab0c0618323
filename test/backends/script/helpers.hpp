#pragma once

#include <weft/error.hpp>

#include <doctest/doctest.h>

#include <functional>
#include <string>

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

inline std::string repeated(const std::string& text, size_t times) {
  std::string result;
  for (size_t i = 0; i < times; ++i) result += text;
  return result;
}

/// A script whose body starts on line 3, in column 5.
inline std::string with_body(const std::string& body) {
  return "@pipeline(version=1)\ndef f(a: Input[i32, 1], b: Input[u8, 2], n: i32, g: f32, out: Output[i32, 1]):\n    " +
         replaced(body, "\n", "\n    ") + "\n";
}

inline void check_contains(const std::string& text, const std::string& part) {
  CHECK_MESSAGE(text.find(part) != std::string::npos, "no \"", part, "\" in:\n", text);
}

inline void check_error(weft::Errc code, const std::string& part, const std::function<void()>& action) {
  try {
    action();
    FAIL_CHECK("no error; expected: ", part);
  } catch (const weft::Error& error) {
    CHECK_MESSAGE(error.code() == code, std::string(error.what()));
    check_contains(error.what(), part);
  }
}
