// Chooses the instructions for each load, from the pattern of its lanes.
#pragma once

#include "mlir/host/access.hpp"

#include <set>

namespace weft::ir::emit {

class Lookup;

class Loads {
 public:
  explicit Loads(HostKernel& kernel) : kernel_(kernel) {}

  /// Notes accesses that are all certain to run, so that neighbours can share wider loads. Forgets earlier ones.
  void plan(std::span<const LaneAccess> accesses);

  /// The elements as they are in memory.
  Value load(const LaneAccess& access);

 private:
  /// Constants of the base, from `first` to `last`, with which the same access is also made.
  struct Neighbours {
    int64_t first = 0, last = 0;
  };
  /// The elements from `begin` up to `end`, counted from the start of a window, are in the array.
  struct Row {
    Expr begin, end;
    bool holds_start = false;  // `begin` is known to be at most 0
  };

  Neighbours neighbours(const LaneAccess& access, int64_t max_gap) const;
  bool may_overrun(const LaneAccess& access, int64_t elements) const;
  Value dense(const LaneAccess& access, const Place& place);
  bool fills_cache_lines(const LaneAccess& access) const;
  Value realigned(const LaneAccess& access);
  Value transposed(const LaneAccess& access, int least_columns);
  Value shuffled(const LaneAccess& access);
  Value looked_up(const LaneAccess& access);
  std::optional<Row> row_around(const LaneAccess& access, int64_t low);
  Value masked_window(const LaneAccess& access, const Lookup& lookup, const Row& row, int64_t low);
  Value shifted_window(const LaneAccess& access, const Lookup& lookup, const Row& row, int64_t low);
  Value pick(const Lookup& lookup, ValueSpan table, const Expr& positions);
  Value gathered_unless_near(const LaneAccess& access);
  Value gathered(const LaneAccess& access);
  Value lane_by_lane(const LaneAccess& access);

  HostKernel& kernel_;
  ExprMap<std::set<int64_t>> planned_;
};

}  // namespace weft::ir::emit
