// The arguments of a call, described at run time.
#pragma once

#include <weft/buffer.hpp>

#include <vector>

namespace weft::detail {

enum class Role : uint8_t { scalar, input, output };

struct ArgumentType {
  Role role = Role::scalar;
  ir::Type type = ir::Type::i32;
  int rank = 0;
  bool operator==(const ArgumentType&) const = default;
};

struct Parameter {
  std::string name;
  Role role = Role::scalar;
  ir::Type type = ir::Type::i32;
  int rank = 0;

  ArgumentType argument_type() const { return {role, type, rank}; }
};

template <class A>
inline constexpr ArgumentType argument_type_of{Role::scalar, type_of<A>, 0};
template <class T, int N>
inline constexpr ArgumentType argument_type_of<Buffer<T, N>>{std::is_const_v<T> ? Role::input : Role::output,
                                                             type_of<T>, N};

template <class S>
struct Signature;

template <class... A>
struct Signature<void(A...)> {
  static_assert(((argument_type_of<A>.type != ir::Type{}) && ...),
                "weft: a signature lists scalars and Buffers, by value");
  static constexpr std::array<ArgumentType, sizeof...(A)> types{argument_type_of<A>...};
};

/// "f32", "Buffer<const u8, 2>"
inline std::string describe(const ArgumentType& argument) {
  std::string text = argument.role == Role::scalar ? "" : argument.role == Role::input ? "Buffer<const " : "Buffer<";
  text += ir::name_of(argument.type);
  return argument.role == Role::scalar ? text : text + ", " + std::to_string(argument.rank) + ">";
}

/// "(Buffer<const u8, 2> src, f32 gain)"
inline std::string describe(std::span<const Parameter> parameters) {
  std::string text = "(";
  for (const Parameter& parameter : parameters) {
    text.append(text.size() == 1 ? "" : ", ")
        .append(describe(parameter.argument_type()))
        .append(" ")
        .append(parameter.name);
  }
  return text + ")";
}

}  // namespace weft::detail
