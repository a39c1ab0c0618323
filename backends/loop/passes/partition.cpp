// Gives hot loops a steady state. Each such loop ends up with two copies of its body: the steady one, and the original
// for both edges and for small sizes. Copies are never split again, so code grows by a constant factor.
#include "loop/ir/builders.hpp"
#include "loop/passes/context.hpp"
#include "loop/passes/passes.hpp"
#include "loop/passes/steady_state.hpp"

#include <unordered_set>

namespace weft::ir::loop {
namespace {

// Storage up to this size can live in registers, but only if every access in its scope has a constant index.
constexpr Number largest_register_tile = 4096;

/// The iterations in which a set of conditions holds.
struct SteadyRange {
  Expr begin, end;
  Expr possible = boolean(true);  // the conditions that do not depend on the loop

  /// Narrows the range to where `form <= 0`, if that can be solved for `variable`.
  bool narrow(const Linear& form, const Expr& variable) {
    const Linear moving = form.filtered([&](const LinearTerm& term) { return contains(term.atom, variable); });
    if (moving.is_constant()) possible = both(possible, at_most_zero(form));
    if (moving.terms().size() != 1) return moving.is_constant();
    const auto& [atom, slope] = moving.terms()[0];
    const Expr rest = form.without(atom).to_expr();
    const Expr limit = slope > 0 ? (index(0) - rest) / slope : (rest + (-slope - 1)) / -slope;  // on the atom
    const bool is_upper = slope > 0;
    const auto holds_for = [&](const Expr& value, const Expr& bound) {
      return narrow(Linear(is_upper ? value - bound : bound - value), variable);
    };
    if (atom == variable) {
      (is_upper ? end : begin) = is_upper ? min(end, limit + 1) : max(begin, limit);
      return true;
    }
    if (atom->op == (is_upper ? Op::max : Op::min)) return holds_for(atom[0], limit) && holds_for(atom[1], limit);
    if (is_extreme(atom->op) && contains(atom[0], variable) != contains(atom[1], variable)) {
      // The side that stays put may keep to the limit by itself.
      const size_t fixed = contains(atom[0], variable) ? 1 : 0;
      const SteadyRange before = *this;
      const bool is_solved = holds_for(atom[1 - fixed], limit);
      const Expr suffices = is_upper ? le(atom[fixed], limit) : le(limit, atom[fixed]);
      *this = {select(suffices, before.begin, begin), select(suffices, before.end, end),
               select(suffices, before.possible, possible)};
      return is_solved;
    }
    const auto divisor = atom->op == Op::div ? constant_divisor(atom) : std::nullopt;
    return divisor && holds_for(atom[0], limit * *divisor + (is_upper ? *divisor - 1 : 0));
  }
};

/// Makes an edge copy small, and keeps later passes from making it larger. Its loops may be short, so unrolling them
/// needs a guard for each copy. That pays only where it keeps a tile in registers through a long loop.
void roll(Block& block, bool is_for_small_sizes, bool is_heavy) {
  for_each_stmt(block, [&](Stmt& stmt) {
    auto* loop = stmt.as<For>();
    if (loop == nullptr) return;
    const bool is_ragged = !Linear(loop->end - loop->begin).is_constant();
    if (loop->kind == LoopKind::unrolled && (is_for_small_sizes || (is_ragged && !is_heavy))) {
      loop->kind = LoopKind::serial;
      loop->max_extent = 0;
    }
    if (loop->kind == LoopKind::serial) loop->may_partition = false;
  });
}

bool is_lowered(const Stmt& stmt) { return lanes_of(stmt) > 1 || stmt.as<Launch>() || stmt.as<Barrier>(); }

class Partitioner {
 public:
  explicit Partitioner(const Module& module) : has_been_lowered_(any_stmt(module.body, is_lowered)) {
    learn_arguments(facts_, module);
  }

  void visit(Block& block, const std::function<void()>& learn = [] {}) {
    const Facts::Scope scope(facts_);
    learn();
    Block out;
    for (Stmt& stmt : block) {
      if (stmt.as<For>() != nullptr) {
        visit_loop(std::move(stmt), out);
        continue;
      }
      if (auto* branch = stmt.as<If>()) {
        visit(branch->then_body, [&] { facts_.assume(branch->condition); });
        visit(branch->else_body, [&] { facts_.assume(branch->condition, false); });
      } else {
        for_each_block(stmt, [&](Block& inner) { visit(inner); });
      }
      if (const auto* let = stmt.as<Let>(); let != nullptr && is_per_iteration(let->value))
        per_iteration_.insert(let->variable);
      if (const auto* let = stmt.as<Let>(); let != nullptr && let->value->reads_memory && is_per_iteration(let->value))
        from_data_.insert(let->variable);
      learn_after(facts_, stmt);
      out.push_back(std::move(stmt));
    }
    block = std::move(out);
  }

