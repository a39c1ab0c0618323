// Emits the values of expressions, scalar or vector. It knows nothing of storage or of the runtime.
#pragma once

#include "loop/vector/narrow.hpp"
#include "mlir/builder/builder.hpp"

#include <functional>
#include <unordered_set>

namespace weft::ir::emit {

class Expressions {
 public:
  /// Gives the value of a load, a buffer's field, an effect, or an f64 function of the C math library.
  using Environment = std::function<Value(const Expr&)>;

  Expressions(Builder& builder, Facts& facts, Indices& indices, Machine machine, Environment environment);

  /// A scalar, if all lanes turn out to be equal.
  Value operator()(const Expr& e);
  Value operator()(const Expr& e, int lanes) { return builder_.broadcast((*this)(e), lanes); }
  Sum sum(const Linear& linear);

  void bind(const Expr& variable, Value value) { variables_[variable] = value; }
  /// A variable for a value, so that expressions can use it.
  Expr variable_for(Value value, Type type);

  /// Forgets what holds for one statement only.
  void start_statement();
  /// Runs the effects in `e`, which then do not depend on how much of it is needed.
  void run_effects(const Expr& e);
  void run_loads(const Expr& e);

 private:
  Value emit(const Expr& e);
  Value derive(const Expr& e);
  Value half_conversion(const Expr& e);
  Value math_function(const Expr& e);
  Value primitive(const Expr& e);
  Value reassociable(const Expr& e, ValueList operands);
  Value conversion(const Expr& e, Value a);

  // In fixed_point.cpp. The first three give null if they do not apply.
  Value packed(const Expr& e);
  Value paired_products(const Expr& e);
  Value rounding_multiply_high(const Expr& e);
  Value rounding_multiply_shift(const Expr& e);
  Value interleaved(const Expr& a, const Expr& b, int lanes);

  Builder& builder_;
  Facts& facts_;
  Machine machine_;
  Narrower narrower_;
  Environment environment_;
  ExprMap<Value> variables_;
  ExprMap<Value> lasting_;
  ExprMap<Value> of_statement_;
  loop::ExprSet loaded_;  // by run_loads, in this statement
};

/// The instruction for an operation on two values of one type, if there is one.
std::optional<Binary> binary_instruction(Op op, Type type);

}  // namespace weft::ir::emit
