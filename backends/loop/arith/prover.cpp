// Bounds a linear form by eliminating its atoms, latest first: each is replaced by a bound in terms of earlier ones, so
// that related terms cancel before any of them is replaced by a constant.
//
// To show that x < n, where xo is in [0, n / 8), xi is in [0, 8) and x = 8 * xo + xi, it needs x - n + 1 <= 0:
//
//   x - n + 1                 the latest atom is x, which has a definition
//   8 * xo + xi - n + 1       xi is at most 7, by its range
//   8 * xo - n + 8            xo is at most n / 8 - 1, by its loop's constraint
//   8 * (n / 8) - n           the quotient times 8 is at most n
//   0
#include "loop/arith/facts.hpp"

#include <cmath>
#include <numeric>

namespace weft::ir::loop {

class Prover {
 public:
  explicit Prover(Facts& facts) : facts_(facts) {}

  /// An upper bound on `form`. The search stops at one that is at most `goal`.
  Number maximum(const Linear& form, Number goal) {
    const Range quick = facts_.range(form);
    const bool hopeless = quick.lo > goal;
    if (form.terms().empty() || quick.hi <= goal || hopeless || --steps_ < 0) return quick.hi;
    const LinearTerm& term = next_term(form);
    const Linear rest = form.without(term.atom);
    Number best = std::min(quick.hi, by_structure(term, rest, goal));
    if (best > goal) best = std::min(best, by_constraints(term, form, goal));
    if (best > goal) best = std::min(best, by_range(term, rest, goal));
    return best;
  }

 private:
  /// Whether the bound must hold for each operand of the atom, as for the upper bound of a maximum.
  static bool needs_every_case(const LinearTerm& term) {
    return term.atom->op == Op::select || term.atom->op == (term.coefficient > 0 ? Op::max : Op::min);
  }

  bool hides_cases(const LinearTerm& term) const {
    const Expr* value = facts_.definition(term.atom);
    return value != nullptr && std::ranges::any_of(Linear(*value).times(term.coefficient).terms(), needs_every_case);
  }

  /// The latest term, unless it asks for a choice that is better made after the cases of another have been split.
  const LinearTerm& next_term(const Linear& form) {
    const LinearTerm& latest = facts_.latest_term(form);
    if (latest.atom->op != (latest.coefficient > 0 ? Op::min : Op::max)) return latest;
    for (const LinearTerm& term : form.terms()) {
      if ((needs_every_case(term) || hides_cases(term)) && !contains(latest.atom, term.atom)) return term;
    }
    return latest;
  }

  Number by_structure(const LinearTerm& term, const Linear& rest, Number goal) {
    const Expr& atom = term.atom;
    const auto replaced_by = [&](const Expr& e) { return maximum(rest.plus(Linear(e), term.coefficient), goal); };
    if (const Expr* value = facts_.definition(atom)) return replaced_by(*value);
    if (needs_every_case(term)) {
      const size_t first = atom->op == Op::select ? 1 : 0;
      const Number bound = replaced_by(atom[first]);
      if (bound > goal) return infinity;
      return std::max(bound, replaced_by(atom[first + 1]));
    }
    if (is_extreme(atom->op)) {
      const Number bound = replaced_by(atom[0]);
      return bound <= goal ? bound : std::min(bound, replaced_by(atom[1]));
    }
    if (atom->op == Op::div && constant_divisor(atom)) return by_quotient(term, rest, goal);
    return infinity;
  }

  /// a / c is (a - r) / c exactly, for a remainder r that the alignment of a confines.
  Number by_quotient(const LinearTerm& term, const Linear& rest, Number goal) {
    const int64_t divisor = *constant_divisor(term.atom);
    const Alignment alignment = facts_.alignment(term.atom[0]);
    const int64_t step = std::gcd(alignment.modulus, divisor);
    const int64_t remainder = floor_mod(alignment.remainder, step) + (term.coefficient > 0 ? 0 : divisor - step);
    const int64_t common = std::gcd(term.coefficient, divisor);
    const int64_t scale = divisor / common;
    const Linear scaled = rest.times(scale).plus(Linear(term.atom[0]).plus(-remainder), term.coefficient / common);
    return std::floor(maximum(scaled, (goal * scale) + scale - 1) / scale);
  }

  /// Subtracting a multiple of a constraint, which is at most 0, can only raise the form.
  Number by_constraints(const LinearTerm& term, const Linear& form, Number goal) {
    const Facts::Knowledge* knowledge = facts_.find(term.atom);
    if (knowledge == nullptr) return infinity;
    Number best = infinity;
    for (auto c = knowledge->constraints.rbegin(); c != knowledge->constraints.rend() && best > goal; ++c) {
      const int64_t coefficient = c->coefficient_of(term.atom);
      if ((coefficient > 0) != (term.coefficient > 0)) continue;
      const int64_t common = std::gcd(coefficient, term.coefficient);
      const int64_t scale = std::abs(coefficient) / common;
      const Linear scaled = form.times(scale).plus(*c, -std::abs(term.coefficient) / common);
      best = std::min(best, std::floor(maximum(scaled, (goal * scale) + scale - 1) / scale));
    }
    return best;
  }

  Number by_range(const LinearTerm& term, const Linear& rest, Number goal) {
    const Range values = facts_.range(term.atom);
    const Number bound = (term.coefficient > 0 ? values.hi : values.lo) * term.coefficient;
    // A bound that only reflects the atom's type cannot be made up for by the other terms.
    if (std::abs(bound) >= 0x1p30L) return infinity;
    return maximum(rest.plus(static_cast<int64_t>(bound)), goal);
  }

  Facts& facts_;
  int steps_ = 100;  // left to spend
};

bool Facts::proves_at_most_zero(const Linear& form) { return Prover(*this).maximum(form, 0) <= 0; }

std::optional<int64_t> Facts::upper_bound(const Linear& form) {
  constexpr Number largest_useful = 0x1p26L;
  constexpr int attempts = 6;
  // A search with a goal gives up early on bad branches, so it is cheaper to keep asking for one less.
  Number best = largest_useful + 1;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const Number bound = Prover(*this).maximum(form, best - 1);
    if (bound >= best) break;
    best = bound;
  }
  return best <= largest_useful ? std::optional(static_cast<int64_t>(std::max(best, -largest_useful))) : std::nullopt;
}

std::optional<int64_t> Facts::lower_bound(const Linear& form) {
  const auto bound = upper_bound(form.times(-1));
  return bound ? std::optional(-*bound) : std::nullopt;
}

}  // namespace weft::ir::loop
