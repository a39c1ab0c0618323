#pragma once

#include "checks.hpp"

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

using weft::test::check_contains;
using weft::test::check_error;
