// Chooses the instructions for each store, and merges strided stores that together fill whole runs.
#pragma once

#include "mlir/host/access.hpp"

namespace weft::ir::emit {

class Stores {
 public:
  explicit Stores(Kernel& kernel) : kernel_(kernel) {}

  /// Stores elements as they are in memory. A strided store may be held back until a flush.
  void store(const Access& access, Value value);
  /// Emits the stores held back that may name an element of this access.
  void flush_before(const Access& access);
  /// Emits all that are held back. Call it before the block or the mask changes.
  void flush();

  /// Runs `update` on the place of each active lane in turn.
  void for_each_element(const Access& access, int lanes, llvm::function_ref<void(const Place&, Value lane)> update);

 private:
  struct Held {
    Access access;
    Place place;
    Value value;
  };

  std::vector<Held> take_run(const Held& member, size_t least);
  void store_run(std::span<const Held> run);
  void store_interleaved(std::span<const Held> run, int step);
  void store_transposed(std::span<const Held> run);
  void store_alone(const Access& access, Value value);
  void store_dense(const Access& access, const Place& place, Value value, Value mask);
  void store_scattered(const Access& access, Value value);
  void store_lane_by_lane(const Access& access, Value value);

  Kernel& kernel_;
  std::vector<Held> held_;
};

}  // namespace weft::ir::emit
