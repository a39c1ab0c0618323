// Under which conditions each part of an expression is chosen. In
//
//   select(x < w, a(x), select(on, b(x - w), 0)) + c(x)
//
// a(x) has the guard `x < w`, b(x - w) has `not x < w, and on`, and c(x) has none.
//
// Regions and productions leave out what a guard rules out, and each takes only the comparisons that it can use. The
// selects whose conditions they took then become branches. So a guard is kept as a list of whole conditions, and is
// simplified only in ways that stay true whichever comparisons are dropped later.
#pragma once

#include <weft/loop/expr.hpp>

namespace weft::ir::loop {

/// The condition of a select, and the side that is meant.
struct Literal {
  Expr condition;
  bool holds = true;
  bool operator==(const Literal&) const = default;
};

/// Given a part of a condition that is no `and`, `or` or `not`: something that is true wherever the part is `holds`.
/// Null stands for true.
using PartRule = std::function<Expr(const Expr& part, bool holds)>;

/// The rule that keeps the parts which pass a test, as they are.
PartRule keeping(std::function<bool(const Expr&)> test);

/// A condition that is true wherever the literal is.
Expr weakened(const Literal& literal, const PartRule& rule);

/// All the literals of one of its paths hold. At first it has no path, and so never holds.
class Guard {
 public:
  static Guard always();

  bool is_always() const { return paths_.size() == 1 && paths_[0].empty(); }
  Guard and_also(const Literal& literal) const;
  /// From now on it also holds where `other` does.
  void include(const Guard& other);

  /// A condition that is true wherever the guard is. `weaken` does the same for one literal.
  Expr weakened(const std::function<Expr(const Literal&)>& weaken) const;

 private:
  using Path = std::vector<Literal>;

  void add(Path path);

  std::vector<Path> paths_;
};

/// Whether it is a select whose sides read something or have effects, and whose condition may narrow regions.
bool is_guarding(const Expr& e);

/// The guard of each node that reads memory or has effects.
class Guards {
 public:
  /// The constant that a condition is known to be, if any.
  using Decider = std::function<std::optional<bool>(const Expr& condition)>;

  explicit Guards(Decider decide = {}) : decide_(std::move(decide)) {}

  void add(std::span<const Expr> roots, const Guard& guard = Guard::always());
  /// Null if the node is never chosen.
  const Guard* of(const Expr& e) const;
  bool is_certain(const Expr& e) const { return of(e) != nullptr && of(e)->is_always(); }

 private:
  Decider decide_;
  ExprMap<Guard> guards_;
};

/// Whether a part of a condition can narrow a region: it is the same at every point, or compares coordinates. One on a
/// remainder holds all over a region, and so narrows none.
bool narrows_regions(const Expr& part);

/// Whether a stage's expression uses none of its variables, and reads nothing.
bool is_uniform(const Expr& e);

}  // namespace weft::ir::loop
