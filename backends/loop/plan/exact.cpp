#include "loop/plan/exact.hpp"

#include <bit>

namespace weft::ir::loop {
namespace {

// Deeper than any index: such a value is a hash or a long sum, and is left alone.
constexpr uint32_t max_converted_depth = 2048;

std::optional<int64_t> power_of_two_shift(const Expr& e) {
  const auto amount = constant_of(e[1]);
  return amount && *amount >= 0 && *amount <= 30 ? std::optional(int64_t{1} << *amount) : std::nullopt;
}

/// Wrapping and exact results of these agree modulo 2^32, so only the last result of a run of them must fit.
bool is_ring_operation(const Expr& e) {
  if (e->type != Type::i32) return false;
  if (e->op == Op::shift_left) return power_of_two_shift(e).has_value();
  return is_sum(e->op) || e->op == Op::neg || e->op == Op::mul;
}

bool is_comparison(const Expr& e) {
  const bool compares = e->op == Op::eq || e->op == Op::ne || e->op == Op::lt || e->op == Op::le;
  return compares && e[0]->type == Type::i32;
}

/// By a constant, which a mask of the last bit or two gives too.
bool is_remainder(const Expr& e) {
  if (e->op != Op::bit_and) return e->op == Op::mod && constant_divisor(e);
  const int64_t mask = constant_of(e[1]).value_or(0);
  return mask == 1 || mask == 3;
}

/// The 0 tells interval analysis what it cannot see from the two sides alone.
Expr magnitude_of(const Expr& value) { return max(max(value, index(0) - value), index(0)); }

bool covers(const std::vector<Obligation>& obligations, const Linear& form) {
  return std::ranges::any_of(obligations, [&](const Obligation& known) {
    return known.form.terms() == form.terms() && known.least <= form.constant() && form.constant() <= known.most;
  });
}

}  // namespace

Expr ExactArithmetic::of_index(const Expr& index, bool is_certain) {
  if (index->op != Op::cast) return index;
  if (!is_ring_operation(index[0]) || index->depth > max_converted_depth) return exact(index[0], Trust::any_check);
  const Expr candidate = plan_.simplify(ring(index[0], Trust::any_check));
  return admit(candidate, Trust::any_check, is_certain ? implied_ : possible_) ? candidate : index;
}

Expr ExactArithmetic::of_checked_index(const Expr& index) {
  if (index->op != Op::cast || !is_ring_operation(index[0]) || !is_pure(index) || index->depth > max_converted_depth)
    return index;
  const Expr candidate = plan_.simplify(ring(index[0], Trust::proof));
  return is_tame(Linear(candidate)) ? candidate : index;
}

Expr ExactArithmetic::of_bound(const Expr& bound) {
  if (bound->op == Op::cast) return exact(bound[0], Trust::tame_check);
  // rfactor makes bounds out of others.
  std::vector<Expr> operands = bound->operands;
  for (Expr& operand : operands) operand = operand->type == Type::index ? of_bound(operand) : operand;
  return with_operands(bound, std::move(operands));
}

Expr ExactArithmetic::of_predicate(const Expr& predicate) {
  if (predicate->op == Op::bit_not) return negate(of_predicate(predicate[0]));
  return is_comparison(predicate) ? comparison(predicate, Trust::tame_check) : predicate;
}

Expr ExactArithmetic::of_value_node(const Expr& e) {
  if (is_comparison(e)) return comparison(e, Trust::proof);
  if (e->type != Type::i32 || e->reads_memory || !is_remainder(e)) return e;
  const Expr remainder = exact(e, Trust::proof);
  return is_plain(remainder) ? cast(Type::i32, remainder) : e;
}

Expr ExactArithmetic::comparison(const Expr& e, Trust trust) {
  if (!is_pure(e)) return e;
  const Expr a = exact(e[0], trust);
  const Expr b = exact(e[1], trust);
  return is_plain(a) && is_plain(b) ? make(e->op, Type::boolean, {a, b}) : e;
}

bool ExactArithmetic::varies(const Expr& e) const {
  return e->reads_memory || std::ranges::any_of(variables_, [&](const Expr& v) { return contains(e, v); });
}

/// Whether all of an index that varies is exact: widening a wrapped value would only make it slower.
bool ExactArithmetic::is_plain(const Expr& e) const {
  if (e->depth > max_converted_depth) return false;
  bool plain = true;
  for_each_node(e, [&](const Expr& node) { plain = plain && !(node->op == Op::cast && varies(node)); });
  return plain;
}

Expr ExactArithmetic::exact(const Expr& e, Trust trust) {
  if (e->type != Type::i32 || e->depth > max_converted_depth) return plan_.simplify(cast(Type::index, e));
  ExprMap<Expr>& done = done_[static_cast<size_t>(trust)];
  if (const auto found = done.find(e); found != done.end()) return found->second;
  Expr result = convert(e, trust);
  result = plan_.simplify(result ? result : cast(Type::index, e));
  done.emplace(e, result);
  return result;
}

Expr ExactArithmetic::convert(const Expr& e, Trust trust) {
  if (e->op == Op::cast) return convert_cast(e[0], trust);
  if (is_ring_operation(e)) return if_fits(plan_.simplify(ring(e, trust)), trust);
  // Data that is bounded as it stands is cheaper in 32-bit lanes.
  if (e->reads_memory && bounds_(e).is_bounded()) return {};
  return convert_operation(e, trust);
}

Expr ExactArithmetic::convert_operation(const Expr& e, Trust trust) {
  // A clamp or a remainder bounds its result whatever its operand does, so there the user may mean to wrap.
  const Trust if_bounding = std::min(trust, Trust::tame_check);
  const auto operand = [&](size_t i) { return exact(e[i], trust); };
  const auto clamped = [](const Expr& value) { return min(max(value, index(INT32_MIN)), index(INT32_MAX)); };
  switch (e->op) {
    case Op::min:
    case Op::max:
    case Op::mod: return make(e->op, Type::index, {exact(e[0], if_bounding), exact(e[1], if_bounding)});
    case Op::select: return make({.op = Op::select, .bits = e->bits, .operands = {e[0], operand(1), operand(2)}});
    case Op::require: {
      std::vector<Expr> operands = e->operands;
      operands[1] = operand(1);
      return make({.op = Op::require, .operands = std::move(operands), .message = e->message});
    }
    case Op::div: return if_fits(operand(0) / operand(1), trust);
    case Op::abs: return if_fits(magnitude_of(operand(0)), trust);
    case Op::halving_add: return (operand(0) + operand(1)) / 2;
    case Op::rounding_halving_add: return (operand(0) + operand(1) + 1) / 2;
    case Op::saturating_add: return clamped(operand(0) + operand(1));
    case Op::saturating_sub: return clamped(operand(0) - operand(1));
    case Op::rounding_shift_right: {
      const auto scale = power_of_two_shift(e);
      return scale ? (operand(0) + *scale / 2) / *scale : Expr();
    }
    case Op::shift_left:
    case Op::shift_right: return convert_shift(e, trust);
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return convert_bitwise(e, trust);
    default: return {};
  }
}

Expr ExactArithmetic::if_fits(const Expr& candidate, Trust trust) {
  return admit(candidate, trust, checked_) ? candidate : Expr();
}

Expr ExactArithmetic::convert_cast(const Expr& from, Trust trust) {
  if (from->type == Type::index) return from;
  if (from->reads_memory || !varies(from) || trust == Trust::proof) return {};
  if (from->op == Op::absd && from[0]->type == Type::i32) {
    return if_fits(magnitude_of(exact(from[0], trust) - exact(from[1], trust)), trust);
  }
  // Arithmetic in other types stays as it is, but the coordinates that enter it become exact.
  const Expr inner = Rewriter([&](const Expr& e) {
    const bool is_entry = e->op == Op::cast && e[0]->type == Type::i32 && (is_integer(e->type) || is_float(e->type));
    // A narrow type bounds the value however it wrapped.
    const Trust needed = size_of(e->type) < 4 ? Trust::proof : std::min(trust, Trust::tame_check);
    if (!is_entry) return e;
    const bool is_split_axis = e[0]->op == Op::cast && e[0][0]->type == Type::index && !e[0][0]->operands.empty();
    const bool may_wrap = is_ring_operation(e[0]) || (e[0]->op != Op::cast && !bounds_(e[0]).is_bounded());
    return is_split_axis || may_wrap ? cast(e->type, exact(e[0], needed)) : e;
  })(from);
  if (inner->type == Type::i64) return if_fits(cast(Type::index, inner), trust);
  return cast(Type::index, cast(Type::i32, inner));
}

Expr ExactArithmetic::convert_shift(const Expr& e, Trust trust) {
  if (const auto scale = power_of_two_shift(e); scale && e->op == Op::shift_right) return exact(e[0], trust) / *scale;
  if (varies(e[1]) || size_of(e[1]->type) > 4 || trust != Trust::any_check) return {};
  const Expr amount = cast(Type::index, e[1]);
  const Expr left = e->op == Op::shift_left ? amount : index(0) - amount;
  const auto power = [](const Expr& exponent) {
    const Expr bits = cast(Type::i32, min(max(exponent, index(0)), index(31)));
    return cast(Type::index, make(Op::shift_left, Type::i64, {integer(Type::i64, 1), bits}));
  };
  return if_fits(exact(e[0], trust) * select(le(left, index(31)), power(left), index(0)) / power(index(0) - left),
                 trust);
}

Expr ExactArithmetic::convert_bitwise(const Expr& e, Trust trust) {
  const size_t constant_side = e[0]->op == Op::constant ? 0 : 1;
  const auto mask = constant_of(e[constant_side]);
  if (!mask) return {};
  const Expr& value = e[1 - constant_side];
  if (e->op == Op::bit_and && *mask >= 0) {
    const bool keeps_low_bits = std::has_single_bit(static_cast<uint64_t>(*mask + 1));
    return keeps_low_bits ? exact(value, std::min(trust, Trust::tame_check)) % (*mask + 1) : Expr();
  }
  // Only the low bits change, so the result stays in the operand's block of that many values.
  const int64_t changed = e->op == Op::bit_and ? ~*mask : *mask;
  if (changed < 0 || changed >= (1 << 24)) return {};
  const auto block = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(changed + 1)));
  Expr start = exact(value, trust) / block * block;
  if (e->op == Op::bit_and && changed + 1 == block) return start;
  return start + cast(Type::index, make(Op::bit_and, Type::i32, {e, integer(Type::i32, block - 1)}));
}

