// The state that the parts of the host emitter share, and the calls that generated code makes.
#pragma once

#include <weft/loop/conventions.hpp>

#include "mlir/expressions.hpp"

namespace weft::ir::emit {

/// The serial loop that is being emitted, if it holds no other. Else the counter is null.
struct InnermostLoop {
  Expr counter = {};
  Wide most_iterations = 0;
  int prefetches = 0;
};

struct HostKernel {
  HostKernel(mlir::MLIRContext& context, const EmitOptions& options, Expressions::Environment environment)
      : options(options),
        builder(context, options.kernel_name),
        values(builder, facts, indices, options.target, std::move(environment)) {}

  const EmitOptions& options;
  StructuralFacts facts;
  Indices indices{facts};
  Builder builder;
  Expressions values;
  /// The active lanes, of which there is at least one. Null if all are active.
  Value mask;
  /// Under a mask: it is known to hold for lane 0.
  bool first_lane_is_active = false;
  InnermostLoop innermost;
  /// Of the statement that is being emitted.
  Origin where;
  /// The first key of each memoized production so far. Its position is the site that the runtime knows it by.
  std::vector<StoragePtr> memo_sites;
};

/// Runs `body` for each active lane in turn. If `result` is not null, returns the vector of what it gives.
Value for_each_lane(HostKernel& kernel, int lanes, mlir::Type result, llvm::function_ref<Value(Value lane)> body);

/// Returns from the kernel or closure if a status is not 0.
void unwind_unless_zero(HostKernel& kernel, Value status);

/// Fails, with the details of the first active lane in which the condition does not hold.
void emit_check(HostKernel& kernel, const Expr& condition, const Message& message, std::span<const Expr> details);

/// One call of a C function. The arguments and the result are scalars as expressions give them, but a bool comes back
/// as a byte.
Value call_foreign(HostKernel& kernel, const ForeignFunction& function, ValueSpan arguments);

/// A require, a print or a call of an extern.
Value emit_call(HostKernel& kernel, const Expr& e);

}  // namespace weft::ir::emit
