// The normal form of index arithmetic: a sorted sum of atoms with constant coefficients.
#pragma once

#include <weft/loop/expr.hpp>

namespace weft::ir::loop {

/// An atom is any expression but a constant, a sum, a difference or a constant multiple.
struct LinearTerm {
  Expr atom;
  int64_t coefficient = 0;
  bool operator==(const LinearTerm&) const = default;
};

class Linear {
 public:
  Linear() = default;
  explicit Linear(int64_t constant) : constant_(constant) {}
  /// Takes `e` apart as far as its coefficients stay within 64 bits.
  explicit Linear(const Expr& e);
  static Linear of(const LinearTerm& term);

  const std::vector<LinearTerm>& terms() const { return terms_; }
  int64_t constant() const { return constant_; }
  bool is_constant() const { return terms_.empty() && !overflowed_; }
  /// A coefficient left 64 bits. The form then means nothing, and nothing may be concluded from it.
  bool overflowed() const { return overflowed_; }
  int64_t coefficient_of(const Expr& atom) const;
  /// The atom, if the form is that atom and nothing else.
  const Expr* as_atom() const;

  /// `*this + other * factor`.
  Linear plus(const Linear& other, int64_t factor = 1) const { return combined(other, factor, false); }
  Linear minus(const Linear& other) const { return plus(other, -1); }
  Linear plus(int64_t constant) const { return plus(Linear(constant)); }
  Linear times(int64_t factor) const { return Linear().plus(*this, factor); }
  Linear without(const Expr& atom) const;
  Linear without_constant() const;
  /// The terms whose atoms pass `keep`, with no constant.
  Linear filtered(const std::function<bool(const LinearTerm&)>& keep) const;

  // For addresses, where a coefficient may wrap as the machine's arithmetic does. These never overflow.
  friend Linear operator+(const Linear& a, const Linear& b) { return a.combined(b, 1, true); }
  friend Linear operator-(const Linear& a, const Linear& b) { return a.combined(b, -1, true); }
  friend Linear operator+(const Linear& a, int64_t constant) { return a + Linear(constant); }
  friend Linear operator*(const Linear& a, int64_t factor) { return Linear().combined(a, factor, true); }

  /// Positive terms first, the constant last. Throws Errc::limit if the form overflowed.
  Expr to_expr(Type type = Type::index) const;

  bool operator==(const Linear&) const = default;

 private:
  static Linear split(const Expr& e, int& budget);
  Linear combined(const Linear& other, int64_t factor, bool may_wrap) const;

  std::vector<LinearTerm> terms_;  // ordered by comes_before
  int64_t constant_ = 0;
  bool overflowed_ = false;
};

/// Division that rounds down, and its remainder. `b` is above 0.
constexpr int64_t floor_div(int64_t a, int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }
constexpr int64_t floor_mod(int64_t a, int64_t b) { return (a % b) + (a % b < 0 ? b : 0); }

/// The divisor of a division or remainder, if it is a positive constant.
std::optional<int64_t> constant_divisor(const Expr& e);

/// The operands of a chain of `op`, left to right: the parts of a conjunction, say.
std::vector<Expr> flatten(Op op, const Expr& e);

/// For `a < b` or `a <= b` on indices, or a negation of one, the form that is at most 0 exactly when it holds.
std::optional<Linear> as_constraint(const Expr& condition);

/// The comparison `form <= 0`, with no negative term on either side.
Expr at_most_zero(const Linear& form);

}  // namespace weft::ir::loop
