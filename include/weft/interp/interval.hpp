// Interval arithmetic on numbers, for Interp's `required`.
#pragma once

#include <weft/ir/op.hpp>

#include <algorithm>
#include <limits>
#include <span>

namespace weft::detail::interp {

/// Holds every 64-bit integer exactly.
using Bound = long double;
static_assert(std::numeric_limits<Bound>::digits >= 64);

struct NumberInterval {
  Bound low = 0;
  Bound high = 0;
  bool may_be_nan = false;

  bool is_point() const { return low == high && !may_be_nan; }
};

inline NumberInterval hull(const NumberInterval& a, const NumberInterval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.may_be_nan || b.may_be_nan};
}

inline NumberInterval whole_range(ir::Type type) {
  const Bound infinity = std::bit_cast<double>(uint64_t{0x7FF} << 52);  // clang refuses its name under -ffast-math
  if (ir::is_float(type)) return {-infinity, infinity, true};
  return {static_cast<Bound>(ir::scalar::lowest(type)), static_cast<Bound>(ir::scalar::highest(type))};
}

inline NumberInterval point_interval(ir::Type type, uint64_t bits) {
  if (ir::scalar::is_nan(type, bits)) return whole_range(type);
  const Bound value =
      ir::is_float(type) ? ir::scalar::to_double(type, bits) : static_cast<Bound>(ir::scalar::to_wide(type, bits));
  return {value, value};
}

inline uint64_t bits_of_bound(ir::Type type, Bound value) {
  return ir::is_float(type) ? ir::scalar::from_double(type, static_cast<double>(value))
                            : static_cast<uint64_t>(static_cast<ir::scalar::Wide>(value));
}

/// The values that one operation can give.
class IntervalRule {
  using Op = ir::Op;

 public:
  IntervalRule(Op op, ir::Type type, std::span<const ir::Type> types, std::span<const NumberInterval> operands)
      : op_(op), type_(type), types_(types), x_(operands) {}

  NumberInterval result() const {
    if (op_ == Op::select) return x_[0].is_point() ? x_[x_[0].low != 0 ? 1 : 2] : hull(x_[1], x_[2]);
    if (is_extreme(op_)) return extreme();
    bool are_points = true;
    bool may_be_nan = false;
    for (size_t i = 0; i < x_.size(); ++i) {
      are_points = are_points && x_[i].is_point() && !hides_sign_of_zero(i);
      may_be_nan = may_be_nan || x_[i].may_be_nan;
    }
    if (are_points) return at_corners();
    const bool truncates = op_ == Op::cast && ir::is_float(types_[0]) && ir::is_integer(type_);
    if (truncates || op_ == Op::saturating_cast) return may_be_nan ? hull(at_corners(), {}) : at_corners();
    if (may_be_nan || type_ == ir::Type::boolean) return whole_range(type_);
    return ir::is_float(type_) ? of_floats() : of_integers();
  }

 private:
  /// An interval cannot tell 0 from -0, which these operations can.
  bool hides_sign_of_zero(size_t i) const {
    const bool sees_sign = (op_ == Op::div && i == 1) || op_ == Op::pow || op_ == Op::atan2 || op_ == Op::reinterpret;
    return sees_sign && ir::is_float(types_[i]) && x_[i].low == 0;
  }

  /// For an operation that is monotonic in each operand, and does not wrap.
  NumberInterval at_corners() const {
    NumberInterval result;
    for (size_t corner = 0; corner < size_t{1} << x_.size(); ++corner) {
      std::array<uint64_t, 3> bits{};
      for (size_t i = 0; i < x_.size(); ++i)
        bits[i] = bits_of_bound(types_[i], (corner >> i & 1) != 0 ? x_[i].high : x_[i].low);
      const NumberInterval value = point_interval(type_, ir::evaluate(op_, type_, types_.data(), bits.data()));
      result = corner == 0 ? value : hull(result, value);
    }
    return result;
  }

  /// Where either operand is NaN, the result is the second.
  NumberInterval extreme() const {
    const NumberInterval ordered = at_corners();
    return x_[0].may_be_nan ? hull(ordered, x_[1]) : NumberInterval{ordered.low, ordered.high, x_[1].may_be_nan};
  }

  NumberInterval unless_it_wraps(const NumberInterval& exact) const {
    const NumberInterval all = whole_range(type_);
    return exact.low >= all.low && exact.high <= all.high ? exact : all;
  }

