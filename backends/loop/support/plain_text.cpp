#include "loop/support/plain_text.hpp"

#include "loop/ir/spelling.hpp"

namespace weft::ir::loop {
namespace {

bool is_printable(char32_t c) {
  const bool is_control = c < 0x20 || (c >= 0x7F && c < 0xA0);
  const bool is_character = (c & 0xFFFE) != 0xFFFE;
  const bool moves_other_text = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return !is_control && is_character && !moves_other_text;
}

/// The bytes of the printable character that `text` starts with, or 0.
size_t printable_length(std::string_view text) {
  const size_t length = utf8_length(text);
  if (length == 0) return 0;
  char32_t character = static_cast<unsigned char>(text[0]) & (length == 1 ? 0x7FU : 0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) character = character << 6 | (next & 0x3F);
  return is_printable(character) ? length : 0;
}

}  // namespace

std::string plain_text(std::string_view label) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  while (!label.empty()) {
    const size_t length = printable_length(label);
    const auto first = static_cast<unsigned char>(label[0]);
    text += length > 0 ? std::string(label.substr(0, length))
                       : std::string{'\\', 'x', digits[first >> 4], digits[first & 15]};
    label.remove_prefix(length > 0 ? length : 1);
  }
  return text;
}

}  // namespace weft::ir::loop
