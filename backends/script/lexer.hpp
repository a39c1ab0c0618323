// Python's tokens.
#pragma once

#include "script/source.hpp"

namespace weft::ir::script {

struct Lexeme {
  enum class Kind : uint8_t { name, number, string, symbol, newline, indent, dedent, end };
  Kind kind = Kind::end;
  uint32_t offset = 0;
  std::string_view text;  // as written
};

/// The last one is `end`. The whole text may be indented, as a C++ raw string often is.
std::vector<Lexeme> tokenize(const Source& source);

/// What a string literal stands for. `\xNN` is one byte.
std::string string_value(const Source& source, const Lexeme& literal);

}  // namespace weft::ir::script