 private:
  /// What a loop's body does outside the long loops in it.
  struct Contents {
    bool has_long_loop = false, has_vector_loop = false, has_register_tile = false;
  };

  bool is_per_iteration(const Expr& e) const { return contains_any(e, per_iteration_); }

  bool is_register_tile(const Allocate& allocation) {
    Number bytes = size_of(allocation.storage->type);
    for (const Allocate::Dimension& dimension : allocation.dimensions) {
      bytes *= static_cast<Number>(facts_.upper_bound(Linear(dimension.extent)).value_or(INT32_MAX));
    }
    return bytes <= largest_register_tile;
  }

  void survey(const Block& block, Contents& contents) {
    const Facts::Scope scope(facts_);
    for (const Stmt& stmt : block) {
      const auto* loop = stmt.as<For>();
      if (loop != nullptr && loop->max_extent == 0 && !is_short_loop(facts_, *loop)) {
        contents.has_long_loop = true;
        continue;
      }
      contents.has_vector_loop |= loop != nullptr && loop->kind == LoopKind::vectorized;
      if (const auto* allocation = stmt.as<Allocate>()) contents.has_register_tile |= is_register_tile(*allocation);
      for_each_block(stmt, [&](const Block& inner) { survey(inner, contents); });
      if (stmt.as<Let>() != nullptr) learn_after(facts_, stmt);
    }
  }

  /// The steady state worth having, if there is one.
  std::optional<SteadyState> choose_steady_state(const For& loop, const Contents& contents) {
    if (contents.has_vector_loop || !contents.has_long_loop) {
      SteadyState state = find_steady_state(facts_, loop, true);
      if (state.removes_clamps) return state;
    } else if (!contents.has_register_tile) {
      return std::nullopt;
    }
    SteadyState state = find_steady_state(facts_, loop, false);
    return state.conditions.empty() ? std::nullopt : std::optional(std::move(state));
  }

  /// In a kernel only a whole block takes the steady state or the edge, so its threads stay together. The edge is not
  /// rolled, since that would move its registers to memory. The host's loops around a kernel are left as they are.
  void visit_gpu_loop(For& loop) {
    const Facts::Scope scope(facts_);
    facts_.bind_loop(loop.variable, loop.begin, loop.end);
    if (loop.kind == LoopKind::gpu_thread) return;
    if (has_loop(loop.body, LoopKind::gpu_block) || (loop.kind != LoopKind::gpu_block && !in_block_)) {
      visit(loop.body);
      return;
    }
    if (loop.kind == LoopKind::unrolled || !std::exchange(loop.may_partition, false)) return;
    SteadyState state = find_steady_state(facts_, loop, true);
    Expr is_steady = boolean(true);
    for (const Linear& condition : state.conditions) is_steady = both(is_steady, at_most_zero(condition));
    is_steady = simplify_(is_steady);
    if (loop.kind == LoopKind::gpu_block) {
      in_block_ = true;
      visit(state.body, [&] { facts_.assume(is_steady); });
      in_block_ = false;
    }
    loop.body = {{If{is_steady, std::move(state.body), is_constant(is_steady, 1) ? Block() : std::move(loop.body)}}};
  }

  void visit_loop(Stmt stmt, Block& out) {
    // An edited dump may come through again. Lanes must stay together, and so must the threads at a barrier.
    if (has_been_lowered_ && holds_within(stmt, is_lowered)) {
      return out.push_back(std::move(stmt));
    }
    For& loop = *stmt.as<For>();
    per_iteration_.insert(loop.variable);
    if (is_gpu(loop.kind) || has_loop(loop.body, LoopKind::gpu_block) || has_loop(loop.body, LoopKind::gpu_thread)) {
      visit_gpu_loop(loop);
      out.push_back(std::move(stmt));
      return;
    }
    if (in_block_) return out.push_back(std::move(stmt));
    const bool is_candidate = (loop.kind == LoopKind::serial || loop.kind == LoopKind::parallel) &&
                              loop.may_partition && !loop.begin->reads_mutable && !loop.end->reads_mutable &&
                              !loop.begin->has_effects && !loop.end->has_effects && !issues_tasks(stmt);
    Contents contents;
    std::optional<SteadyState> state;
    {
      const Facts::Scope scope(facts_);
      facts_.bind_loop(loop.variable, loop.begin, loop.end);
      if (is_candidate) survey(loop.body, contents);
      if (is_candidate) state = choose_steady_state(loop, contents);

      if (loop.kind != LoopKind::vectorized && (!state || contents.has_long_loop))
        visit(state ? state->body : loop.body);
    }
    if (state) {
      split(std::move(stmt), std::move(*state), contents.has_long_loop, out);
    } else {
      out.push_back(std::move(stmt));
    }
  }

