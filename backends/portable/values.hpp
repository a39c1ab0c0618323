// Expressions as C values. Each is computed once in a scope, or once in a statement if it reads what may change.
#pragma once

#include "portable/primitives.hpp"

namespace weft::ir::portable {

class Values {
 public:
  /// Computes loads, the fields of arguments, and effects.
  using Environment = std::function<Value(const Expr&)>;

  Values(Listing& listing, Helpers& helpers, Vectors& vectors, Analysis& analysis, Environment environment)
      : listing_(listing),
        helpers_(helpers),
        vectors_(vectors),
        analysis_(analysis),
        primitives_(listing, helpers, vectors),
        environment_(std::move(environment)) {}

  /// It is a scalar if it turns out not to differ between lanes.
  Value operator()(const Expr& e) { return emit(analysis_.narrowed(e)); }
  /// Of a scalar, where something else gives a literal its type.
  std::string text(const Expr& e) { return bare((*this)(e).text()); }

  void bind(const Expr& variable, Value value) { variables_[variable] = std::move(value); }
  /// A variable for what is already computed.
  Expr variable_for(Value value, Type type);
  /// All the lanes of a vector, combined in any order.
  Expr reduced(Op op, const Expr& e);

  void start_statement() { of_statement_ = {}; }
  /// Effects happen in the order of the operands, and on both sides of a select.
  void run_effects(const Expr& e);

 private:
  struct Known {
    Value value;
    size_t scope = 0;
  };

  Value emit(const Expr& e);
  Value derive(const Expr& e);
  Value known_lanes(const Expr& e);
  Value primitive(const Expr& e);
  bool is_primitive_here(const Expr& e);
  Value math(const Expr& e);
  std::string math_function(const Expr& call, const Shape& shape, bool is_whole);
  void math_body(const Expr& call, const Shape& shape, bool is_whole);

  Listing& listing_;
  Helpers& helpers_;
  Vectors& vectors_;
  Analysis& analysis_;
  Primitives primitives_;
  Environment environment_;
  ExprMap<Value> variables_;
  ExprMap<Known> lasting_, of_statement_;
};

}  // namespace weft::ir::portable
