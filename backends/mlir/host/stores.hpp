// Chooses the instructions for each store, and merges strided stores that together fill whole runs.
#pragma once

#include "mlir/host/access.hpp"

namespace weft::ir::emit {

class Stores {
 public:
  explicit Stores(HostKernel& kernel) : kernel_(kernel) {}

  /// Stores elements as they are in memory. A strided store may be held back until a flush.
  void store(const LaneAccess& access, Value value);
  /// Emits the stores held back that may name an element of this access.
  void flush_before(const LaneAccess& access);
  /// Emits all that are held back. Call it before the block or the mask changes.
  void flush();

  /// Runs `update` on the place of each active lane in turn.
  void for_each_element(const LaneAccess& access, int lanes, llvm::function_ref<void(const Place&, Value lane)> update);

 private:
  struct Held {
    LaneAccess access;
    Place place;
    Value value;
  };

  std::vector<Held> take_run(const Held& member, size_t least);
  void store_run(std::span<const Held> run);
  void store_interleaved(std::span<const Held> run, int step);
  void store_transposed(std::span<const Held> run);
  void store_alone(const LaneAccess& access, Value value);
  void store_dense(const LaneAccess& access, const Place& place, Value value, Value mask);
  void store_scattered(const LaneAccess& access, Value value);
  void store_lane_by_lane(const LaneAccess& access, Value value);

  HostKernel& kernel_;
  std::vector<Held> held_;
};

}  // namespace weft::ir::emit
