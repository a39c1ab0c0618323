#include "loop/arith/linear.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

// Sums are walked as trees, so a budget stops a shared or very long one from costing more than it can give.
constexpr int split_budget = 512;

/// `a + b * factor` modulo 2^64, and whether that is exact. INT64_MIN counts as overflow, so that every coefficient can
/// be negated.
bool multiply_add(int64_t a, int64_t b, int64_t factor, int64_t& result) {
  const scalar::Wide exact = a + (scalar::Wide{b} * factor);
  result = static_cast<int64_t>(exact);
  return result == exact && result != INT64_MIN;
}

int64_t negated(int64_t value) { return static_cast<int64_t>(-scalar::Wide{value}); }

void flatten_into(Op op, const Expr& e, std::vector<Expr>& parts, size_t& budget) {
  if (e->op != op || budget == 0) {
    if (std::ranges::find(parts, e) == parts.end()) parts.push_back(e);
    return;
  }
  --budget;
  for (const Expr& operand : e->operands) flatten_into(op, operand, parts, budget);
}

}  // namespace

Linear::Linear(const Expr& e) {
  int budget = split_budget;
  *this = split(e, budget);
  if (overflowed_ || budget < 0) *this = of({e, 1});
}

Linear Linear::of(const LinearTerm& term) {
  Linear result;
  if (term.coefficient != 0) result.terms_.push_back(term);
  return result;
}

Linear Linear::split(const Expr& e, int& budget) {
  if (--budget < 0) return {};
  switch (e->op) {
    case Op::constant:
      if (const auto value = constant_of(e); value && *value != INT64_MIN) return Linear(*value);
      break;
    case Op::add:
    case Op::sub: {
      const Linear left = split(e[0], budget);
      return left.plus(split(e[1], budget), e->op == Op::add ? 1 : -1);
    }
    case Op::neg: return split(e[0], budget).times(-1);
    case Op::mul:
      if (const auto factor = constant_of(e[1])) return split(e[0], budget).times(*factor);
      if (const auto factor = constant_of(e[0])) return split(e[1], budget).times(*factor);
      break;
    default: break;
  }
  return of({e, 1});
}

int64_t Linear::coefficient_of(const Expr& atom) const {
  const auto found = std::ranges::find(terms_, atom, &LinearTerm::atom);
  return found == terms_.end() ? 0 : found->coefficient;
}

const Expr* Linear::as_atom() const {
  const bool alone = terms_.size() == 1 && terms_[0].coefficient == 1 && constant_ == 0 && !overflowed_;
  return alone ? &terms_[0].atom : nullptr;
}

Linear Linear::combined(const Linear& other, int64_t factor, bool may_wrap) const {
  Linear sum;
  bool fits = multiply_add(constant_, other.constant_, factor, sum.constant_);
  sum.terms_.reserve(terms_.size() + other.terms_.size());
  auto mine = terms_.begin();
  for (const LinearTerm& theirs : other.terms_) {
    while (mine != terms_.end() && comes_before(mine->atom, theirs.atom)) sum.terms_.push_back(*mine++);
    const int64_t before = mine != terms_.end() && mine->atom == theirs.atom ? (mine++)->coefficient : 0;
    int64_t coefficient = 0;
    fits = multiply_add(before, theirs.coefficient, factor, coefficient) && fits;
    if (coefficient != 0) sum.terms_.push_back({theirs.atom, coefficient});
  }
  sum.terms_.insert(sum.terms_.end(), mine, terms_.end());
  if (overflowed_ || other.overflowed_ || (!fits && !may_wrap)) {
    sum = Linear();
    sum.overflowed_ = true;
  }
  return sum;
}

Linear Linear::without(const Expr& atom) const {
  Linear rest = *this;
  std::erase_if(rest.terms_, [&](const LinearTerm& term) { return term.atom == atom; });
  return rest;
}

Linear Linear::without_constant() const {
  Linear rest = *this;
  rest.constant_ = 0;
  return rest;
}

Linear Linear::filtered(const std::function<bool(const LinearTerm&)>& keep) const {
  Linear rest = without_constant();
  std::erase_if(rest.terms_, [&](const LinearTerm& term) { return !keep(term); });
  return rest;
}

Expr Linear::to_expr(Type type) const {
  if (overflowed_) fail(Errc::limit, {}, "a constant in an index expression does not fit in 64 bits");
  const auto scaled = [](const Expr& atom, int64_t factor) { return factor == 1 ? atom : atom * factor; };
  Expr sum;
  for (const auto& [atom, coefficient] : terms_) {
    if (coefficient > 0) sum = sum ? sum + scaled(atom, coefficient) : scaled(atom, coefficient);
  }
  const bool constant_leads = !sum;
  if (constant_leads) sum = integer(type, constant_);
  for (const auto& [atom, coefficient] : terms_) {
    if (coefficient < 0) sum = sum - scaled(atom, negated(coefficient));
  }
  if (constant_leads || constant_ == 0) return sum;
  return constant_ > 0 ? sum + constant_ : sum - negated(constant_);
}

std::optional<int64_t> constant_divisor(const Expr& e) {
  const auto divisor = constant_of(e[1]);
  return divisor && *divisor > 0 ? divisor : std::nullopt;
}

std::vector<Expr> flatten(Op op, const Expr& e) {
  std::vector<Expr> parts;
  size_t budget = 64;
  flatten_into(op, e, parts, budget);
  return parts;
}

std::optional<Linear> as_constraint(const Expr& condition) {
  if (condition->op == Op::bit_not) {
    const auto opposite = as_constraint(condition[0]);
    return opposite ? std::optional(Linear(1).minus(*opposite)) : std::nullopt;
  }
  if ((condition->op != Op::lt && condition->op != Op::le) || condition[0]->type != Type::index) return std::nullopt;
  Linear form = Linear(condition[0]).minus(Linear(condition[1])).plus(condition->op == Op::lt ? 1 : 0);
  return form.overflowed() ? std::nullopt : std::optional(std::move(form));
}

Expr at_most_zero(const Linear& form) {
  const Linear left = form.filtered([](const LinearTerm& term) { return term.coefficient > 0; });
  const Linear right = left.minus(form.without_constant());
  const int64_t constant = form.constant();
  if (constant == 1) return lt(left.to_expr(), right.to_expr());
  if (left.is_constant() || (constant > 0 && !right.is_constant())) {
    return le(left.plus(constant).to_expr(), right.to_expr());
  }
  return le(left.to_expr(), right.plus(-constant).to_expr());
}

}  // namespace weft::ir::loop
