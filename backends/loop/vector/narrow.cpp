#include "loop/vector/narrow.hpp"

#include <algorithm>
#include <bit>

namespace weft::ir::loop {
namespace {

/// The operands that have the type in which the operation works.
std::span<const Expr> value_operands(const Expr& e) {
  const std::span<const Expr> all = e->operands;
  if (e->op == Op::select) return all.subspan(1);
  return is_shift(e->op) ? all.first(1) : all;
}

/// x86 has no multiply or shift of bytes.
int least_bits(const Expr& e) {
  const bool needs_words = e->op == Op::mul || e->op == Op::div || e->op == Op::mod || is_shift(e->op);
  return needs_words ? std::min(16, bits_of(e->type)) : 8;
}

/// The narrowest type of at least `bits` bits that holds a range, which some type does.
Type fitting(const IntegerRange& range, int bits, bool prefer_signed) {
  for (bits = std::max(bits, 8);; bits *= 2) {
    if (range.fits(integer_of_bits(bits, prefer_signed))) return integer_of_bits(bits, prefer_signed);
    if (range.fits(integer_of_bits(bits, !prefer_signed))) return integer_of_bits(bits, !prefer_signed);
  }
}

}  // namespace

Expr Narrower::operator()(const Expr& e) { return as(e, e->type); }

Narrower::Kind Narrower::kind_of(const Expr& e) {
  if (!is_integer(e->type)) return Kind::opaque;
  const bool constant_shift = is_shift(e->op) && facts_.constant(e[1]).value_or(-1) >= 0;
  switch (e->op) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::neg:
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
    case Op::bit_not:
    case Op::select: return Kind::modular;
    case Op::cast:
    case Op::reinterpret: return is_integer(e[0]->type) ? Kind::modular : Kind::opaque;
    case Op::shift_left: return constant_shift ? Kind::modular : Kind::opaque;
    case Op::shift_right:
    case Op::rounding_shift_right: return constant_shift ? Kind::exact : Kind::opaque;
    case Op::min:
    case Op::max:
    case Op::div:
    case Op::mod:
    case Op::abs:
    case Op::absd: return Kind::exact;
    default: return Kind::opaque;
  }
}

IntegerRange Narrower::operand_hull(const Expr& e) {
  IntegerRange all = facts_.range(e->op == Op::absd || is_comparison(e->op) ? e[0] : e);
  for (const Expr& operand : value_operands(e)) all = hull(all, facts_.range(operand));
  return all;
}

int Narrower::data_bits(const Expr& e) {
  if (!varies(e) || !facts_.lane_values(e).empty()) return 0;
  const Kind kind = kind_of(e);
  if (kind == Kind::opaque) return bits_of(e->type);
  if (const auto found = data_bits_.find(e); found != data_bits_.end()) return found->second;
  int bits = 0;
  for (const Expr& operand : value_operands(e)) bits = std::max(bits, data_bits(operand));
  if (bits != 0) {
    bits = std::max(bits, least_bits(e));
    if (kind == Kind::exact) bits = bits_of(fitting(operand_hull(e), bits, true));
  }
  return data_bits_[e] = std::min(bits, bits_of(e->type));
}

Expr Narrower::as(const Expr& e, Type type) {
  if (!varies(e) || !facts_.lane_values(e).empty()) return cast(type, e);
  if (const auto value = facts_.constant(e)) return integer(type, *value);
  ExprMap<Expr>& converted = converted_[static_cast<size_t>(type)];
  if (const auto found = converted.find(e); found != converted.end()) return found->second;
  return converted.emplace(e, derive(e, type)).first->second;
}

Expr Narrower::derive(const Expr& e, Type type) {
  if (const Expr other = simpler(e)) return as(other, type);
  const Kind kind = kind_of(e);
  if (kind == Kind::opaque) return cast(type, rebuilt(e));

  // Without data, there is nothing to gain from lanes narrower than those asked for.
  const int data = data_bits(e);
  const int cheapest = std::min(data != 0 ? data : std::min(bits_of(type), 32), bits_of(e->type));
  const Type whole = fitting(facts_.range(e), cheapest, is_signed(e->type));
  if (bits_of(whole) < bits_of(type)) return cast(type, as(e, whole));

  if (kind == Kind::exact) {
    return cast(type, in_type(e, fitting(operand_hull(e), std::max(cheapest, least_bits(e)), is_signed(e[0]->type))));
  }
  if (e->op == Op::cast || e->op == Op::reinterpret) return as(e[0], type);
  return cast(type, in_type(e, data > bits_of(type) ? whole : type));
}

