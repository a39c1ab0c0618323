#include "loop/support/plain_text.hpp"

#include <array>
#include <bit>
#include <cstdint>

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

size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return 1;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((static_cast<unsigned char>(c) & 0xC0U) != 0x80) return 0;
    code = (code << 6) | (static_cast<unsigned char>(c) & 0x3FU);
  }
  constexpr std::array<uint32_t, 3> smallest{0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  return code >= smallest.at(length - 2) && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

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
