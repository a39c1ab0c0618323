// Chooses the instructions for each load, from the pattern of its lanes.
#pragma once

#include "mlir/host/access.hpp"

#include <set>

namespace weft::ir::emit {

class Lookup;

class Loads {
 public:
  explicit Loads(Kernel& kernel) : kernel_(kernel) {}

  /// Notes accesses that are all certain to run, so that neighbours can share wider loads. Forgets earlier ones.
  void plan(std::span<const Access> accesses);

  /// The elements as they are in memory.
  Value load(const Access& access);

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

  Neighbours neighbours(const Access& access, int64_t max_gap) const;
  bool may_overrun(const Access& access, int64_t elements) const;
  Value dense(const Access& access, const Place& place);
  bool fills_cache_lines(const Access& access) const;
  Value realigned(const Access& access);
  Value transposed(const Access& access, int least_columns);
  Value shuffled(const Access& access);
  Value looked_up(const Access& access);
  std::optional<Row> row_around(const Access& access, int64_t low);
  Value masked_window(const Access& access, const Lookup& lookup, const Row& row, int64_t low);
  Value shifted_window(const Access& access, const Lookup& lookup, const Row& row, int64_t low);
  Value pick(const Lookup& lookup, ValueSpan table, const Expr& positions);
  Value gathered(const Access& access);
  Value lane_by_lane(const Access& access);

  Kernel& kernel_;
  ExprMap<std::set<int64_t>> planned_;
};

}  // namespace weft::ir::emit