Expr ExactArithmetic::ring(const Expr& e, Trust trust) {
  if (!is_ring_operation(e)) return exact(e, trust);
  ExprMap<Expr>& done = rings_[static_cast<size_t>(trust)];
  if (const auto found = done.find(e); found != done.end()) return found->second;
  Expr result;
  if (e->op == Op::mul && e[0]->op != Op::constant && e[1]->op != Op::constant) {
    // Each product must fit on its own, so that a sum of them cannot leave 64 bits.
    result = exact(e[0], trust) * exact(e[1], trust);
    if (!admit(result, trust, checked_)) result = cast(Type::index, e);
  } else if (e->op == Op::shift_left) {
    result = ring(e[0], trust) * *power_of_two_shift(e);
  } else {
    std::vector<Expr> operands;
    for (const Expr& operand : e->operands) operands.push_back(ring(operand, trust));
    result = make(e->op, Type::index, std::move(operands));
  }
  // Wrapping sooner gives the same 32 bits, and keeps the exact value far inside 64.
  const Linear form(result);
  const auto is_huge = [](int64_t value) { return std::abs(value) > (int64_t{1} << 31); };
  const bool is_opaque = form.as_atom() != nullptr && is_sum(result->op);
  Number weight = 0;
  for (const LinearTerm& term : form.terms()) weight += std::abs(static_cast<Number>(term.coefficient));
  const bool too_large = is_huge(form.constant() / 4) || weight > 0x1p31L || (is_opaque && *form.as_atom() == result);
  result = too_large ? cast(Type::index, e) : form.to_expr();
  done.emplace(e, result);
  return result;
}