Expr Narrower::in_type(const Expr& e, Type type) {
  std::vector<Expr> operands;
  if (e->op == Op::select) operands.push_back((*this)(e[0]));
  for (const Expr& operand : value_operands(e)) operands.push_back(as(operand, type));
  if (is_shift(e->op)) operands.push_back(index(facts_.constant(e[1]).value_or(0)));
  return make(e->op, e->op == Op::absd ? unsigned_type(type) : type, std::move(operands));
}

/// An equal expression that narrows better, or null.
Expr Narrower::simpler(const Expr& e) {
  if (!is_integer(e->type) || e->operands.empty() || !is_integer(e[0]->type)) return {};
  if (const Expr saturating = saturating_form(e)) return saturating;
  if (e->op == Op::saturating_cast) {
    const IntegerRange from = facts_.range(e[0]);
    const IntegerRange limits = limits_of(e->type);
    Expr clamped = e[0];
    if (from.low < limits.low) clamped = max(clamped, integer(clamped->type, static_cast<int64_t>(limits.low)));
    if (from.high > limits.high) clamped = min(clamped, integer(clamped->type, static_cast<int64_t>(limits.high)));
    return cast(e->type, clamped);
  }
  if (e->type == Type::index && kind_of(e) == Kind::exact && !operand_hull(e).fits(Type::i32)) {
    const LaneSplit& parts = indices_.split(e);
    const Expr offsets = parts.varying.to_expr();
    if (offsets != e) return offsets + parts.uniform.to_expr();
  }
  if (e->op == Op::mod) {
    const int64_t divisor = facts_.constant(e[1]).value_or(0);
    if (divisor > 0 && std::has_single_bit(static_cast<uint64_t>(divisor))) {
      return make(Op::bit_and, e->type, {e[0], integer(e->type, divisor - 1)});
    }
  }
  return {};
}

/// A wide sum or difference of narrow operands that is clamped to their type is one saturating operation.
Expr Narrower::saturating_form(const Expr& e) {
  if ((e->op != Op::cast && e->op != Op::saturating_cast) || bits_of(e->type) > 16) return {};
  const IntegerRange limits = limits_of(e->type);
  bool bounded_below = e->op == Op::saturating_cast;
  bool bounded_above = bounded_below;
  Expr sum = e[0];
  for (; is_extreme(sum->op); sum = sum[0]) {
    if (facts_.constant(sum[1]) != static_cast<int64_t>(sum->op == Op::min ? limits.high : limits.low)) return {};
    (sum->op == Op::min ? bounded_above : bounded_below) = true;
  }
  if ((!is_sum(sum->op)) || facts_.may_wrap(sum)) return {};
  const IntegerRange range = facts_.range(sum);
  if (range.within(limits) || (!bounded_below && range.low < limits.low)) return {};
  if (!bounded_above && range.high > limits.high) return {};
  const auto is_narrow = [&](const Expr& x) {
    return facts_.range(x).within(limits) && data_bits(x) <= bits_of(e->type);
  };
  if (!is_narrow(sum[0]) || !is_narrow(sum[1])) return {};
  const Op op = sum->op == Op::add ? Op::saturating_add : Op::saturating_sub;
  return make(op, e->type, {cast(e->type, sum[0]), cast(e->type, sum[1])});
}

Expr Narrower::rebuilt(const Expr& e) {
  if (e->op == Op::load || is_effect(e->op)) return e;
  if (is_comparison(e->op) && is_integer(e[0]->type)) return comparison(e);
  if (e->op == Op::cast && is_float(e->type) && is_integer(e[0]->type) && facts_.range(e[0]).fits(Type::i32)) {
    return cast(e->type, as(e[0], Type::i32));
  }
  std::vector<Expr> operands;
  operands.reserve(e->operands.size());
  for (const Expr& operand : e->operands) operands.push_back((*this)(operand));
  return with_operands(e, std::move(operands));
}

Expr Narrower::comparison(const Expr& e) {
  const IntegerRange operands = operand_hull(e);
  if (e[0]->type == Type::index && !operands.fits(Type::i32)) {
    if (const Expr small = indices_.small_comparison(e)) return (*this)(small);
  }
  int bits = std::max(data_bits(e[0]), data_bits(e[1]));
  // The lanes that fill one register are the likeliest to match those that the result will select from.
  const auto filling = static_cast<unsigned>(8 * target_.vector_bytes() / e->lanes);
  if (bits == 0) bits = std::min(static_cast<int>(std::bit_floor(filling)), 32);
  const Type type = fitting(operands, bits, true);
  return make(e->op, Type::boolean, {as(e[0], type), as(e[1], type)});
}

}  // namespace weft::ir::loop
