// Gives each integer operation on vectors the narrowest lanes that hold its result, where that saves work.
#pragma once

#include "loop/plan/options.hpp"
#include "loop/vector/indices.hpp"

#include <array>

namespace weft::ir::loop {

/// Scalars, loads and effects are left as they are, and so is everything inside them.
class Narrower {
 public:
  Narrower(StructuralFacts& facts, Indices& indices, const Target& target)
      : facts_(facts), indices_(indices), target_(target) {}

  /// An expression of the same type and value.
  Expr operator()(const Expr& e);

 private:
  enum class Kind : uint8_t {
    opaque,   // computed in its own type
    modular,  // the low bits of the result depend only on the low bits of the operands
    exact,    // gives the same value in any type that holds the operands and the result
  };

  Kind kind_of(const Expr& e);
  /// An expression equal to `cast(type, e)`.
  Expr as(const Expr& e, Type type);
  Expr derive(const Expr& e, Type type);
  Expr in_type(const Expr& e, Type type);
  Expr simpler(const Expr& e);
  Expr saturating_form(const Expr& e);
  Expr rebuilt(const Expr& e);
  Expr comparison(const Expr& e);
  /// The narrowest lanes in which the low bits of `e` come without truncating any data. 0 if it reads no data.
  int data_bits(const Expr& e);
  IntegerRange operand_hull(const Expr& e);

  StructuralFacts& facts_;
  Indices& indices_;
  Target target_;
  std::array<ExprMap<Expr>, static_cast<size_t>(Type::index) + 1> converted_;
  ExprMap<int> data_bits_;
};

}  // namespace weft::ir::loop