  void split(Stmt stmt, SteadyState state, bool is_heavy, Block& out) {
    For& edge = *stmt.as<For>();
    Expr is_steady = boolean(true);
    SteadyRange range{edge.begin, edge.end};
    bool is_solved = true;
    for (const Linear& condition : state.conditions) {
      is_steady = both(is_steady, at_most_zero(condition));
      is_solved = range.narrow(condition, edge.variable) && is_solved;
    }
    roll(edge.body, !state.removes_clamps && !is_per_iteration(is_steady), is_heavy);
    edge.may_partition = false;
    const auto steady_loop = [&](const Expr& begin, const Expr& end) {
      return Stmt{For{edge.variable, begin, end, edge.kind, std::move(state.body), 0, false, edge.only_while},
                  stmt.where};
    };
    // A row whose length comes from data is mostly short, and wholly inside. A split one has a tail.
    if (is_solved && contains_any(edge.end, from_data_) && !any_stmt(edge.body, is_a<For>))
      is_steady = is_steady_throughout(edge, state);
    if (!contains(is_steady, edge.variable)) {
      Block fast{steady_loop(edge.begin, edge.end)};
      out.push_back({If{is_steady, std::move(fast), {std::move(stmt)}}});
    } else if (!is_solved || (is_heavy && !state.removes_clamps) || edge.kind == LoopKind::parallel) {
      edge.body = {{If{is_steady, std::move(state.body), std::move(edge.body)}}};
      out.push_back(std::move(stmt));
    } else {
      const auto [begin, end] = name_range(range, edge, out);
      Block middle{{If{range.possible, {steady_loop(begin, end)}}}};
      around_edges(std::move(stmt), begin, end, std::move(middle), out);
    }
  }

  Expr is_steady_throughout(const For& loop, const SteadyState& state) {
    // These limits leave the loop's own bounds out of the range, so that it is the same for every row.
    SteadyRange range{index(INT32_MIN), index(int64_t{INT32_MAX} + 1)};
    for (const Linear& condition : state.conditions) range.narrow(condition, loop.variable);
    return simplify_(both(range.possible, both(le(range.begin, loop.begin), le(loop.end, range.end))));
  }

  /// The steady range, inside the loop's own. It is empty, at the start, if there is no steady state.
  std::pair<Expr, Expr> name_range(const SteadyRange& range, const For& loop, Block& out) {
    const auto name = [&](const Expr& value, const char* suffix) {
      Expr simple = simplify_(value);
      if (simple == loop.begin || simple == loop.end) return simple;
      Expr variable = fresh_variable(loop.variable->variable->name + suffix);
      out.push_back({Let{variable, simple}});
      return variable;
    };
    const Expr begin = name(
        simplify_(range.begin) == loop.begin ? loop.begin : max(min(range.begin, loop.end), loop.begin), "_steady");
    const Expr end = simplify_(range.end) == loop.end ? loop.end : max(range.end, begin);
    return {begin, name(select(range.possible, end, begin), "_steady_end")};
  }

  /// Runs the first edge, the middle and the last edge in order, with one copy of the edge loop.
  static void around_edges(Stmt edge_stmt, const Expr& begin, const Expr& end, Block middle, Block& out) {
    For& edge = *edge_stmt.as<For>();
    if (begin == edge.begin || end == edge.end) {
      const bool edge_is_last = begin == edge.begin;
      (edge_is_last ? edge.begin : edge.end) = edge_is_last ? end : begin;
      middle.insert(edge_is_last ? middle.end() : middle.begin(), std::move(edge_stmt));
      std::ranges::move(middle, std::back_inserter(out));
      return;
    }
    const Expr side = fresh_variable("side");
    const Expr is_first = eq(side, index(0));
    edge.begin = select(is_first, edge.begin, end);
    edge.end = select(is_first, begin, edge.end);
    Block body{std::move(edge_stmt), {If{is_first, std::move(middle)}}};
    out.push_back({For{side, index(0), index(2), LoopKind::serial, std::move(body), 0, false}});
  }

  bool has_been_lowered_ = false;
  bool in_block_ = false;  // of a GPU kernel
  Facts facts_;
  Simplifier simplify_{facts_};
  ExprSet from_data_;      // names whose values are loaded in each iteration
  ExprSet per_iteration_;  // loop variables, and the names that depend on them
};

}  // namespace

void partition_loops(Module& module) {
  simplify(module);
  Partitioner(module).visit(module.body);
}

}  // namespace weft::ir::loop
