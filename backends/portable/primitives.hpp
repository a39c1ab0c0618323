// The operations that are left once all others have been expanded. No operand makes one undefined in C.
#pragma once

#include "portable/vectors.hpp"

namespace weft::ir::portable {

/// The same piece of each value. A scalar stands for all its pieces.
Texts pieces_at(std::span<const Value> values, size_t number);

class Primitives {
 public:
  Primitives(Listing& listing, Helpers& helpers, Vectors& vectors)
      : listing_(listing), helpers_(helpers), vectors_(vectors) {}

  Value constant(Type type, uint64_t bits);
  /// The operation of `e`, on these operands. `may_wrap` is about a sum or a product of integers.
  Value apply(const Expr& e, std::vector<Value> operands, bool may_wrap);

 private:
  std::string on_scalars(const Expr& e, std::span<const Value> operands, bool may_wrap);
  std::string conversion(const Expr& e, const Value& operand);
  std::string arithmetic(Op op, const Shape& shape, const Texts& operands, bool may_wrap);
  Value vector_conversion(const Expr& e, const Value& operand);
  Value choice(const Expr& e, std::vector<Value> operands, int lanes);
  void to_common_masks(std::span<Value> truths, int lanes);
  Value lane_by_lane(const Expr& e, std::span<const Value> operands, int lanes);

  Listing& listing_;
  Helpers& helpers_;
  Vectors& vectors_;
};

}  // namespace weft::ir::portable
