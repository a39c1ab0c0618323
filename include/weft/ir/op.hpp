// The operations of the recorded IR and of the loop IR. docs/language.md gives their meaning.
//
// Each has one row in the table below, from which the verifier, the script format, the constant folder and the range
// rules all work. A math function needs a row here, a function in lang/math.hpp, and its arithmetic in
// backends/loop/math/table.hpp. Until it has the first and the last, the library does not compile.
#pragma once

#include <weft/ir/scalar.hpp>

#include <optional>

namespace weft::ir {

/// Unless a comment says otherwise, all operands have the type of the result: nothing converts implicitly.
enum class Op : uint8_t {
  // Leaves.
  constant,  // `bits`: an integer extended to 64 bits by its own sign, a float's own encoding, or an address
  variable,
  buffer_min,  // of dimension `bits`; i32 as recorded, index in the loop IR
  buffer_extent,
  buffer_stride,  // i64

  // Leaves of type index that the last passes on the loop IR bring in.
  lane_id,        // a vector of `bits` lanes that counts from 0
  thread_id,      // which of a block's `bits` threads this is
  block_id,       // along axis `bits` of the grid
  device_offset,  // of an argument's first element, in its flat view
  device_stride,  // of dimension `bits`, in the same view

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
  count_leading_zeros,  // of 0: the type's width
  count_trailing_zeros,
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
  floor,
  ceil,
  trunc,
  round,
  fract,   // a - trunc(a), which nothing is fused into
  is_nan,  // gives a boolean

  // Math functions, whose last bits depend on who computes them. A new one goes between the first and the last.
  exp,
  log,
  pow,
  sin,
  cos,
  tan,
  tanh,
  atan2,
  exp2,
  expm1,
  log2,
  log1p,
  cbrt,
  asin,
  acos,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  erfc,
  erf,

  // Effects.
  require,      // (boolean, value, details of any type...): the value, or a failure with the node's message
  print,        // (value, details of any type...): the value, after printing the node's message and a newline
  call_extern,  // the operands are the C function's arguments
};

/// The `bits` of a float operation that need not round as IEEE says: one under FloatMode::fast, or one that is left to
/// a GPU's driver. Nothing may be concluded about its value.
inline constexpr uint64_t approximate = 1;

/// The `bits` of a `print` that prints only where its last operand holds. That operand is a boolean, and no detail.
inline constexpr uint64_t conditional_print = 1;

inline constexpr Op first_math_function = Op::exp;
inline constexpr Op last_math_function = Op::erf;

/// The values that an operation is applied to, as the bits of constants.
struct Operands {
  Type result;
  const Type* types;
  const uint64_t* bits;

  uint64_t operator[](int i) const { return bits[i]; }
  scalar::Wide wide(int i) const { return scalar::to_wide(types[i], bits[i]); }
  double real(int i) const { return scalar::to_double(types[i], bits[i]); }
  std::partial_ordering order() const { return scalar::compare(types[0], bits[0], bits[1]); }
  bool are_floats() const { return is_float(types[0]); }
  /// One step of a float operation that has several.
  double rounded(double value) const {
    return scalar::settled(scalar::to_double(result, scalar::from_double(result, value)));
  }
};

struct Operation {
  enum class Kind : uint8_t { leaf, load, conversion, choice, arithmetic, comparison, effect };
  /// The types that the operands may have.
  enum class Accepts : uint8_t { own_rule, comparable, numbers, integers, floats, bits };
  /// How a float result follows its one operand.
  enum class Shape : uint8_t {
    other,
    rises,
    rises_in_domain,  // and is NaN outside it
    falls_in_domain,
    valley,   // rises with the operand's magnitude
    sigmoid,  // rises from -1 to 1
    wave,     // stays from -1 to 1, and is NaN at the infinities
  };
  enum Trait : uint8_t {
    ends_with_amount = 1,  // the last operand is a shift, of any integer type
    reassociates = 2,      // under FloatMode::fast
    divides = 4,           // it takes a division, a root or an fma, which not every device rounds exactly
    accumulates = 8,       // an update may apply it in any order
    bounded = 16,          // it is finite at both ends of its domain
  };
  /// The operands that give a number. An end that is left out is infinite.
  struct Domain {
    std::optional<double> low, high;
  };
  /// The result may have bits above its type's.
  using FoldBits = uint64_t (*)(const Operands&);
  /// An f64 has more than twice the digits of an f32, so rounding its result again gives the right f32.
  using FoldReals = double (*)(const Operands&);

