// How code for the JIT calls an extern. No exception can pass through generated code, so it goes by way of a function
// that catches them:
//
//   int32_t <guarded_call_symbol>(weft_frame* frame, const void* callee, uint64_t* words);
//
// `callee` is the address of the extern's callee symbol, whose meaning is the linker's. `words` holds the arguments, as
// the bits of constants, and gets the result in its first. A status other than 0 has been recorded as the call's
// failure.
#pragma once

#include <weft/ir/node.hpp>

namespace weft::ir::emit {

inline constexpr std::string_view guarded_call_symbol = "weft.call_guarded";
inline constexpr std::string_view callee_prefix = "weft.callee.";

/// It spells the signature too, since a pipeline and a script inside it may each give one to a symbol.
inline std::string callee_symbol(const ForeignFunction& function) {
  const auto letter = [](Type type) { return static_cast<char>('a' + static_cast<int>(type)); };
  std::string name = std::string(callee_prefix) + letter(function.result);
  for (const Type type : function.parameters) name += letter(type);
  return name + "." + function.symbol;
}

/// The symbol and the signature that a callee symbol spells.
inline ForeignFunction function_of_callee(std::string_view name) {
  name.remove_prefix(callee_prefix.size());
  const size_t dot = name.find('.');
  const auto type = [](char letter) { return static_cast<Type>(letter - 'a'); };
  ForeignFunction function{.symbol = std::string(name.substr(dot + 1)), .result = type(name[0])};
  for (const char letter : name.substr(1, dot - 1)) function.parameters.push_back(type(letter));
  return function;
}

}  // namespace weft::ir::emit
