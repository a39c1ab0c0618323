#include "loop/arith/simplify.hpp"
#include "loop/ir/builders.hpp"

#include <cmath>
#include <numeric>

namespace weft::ir::loop {
namespace {

// Each pair of operands of a min or max costs a proof, so long lists only lose those a constant apart.
constexpr size_t most_operands_compared = 6;
// Even that takes a look at each pair, for each operand that is added. A list that has grown this long is left alone.
constexpr size_t most_operands_sorted = 16;

/// Null unless all operands are integer constants.
Expr folded(const Expr& e) {
  const auto is_known = [](const Expr& operand) { return operand->op == Op::constant && is_integral(operand->type); };
  if (!is_foldable(e->op) || !is_integral(e->type) || !std::ranges::all_of(e->operands, is_known)) return {};
  return make({.op = Op::constant, .type = e->type, .bits = fold(*e.get(), [&](size_t i) { return e[i]->bits; })});
}

Expr without_identity(const Expr& e) {
  const auto is_identity = [&](const Expr& operand) { return is_constant(operand, e->op == Op::mul ? 1 : 0); };
  if (!is_sum(e->op) && e->op != Op::mul) return e;
  if (is_identity(e[1])) return e[0];
  return e->op != Op::sub && is_identity(e[0]) ? e[1] : e;
}

/// Collects like terms each time a sum of integers has grown long, which keeps a generated one short.
Expr with_like_terms_collected(const Expr& e) {
  constexpr uint32_t long_sum = 48;
  constexpr size_t few_terms = 12;
  if (e->depth != long_sum || !is_sum(e->op) || e->has_effects) return e;
  const Linear form(e);
  return form.terms().size() <= few_terms ? form.to_expr(e->type) : e;
}

/// A min or a max of integers, with a constant on the right, where patterns look for it.
Expr limited(Op op, const Expr& a, const Expr& b) {
  return a->op == Op::constant ? binary(op, b, a) : binary(op, a, b);
}

Expr rewrite_select(const Expr& e) {
  if (const auto condition = constant_of(e[0])) return *condition != 0 ? e[1] : e[2];
  const Expr& test = e[0];
  if (test->has_effects) return e;
  // A choice between the two integers that it compares.
  if (e->reads_memory && is_integer(e->type) && (test->op == Op::lt || test->op == Op::le)) {
    if (test[0] == e[1] && test[1] == e[2]) return limited(Op::min, e[1], e[2]);
    if (test[0] == e[2] && test[1] == e[1]) return limited(Op::max, e[1], e[2]);
  }
  return e[1] == e[2] ? e[1] : e;
}

/// The operands of a nest of `op`, with sums pushed inside: min(min(a, b) + 1, c) has a + 1, b + 1 and c.
void collect_operands(Op op, const Linear& form, std::vector<Linear>& operands) {
  const auto nested = [&](const LinearTerm& term) { return term.atom->op == op && term.coefficient == 1; };
  if (std::ranges::count_if(form.terms(), nested) != 1 || operands.size() > most_operands_sorted) {
    operands.push_back(form);
    return;
  }
  const Expr& inner = std::ranges::find_if(form.terms(), nested)->atom;
  for (const Expr& operand : inner->operands) collect_operands(op, form.without(inner).plus(Linear(operand)), operands);
}

/// Whether a <= b because they are the same rising function of terms that are a constant apart, as the clamped indices
/// of a stencil are. That is common, and costly for the prover.
bool is_plainly_at_most(const Linear& a, const Linear& b, int depth) {
  const Linear lead = a.minus(b);
  if (lead.is_constant() || lead.constant() > 0 || lead.terms().size() != 2 || depth == 0) {
    return lead.is_constant() && lead.constant() <= 0;
  }
  const bool first_is_a = lead.terms()[0].coefficient > 0;
  const LinearTerm& low = lead.terms()[first_is_a ? 0 : 1];
  const LinearTerm& high = lead.terms()[first_is_a ? 1 : 0];
  const Op op = low.atom->op;
  if (low.coefficient != -high.coefficient || op != high.atom->op) return false;
  const auto rises = [&](size_t i, size_t j) {
    return is_plainly_at_most(Linear(low.atom[i]), Linear(high.atom[j]), depth - 1);
  };
  if (op == Op::div) return constant_divisor(low.atom) && low.atom[1] == high.atom[1] && rises(0, 0);
  return is_extreme(op) && ((rises(0, 0) && rises(1, 1)) || (rises(0, 1) && rises(1, 0)));
}

/// a / k * k + a % k == a. A Func that stores blocks, and is inlined, leaves such sums.
Linear with_digits_joined(const Linear& form) {
  for (const auto& [atom, coefficient] : form.terms()) {
    const auto block = atom->op == Op::mod && !atom->has_effects ? constant_divisor(atom) : std::nullopt;
    if (!block || *block > INT32_MAX || std::abs(coefficient) > INT32_MAX) continue;
    const Expr blocks = atom[0] / *block;
    if (form.coefficient_of(blocks) != coefficient * *block) continue;
    return with_digits_joined(form.without(atom).without(blocks).plus(Linear(atom[0]), coefficient));
  }
  return form;
}

}  // namespace

bool is_simple_sum(const Expr& e) {
  if (e->operands.empty()) return true;
  if (e->type != Type::index) return false;
  const auto is_leaf = [](const LinearTerm& term) {
    return term.atom->operands.empty() || (term.atom->op == Op::cast && term.atom[0]->operands.empty());
  };
  const Linear form(e);
  return form.terms().size() <= 8 && std::ranges::all_of(form.terms(), is_leaf);
}

Expr Simplifier::operator()(const Expr& e) {
  if (epoch_ != facts_.epoch()) {
    if (!done_.empty()) done_ = ExprMap<Expr>();
    epoch_ = facts_.epoch();
  }
  return visit(e);
}

Expr Simplifier::visit(const Expr& e) {
  if (e->op == Op::constant) return e;
  if (const auto found = done_.find(e); found != done_.end()) return found->second;
  std::vector<Expr> operands;
  operands.reserve(e->operands.size());
  for (const Expr& operand : e->operands) operands.push_back(visit(operand));
  Expr result = rewrite(with_operands(e, std::move(operands)));
  if (const Expr* value = facts_.known_value(result)) result = *value;
  done_.emplace(e, result);
  return result;
}

Expr Simplifier::rewrite(const Expr& e) {
  if (e->op == Op::select) return rewrite_select(e);
  if (e->op == Op::cast) return rewrite_cast(e);
  if (e->op == Op::require) return is_constant(e[0], 1) ? e[1] : e;
  if (e->op == Op::load || e->op == Op::call_extern || e->op == Op::print) return e;
  if (Expr value = folded(e)) return value;
  if (e->type == Type::index) return rewrite_index(e);
  if (is_integer(e->type) && is_extreme(e->op)) return limited(e->op, e[0], e[1]);
  if (e->type != Type::boolean) return is_integer(e->type) ? with_like_terms_collected(without_identity(e)) : e;
  if (e->op == Op::bit_and || e->op == Op::bit_or || e->op == Op::bit_not) return rewrite_logic(e);
  return e->operands.size() == 2 && e[0]->type == Type::index ? rewrite_comparison(e) : e;
}

Expr Simplifier::rewrite_index(const Expr& e) {
  const auto finish = [&](const Linear& form) { return form.overflowed() ? e : form.to_expr(); };
  switch (e->op) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::neg: return finish(with_digits_joined(Linear(e)));
    case Op::min:
    case Op::max: return rewrite_extreme(e);
    case Op::div: return constant_divisor(e) ? finish(quotient(Linear(e[0]), *constant_divisor(e))) : e;
    case Op::mod: return constant_divisor(e) ? finish(remainder(Linear(e[0]), *constant_divisor(e))) : e;
    default: {
      const Range values = facts_.range(e);
      const bool is_fixed = values.lo == values.hi && values.magnitude() <= INT32_MAX && !e->has_effects;
      return is_fixed ? index(static_cast<int64_t>(values.lo)) : e;
    }
  }
}

