#include "loop/plan/guards.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

// Past these, a guard holds more widely than it need.
constexpr size_t max_paths = 8;
constexpr size_t max_path_length = 32;
constexpr int max_parts = 64;  // of one condition
constexpr uint32_t max_comparison_depth = 48;

Expr joined(Op op, const Expr& a, const Expr& b) {
  const int64_t neutral = op == Op::bit_and ? 1 : 0;
  if (a->op == Op::constant) return is_constant(a, neutral) ? b : a;
  if (b->op == Op::constant) return is_constant(b, neutral) ? a : b;
  return make(op, Type::boolean, {a, b});
}

Expr weakened(const Expr& condition, bool holds, const PartRule& rule, int& budget) {
  if (--budget < 0) return boolean(true);
  if (condition->op == Op::bit_not) return weakened(condition[0], !holds, rule, budget);
  if (condition->op == Op::select) {
    const Expr& test = condition[0];
    return weakened(either(both(test, condition[1]), both(negate(test), condition[2])), holds, rule, budget);
  }
  if (condition->op != Op::bit_and && condition->op != Op::bit_or) {
    const Expr kept = rule(condition, holds);
    return kept ? kept : boolean(true);
  }
  const Expr first = weakened(condition[0], holds, rule, budget);
  const Expr second = weakened(condition[1], holds, rule, budget);
  return joined((condition->op == Op::bit_and) == holds ? Op::bit_and : Op::bit_or, first, second);
}

bool has(std::span<const Literal> path, const Literal& literal) { return std::ranges::count(path, literal) != 0; }

bool implies(std::span<const Literal> path, std::span<const Literal> other) {
  return std::ranges::all_of(other, [&](const Literal& literal) { return has(path, literal); });
}

bool is_coordinate(const Expr& e) { return e->op == Op::variable && e->type == Type::index; }

}  // namespace

PartRule keeping(std::function<bool(const Expr&)> test) {
  return [test = std::move(test)](const Expr& part, bool holds) {
    return !test(part) ? Expr() : holds ? part : negate(part);
  };
}

Expr weakened(const Literal& literal, const PartRule& rule) {
  int budget = max_parts;
  return weakened(literal.condition, literal.holds, rule, budget);
}

Guard Guard::always() {
  Guard guard;
  guard.paths_.emplace_back();
  return guard;
}

Guard Guard::and_also(const Literal& literal) const {
  Guard narrower;
  for (Path path : paths_) {
    if (!has(path, literal)) path.push_back(literal);
    if (path.size() > max_path_length) path.erase(path.begin());
    narrower.add(std::move(path));
  }
  return narrower;
}

void Guard::include(const Guard& other) {
  for (const Path& path : other.paths_) add(path);
}

void Guard::add(Path path) {
  if (std::ranges::any_of(paths_, [&](const Path& known) { return implies(path, known); })) return;
  // Where the two sides of a select meet, its condition no longer matters.
  for (size_t i = 0; i < path.size(); ++i) {
    Path other_side = path;
    other_side[i].holds = !path[i].holds;
    if (std::ranges::none_of(paths_, [&](const Path& known) { return std::ranges::is_permutation(known, other_side); }))
      continue;
    path.erase(path.begin() + static_cast<ptrdiff_t>(i));
    return add(std::move(path));
  }
  std::erase_if(paths_, [&](const Path& known) { return implies(known, path); });
  if (paths_.size() == max_paths) {
    for (const Path& known : std::exchange(paths_, {}))
      std::erase_if(path, [&](const Literal& literal) { return !has(known, literal); });
  }
  paths_.push_back(std::move(path));
}

Expr Guard::weakened(const std::function<Expr(const Literal&)>& weaken) const {
  Expr any = boolean(false);
  for (const Path& path : paths_) {
    Expr all = boolean(true);
    for (const Literal& literal : path) all = joined(Op::bit_and, all, weaken(literal));
    any = joined(Op::bit_or, any, all);
  }
  return any;
}

bool is_guarding(const Expr& e) {
  return e->op == Op::select && e->bits != covers_both_sides && !(is_pure(e[1]) && is_pure(e[2]));
}

void Guards::add(std::span<const Expr> roots, const Guard& guard) {
  std::vector<Expr> nodes;
  for_each_node(roots, [&](const Expr& e) {
    if (!is_pure(e)) nodes.push_back(e);
  });
  ExprMap<Guard> found;
  for (const Expr& root : roots) found[root] = guard;
  for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
    const Expr& e = *next;
    if (!found.contains(e)) continue;
    const Guard own = found.at(e);
    guards_[e].include(own);
    const std::optional<bool> decided = e->op == Op::select && decide_ ? decide_(e[0]) : std::nullopt;
    for (size_t i = 0; i < e->operands.size(); ++i) {
      if (is_pure(e[i]) || (decided && i != (*decided ? 1 : 2))) continue;
      found[e[i]].include(i > 0 && !decided && is_guarding(e) ? own.and_also({e[0], i == 1}) : own);
    }
  }
}

const Guard* Guards::of(const Expr& e) const {
  const auto found = guards_.find(e);
  return found == guards_.end() ? nullptr : &found->second;
}

bool is_uniform(const Expr& e) {
  bool is_fixed = is_pure(e) && !e->has_approximations;
  if (is_fixed) for_each_node(e, [&](const Expr& node) { is_fixed &= !is_coordinate(node); });
  return is_fixed;
}

bool narrows_regions(const Expr& part) {
  if (!is_pure(part) || part->has_approximations) return false;
  if (is_uniform(part)) return true;
  if (!is_comparison(part->op) || part->depth > max_comparison_depth) return false;
  bool is_monotonic = true;
  for_each_node(part, [&](const Expr& e) {
    const bool scrambles = e->op == Op::mod || e->op == Op::bit_and || e->op == Op::bit_xor ||
                           (is_float(e->type) && (e->op != Op::cast || is_float(e[0]->type)));
    is_monotonic = is_monotonic && (!scrambles || is_uniform(e));
  });
  return is_monotonic;
}

}  // namespace weft::ir::loop
