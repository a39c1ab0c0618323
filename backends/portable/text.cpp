#include "portable/text.hpp"

#include <algorithm>
#include <charconv>

namespace weft::ir::portable {
namespace {

// What the source declares, or takes from its headers, beyond what `is_free_identifier` knows.
constexpr std::string_view own_names =
    " frame arguments closure captured first_step last_step memcpy memset sqrt sqrtf floor floorf ceil ceilf trunc"
    " truncf nearbyint nearbyintf fma fmaf fabs fabsf ptrdiff_t max_align_t kill_dependency ";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

template <class Float>
std::string shortest(Float value) {
  std::array<char, 32> digits{};
  const std::string text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

Type held_as(Type type) {
  if (is_half(type)) return Type::u16;
  if (type == Type::pointer) return Type::u64;
  return type == Type::index ? Type::i64 : type;
}

std::string Shape::suffix() const {
  return std::string(name_of(type)) + (lanes > 1 ? "x" + std::to_string(lanes) : "");
}

std::string joined(const Texts& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i == 0 ? "" : separator).append(parts[i]);
  return text;
}

std::string filled(std::string_view pattern, const std::function<std::string(char)>& meaning) {
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i)
    text += pattern[i] == '$' ? meaning(pattern[++i]) : std::string{pattern[i]};
  return text;
}

std::string literal(Type type, uint64_t bits) {
  if (type == Type::boolean) return bits != 0 ? "true" : "false";
  if (type == Type::f32) return shortest(detail::value_of_bits<float>(bits)) + "f";
  if (type == Type::f64) return shortest(detail::value_of_bits<double>(bits));
  const scalar::Wide value = scalar::to_wide(type, scalar::wrap(type, bits));
  if (bits_of(type) < 32) return std::to_string(static_cast<int>(value));
  if (value < 0 && value == scalar::lowest(type)) return "INT" + std::to_string(bits_of(type)) + "_MIN";
  const std::string width = bits_of(type) == 64 ? "LL" : "";
  return is_signed(type) ? std::to_string(static_cast<int64_t>(value)) + width
                         : std::to_string(static_cast<uint64_t>(value)) + "U" + width;
}

std::string bare(const std::string& text) {
  constexpr size_t most_digits = 9;
  const size_t end = text.find_first_not_of("-0123456789");
  const bool is_small = end > 0 && end <= most_digits && text.find_first_not_of("UL", end) == std::string::npos;
  return is_small ? text.substr(0, end) : text;
}

std::string quoted(std::string_view bytes) {
  constexpr size_t longest_line = 100;
  std::string text = "\"";
  size_t line_start = 0;
  for (const char c : bytes) {
    if (text.size() - line_start > longest_line) line_start = (text += "\"\n    \"").size();
    // A question mark could start a trigraph.
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    const auto digit = [&](int shift) {
      return static_cast<char>('0' + ((static_cast<unsigned char>(c) >> shift) & 7));
    };
    text += is_plain ? std::string{c} : std::string{'\\', digit(6), digit(3), digit(0)};
  }
  return text + "\"";
}

std::string identifier(std::string_view label) {
  constexpr size_t longest = 40;
  std::string name;
  // What is all capitals may be a macro.
  const bool keeps_case = label.size() <= 2 || std::ranges::any_of(label.substr(0, longest), is_lower);
  for (const char c : label.substr(0, longest)) {
    if (is_lower(c) || is_digit(c) || is_upper(c)) {
      name += is_upper(c) && !keeps_case ? static_cast<char>(c - 'A' + 'a') : c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  while (name.ends_with('_')) name.pop_back();
  // The listing may add a number to it.
  if (!is_free_identifier(name + "_2") || name.starts_with("atomic_") || name.starts_with("memory_order"))
    name.insert(0, "v");
  const bool is_taken = !is_free_identifier(name) || own_names.find(" " + name + " ") != std::string_view::npos;
  return is_taken || is_helper_name(name) ? name + "_" : name;
}

bool is_from_headers(std::string_view name) {
  const bool is_limit = std::ranges::none_of(name, is_lower) && (name.ends_with("_MAX") || name.ends_with("_MIN"));
  return is_limit || name.starts_with("atomic_") || name.starts_with("ATOMIC_") || name.starts_with("memory_order") ||
         name == "kill_dependency" || name == "ptrdiff_t" || name == "max_align_t";
}

bool is_helper_name(std::string_view name) {
  const std::string_view last = name.substr(name.rfind('_') + 1);
  return last.size() > 1 && std::string_view("iuf").find(last[0]) != std::string_view::npos &&
         std::ranges::any_of(std::array{"8", "16", "32", "64"},
                             [&](std::string_view bits) { return last.substr(1, last.find('x') - 1) == bits; });
}

}  // namespace weft::ir::portable
