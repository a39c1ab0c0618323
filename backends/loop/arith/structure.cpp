#include "loop/arith/structure.hpp"

#include <weft/ir/scalar.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace weft::ir::emit {
namespace {

using Reals = Facts::Reals;

bool is_integral(Type type) { return is_integer(type) || type == Type::boolean; }

Wide magnitude(const Interval& a) { return std::max(-a.low, a.high); }

Wide wrap(Type type, Wide value) {
  const int unused = 64 - bits_of(type);
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return is_signed(type) ? Wide{static_cast<int64_t>(high) >> unused} : Wide{high >> unused};
}

Wide euclidean_divide(Wide a, Wide b) { return b < 0 ? -floor_divide(a, -b) : floor_divide(a, b); }

/// The operations that index patterns are made of, before wrapping.
std::optional<Wide> folded(const Expr& e, const std::array<Wide, 3>& operands) {
  const auto [a, b, c] = operands;
  switch (e->op) {
    case Op::cast: return e->type == Type::boolean ? Wide{a != 0 ? 1 : 0} : a;
    case Op::reinterpret: return a;
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::neg: return -a;
    case Op::mul: return Wide{static_cast<uint64_t>(a) * static_cast<uint64_t>(b)};
    case Op::div: return b == 0 ? 0 : euclidean_divide(a, b);
    case Op::mod: return b == 0 ? 0 : a - euclidean_divide(a, b) * b;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::eq: return a == b;
    case Op::ne: return a != b;
    case Op::lt: return a < b;
    case Op::le: return a <= b;
    case Op::select: return a != 0 ? b : c;
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::bit_not: return ~a;
    case Op::shift_left: return b >= 0 && b < 63 ? std::optional(a * (Wide{1} << b)) : std::nullopt;
    case Op::shift_right: return b >= 0 && b < 64 ? std::optional(a >> b) : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Interval> product(const Interval& a, const Interval& b) {
  constexpr Wide limit = Wide{1} << 63;
  if (magnitude(a) > limit && magnitude(b) > limit / 2) return std::nullopt;
  if (magnitude(b) > limit && magnitude(a) > limit / 2) return std::nullopt;
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return Interval{low, high};
}

Interval quotient(const Interval& a, const Interval& b) {
  if (b.low < 0) return {-magnitude(a), magnitude(a)};
  const Wide least = std::max<Wide>(b.low, 1);
  const Wide most = std::max<Wide>(b.high, 1);
  const Interval result{std::min(floor_divide(a.low, least), floor_divide(a.low, most)),
                        std::max(floor_divide(a.high, least), floor_divide(a.high, most))};
  return b.low == 0 ? hull(result, {}) : result;
}

std::optional<Interval> bitwise(Op op, const Interval& a, const Interval& b) {
  if (op == Op::bit_and && a.low >= 0 && b.low >= 0) return Interval{0, std::min(a.high, b.high)};
  if (op == Op::bit_and && (a.low >= 0 || b.low >= 0)) return Interval{0, a.low >= 0 ? a.high : b.high};
  if (a.low < 0 || b.low < 0) return std::nullopt;
  return Interval{0, (Wide{1} << std::bit_width(static_cast<uint64_t>(std::max(a.high, b.high)))) - 1};
}

Interval comparison(Op op, const Interval& a, const Interval& b) {
  const bool apart = a.high < b.low || b.high < a.low;
  const bool always = op == Op::lt ? a.high < b.low : op == Op::le ? a.high <= b.low : op == Op::ne && apart;
  const bool never = op == Op::lt ? a.low >= b.high : op == Op::le ? a.low > b.high : op == Op::eq && apart;
  return {always ? 1 : 0, never ? 0 : 1};
}

bool is_finite(const Reals& a) { return !a.may_be_nan && std::isfinite(a.low) && std::isfinite(a.high); }

/// Allows for rounding to f32, and for a subnormal that is flushed to zero.
Reals rounded(double low, double high) {
  constexpr double slack = 0x1p-20;
  constexpr double largest = 1e30;
  constexpr double smallest = 1e-30;
  if (low < -largest || high > largest) return {};
  return {low - (std::abs(low) * slack + smallest), high + (std::abs(high) * slack + smallest), false};
}

Reals product(const Reals& a, const Reals& b) {
  if (!is_finite(a) || !is_finite(b)) return {};
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return rounded(low, high);
}

/// `a > b ? a : b`, which is b when a is NaN.
Reals greater_of(const Reals& a, const Reals& b) {
  if (b.may_be_nan) return {};
  return {a.may_be_nan ? b.low : std::max(a.low, b.low), std::max(a.high, b.high), false};
}

Reals negated(const Reals& a) { return {-a.high, -a.low, a.may_be_nan}; }

}  // namespace

bool Interval::fits(Type type) const { return within(range_of(type)); }

Interval range_of(Type type) {
  const Wide count = Wide{1} << bits_of(type);
  return is_signed(type) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

Interval hull(const Interval& a, const Interval& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Wide floor_divide(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

Expr Facts::lane(int lanes) {
  Expr& variable = lanes_[lanes];
  if (!variable) {
    variable = loop::fresh_variable("lane");
    define(variable, {0, lanes - 1}, lanes);
    for (int i = 0; i < lanes; ++i) known_[variable].values.push_back(i);
  }
  return variable;
}

void Facts::define(const Expr& variable, Interval range, int lanes) {
  known_[variable] = {.lanes = lanes, .range = range};
}

Expr Facts::stand_in(const Expr& value, int lanes) {
  Info info = of(value);
  info.lanes = std::max(info.lanes, lanes);
  info.wraps = false;
  Expr variable = loop::fresh_variable("value", value->type);
  known_.emplace(variable, std::move(info));
  return variable;
}

std::optional<int64_t> Facts::constant(const Expr& e) {
  if (!is_integral(e->type)) return std::nullopt;
  const Interval values = range(e);
  if (values.span() != 0 || !values.fits(Type::i64)) return std::nullopt;
  return static_cast<int64_t>(values.low);
}

const Facts::Info& Facts::of(const Expr& e) {
  if (const auto found = known_.find(e); found != known_.end()) return found->second;
  return known_.emplace(e, derive(e)).first->second;
}

Facts::Info Facts::derive(const Expr& e) {
  Info info{.range = range_of(e->type)};
  for (const Expr& operand : e->operands) info.lanes = std::max(info.lanes, lanes(operand));
  if (e->type == Type::f32 || e->type == Type::f64) info.reals = derive_reals(e);
  if (!is_integral(e->type)) return info;

  const std::optional<Interval> exact = unwrapped_range(e);
  info.wraps = !exact || !exact->fits(e->type);
  if (!info.wraps) info.range = *exact;
  if (info.range.span() != 0 && !evaluate(e, info)) info.low_bits = derive_low_bits(e);
  if (info.range.span() == 0) info.low_bits = {64, static_cast<uint64_t>(info.range.low)};
  return info;
}

bool Facts::evaluate(const Expr& e, Info& info) {
  const size_t count = e->operands.size();
  if (count == 0 || count > 3 || e->type == Type::u64) return false;
  std::array<const Info*, 3> operands{};
  for (size_t i = 0; i < count; ++i) {
    operands[i] = &of(e[i]);
    if (!is_integral(e[i]->type) || (operands[i]->values.empty() && operands[i]->range.span() != 0)) return false;
  }
  std::vector<int64_t> values;
  for (int lane = 0; lane < info.lanes; ++lane) {
    std::array<Wide, 3> given{};
    for (size_t i = 0; i < count; ++i) {
      given[i] = operands[i]->values.empty() ? operands[i]->range.low : operands[i]->values[lane];
    }
    const std::optional<Wide> result = folded(e, given);
    if (!result) return false;
    values.push_back(static_cast<int64_t>(wrap(e->type, *result)));
  }
  const auto [low, high] = std::ranges::minmax(values);
  info.range = {low, high};
  if (low != high) info.values = std::move(values);
  return true;
}

std::optional<Interval> Facts::unwrapped_range(const Expr& e) {
  switch (e->op) {
    case Op::constant: return Interval{wrap(e->type, e->bits), wrap(e->type, e->bits)};
    case Op::buffer_min: return range_of(Type::i32);
    case Op::buffer_extent: return Interval{0, range_of(Type::i32).high};
    case Op::cast:
    case Op::reinterpret:
    case Op::saturating_cast: return conversion_range(e);
    case Op::select: return hull(range(e[1]), range(e[2]));
    case Op::require: return range(e[1]);
    case Op::print: return range(e[0]);
    default: break;
  }
  if (e->operands.empty() || !is_integral(e[0]->type)) return std::nullopt;
  const Interval a = range(e[0]);
  const Interval b = range(e->operands.back());
  const bool plain_shift = b.within({0, 62});
  switch (e->op) {
    case Op::add: return Interval{a.low + b.low, a.high + b.high};
    case Op::sub: return Interval{a.low - b.high, a.high - b.low};
    case Op::neg: return Interval{-a.high, -a.low};
    case Op::mul: return product(a, b);
    case Op::div: return quotient(a, b);
    case Op::mod: return remainder_range(e);
    case Op::min: return Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::abs: return Interval{0, magnitude(a)};
    case Op::absd: return Interval{0, std::max(a.high - b.low, b.high - a.low)};
    case Op::eq:
    case Op::ne:
    case Op::lt:
    case Op::le: return comparison(e->op, a, b);
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return bitwise(e->op, a, b);
    case Op::popcount: return Interval{0, bits_of(e->type)};
    case Op::halving_add: return Interval{(a.low + b.low) >> 1, (a.high + b.high) >> 1};
    case Op::rounding_halving_add: return Interval{(a.low + b.low + 1) >> 1, (a.high + b.high + 1) >> 1};
    case Op::shift_left: return plain_shift ? product(a, {Wide{1} << b.low, Wide{1} << b.high}) : std::nullopt;
    case Op::shift_right:
      if (!plain_shift) return std::nullopt;
      return quotient(a, {Wide{1} << b.low, Wide{1} << b.high});
    case Op::rounding_shift_right: {
      if (!plain_shift || b.span() != 0) return std::nullopt;
      const Wide half = (Wide{1} << b.low) / 2;
      return Interval{(a.low + half) >> b.low, (a.high + half) >> b.low};
    }
    default: return std::nullopt;
  }
}

std::optional<Interval> Facts::conversion_range(const Expr& e) {
  if (e->type == Type::boolean) return std::nullopt;
  if (is_integral(e[0]->type)) {
    const Interval from = range(e[0]);
    if (e->op != Op::saturating_cast) return from;
    const Interval limits = range_of(e->type);
    return Interval{std::clamp(from.low, limits.low, limits.high), std::clamp(from.high, limits.low, limits.high)};
  }
  if (e->op == Op::reinterpret) return std::nullopt;
  const Reals from = reals(e[0]);
  const auto saturated = [&](double end) {
    return scalar::to_wide(e->type, scalar::float_to_integer(e->type, Type::f64, std::bit_cast<uint64_t>(end)));
  };
  const Interval ends{saturated(from.low), saturated(from.high)};
  return from.may_be_nan ? hull(ends, {}) : ends;
}

std::optional<Interval> Facts::remainder_range(const Expr& e) {
  const Info& a = of(e[0]);
  const Interval b = range(e[1]);
  if (b.low > 0 && b.span() == 0) {
    const auto divisor = static_cast<uint64_t>(b.low);
    if (std::has_single_bit(divisor)) {
      // The low bits that are known leave only every so many remainders.
      const Wide step = Wide{1} << std::min(a.low_bits.count, std::countr_zero(divisor));
      const Wide first = a.low_bits.bits % step;
      if (step > 1) return Interval{first, b.low - step + first};
    }
    const Wide period = floor_divide(a.range.low, b.low) * b.low;
    if (a.range.high < period + b.low) return Interval{a.range.low - period, a.range.high - period};
  }
  const Wide most = std::max<Wide>(magnitude(b) - 1, 0);
  return Interval{0, a.range.low >= 0 ? std::min(most, a.range.high) : most};
}

Facts::LowBits Facts::derive_low_bits(const Expr& e) {
  if (e->operands.empty() || !is_integer(e->type) || !is_integer(e->operands.back()->type)) return {};
  const LowBits a = of(e[e->op == Op::select ? 1 : 0]).low_bits;
  const LowBits b = of(e->operands.back()).low_bits;
  const int both = std::min({a.count, b.count, bits_of(e->type)});
  const auto zeros = [](const LowBits& x) { return std::min(x.count, std::countr_zero(x.bits)); };
  switch (e->op) {
    case Op::cast: return {both, a.bits};
    case Op::add: return {both, a.bits + b.bits};
    case Op::sub: return {both, a.bits - b.bits};
    case Op::mul: return {std::min({a.count + zeros(b), b.count + zeros(a), bits_of(e->type)}), a.bits * b.bits};
    case Op::min:
    case Op::max:
    case Op::select: return {std::min(both, std::countr_zero(a.bits ^ b.bits)), a.bits};
    default: return {};
  }
}

Facts::Reals Facts::derive_reals(const Expr& e) {
  if (e->op == Op::constant) {
    const double value =
        e->type == Type::f64 ? std::bit_cast<double>(e->bits) : std::bit_cast<float>(static_cast<uint32_t>(e->bits));
    return std::isnan(value) ? Reals{} : Reals{value, value, false};
  }
  if (e->operands.empty() || is_approximate(*e.get())) return {};
  if (e->op == Op::cast && is_integral(e[0]->type)) {
    return rounded(static_cast<double>(range(e[0]).low), static_cast<double>(range(e[0]).high));
  }
  const Reals a = of(e[e->op == Op::select ? 1 : 0]).reals;
  const Reals b = of(e->operands.back()).reals;
  if (e->op == Op::max) return greater_of(a, b);
  if (e->op == Op::min) return negated(greater_of(negated(a), negated(b)));
  if (e->op == Op::select) return {std::min(a.low, b.low), std::max(a.high, b.high), a.may_be_nan || b.may_be_nan};
  if (!is_finite(a) || !is_finite(b)) return {};
  switch (e->op) {
    case Op::cast: return rounded(a.low, a.high);
    case Op::add: return rounded(a.low + b.low, a.high + b.high);
    case Op::sub: return rounded(a.low - b.high, a.high - b.low);
    case Op::mul: return product(a, b);
    case Op::fma: {
      const Reals scaled = product(a, reals(e[1]));
      return is_finite(scaled) ? rounded(scaled.low + b.low, scaled.high + b.high) : Reals{};
    }
    case Op::div: return b.low > 0 || b.high < 0 ? product(a, {1 / b.high, 1 / b.low, false}) : Reals{};
    case Op::neg: return negated(a);
    case Op::abs: return {0, std::max(-a.low, a.high), false};
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round: return {std::floor(a.low), std::ceil(a.high), false};
    default: return {};
  }
}

}  // namespace weft::ir::emit