Expr Simplifier::rewrite_cast(const Expr& e) {
  const Expr& from = e[0];
  if (from->type == e->type) return from;
  if (!is_integer(e->type)) return e;
  if (const auto value = constant_of(from)) return integer(e->type, *value);
  // A cast that keeps the value, or that keeps more bits than the next one does, need not be made.
  if (from->op == Op::cast && is_integer(from->type) && is_integer(from[0]->type)) {
    const bool keeps_bits = bits_of(from->type) >= bits_of(e->type);
    if (keeps_bits || facts_.range(from[0]).within(range_of(from->type))) return cast(e->type, from[0]);
  }
  return e;
}

Expr Simplifier::rewrite_logic(const Expr& e) {
  if (e->op == Op::bit_not) {
    if (const auto value = constant_of(e[0])) return boolean(*value == 0);
    if (e[0]->op == Op::bit_not) return e[0][0];
    const auto form = as_constraint(e);
    return form ? at_most_zero(*form) : e;
  }
  const int64_t decisive = e->op == Op::bit_and ? 0 : 1;
  for (const size_t side : {0U, 1U}) {
    if (is_constant(e[side], 1 - decisive)) return e[1 - side];
    if (is_constant(e[side], decisive) && !e[1 - side]->has_effects) return e[side];
  }
  const bool repeats = e[0] == e[1] || (e[0]->op == e->op && (e[0][0] == e[1] || e[0][1] == e[1]));
  return repeats ? e[0] : e;
}

