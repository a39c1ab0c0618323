// The operations of the recorded IR and of the loop IR. docs/language.md gives their meaning.
#pragma once

#include <cstdint>

namespace weft::ir {

/// Unless a comment says otherwise, all operands have the type of the result: nothing converts implicitly.
enum class Op : uint8_t {
  // Leaves.
  constant,  // `bits`: an integer extended to 64 bits by its own sign, a float's own encoding, or an address
  variable,
  buffer_min,  // of dimension `bits`; i32 as recorded, index in the loop IR
  buffer_extent,
  buffer_stride,  // i64

  // Memory. The operands are the coordinates: i32 as recorded, index in the loop IR.
  load,       // as recorded, `bits` is the tuple element
  load_self,  // recorded IR only: an update reads its own Func, without owning it

  // Conversions. The operand has another type.
  cast,  // to boolean: the operand is not 0. From a float to an integer: as saturating_cast
  saturating_cast,
  reinterpret,

  // Integers and floats. On floats, mod is a - b * floor(a / b).
  add,
  sub,
  mul,
  div,
  mod,
  min,
  max,
  neg,
  abs,
  absd,  // of integers: the result is the unsigned type of the same width

  // Comparisons give a boolean. Greater-than is less-than with its operands swapped.
  eq,
  ne,
  lt,
  le,
  select,  // (boolean, if true, if false)

  // Integers and booleans. These are also the logical operators.
  bit_and,
  bit_or,
  bit_xor,
  bit_not,

  // Integers. A shift amount, always the last operand, has any integer type.
  shift_left,
  shift_right,
  popcount,
  saturating_add,
  saturating_sub,
  halving_add,
  rounding_halving_add,
  rounding_shift_right,
  rounding_mul_shift_right,

  // Floats.
  fma,
  sqrt,
  hypot,
  exp,
  log,
  pow,
  sin,
  cos,
  tan,
  tanh,
  atan2,
  erf,
  floor,
  ceil,
  trunc,
  round,
  is_nan,  // gives a boolean

  // Effects.
  require,      // (boolean, value, details of any type...): the value, or a failure with the node's message
  print,        // (value, details of any type...): the value, after printing the node's message and a newline
  call_extern,  // the operands are the C function's arguments
};

/// The `bits` of a float operation that need not round as IEEE says: one under FloatMode::fast, or one that is left to
/// a GPU's driver. Nothing may be concluded about its value.
inline constexpr uint64_t approximate = 1;

/// Whether the last bits of the result depend on whose math library computes it.
constexpr bool is_transcendental(Op op) { return op >= Op::exp && op <= Op::erf; }

constexpr bool is_reassociable(Op op) { return op == Op::add || op == Op::sub || op == Op::mul; }

/// Whether it takes a division, a root or an fma, which not every device rounds exactly.
constexpr bool needs_exact_device(Op op) {
  return op == Op::div || op == Op::mod || op == Op::fma || op == Op::sqrt || op == Op::hypot || is_transcendental(op);
}

constexpr bool may_be_approximate(Op op) { return is_reassociable(op) || needs_exact_device(op); }

}  // namespace weft::ir
