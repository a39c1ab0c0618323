// What an emitter can learn about a module that has been through every pass, and simpler ways to compute its
// expressions. A backend that follows it gets Cpu's values, bit for bit, from a few primitive operations.
#pragma once

#include <weft/loop/stmt.hpp>
#include <weft/target.hpp>

namespace weft::ir::loop {

/// All that it says follows from an expression's structure, so it holds in lanes that are masked off too.
class Analysis {
 public:
  Analysis(const Module& module, const Target& target);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;
  ~Analysis();

  /// Both ends are included.
  struct Limits {
    scalar::Wide low = 0, high = 0;
  };
  /// Of an integer or a boolean.
  Limits limits(const Expr& e);
  /// The value of one that has only one.
  std::optional<int64_t> constant(const Expr& e);
  /// The value in each lane, if they are all known and not all equal. Else empty.
  std::span<const int64_t> lane_values(const Expr& e);
  /// Whether the result may differ from that of the same operation on unbounded integers.
  bool may_wrap(const Expr& e);

  /// An index as `uniform + varying + constant`, each in a normal form. Only `varying` differs between lanes.
  struct Parts {
    Expr uniform, varying;
    int64_t constant = 0;
  };
  Parts split(const Expr& index);

  /// `first + lane`, provided that the scalar `condition` holds.
  struct Ramp {
    Expr first, condition;
  };
  /// Sees through each clamp or remainder that may leave all the lanes of an index alone.
  std::optional<Ramp> as_ramp(const Expr& index);

  /// Whether no lane of one position is any lane of the other, as far as can be proved.
  bool are_disjoint(std::span<const Expr> a, std::span<const Expr> b);

  /// The same value, with each operation on vectors of integers in the narrowest lanes that hold its result. It leaves
  /// what is inside loads and effects.
  Expr narrowed(const Expr& e);

  /// The same value from simpler operations on the same operands, or null for a primitive. The primitives are:
  ///
  /// - add, sub, mul, comparisons, select, reinterpret, and casts between integers, f32 and f64. A float is cast to an
  ///   integer only if it fits, or if the result is not chosen;
  /// - on floats: div, neg, abs, fma, sqrt, floor, ceil, trunc, round;
  /// - on integers: min, max, signed abs, bit_and, bit_or, bit_xor, popcount; div and mod of what is not negative by
  ///   what is positive; shifts by less than the width; rounding_mul_shift_right of 64 bits.
  Expr expanded(const Expr& e);

  /// A math function's value wherever `applies` holds. Its last bit may differ from that of the expansion, which
  /// serves everywhere else. Both are null if it has no such shortcut.
  struct Shortcut {
    Expr applies, value;
  };
  Shortcut shortcut(const Expr& call);

  /// How many elements to give a row of an allocation, so that its columns spread over the cache.
  Expr padded_row(const Expr& extent, Type element);

  /// In which iterations a serial loop should call weft_rt_poll. It lies inside `depth` others of its function.
  Expr when_to_poll(const For& loop, int depth, bool is_in_closure);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::ir::loop
