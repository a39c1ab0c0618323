// Values as text, for messages.
#pragma once

#include <weft/ir/scalar.hpp>

#include <cinttypes>
#include <cstdio>
#include <span>
#include <string>

namespace weft::ir {

inline std::string format_value(Type type, uint64_t bits) {
  if (type == Type::boolean) return bits != 0 ? "true" : "false";
  if (is_signed(type)) return std::to_string(static_cast<int64_t>(bits));
  if (is_unsigned(type)) return std::to_string(bits);
  std::array<char, 32> text{};
  const int length = type == Type::pointer
                         ? std::snprintf(text.data(), text.size(), "0x%" PRIx64, bits)
                         : std::snprintf(text.data(), text.size(), type == Type::f64 ? "%.17g" : "%.9g",
                                         scalar::to_double(type, bits));
  return {text.data(), static_cast<size_t>(length)};
}

/// Text that stands for itself in the message of a `require` or a `print`.
inline std::string escape_braces(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  return escaped;
}

/// Fills in the message of a `require` or a `print`.
inline std::string format_message(std::string_view message, std::span<const Type> types,
                                  std::span<const uint64_t> details) {
  std::string text;
  size_t next = 0;
  for (size_t i = 0; i < message.size(); ++i) {
    const std::string_view pair = message.substr(i, 2);
    if (pair == "{}" && next < details.size()) {
      text += format_value(types[next], details[next]);
      ++next;
    } else {
      text += message[i];
    }
    if (pair == "{}" || pair == "{{" || pair == "}}") ++i;
  }
  return text;
}

}  // namespace weft::ir
