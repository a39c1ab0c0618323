// For `x = x_min + (u % w) * 16 + xi` and `y = y_min + u // w`: xi lies in [0, 16), so x gives u % w, and then xi.
// With u // w from y, that gives u.
#include "loop/in_place/once.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

class Solver {
 public:
  Solver(Facts& facts, const ExprSet& varying) : facts_(facts), varying_(varying) {}

  void solve(std::span<const Expr> coordinates) {
    for (const Expr& coordinate : coordinates) sums_.emplace_back(coordinate);
    for (bool has_learned = true; std::exchange(has_learned, false);) {
      for (size_t i = 0; i < sums_.size(); ++i) has_learned |= take_apart(Linear(sums_[i]));
    }
  }

  void add_known(const Expr& atom) { known_.insert(atom); }
  bool knows(const Expr& e) const { return known_.contains(e) || !contains_any(e, varying_); }

 private:
  bool is_fixed(const Expr& e) const { return !contains_any(e, varying_); }
  bool is_positive(const Expr& e) { return facts_.proves_le(index(1), e); }

  /// Learns one term of a sum whose value is known: one that steps over all that the other unknown terms can add.
  bool take_apart(const Linear& sum) {
    if (sum.overflowed()) return false;
    const Linear unknown = sum.filtered([&](const LinearTerm& term) { return !knows(term.atom); });
    return std::ranges::any_of(unknown.terms(), [&](const LinearTerm& term) {
      if (!steps_over(term, unknown.without(term.atom))) return false;
      learn(term.atom);
      return true;
    });
  }

  bool steps_over(const LinearTerm& term, const Linear& rest) {
    const auto least = facts_.lower_bound(rest);
    if (!least) return false;
    const Expr factor = fixed_factor_of(term.atom);
    const Linear step = Linear(factor ? factor : index(1)).times(std::abs(term.coefficient));
    const Linear excess = rest.plus(1 - *least).minus(step);
    return rest.is_constant() || (!excess.overflowed() && facts_.proves_at_most_zero(excess));
  }

  /// Of a product.
  Expr fixed_factor_of(const Expr& atom) const {
    if (atom->op != Op::mul) return {};
    const auto found = std::ranges::find_if(atom->operands, [&](const Expr& operand) { return is_fixed(operand); });
    return found == atom->operands.end() ? Expr() : *found;
  }

  void learn(const Expr& atom) {
    known_.insert(atom);
    if (const Expr factor = fixed_factor_of(atom); factor && is_positive(factor)) {
      sums_.emplace_back(atom[0] == factor ? atom[1] : atom[0]);
    }
    if (atom->op != Op::div && atom->op != Op::mod) return;
    const Expr other_half = atom->op == Op::div ? atom[0] % atom[1] : atom[0] / atom[1];
    if (known_.contains(other_half) && is_fixed(atom[1]) && is_positive(atom[1])) sums_.emplace_back(atom[0]);
  }

  Facts& facts_;
  const ExprSet& varying_;
  std::vector<Linear> sums_;  // whose values follow from the coordinates
  ExprSet known_;             // atoms whose values do
};

}  // namespace

bool visits_once(Facts& facts, std::span<const For* const> loops, std::span<const Expr> coordinates,
                 const ExprSet& varying) {
  Solver solver(facts, varying);
  for (const For* loop : loops) {
    if (!contains_any(loop->begin, varying) && !contains_any(loop->end, varying) &&
        facts.proves_le(loop->end, loop->begin + 1))
      solver.add_known(loop->variable);
  }
  solver.solve(coordinates);
  return std::ranges::all_of(loops, [&](const For* loop) { return solver.knows(loop->variable); });
}

}  // namespace weft::ir::loop
