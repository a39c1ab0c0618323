// Writes an element for each lane. Strided stores wait for their neighbours, with which they make dense ones.
#pragma once

#include "portable/access.hpp"

namespace weft::ir::portable {

class Stores {
 public:
  explicit Stores(Kernel& kernel) : kernel_(kernel) {}

  /// `value` has the type that the elements have in memory.
  void store(const Access& access, const Value& value);

  /// Makes those that wait, unless they are known to lie apart from this position.
  void flush_before(const StoragePtr& storage, std::span<const Expr> indices);
  void flush();
  bool is_waiting() const { return !held_.empty(); }

 private:
  struct Held {
    Access access;
    Value value;
  };

  std::vector<Held> take_run(const Access& member, int64_t least);
  void store_run(std::span<const Held> run);
  void store_transposed(std::span<const Held> run);
  Value interleaved(std::span<const Held> run);
  void store_alone(const Access& access, const Value& value);
  void store_dense(const Access& access, int64_t first, const Value& value);
  void store_scattered(const Access& access, const Value& value);
  void store_lane_by_lane(const Access& access, const Value& value);

  Kernel& kernel_;
  std::vector<Held> held_;
};

}  // namespace weft::ir::portable
