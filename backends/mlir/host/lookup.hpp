// Looks up each lane in a table that is held in registers.
#pragma once

#include "mlir/host/kernel.hpp"

namespace weft::ir::emit {

class Lookup {
 public:
  Lookup(const Target& target, int element_bytes, int entries, int lanes);

  /// The table is given as so many vectors, of so many lanes each.
  int pieces() const { return (entries_ + piece_lanes_ - 1) / piece_lanes_; }
  int piece_lanes() const { return piece_lanes_; }
  /// How many permutes it takes.
  int cost() const;

  /// A position outside the table gives some value, and harms nothing.
  Value emit(HostKernel& kernel, ValueSpan table, const Expr& given) const;

 private:
  void choose_avx512();
  Value selectors(HostKernel& kernel, const Expr& positions) const;
  Value permuted(Builder& builder, ValueSpan sources, Value selectors) const;

  int element_bytes_, entries_, lanes_;
  std::string instruction_;
  bool by_bytes_ = false;  // the instruction picks bytes, whatever the element
  int sources_ = 1;        // pieces that one instruction picks from
  int piece_lanes_ = 0;
  int result_lanes_ = 0;
  bool selectors_second_ = false;  // else they are the last operand
};

}  // namespace weft::ir::emit
