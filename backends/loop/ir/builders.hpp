// Short ways to write expressions and blocks, beyond those that the IR's own headers have.
#pragma once

#include <weft/loop/stmt.hpp>

#include <algorithm>
#include <iterator>
#include <limits>

namespace weft::ir::loop {

inline Type integer_of_bits(int bits, bool has_sign) { return integer_type(has_sign, static_cast<size_t>(bits / 8)); }

inline Expr zero(Type type) { return make({.op = Op::constant, .type = type}); }
inline Expr unary(Op op, const Expr& a) { return make(op, a->type, {a}); }
inline Expr binary(Op op, const Expr& a, const Expr& b) { return make(op, a->type, {a, b}); }
inline Expr is_nan(const Expr& a) { return make(Op::is_nan, Type::boolean, {a}); }
inline Expr reinterpret(Type type, const Expr& a) { return a->type == type ? a : make(Op::reinterpret, type, {a}); }
inline Expr clamp(const Expr& e, int64_t low, int64_t high) {
  return min(max(e, integer(e->type, low)), integer(e->type, high));
}

inline Expr operator&(const Expr& a, const Expr& b) { return binary(Op::bit_and, a, b); }
inline Expr operator|(const Expr& a, const Expr& b) { return binary(Op::bit_or, a, b); }
inline Expr operator^(const Expr& a, const Expr& b) { return binary(Op::bit_xor, a, b); }
inline Expr operator<<(const Expr& a, const Expr& by) { return binary(Op::shift_left, a, by); }
inline Expr operator>>(const Expr& a, const Expr& by) { return binary(Op::shift_right, a, by); }
inline Expr operator&(const Expr& a, uint64_t mask) { return a & integer(a->type, static_cast<int64_t>(mask)); }
inline Expr operator|(const Expr& a, uint64_t mask) { return a | integer(a->type, static_cast<int64_t>(mask)); }
inline Expr operator<<(const Expr& a, int by) { return a << integer(a->type, by); }
inline Expr operator>>(const Expr& a, int by) { return a >> integer(a->type, by); }

/// What leaves any value as it is, under an operation that an update may apply in any order.
inline Expr identity_of(Op op, Type type) {
  static_assert(
      std::ranges::count_if(rows::all, [](const Operation& row) { return row.has(Operation::accumulates); }) == 7,
      "each operation that accumulates needs its identity here");
  const auto number = [&](double if_float, scalar::Wide if_integer) {
    return is_float(type) ? real(type, if_float) : integer(type, static_cast<int64_t>(if_integer));
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (op == Op::mul) return number(1, 1);
  if (op == Op::min) return number(infinity, scalar::highest(type));
  if (op == Op::max) return number(-infinity, scalar::lowest(type));
  return number(-0.0, op == Op::bit_and ? -1 : 0);
}

/// A new variable that can name `value`.
inline Expr variable_for(std::string name, const Expr& value) {
  return fresh_variable(std::move(name), value->type, value->lanes);
}

inline void append(Block& to, Block from) { std::ranges::move(from, std::back_inserter(to)); }

inline bool has_effects(const Stmt& stmt) {
  bool found = false;
  for_each_expr(stmt, [&](const Expr& e) { found |= e->has_effects; });
  return found;
}

/// Makes the body repeat the test of `only_while`, for a pass that takes the iterations apart.
inline void guard_body(For& loop) {
  if (!loop.only_while) return;
  const If* const first = loop.body.size() == 1 ? loop.body[0].as<If>() : nullptr;
  if (first != nullptr && first->condition == loop.only_while && first->else_body.empty()) return;
  If guard{loop.only_while, std::exchange(loop.body, {})};
  loop.body.push_back({std::move(guard)});
}

/// Those that the statements at any depth evaluate.
inline std::vector<Expr> all_expressions(const Block& block) {
  std::vector<Expr> all;
  for_each_stmt(block, [&](const Stmt& stmt) { for_each_expr(stmt, [&](const Expr& e) { all.push_back(e); }); });
  return all;
}

/// Its own, and those of the loops and lets inside it.
inline ExprSet variables_bound_by(const For& loop) {
  ExprSet variables{loop.variable};
  for_each_stmt(loop.body, [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) variables.insert(let->variable);
    if (const auto* inner = stmt.as<For>()) variables.insert(inner->variable);
  });
  return variables;
}

template <class Kind>
bool is_a(const Stmt& stmt) {
  return stmt.as<Kind>() != nullptr;
}

}  // namespace weft::ir::loop
