// Checks on text and on errors, for every test.
#pragma once

#include <weft/error.hpp>

#include <doctest/doctest.h>

#include <functional>
#include <string>
#include <string_view>

namespace weft::test {

inline bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

inline void check_contains(const std::string& text, std::string_view part) {
  CHECK_MESSAGE(holds(text, part), "no \"", std::string(part), "\" in:\n", text);
}

/// `body` must throw an Error with this code, whose message has each word.
inline void check_error(Errc code, std::initializer_list<std::string_view> words, const std::function<void()>& body,
                        ir::Location where = ir::Location::current()) {
  INFO("at ", where.text());
  try {
    body();
    FAIL_CHECK("no error");
  } catch (const Error& error) {
    CHECK_MESSAGE(error.code() == code, std::string(error.what()));
    for (const std::string_view word : words) check_contains(error.what(), word);
  }
}

inline void check_error(Errc code, std::string_view words, const std::function<void()>& body,
                        ir::Location where = ir::Location::current()) {
  check_error(code, {words}, body, where);
}

}  // namespace weft::test
