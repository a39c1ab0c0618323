#include "loop/vector/phases.hpp"

#include "loop/vector/copies.hpp"

namespace weft::ir::loop {
namespace {

constexpr int64_t max_period = 4;
constexpr size_t max_nodes_to_copy = 300;

/// The quotients and remainders of `start + lane + constant` by a small constant.
struct Period {
  int64_t length = 0;
  Linear start;
};

class Phases {
 public:
  Phases(const Block& body, int lanes, StructuralFacts& facts, Indices& indices)
      : body_(body), roots_(all_expressions(body)), lanes_(lanes), facts_(facts), indices_(indices) {}

  Block split(const Target& target) {
    if (const Expr remainder = selecting_remainder(); remainder && phases_pay(period_of(remainder).length, target)) {
      return where_aligned(period_of(remainder), period_of(remainder).length);
    }
    const Expr quotient = unaligned_quotient();
    return quotient ? where_aligned(period_of(quotient), 1) : body_;
  }

 private:
  bool is_periodic(const Expr& e, Op op) {
    const int64_t period = e->op == op && e->type == Type::index ? constant_of(e[1]).value_or(0) : 0;
    if (period < 2 || period > max_period || lanes_ % period != 0 || lanes_ == period || !is_pure(e)) return false;
    const Expr start = period_of(e).start.to_expr();
    const auto is_named_here = [&](const Stmt& stmt) {
      return is_a<Let>(stmt) && contains(start, stmt.as<Let>()->variable);
    };
    return !varies(start) && std::ranges::none_of(body_, is_named_here);
  }

  Period period_of(const Expr& e) {
    return {*constant_of(e[1]), (indices_.linear(e[0]) - Linear(lane_id(lanes_))).without_constant()};
  }

  /// One that a select on data goes by, or null.
  Expr selecting_remainder() {
    ExprMap<Expr> remainders;  // one that each node is made from
    Expr found;
    for_each_node(roots_, [&](const Expr& e) {
      if (!varies(e) || !is_pure(e)) {
        if (!found && e->op == Op::select && remainders.contains(e[0])) found = remainders.at(e[0]);
        return;
      }
      const auto inner = std::ranges::find_if(e->operands, [&](const Expr& each) { return remainders.contains(each); });
      if (is_periodic(e, Op::mod)) remainders.emplace(e, e);
      if (inner != e->operands.end()) remainders.emplace(e, Expr(remainders.at(*inner)));
    });
    return found;
  }

  /// Narrower vectors save nothing by themselves, and turn each dense load into a strided one.
  bool phases_pay(int64_t period, const Target& target) {
    const auto is_dense = [&](const Expr& at) { return indices_.split(at).varying == Linear(lane_id(lanes_)); };
    int widest = 1;
    int balance = 0;
    for_each_node(roots_, [&](const Expr& e) {
      if (!varies(e) || !e->reads_memory) return;
      widest = std::max(widest, size_of(e->type));
      if (e->op == Op::load) balance += std::ranges::any_of(e->operands, is_dense) ? -1 : 1;
    });
    return balance > 0 || 2 * widest * (lanes_ / period) > target.vector_bytes();
  }

  /// One whose start is aligned if an output's is, which is nearly certain. A start that has itself been divided is as
  /// likely to be odd.
  Expr unaligned_quotient() {
    Expr found;
    size_t nodes = 0;
    for_each_node(roots_, [&](const Expr& e) {
      ++nodes;
      if (!found && varies(e) && is_periodic(e, Op::div)) found = e;
    });
    if (!found || nodes > max_nodes_to_copy) return {};
    const auto [length, start] = period_of(found);
    bool is_divided = false;
    for_each_node(start.to_expr(), [&](const Expr& e) { is_divided |= e->op == Op::div; });
    return is_divided || facts_.constant(start.to_expr() % length) ? Expr() : found;
  }

  Block where_aligned(const Period& period, int64_t phases) {
    const Expr remainder = period.start.to_expr() % period.length;
    const std::optional<int64_t> known = facts_.constant(remainder);
    Block aligned;
    for (int64_t phase = 0; phase < phases; ++phase) {
      const Expr lane = lane_id(lanes_ / static_cast<int>(phases)) * phases + phase;
      const auto rule = [&](const Expr& e) {
        return e == lane_id(lanes_) ? lane : settled(e, period, known.value_or(0));
      };
      append_copy(aligned, body_, rule, facts_);
    }
    if (known) return aligned;
    return {{If{eq(remainder, index(0)), std::move(aligned), body_}, body_.back().where}};
  }

  /// Rewrites a node whose operands are done, given the remainder of the period's start.
  Expr settled(const Expr& e, const Period& period, int64_t ahead) {
    if (e->op == Op::select && is_pure(e[0])) {
      if (const auto condition = facts_.constant(e[0])) return e[*condition != 0 ? 1 : 2];
    }
    if ((e->op != Op::mod && e->op != Op::div) || e->type != Type::index || !is_constant(e[1], period.length)) return e;
    const Linear rest = indices_.linear(e[0]) - period.start + ahead;
    if (rest.terms().size() != 1 || rest.terms()[0].atom->op != Op::lane_id) return e;
    const auto& [lane, step] = rest.terms()[0];
    Expr small = make(e->op, Type::index, {rest.to_expr(), e[1]});
    if (step == period.length) {
      small = e->op == Op::mod ? index(floor_mod(rest.constant(), step)) : lane + floor_div(rest.constant(), step);
    }
    return e->op == Op::mod ? small : period.start.to_expr() / period.length + small;
  }

  const Block& body_;
  std::vector<Expr> roots_;
  int lanes_;
  StructuralFacts& facts_;
  Indices& indices_;
};

}  // namespace

Block split_into_phases(Block body, int lanes, const Target& target, StructuralFacts& facts, Indices& indices) {
  if (body.empty() || !std::ranges::all_of(body, is_plain)) return body;
  return Phases(body, lanes, facts, indices).split(target);
}

}  // namespace weft::ir::loop
