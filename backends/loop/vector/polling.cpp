#include "loop/vector/polling.hpp"

namespace weft::ir::loop {
namespace {

constexpr int64_t long_work = 1000;    // statements: so many make the cost of a poll vanish
constexpr int64_t short_extent = 256;  // a closure's loop that is no longer leaves the polling to the runtime
constexpr uint32_t max_counted_depth = 32;
constexpr int max_polling_depth = 2;  // deeper loops may hold accumulators in registers, which a call would spill

bool calls_out(const Stmt& stmt) {
  bool found = is_a<CallStage>(stmt) || is_a<Launch>(stmt) || is_a<Copy>(stmt);
  for_each_expr(stmt, [&](const Expr& e) {
    if (e->has_effects) for_each_node(e, [&](const Expr& node) { found |= node->op == Op::call_extern; });
  });
  return found;
}

/// Roughly how many statements a block may run, up to long_work.
int64_t work_of(const Block& block, const std::function<Wide(const For&)>& iterations) {
  int64_t work = 0;
  for (auto stmt = block.begin(); stmt != block.end() && work < long_work; ++stmt) {
    Wide repeats = is_a<While>(*stmt) ? long_work : 1;
    if (const auto* inner = stmt->as<For>()) repeats = std::clamp<Wide>(iterations(*inner), 0, long_work);
    work += calls_out(*stmt) ? long_work : 1;
    for_each_block(*stmt,
                   [&](const Block& body) { work += static_cast<int64_t>(repeats) * work_of(body, iterations); });
  }
  return std::min(work, long_work);
}

}  // namespace

Wide most_iterations(const For& loop, StructuralFacts& facts, Indices& indices) {
  const Wide most = facts.range(indices.linear(loop.end - loop.begin).to_expr()).high;
  return loop.max_extent > 0 ? std::min<Wide>(most, loop.max_extent) : most;
}

/// An inner loop whose length is known only at run time is often a few taps. A poll for each would cost as much as
/// they do, so unless such a loop turns out long, only some iterations poll.
Expr when_to_poll(const For& loop, int depth, bool is_in_closure, StructuralFacts& facts, Indices& indices) {
  const auto most = [&](const For& inner) { return most_iterations(inner, facts, indices); };
  const bool is_left_to_runtime = is_in_closure && most(loop) <= short_extent;
  if (depth >= max_polling_depth || is_left_to_runtime || work_of(loop.body, most) < long_work) return boolean(false);

  const ExprSet inside = variables_bound_by(loop);
  ExprSet from_data;
  for_each_stmt(loop.body, [&](const Stmt& stmt) {
    const auto* let = stmt.as<Let>();
    if (let != nullptr && (let->value->reads_memory || contains_any(let->value, from_data)))
      from_data.insert(let->variable);
  });
  Expr steps = index(1);
  const int64_t least_work = work_of(loop.body, [&](const For& inner) -> Wide {
    const Expr extent = indices.linear(inner.end - inner.begin).to_expr();
    if (most(inner) > short_extent && !inner.only_while && contains_any(inner.end, from_data)) return 1;
    if (most(inner) <= short_extent || varies(extent) || !is_pure(extent) || contains_any(extent, inside)) {
      return most(inner);
    }
    // Loops side by side count as nested, which only polls sooner.
    if (steps->depth < max_counted_depth)
      steps = min(steps * min(max(extent, index(1)), index(1 << 16)), index(1 << 16));
    return 1;
  });
  if (least_work >= long_work) return boolean(true);
  return eq(loop.variable & select(lt(index(short_extent), steps), index(0), index(63)), index(0));
}

}  // namespace weft::ir::loop
