// The types and the small functions at the top of a source file. It gets only those that it uses.
#pragma once

#include "portable/text.hpp"

#include <set>

namespace weft::ir::portable {

/// Each helper is plain C, or C with vector extensions. Those extensions cannot say a minimum, an fma or a masked
/// access, so a helper may also have an x86 instruction, which it uses where the compiler's flags allow.
class Helpers {
 public:
  explicit Helpers(const Target& target) : target_(target) {}

  std::string type(const Shape& shape);
  /// The same vector, at any address.
  std::string unaligned_type(const Shape& shape) { return "any_" + type(shape); }

  /// The helper of that name in helpers.cpp, for one shape.
  std::string use(std::string_view stem, const Shape& shape);
  /// Whether the target has one instruction for an operation that would take several steps.
  bool has_instruction(Op op, const Shape& shape) const;

  std::string reinterpretation(Type from, Type to);
  /// Of a scalar float to an integer.
  std::string saturation(Type from, Type to);
  /// From the first lanes of a vector, to a wider type.
  std::string widening(Type from, const Shape& to);
  /// To a vector of as many lanes, or of 16 bytes if that is more. One of the two is a float, and `to` is no wider.
  std::string conversion(const Shape& from, Type to);

  /// Adds any text once, and tells whether it was new.
  bool define(const std::string& key, const std::function<std::string()>& text);

  const std::string& text() const { return text_; }

 private:
  /// See `expand` for what a `$` stands for.
  struct Recipe {
    std::string result, parameters, body, x86 = {};
  };

  std::string function(const std::string& name, const Shape& shape, const std::function<Recipe()>& recipe);
  std::string expand(std::string_view pattern, const Shape& shape);
  std::string from_c_library(std::string_view stem, Type type);
  Recipe for_scalars(std::string_view stem, Type type);
  Recipe arithmetic(std::string_view stem, const Shape& shape);
  Recipe access(std::string_view stem, const Shape& shape);
  std::string x86_instruction(std::string_view stem, Type type) const;

  Target target_;
  std::set<std::string> defined_;
  std::string text_;
};

/// No vector is shorter. Lanes that are left over repeat a lane, or hold any value of their type.
inline constexpr int least_vector_bytes = 16;

/// The lines that define WEFT_X86, on which the instructions depend. Empty for a target that has none of them.
std::string x86_test(const Target& target);

}  // namespace weft::ir::portable
