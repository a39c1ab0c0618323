// Emits the values of expressions, scalar or vector, for the host and for kernels. It knows nothing of storage or of
// the runtime.
#pragma once

#include "loop/vector/narrow.hpp"
#include "mlir/builder/builder.hpp"
#include "mlir/options.hpp"

#include <functional>
#include <unordered_set>

namespace weft::ir::emit {

class Expressions {
 public:
  /// Gives the value of a load, a buffer's field or an effect.
  using Environment = std::function<Value(const Expr&)>;

  Expressions(Builder& builder, StructuralFacts& facts, Indices& indices, const Target& target, Environment environment,
              const DeviceTraits* device = nullptr);

  /// A scalar, if all lanes turn out to be equal.
  Value operator()(const Expr& e);
  Value operator()(const Expr& e, int lanes) { return builder_.broadcast((*this)(e), lanes); }
  Sum sum(const Linear& linear);

  // In dot_products.cpp.
  /// A vector whose lanes add up to the active ones of `e`. It has fewer, where an instruction adds neighbours.
  Value partly_summed(const Expr& e, int lanes, Value mask);
  int lanes_when_partly_summed(const Expr& e, int lanes);

  /// In a kernel, it may also be the cast of a counter or an id.
  void bind(const Expr& variable, Value value) {
    (variable->op == Op::variable ? variables_ : lasting_)[variable] = value;
  }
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
  Value for_device(const Expr& e);
  Value choice_of_indices(const Expr& e);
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
  StructuralFacts& facts_;
  Target target_;
  Narrower narrower_;
  Environment environment_;
  const DeviceTraits* device_;        // null on the host
  bool is_in_approximation_ = false;  // while a kernel's expansion of an approximate operation is emitted
  ExprMap<Value> variables_;
  ExprMap<Value> lasting_;
  ExprMap<Value> of_statement_;
  ExprSet loaded_;  // by run_loads, in this statement
};

/// Whether it is a scalar choice that is worth a branch, as that of a boundary condition is.
bool spares_division(const Expr& e);

/// The instruction for an operation on two values of one type, if there is one.
std::optional<Binary> binary_instruction(Op op, Type type);

}  // namespace weft::ir::emit