  Op op;
  std::string_view name;
  Kind kind;
  Accepts accepts = Accepts::own_rule;
  size_t operands = 0;  // unless it has a rule of its own
  FoldBits fold_bits = nullptr;
  FoldReals fold_reals = nullptr;  // takes the place of fold_bits for floats
  unsigned traits = 0;
  Shape shape = Shape::other;
  Domain domain = {};

  constexpr bool has(Trait trait) const { return (traits & trait) != 0; }
};

namespace rows {

using enum Operation::Kind;
using enum Operation::Accepts;
using enum Operation::Shape;
using enum Operation::Trait;
using X = const Operands&;

constexpr Operation on_bits(Op op, std::string_view name, Operation::Accepts accepts, size_t operands,
                            Operation::FoldBits fold, unsigned traits = 0) {
  return {op, name, arithmetic, accepts, operands, fold, nullptr, traits};
}
constexpr Operation on_numbers(Op op, std::string_view name, Operation::FoldBits on_integers,
                               Operation::FoldReals on_floats, unsigned traits = 0) {
  return {op, name, arithmetic, numbers, 2, on_integers, on_floats, traits};
}
constexpr Operation on_floats(Op op, std::string_view name, size_t operands, Operation::FoldReals fold,
                              unsigned traits = 0, Operation::Shape shape = other, Operation::Domain domain = {}) {
  return {op, name, arithmetic, floats, operands, nullptr, fold, traits, shape, domain};
}
/// `name` is also the C library's.
constexpr Operation math_function(Op op, std::string_view name, size_t operands, Operation::FoldReals fold,
                                  Operation::Shape shape = other, Operation::Domain domain = {}, unsigned traits = 0) {
  return on_floats(op, name, operands, fold, divides | traits, shape, domain);
}

constexpr Operation::Domain from(double low) { return {low, std::nullopt}; }
inline constexpr Operation::Domain up_to_one_in_size{-1.0, 1.0};

constexpr uint64_t low_bits(scalar::Wide value) { return static_cast<uint64_t>(value); }
constexpr uint64_t truth(bool holds) { return holds ? 1 : 0; }

inline uint64_t leading_zeros(X x) {
  return low_bits(x[0] == 0 ? bits_of(x.result) : std::countl_zero(x[0] << (64 - bits_of(x.result))));
}

inline double fused_product(X x) {
  if (x.result == Type::f64) return std::fma(x.real(0), x.real(1), x.real(2));
  return std::fma(static_cast<float>(x.real(0)), static_cast<float>(x.real(1)), static_cast<float>(x.real(2)));
}

inline double hypotenuse(X x) {
  const double a = std::fabs(x.real(0));
  const double b = std::fabs(x.real(1));
  return x.result == Type::f64 ? scalar::hypot(a, b) : scalar::hypot(static_cast<float>(a), static_cast<float>(b));
}

// clang-format off
inline constexpr std::array<Operation, static_cast<size_t>(Op::call_extern) + 1> all{{
    {Op::constant, "constant", leaf},
    {Op::variable, "variable", leaf},
    {Op::buffer_min, "min", leaf},
    {Op::buffer_extent, "extent", leaf},
    {Op::buffer_stride, "stride", leaf},
    {Op::lane_id, "lane_id", leaf},
    {Op::thread_id, "thread_id", leaf},
    {Op::block_id, "block_id", leaf},
    {Op::device_offset, "device_offset", leaf},
    {Op::device_stride, "device_stride", leaf},
    {Op::load, "load", load},
    {Op::load_self, "load_self", load},

    {Op::cast, "cast", conversion, own_rule, 1, [](X x) { return scalar::cast(x.result, x.types[0], x[0]); }},
    {Op::saturating_cast, "saturating_cast", conversion, own_rule, 1,
     [](X x) { return scalar::saturating_cast(x.result, x.types[0], x[0]); }},
    {Op::reinterpret, "reinterpret", conversion, own_rule, 1, [](X x) { return x[0]; }},

    on_numbers(Op::add, "add", [](X x) { return x[0] + x[1]; }, [](X x) { return x.real(0) + x.real(1); },
               reassociates | accumulates),
    on_numbers(Op::sub, "sub", [](X x) { return x[0] - x[1]; }, [](X x) { return x.real(0) - x.real(1); },
               reassociates),
    on_numbers(Op::mul, "mul", [](X x) { return x[0] * x[1]; }, [](X x) { return x.real(0) * x.real(1); },
               reassociates | accumulates),
    on_numbers(Op::div, "div", [](X x) { return low_bits(scalar::euclidean_div(x.wide(0), x.wide(1))); },
               [](X x) { return x.real(0) / x.real(1); }, divides),
    on_numbers(Op::mod, "mod", [](X x) { return low_bits(scalar::euclidean_mod(x.wide(0), x.wide(1))); },
               [](X x) { return x.real(0) - x.rounded(x.real(1) * std::floor(x.rounded(x.real(0) / x.real(1)))); },
               divides),
    on_bits(Op::min, "min", numbers, 2, [](X x) { return std::is_lt(x.order()) ? x[0] : x[1]; }, accumulates),
    on_bits(Op::max, "max", numbers, 2, [](X x) { return std::is_gt(x.order()) ? x[0] : x[1]; }, accumulates),
    on_bits(Op::neg, "neg", numbers, 1, [](X x) { return x.are_floats() ? x[0] ^ scalar::sign_bit(x.result) : 0 - x[0]; }),
    on_bits(Op::abs, "abs", numbers, 1,
            [](X x) { return x.are_floats() ? x[0] & ~scalar::sign_bit(x.result) : x.wide(0) < 0 ? 0 - x[0] : x[0]; }),
    on_numbers(Op::absd, "absd", [](X x) { return x.wide(0) < x.wide(1) ? x[1] - x[0] : x[0] - x[1]; },
               [](X x) { return std::fabs(x.real(0) - x.real(1)); }),

    {Op::eq, "eq", comparison, comparable, 2, [](X x) { return truth(std::is_eq(x.order())); }},
    {Op::ne, "ne", comparison, comparable, 2, [](X x) { return truth(!std::is_eq(x.order())); }},
    {Op::lt, "lt", comparison, comparable, 2, [](X x) { return truth(std::is_lt(x.order())); }},
    {Op::le, "le", comparison, comparable, 2, [](X x) { return truth(std::is_lteq(x.order())); }},
    {Op::select, "select", choice, own_rule, 3, [](X x) { return x[0] != 0 ? x[1] : x[2]; }},

    on_bits(Op::bit_and, "bit_and", bits, 2, [](X x) { return x[0] & x[1]; }, accumulates),
    on_bits(Op::bit_or, "bit_or", bits, 2, [](X x) { return x[0] | x[1]; }, accumulates),
    on_bits(Op::bit_xor, "bit_xor", bits, 2, [](X x) { return x[0] ^ x[1]; }, accumulates),
    on_bits(Op::bit_not, "bit_not", bits, 1, [](X x) { return ~x[0]; }),

    on_bits(Op::shift_left, "shift_left", integers, 2, [](X x) { return scalar::shift_right(x.wide(0), -x.wide(1)); },
            ends_with_amount),
    on_bits(Op::shift_right, "shift_right", integers, 2, [](X x) { return scalar::shift_right(x.wide(0), x.wide(1)); },
            ends_with_amount),
    on_bits(Op::popcount, "popcount", integers, 1,
            [](X x) { return low_bits(std::popcount(x[0] << (64 - bits_of(x.result)))); }),
    on_bits(Op::count_leading_zeros, "count_leading_zeros", integers, 1, leading_zeros),
    on_bits(Op::count_trailing_zeros, "count_trailing_zeros", integers, 1,
            [](X x) { return low_bits(x[0] == 0 ? bits_of(x.result) : std::countr_zero(x[0])); }),
    on_bits(Op::saturating_add, "saturating_add", integers, 2,
            [](X x) { return scalar::saturate(x.result, x.wide(0) + x.wide(1)); }),
    on_bits(Op::saturating_sub, "saturating_sub", integers, 2,
            [](X x) { return scalar::saturate(x.result, x.wide(0) - x.wide(1)); }),
    on_bits(Op::halving_add, "halving_add", integers, 2, [](X x) { return low_bits((x.wide(0) + x.wide(1)) >> 1); }),
    on_bits(Op::rounding_halving_add, "rounding_halving_add", integers, 2,
            [](X x) { return low_bits((x.wide(0) + x.wide(1) + 1) >> 1); }),
    on_bits(Op::rounding_shift_right, "rounding_shift_right", integers, 2,
            [](X x) { return scalar::rounding_shift_right(x.wide(0), x.wide(1)); }, ends_with_amount),
    on_bits(Op::rounding_mul_shift_right, "rounding_mul_shift_right", integers, 3,
            [](X x) { return scalar::rounding_mul_shift_right(x.result, x.wide(0), x.wide(1), x.wide(2)); },
            ends_with_amount),

    on_floats(Op::fma, "fma", 3, fused_product, divides),
    on_floats(Op::sqrt, "sqrt", 1, [](X x) { return std::sqrt(x.real(0)); }, divides, rises_in_domain, from(0)),
    on_floats(Op::hypot, "hypot", 2, hypotenuse, divides),
    on_floats(Op::floor, "floor", 1, [](X x) { return std::floor(x.real(0)); }, 0, rises),
    on_floats(Op::ceil, "ceil", 1, [](X x) { return std::ceil(x.real(0)); }, 0, rises),
    on_floats(Op::trunc, "trunc", 1, [](X x) { return std::trunc(x.real(0)); }, 0, rises),
    on_floats(Op::round, "round", 1, [](X x) { return std::nearbyint(x.real(0)); }, 0, rises),
    on_floats(Op::fract, "fract", 1, [](X x) { return x.real(0) - std::trunc(x.real(0)); }),
    on_bits(Op::is_nan, "is_nan", floats, 1, [](X x) { return truth(scalar::is_nan(x.types[0], x[0])); }),

    math_function(Op::exp, "exp", 1, [](X x) { return std::exp(x.real(0)); }, rises),
    math_function(Op::log, "log", 1, [](X x) { return std::log(x.real(0)); }, rises_in_domain, from(0)),
    math_function(Op::pow, "pow", 2, [](X x) { return std::pow(x.real(0), x.real(1)); }),
    math_function(Op::sin, "sin", 1, [](X x) { return std::sin(x.real(0)); }, wave),
    math_function(Op::cos, "cos", 1, [](X x) { return std::cos(x.real(0)); }, wave),
    math_function(Op::tan, "tan", 1, [](X x) { return std::tan(x.real(0)); }),
    math_function(Op::tanh, "tanh", 1, [](X x) { return std::tanh(x.real(0)); }, sigmoid),
    math_function(Op::atan2, "atan2", 2, [](X x) { return std::atan2(x.real(0), x.real(1)); }),
    math_function(Op::exp2, "exp2", 1, [](X x) { return std::exp2(x.real(0)); }, rises),
    math_function(Op::expm1, "expm1", 1, [](X x) { return std::expm1(x.real(0)); }, rises),
    math_function(Op::log2, "log2", 1, [](X x) { return std::log2(x.real(0)); }, rises_in_domain, from(0)),
    math_function(Op::log1p, "log1p", 1, [](X x) { return std::log1p(x.real(0)); }, rises_in_domain, from(-1)),
    math_function(Op::cbrt, "cbrt", 1, [](X x) { return std::cbrt(x.real(0)); }, rises),
    math_function(Op::asin, "asin", 1, [](X x) { return std::asin(x.real(0)); }, rises_in_domain,
                  up_to_one_in_size, bounded),
    math_function(Op::acos, "acos", 1, [](X x) { return std::acos(x.real(0)); }, falls_in_domain,
                  up_to_one_in_size, bounded),
    math_function(Op::sinh, "sinh", 1, [](X x) { return std::sinh(x.real(0)); }, rises),
    math_function(Op::cosh, "cosh", 1, [](X x) { return std::cosh(x.real(0)); }, valley),
    math_function(Op::asinh, "asinh", 1, [](X x) { return std::asinh(x.real(0)); }, rises),
    math_function(Op::acosh, "acosh", 1, [](X x) { return std::acosh(x.real(0)); }, rises_in_domain, from(1)),
    math_function(Op::atanh, "atanh", 1, [](X x) { return std::atanh(x.real(0)); }, rises_in_domain, up_to_one_in_size),
    math_function(Op::erfc, "erfc", 1, [](X x) { return std::erfc(x.real(0)); }, falls_in_domain, {}, bounded),
    math_function(Op::erf, "erf", 1, [](X x) { return std::erf(x.real(0)); }, sigmoid),

    {Op::require, "require", effect},
    {Op::print, "print", effect},
    {Op::call_extern, "call_extern", effect},
}};
// clang-format on

constexpr bool is_complete() {
  for (size_t i = 0; i < all.size(); ++i) {
    if (static_cast<size_t>(all[i].op) != i) return false;
  }
  return true;
}
static_assert(is_complete(), "weft: each Op needs a row, in the order of the enumeration");

}  // namespace rows

constexpr const Operation& operation(Op op) { return rows::all[static_cast<size_t>(op)]; }

constexpr bool is_leaf(Op op) { return operation(op).kind == Operation::Kind::leaf; }
constexpr bool is_effect(Op op) { return operation(op).kind == Operation::Kind::effect; }
constexpr bool is_comparison(Op op) { return operation(op).kind == Operation::Kind::comparison; }
/// Whether the values of its operands are all that it needs.
constexpr bool is_foldable(Op op) { return operation(op).operands != 0; }
constexpr bool is_sum(Op op) { return op == Op::add || op == Op::sub; }
constexpr bool is_extreme(Op op) { return op == Op::min || op == Op::max; }
constexpr bool is_bit_count(Op op) { return op >= Op::popcount && op <= Op::count_trailing_zeros; }
constexpr bool is_shift(Op op) { return operation(op).has(Operation::ends_with_amount); }
constexpr bool is_transcendental(Op op) { return op >= first_math_function && op <= last_math_function; }
constexpr bool is_reassociable(Op op) { return operation(op).has(Operation::reassociates); }
constexpr bool needs_exact_device(Op op) { return operation(op).has(Operation::divides); }
constexpr bool may_be_approximate(Op op) { return is_reassociable(op) || needs_exact_device(op); }

/// The result of an operation that `is_foldable`.
inline uint64_t evaluate(Op op, Type result, const Type* types, const uint64_t* operands) {
  const Operation& row = operation(op);
  const Operands x{result, types, operands};
  if (is_float(result) && row.fold_reals != nullptr) return scalar::from_double(result, row.fold_reals(x));
  return scalar::wrap(result, row.fold_bits(x));
}

}  // namespace weft::ir
