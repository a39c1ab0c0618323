// The text of a script, and errors that point into it.
#pragma once

#include <weft/error.hpp>

#include <string>
#include <string_view>
#include <vector>
#include "loop/support/plain_text.hpp"

namespace weft::ir::script {

// Limits. docs/script.md states them.
inline constexpr size_t max_bytes = size_t{256} << 20;
inline constexpr size_t max_tokens = 8'000'000;
inline constexpr int max_nesting = 200;             // of brackets, prefix operators and conditional expressions
inline constexpr int max_block_depth = 1000;        // an elif counts as one
inline constexpr uint32_t max_operations = 10'000;  // in a row, as in a + b + c

class Source {
 public:
  /// Takes UTF-8, or UTF-16 with a byte-order mark, with any line ends.
  Source(std::string_view bytes, const std::string& name);

  /// UTF-8, in which every line ends with one '\n'.
  const std::string& text() const { return text_; }
  Location location(size_t offset) const;
  /// "name:line:column"
  std::string position(size_t offset) const;
  /// The offset of the first character on a line that is not blank.
  size_t start_of(uint32_t line) const;

  /// Throws an error that shows the line, with a caret under `offset`.
  [[noreturn]] void fail(size_t offset, const std::string& message, Errc code = Errc::syntax) const;

 private:
  const char* name_;
  std::string text_;
  std::vector<size_t> line_starts_;
};

using loop::in_quotes;

/// Appends a character in UTF-8.
void append_utf8(std::string& text, uint32_t code);

}  // namespace weft::ir::script