  static NumberInterval product(const NumberInterval& a, const NumberInterval& b) {
    const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    return {low, high};
  }
  static Bound magnitude(const NumberInterval& a) { return std::max(-a.low, a.high); }
  static NumberInterval absolute(const NumberInterval& a) {
    return {std::max({a.low, -a.high, Bound{0}}), magnitude(a)};
  }
  static bool holds_zero(const NumberInterval& a) { return a.low <= 0 && a.high >= 0; }

  NumberInterval of_floats() const {
    const NumberInterval all = whole_range(type_);
    const bool is_finite = std::ranges::all_of(x_, [&](const NumberInterval& a) { return magnitude(a) < all.high; });
    const ir::Operation::Shape shape = operation(op_).shape;
    if (shape == ir::Operation::Shape::wave) return is_finite ? NumberInterval{-1, 1} : all;
    if (shape == ir::Operation::Shape::valley)
      return IntervalRule(op_, type_, types_, {{absolute(x_[0])}}).at_corners();
    if (shape != ir::Operation::Shape::other) return at_corners();
    switch (op_) {
      case Op::cast:
      case Op::neg: return at_corners();
      case Op::add:
      case Op::sub:
      case Op::mul:
      case Op::fma: return is_finite ? at_corners() : all;
      case Op::hypot: return IntervalRule(op_, type_, types_, {{absolute(x_[0]), absolute(x_[1])}}).at_corners();
      case Op::div: return is_finite && !holds_zero(x_[1]) ? at_corners() : all;
      case Op::abs: return absolute(x_[0]);
      case Op::fract: return is_finite ? fraction() : all;
      default: return all;
    }
  }

  NumberInterval of_integers() const {
    const NumberInterval all = whole_range(type_);
    const NumberInterval& a = x_[0];
    const NumberInterval& b = x_.back();
    switch (op_) {
      case Op::cast: return unless_it_wraps(a);
      case Op::add: return unless_it_wraps({a.low + b.low, a.high + b.high});
      case Op::sub: return unless_it_wraps({a.low - b.high, a.high - b.low});
      case Op::neg: return unless_it_wraps({-a.high, -a.low});
      case Op::mul: return unless_it_wraps(product(a, b));
      case Op::abs: return unless_it_wraps(absolute(a));
      case Op::absd: return {0, magnitude({a.low - b.high, a.high - b.low})};
      case Op::div: return b.low > 0 || b.high < -1 ? at_corners() : unless_it_wraps({-magnitude(a), magnitude(a)});
      case Op::mod: return remainder();
      case Op::shift_left:
        return b.is_point() && b.low >= 0 && b.low < 64 ? unless_it_wraps(product(a, power_of_two(b))) : all;
      case Op::shift_right: return b.low >= 0 ? at_corners() : all;
      case Op::rounding_shift_right: return b.is_point() && b.low >= 0 ? at_corners() : all;
      case Op::bit_and:
        return a.low < 0 && b.low < 0
                   ? all
                   : NumberInterval{0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
      case Op::count_leading_zeros: return a.low >= 0 ? at_corners() : any_count();
      case Op::count_trailing_zeros:
      case Op::popcount: return any_count();
      case Op::saturating_add:
      case Op::saturating_sub:
      case Op::halving_add:
      case Op::rounding_halving_add: return at_corners();
      default: return all;
    }
  }

  NumberInterval any_count() const { return {0, static_cast<Bound>(ir::bits_of(type_))}; }

  /// It lies between 0 and its operand.
  NumberInterval fraction() const {
    const Bound largest = ir::scalar::largest_fraction(type_);
    return {std::clamp(x_[0].low, -largest, Bound{0}), std::clamp(x_[0].high, Bound{0}, largest)};
  }

  static NumberInterval power_of_two(const NumberInterval& exponent) {
    return {std::exp2(exponent.low), std::exp2(exponent.high)};
  }

  NumberInterval remainder() const {
    const NumberInterval& a = x_[0];
    const NumberInterval& b = x_[1];
    if (b.is_point() && a.high - a.low < b.low && IntervalRule(Op::div, type_, types_, x_).at_corners().is_point()) {
      return at_corners();
    }
    return {0, std::max(magnitude(b) - 1, Bound{0})};
  }

  Op op_;
  ir::Type type_;
  std::span<const ir::Type> types_;
  std::span<const NumberInterval> x_;
};

}  // namespace weft::detail::interp