Expr Simplifier::rewrite_comparison(const Expr& e) {
  if (e->has_effects) return e;
  if (const auto form = as_constraint(e)) {
    if (facts_.proves_at_most_zero(*form)) return boolean(true);
    return facts_.proves_at_most_zero(Linear(1).minus(*form)) ? boolean(false) : at_most_zero(*form);
  }
  if (e->op != Op::eq && e->op != Op::ne) return e;
  const Linear difference = Linear(e[0]).minus(Linear(e[1]));
  const Linear opposite = difference.times(-1);
  if (facts_.proves_at_most_zero(difference.plus(1)) || facts_.proves_at_most_zero(opposite.plus(1))) {
    return boolean(e->op == Op::ne);
  }
  return facts_.proves_at_most_zero(difference) && facts_.proves_at_most_zero(opposite) ? boolean(e->op == Op::eq) : e;
}

Expr Simplifier::rewrite_extreme(const Expr& e) {
  std::vector<Linear> candidates;
  for (const Expr& operand : e->operands) collect_operands(e->op, Linear(operand), candidates);
  if (e->has_effects || candidates.size() > most_operands_sorted ||
      std::ranges::any_of(candidates, &Linear::overflowed))
    return e;
  const auto beats = [&](const Linear& a, const Linear& b) {
    const Linear& low = e->op == Op::min ? a : b;
    const Linear& high = e->op == Op::min ? b : a;
    constexpr int depth = 3;
    if (is_plainly_at_most(low, high, depth)) return true;
    if (is_plainly_at_most(high, low, depth) || candidates.size() > most_operands_compared) return false;
    return facts_.proves_at_most_zero(low.minus(high));
  };
  std::vector<Linear> kept;
  for (const Linear& candidate : candidates) {
    if (std::ranges::any_of(kept, [&](const Linear& other) { return beats(other, candidate); })) continue;
    std::erase_if(kept, [&](const Linear& other) { return beats(candidate, other); });
    kept.push_back(candidate);
  }
  std::vector<Expr> operands;
  operands.reserve(kept.size());
  for (const Linear& form : kept) operands.push_back(form.to_expr());
  // Constants go last, and the other half of a clamp first, so that a dump reads as people write.
  const auto place = [](const Expr& operand) {
    if (operand->op == Op::constant) return 2;
    return is_extreme(operand->op) ? 0 : 1;
  };
  std::ranges::sort(operands, [&](const Expr& a, const Expr& b) {
    return place(a) != place(b) ? place(a) < place(b) : comes_before(b, a);
  });
  Expr result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = make(e->op, Type::index, {result, operands[i]});
  return result;
}

