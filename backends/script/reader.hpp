// What every part of the translation from syntax to the loop IR shares: names in scope, and the plain values that
// settings are written with.
#pragma once

#include <weft/ir/scalar.hpp>

#include <weft/loop/stmt.hpp>
#include "loop/ir/spelling.hpp"
#include "script/syntax.hpp"

#include <unordered_set>

namespace weft::ir::script {

/// What a name stands for.
struct Symbol {
  enum class Kind : uint8_t { value, argument, counter, alias, local, array, chain, function };
  Kind kind = Kind::value;
  loop::Expr value = {};          // of a local: its load
  loop::StoragePtr storage = {};  // of an array, or a local, which is a name that is assigned again
  loop::ChainPtr chain = {};
  loop::ForeignPtr function = {};
  size_t statement = 0;  // of an alias: the statement that follows it
  int concurrency = 0;   // of a local: how many loops around it run their iterations at once
};

/// The arguments of a call of a built-in name.
struct Arguments {
  std::span<const Syntax> positional;
  std::span<const Syntax> keywords;

  const Syntax& operator[](size_t i) const { return positional[i]; }
  size_t size() const { return positional.size(); }
  /// Null if it is not given.
  const Syntax* keyword(std::string_view name) const;
};

inline constexpr size_t any_number = SIZE_MAX;

/// How a built-in name is called.
struct Usage {
  std::string_view text;
  size_t least = 0, most = 0;
  std::array<std::string_view, 4> keywords = {};
};

class Reader {
 public:
  explicit Reader(const Source& source) : source_(source) {}

  const Source& source() const { return source_; }
  [[noreturn]] void fail(const Syntax& at, const std::string& message) const { source_.fail(at.offset, message); }

  void bind(const Syntax& name, Symbol symbol);
  /// Changes what a name stands for, but not how long it lasts.
  void rebind(std::string_view name, Symbol symbol) { symbols_.at(name) = std::move(symbol); }
  /// Null if the name is not in scope.
  const Symbol* find(std::string_view name) const;
  const Symbol& resolve(const Syntax& name) const;
  /// `wanted` describes the kind, for the error.
  const Symbol& resolve(const Syntax& name, Symbol::Kind kind, const char* wanted) const;
  void remove(std::string_view name);
  size_t scope_mark() const { return bound_.size(); }
  void end_scope(size_t mark);

  Arguments arguments(const Syntax& call, const Usage& usage) const;
  /// The parts of a list or a tuple.
  std::span<const Syntax> items(const Syntax& list, const char* wanted) const;
  Type type(const Syntax& name) const;
  std::string string(const Syntax& literal) const;
  bool flag(const Syntax* literal, bool otherwise) const;
  int64_t integer(const Syntax& literal, int64_t least = INT32_MIN, int64_t most = INT32_MAX) const;
  /// The exact value of a fixed expression of integers.
  scalar::Wide whole_number(const Syntax& e) const;
  /// The bits of a number, of a fixed expression of integers, or of True or False, as a constant of `type`.
  uint64_t bits(const Syntax& literal, Type type) const;

 private:
  [[noreturn]] void unknown(const Syntax& name) const;
  uint64_t magnitude(const Syntax& number) const;
  uint64_t float_bits(const Syntax& literal, Type type) const;
  template <class Float>
  Float real(const Syntax& number, Type type) const;

  const Source& source_;
  std::unordered_map<std::string_view, Symbol> symbols_;
  std::vector<std::string_view> bound_;
  std::unordered_set<std::string_view> ended_;
};

using loop::type_name;

}  // namespace weft::ir::script
