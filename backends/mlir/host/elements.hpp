// Loads, stores and updates of elements, in the order that the statements give.
#pragma once

#include "mlir/host/loads.hpp"
#include "mlir/host/partial_sums.hpp"
#include "mlir/host/stores.hpp"

namespace weft::ir::emit {

class Elements {
 public:
  Elements(HostKernel& kernel, Arrays& arrays)
      : kernel_(kernel), arrays_(arrays), loads_(kernel), stores_(kernel), partial_sums_(kernel) {}

  /// Looks ahead over statements that run one after the other, without a branch or a way to fail.
  void plan(std::span<const Stmt> statements);

  Value load(const Expr& e);
  void store(const Store& store);
  void accumulate(const Accumulate& update);
  void prefetch(const loop::Prefetch& prefetch);
  /// Emits a serial loop, during which some updates may stay in registers.
  void around_loop(const For& loop, llvm::function_ref<void()> emit_loop);
  /// Emits the stores that were held back. Call it before any other kind of statement, and at the end of a block.
  void flush() { stores_.flush(); }

 private:
  LaneAccess checked(const StoragePtr& storage, const std::vector<Expr>& indices, const char* verb);
  void fetch_ahead(const LaneAccess& access);
  Value from_memory(Value value, Type type);
  Value to_memory(Value value, Type type);
  Value combined(Op op, Type type, Value old, Value value);
  void accumulate_all(const Accumulate& update, const LaneAccess& access, Value value);
  void accumulate_one(const Accumulate& update, const Place& place, Value value);

  HostKernel& kernel_;
  Arrays& arrays_;
  Loads loads_;
  Stores stores_;
  PartialSums partial_sums_;
};

}  // namespace weft::ir::emit
