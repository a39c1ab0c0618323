#pragma once

#include <string>
#include <string_view>

namespace weft::ir::loop {

/// The length of the well-formed UTF-8 character that `text` starts with, or 0.
size_t utf8_length(std::string_view text);

/// A label as printable UTF-8 on one line. Each byte that is a control, or is not valid UTF-8, is spelled "\xNN".
std::string plain_text(std::string_view label);

/// 'name', cut short if it is very long.
inline std::string in_quotes(std::string_view name) {
  constexpr size_t longest = 80;
  return "'" + std::string(name.substr(0, longest)) + (name.size() > longest ? "...'" : "'");
}

}  // namespace weft::ir::loop
