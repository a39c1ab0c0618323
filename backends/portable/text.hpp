// How types, constants, labels and strings are spelled in C. A user's text reaches the source only through here.
#pragma once

#include <weft/loop.hpp>

#include <initializer_list>
#include <string>

namespace weft::ir::portable {

using namespace loop;
using Texts = std::vector<std::string>;

/// C has an index as an i64, a pointer as a u64, and a 16-bit float as its bits.
Type held_as(Type type);

/// The same, and a boolean is a byte.
inline Type stored_as(Type type) { return type == Type::boolean ? Type::u8 : held_as(type); }

inline Type signed_type(int bytes) { return integer_type(true, static_cast<size_t>(bytes)); }

/// The type of one C value: a scalar, or a vector that fits a register.
struct Shape {
  Type type = Type::i32;
  int lanes = 1;

  int bytes() const { return lanes * size_of(type); }
  /// As "f32" or "f32x8". It ends the name of each helper.
  std::string suffix() const;
};

std::string joined(const Texts& parts, std::string_view separator = ", ");
inline std::string call(const std::string& function, const Texts& arguments) {
  return function + "(" + joined(arguments) + ")";
}
inline std::string converted(const std::string& type, const std::string& value) { return "(" + type + ")" + value; }

/// A pointer to constants, which last to the end of the block. NULL if there are none.
inline std::string array_of(const std::string& type, const Texts& elements) {
  return elements.empty() ? "NULL" : "(const " + type + "[]){" + joined(elements) + "}";
}

/// Replaces each `$` and the letter after it.
std::string filled(std::string_view pattern, const std::function<std::string(char)>& meaning);

/// Of an integer, a boolean or a finite float. It has at least the type's width and sign.
std::string literal(Type type, uint64_t bits);
/// A small integer literal without its suffix, for where something else gives the type. Any other text as it is.
std::string bare(const std::string& text);

/// Any bytes, as a string literal.
std::string quoted(std::string_view bytes);

/// A name like the label that is no keyword, macro, type or helper.
std::string identifier(std::string_view label);

/// Whether the standard headers that the source includes may declare it.
bool is_from_headers(std::string_view name);

/// Whether the source may give a type or a helper this name.
bool is_helper_name(std::string_view name);

}  // namespace weft::ir::portable