bool ExactArithmetic::is_tame(const Linear& form) const {
  // A sum of Params alone is one known value however it wraps, so nothing is gained by refusing that.
  const auto is_shape_or_varies = [&](const LinearTerm& term) {
    return term.atom->operands.empty() || varies(term.atom);
  };
  if (std::ranges::none_of(form.terms(), is_shape_or_varies)) return false;
  return std::abs(form.constant()) <= (1 << 28) && std::ranges::all_of(form.terms(), [&](const LinearTerm& term) {
           const bool is_square = term.atom->op == Op::mul && varies(term.atom[0]) && varies(term.atom[1]);
           return std::abs(term.coefficient) <= (1 << 12) && !is_square;
         });
}

bool ExactArithmetic::admit(const Expr& candidate, Trust trust, std::vector<Obligation>& record) {
  const Linear form(candidate);
  if (plan_.facts.range(candidate).within(range_of(Type::i32)) || covers(checked_, form)) return true;
  if (trust == Trust::proof) {
    return covers(implied_, form) || (covers(possible_, form) && admit(candidate, Trust::any_check, checked_));
  }
  if ((trust == Trust::tame_check && !is_tame(form)) || !bounds_(candidate).is_bounded()) return false;
  const Linear terms = form.without_constant();
  auto known = std::ranges::find(record, terms, &Obligation::form);
  if (known == record.end()) known = record.insert(known, {terms, form.constant(), form.constant()});
  // The terms alone fit too, if they are one coordinate.
  const bool is_coordinate = terms.as_atom() != nullptr && (*terms.as_atom())->op == Op::variable;
  known->least = std::min({known->least, form.constant(), is_coordinate ? 0 : known->least});
  known->most = std::max({known->most, form.constant(), is_coordinate ? 0 : known->most});
  return true;
}

}  // namespace weft::ir::loop