std::optional<int64_t> Simplifier::period_of(const Linear& form, int64_t divisor) {
  const Range values = facts_.range(form);
  const Number anchor = std::abs(values.lo) < std::abs(values.hi) ? values.lo : values.hi;
  if (std::abs(anchor) > INT32_MAX / 2) return std::nullopt;
  const int64_t period = floor_div(static_cast<int64_t>(anchor), divisor);
  const Linear offset = form.plus(Linear(period), -divisor);
  const bool fits =
      facts_.proves_at_most_zero(offset.plus(1 - divisor)) && facts_.proves_at_most_zero(offset.times(-1));
  return fits ? std::optional(period) : std::nullopt;
}

Linear Simplifier::quotient(const Linear& dividend, int64_t divisor) {
  // (q * c + r) / c == q + r / c
  Linear whole(floor_div(dividend.constant(), divisor));
  Linear rest(floor_mod(dividend.constant(), divisor));
  int64_t common = divisor;
  for (const auto& [atom, coefficient] : dividend.terms()) {
    if (coefficient % divisor == 0) {
      whole = whole.plus(Linear::of({atom, coefficient / divisor}));
    } else {
      rest = rest.plus(Linear::of({atom, coefficient}));
      common = std::gcd(common, coefficient);
    }
  }
  if (dividend.overflowed() || rest.is_constant()) return dividend.overflowed() ? dividend : whole;
  if (const auto period = period_of(rest, divisor)) return whole.plus(*period);
  // (a * g + k) / (c * g) == (a + k / g) / c
  if (common > 1) {
    Linear reduced(rest.constant() / common);
    for (const auto& [atom, coefficient] : rest.terms())
      reduced = reduced.plus(Linear::of({atom, coefficient / common}));
    return whole.plus(quotient(reduced, divisor / common));
  }
  // (a / b + k) / c == (a + k * b) / (b * c)
  const Linear variable = rest.without_constant();
  if (const Expr* inner = variable.as_atom(); inner != nullptr && (*inner)->op == Op::div) {
    if (const auto first = constant_divisor(*inner); first && *first <= INT32_MAX / divisor) {
      return whole.plus(quotient(Linear((*inner)[0]).plus(rest.constant() * *first), *first * divisor));
    }
  }
  // (m + r) / c == m / c + r / c, where m is known to be a multiple of c
  const Linear multiples = rest.filtered(
      [&](const LinearTerm& t) { return facts_.alignment(Linear::of(t).to_expr()).modulo(divisor) == 0; });
  const auto period = multiples.is_constant() ? std::nullopt : period_of(rest.minus(multiples), divisor);
  return whole.plus(Linear::of({(period ? multiples : rest).to_expr() / divisor, 1})).plus(period.value_or(0));
}

Linear Simplifier::remainder(const Linear& dividend, int64_t divisor) {
  // Terms whose remainder is known count as that constant.
  int64_t constant = floor_mod(dividend.constant(), divisor);
  Linear rest = dividend.filtered([&](const LinearTerm& term) {
    const auto known =
        divisor <= INT32_MAX ? facts_.alignment(Linear::of(term).to_expr()).modulo(divisor) : std::nullopt;
    if (known) constant = (constant + *known) % divisor;
    return !known;
  });
  rest = rest.plus(constant);
  if (rest.terms().empty()) return rest;
  if (const auto period = period_of(rest, divisor)) return rest.plus(Linear(*period), -divisor);
  return Linear::of({rest.to_expr() % divisor, 1});
}

}  // namespace weft::ir::loop
