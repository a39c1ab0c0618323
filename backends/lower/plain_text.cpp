#include "lower/plain_text.hpp"

#include <array>
#include <bit>

namespace weft::ir::loop {
namespace {

bool is_printable(char32_t c) {
  const bool is_control = c < 0x20 || (c >= 0x7F && c < 0xA0);
  const bool is_character = (c < 0xD800 || c > 0xDFFF) && (c & 0xFFFE) != 0xFFFE && c <= 0x10FFFF;
  const bool moves_other_text = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return !is_control && is_character && !moves_other_text;
}

/// The bytes of the printable character that `text` starts with, or 0.
size_t printable_length(std::string_view text) {
  constexpr std::array<char32_t, 5> least_of_length{0, 0, 0x80, 0x800, 0x10000};
  const auto first = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length == 0) return is_printable(first) ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t character = first & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    character = character << 6 | (next & 0x3F);
  }
  return character >= least_of_length[length] && is_printable(character) ? length : 0;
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
