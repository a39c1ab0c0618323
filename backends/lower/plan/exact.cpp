#include "lower/plan/exact.hpp"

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
  return e->op == Op::add || e->op == Op::sub || e->op == Op::neg || e->op == Op::mul;
}

bool is_comparison(const Expr& e) {
  const bool compares = e->op == Op::eq || e->op == Op::ne || e->op == Op::lt || e->op == Op::le;
  return compares && e[0]->type == Type::i32;
}

bool covers(const std::vector<Obligation>& obligations, const Linear& form) {
  return std::ranges::any_of(obligations, [&](const Obligation& known) {
    return known.form.terms() == form.terms() && known.least <= form.constant() && form.constant() <= known.most;
  });
}

}  // namespace

Expr ExactArithmetic::of_index(const Expr& index) {
  if (index->op != Op::cast) return index;
  if (!is_ring_operation(index[0]) || index->depth > max_converted_depth) return exact(index[0], Trust::any_check);
  const Expr candidate = plan_.simplify(ring(index[0], Trust::any_check));
  return admit(candidate, Trust::any_check, implied_) ? candidate : index;
}

Expr ExactArithmetic::of_predicate(const Expr& predicate) {
  if (predicate->op == Op::bit_not) return negate(of_predicate(predicate[0]));
  return is_comparison(predicate) ? comparison(predicate, Trust::tame_check) : predicate;
}

Expr ExactArithmetic::of_value_node(const Expr& e) {
  if (is_comparison(e)) return comparison(e, Trust::proof);
  if (e->op != Op::mod || e->type != Type::i32 || e->reads_memory || !constant_divisor(e)) return e;
  const Expr remainder = exact(e, Trust::proof);
  return is_plain(remainder) ? cast(Type::i32, remainder) : e;
}

Expr ExactArithmetic::comparison(const Expr& e, Trust trust) {
  if (e->reads_memory || e->has_effects) return e;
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
  if (e->op == Op::cast) return e[0]->type == Type::index ? e[0] : Expr();
  if (is_ring_operation(e)) {
    const Expr candidate = plan_.simplify(ring(e, trust));
    return admit(candidate, trust, checked_) ? candidate : Expr();
  }
  // Data that is bounded as it stands is cheaper in 32-bit lanes.
  if (e->reads_memory && bounds_(e).is_bounded()) return {};
  return convert_operation(e, trust);
}

Expr ExactArithmetic::convert_operation(const Expr& e, Trust trust) {
  // A clamp or a remainder bounds its result whatever its operand does, so there the user may mean to wrap.
  const Trust if_bounding = std::min(trust, Trust::tame_check);
  switch (e->op) {
    case Op::min:
    case Op::max:
    case Op::mod: return make(e->op, Type::index, {exact(e[0], if_bounding), exact(e[1], if_bounding)});
    case Op::select: return select(e[0], exact(e[1], trust), exact(e[2], trust));
    case Op::require: {
      std::vector<Expr> operands = e->operands;
      operands[1] = exact(e[1], trust);
      return make({.op = Op::require, .operands = std::move(operands), .message = e->message});
    }
    case Op::div: {
      const Expr quotient = exact(e[0], trust) / exact(e[1], trust);
      return admit(quotient, trust, checked_) ? quotient : Expr();
    }
    case Op::abs: {
      const Expr operand = exact(e[0], trust);
      const Expr magnitude = max(operand, index(0) - operand);
      return admit(magnitude, trust, checked_) ? magnitude : Expr();
    }
    case Op::shift_right: return power_of_two_shift(e) ? exact(e[0], trust) / *power_of_two_shift(e) : Expr();
    case Op::bit_and: {
      const int64_t mask = constant_of(e[1]).value_or(0);
      if (mask > 0 && std::has_single_bit(static_cast<uint64_t>(mask + 1)))
        return exact(e[0], if_bounding) % (mask + 1);
      if (mask >= 0 || !std::has_single_bit(static_cast<uint64_t>(-mask))) return {};
      return exact(e[0], trust) / -mask * -mask;
    }
    default: return {};
  }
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
  const bool is_opaque = form.as_atom() != nullptr && (result->op == Op::add || result->op == Op::sub);
  Number weight = 0;
  for (const Term& term : form.terms()) weight += std::abs(static_cast<Number>(term.coefficient));
  const bool too_large = is_huge(form.constant() / 4) || weight > 0x1p31L || (is_opaque && *form.as_atom() == result);
  result = too_large ? cast(Type::index, e) : form.to_expr();
  done.emplace(e, result);
  return result;
}

bool ExactArithmetic::is_tame(const Linear& form) const {
  return std::abs(form.constant()) <= (1 << 28) && std::ranges::all_of(form.terms(), [&](const Term& term) {
           const bool is_square = term.atom->op == Op::mul && varies(term.atom[0]) && varies(term.atom[1]);
           return std::abs(term.coefficient) <= (1 << 12) && !is_square;
         });
}

bool ExactArithmetic::admit(const Expr& candidate, Trust trust, std::vector<Obligation>& record) {
  const Linear form(candidate);
  if (plan_.facts.range(candidate).within(range_of(Type::i32)) || covers(checked_, form)) return true;
  if (trust == Trust::proof) return covers(implied_, form);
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
