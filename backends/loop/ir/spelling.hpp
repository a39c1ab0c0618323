// How Weft Script spells the loop IR, and which types it fills in. The printer and the parser both read these tables,
// so that the printer leaves out only what the parser puts back.
#pragma once

#include <weft/loop/stmt.hpp>

#include <string_view>

namespace weft::ir::loop {

/// Version 2 adds what the passes after "tidy" write.
inline constexpr int script_version = 2;

using Accepts = Operation::Accepts;

/// An operation that a script calls by its name, and whose operands all have one type, but for a shift amount.
const Operation* find_operation(std::string_view name);
bool accepts(Accepts accepted, Type type);
std::string_view describe(Accepts accepted);
Type result_type(Op op, Type operand);

/// The type that operands of two types are both converted to, if they mix.
std::optional<Type> common_type(Type a, Type b);

/// Whether a value converts by itself where another type is called for: in a subscript, a range or a store.
bool converts_implicitly(Type from, Type to);

/// A constant that an index is built from and that `type` cannot hold. Such an index needs a written cast.
std::optional<int64_t> constant_lost_in(Type type, const Expr& value);

/// The type of a literal that nothing else gives a type.
inline constexpr Type default_integer_type = Type::index;
inline constexpr Type default_float_type = Type::f32;
inline constexpr Type default_amount_type = Type::i32;

/// The max_extent of a loop that does not state one: `end - begin` where that is plainly a constant, else 0.
int64_t implied_max_extent(LoopKind kind, const Expr& begin, const Expr& end);

inline std::string type_name(Type type) { return std::string(name_of(type)); }
std::string_view name_of(LoopKind kind);
std::string_view name_of(Copy::Kind kind);
std::string_view name_of(Memory memory);
std::string_view name_of(Errc code);

/// The value in [first, last] that has this name.
template <class Enum>
std::optional<Enum> find_by_name(std::string_view name, Enum first, Enum last) {
  for (auto i = static_cast<int>(first); i <= static_cast<int>(last); ++i) {
    if (name_of(static_cast<Enum>(i)) == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}
inline std::optional<Type> find_type(std::string_view name) { return find_by_name(name, Type::boolean, Type::index); }

bool is_python_keyword(std::string_view name);
/// Whether calling this name means something in every script.
bool is_builtin(std::string_view name);
/// The built-in names that version 1 left free. An extern of such a name hides it.
bool may_name_extern(std::string_view name);

/// A string literal.
std::string quote(std::string_view text);

/// The literal that gives these bits when it takes this type. Pointers and all but one NaN have none.
std::optional<std::string> literal_of(Type type, uint64_t bits);

}  // namespace weft::ir::loop
