// Constant bounds on the values of an expression: the one set of rules, which Facts and StructuralFacts both apply.
#pragma once

#include <weft/loop/expr.hpp>

#include <algorithm>
#include <limits>

namespace weft::ir::loop {

/// Holds every 64-bit integer and every double exactly, and has infinities.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);
inline constexpr Number infinity = std::numeric_limits<Number>::infinity();

struct Range {
  Number lo = -infinity, hi = infinity;
  bool may_be_nan = false;

  bool within(const Range& other) const {
    return lo >= other.lo && hi <= other.hi && (!may_be_nan || other.may_be_nan);
  }
  Number magnitude() const { return std::max(-lo, hi); }
};

/// Every value of the type. An index has no bounds.
Range range_of(Type type);

inline Range hull(const Range& a, const Range& b) {
  return {std::min(a.lo, b.lo), std::max(a.hi, b.hi), a.may_be_nan || b.may_be_nan};
}

/// The range of `e` as if no integer wrapped, given that of any operand.
Range unwrapped_range(const Expr& e, const std::function<Range(const Expr&)>& operand_range);

/// What is left of a range once values outside the type have wrapped.
Range wrapped(const Range& range, Type type);

/// The value is `remainder` plus a multiple of `modulus`. A modulus of 0 means a constant, and 1 says nothing.
struct Alignment {
  int64_t modulus = 1, remainder = 0;

  /// The value modulo `divisor`, if that is known.
  std::optional<int64_t> modulo(int64_t divisor) const;
};

/// What is left of an alignment once the value may have wrapped: a power of two.
Alignment wrapped(const Alignment& alignment, Type type);

/// The alignment of an integer as if it did not wrap, given that of any operand.
Alignment alignment_of(const Expr& e, const std::function<Alignment(const Expr&)>& operand_alignment);

}  // namespace weft::ir::loop
