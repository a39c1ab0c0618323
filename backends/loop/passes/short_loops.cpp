#include "loop/passes/short_loops.hpp"

#include "loop/ir/builders.hpp"
#include "loop/passes/steady_state.hpp"

namespace weft::ir::loop {
namespace {

// Of one reduction, with all its loops unrolled.
constexpr int64_t max_steps = 25;
constexpr int64_t max_operations = 150;
constexpr int64_t widest_register = 64;  // bytes: a wider vector takes several operations
constexpr int64_t too_many = max_operations + 1;

std::optional<int64_t> constant_extent(const For& loop) {
  const Linear extent(loop.end - loop.begin);
  return extent.is_constant() ? std::optional(extent.constant()) : std::nullopt;
}

/// What a block would come to with its loops unrolled.
struct Size {
  int64_t steps = 1, operations = 0;
};

int64_t operations_in(const Stmt& stmt, int64_t lanes) {
  if (!is_a<Store>(stmt) && !is_a<Let>(stmt) && !is_a<If>(stmt) && !is_a<For>(stmt)) return too_many;
  int64_t count = 0;
  for_each_node(roots_of(stmt), [&](const Expr& e) {
    const bool is_free = e->operands.empty() || !e->reads_memory;
    count += e->has_effects || is_transcendental(e->op) ? too_many
             : is_free                                  ? 0
                                                        : 1 + (lanes * ir::size_of(e->type) - 1) / widest_register;
  });
  return std::min(count, too_many);
}

Size size_of(const Block& block, int64_t lanes) {
  Size total;
  for (auto stmt = block.begin(); stmt != block.end() && total.operations < too_many; ++stmt) {
    const auto* loop = stmt->as<For>();
    int64_t copies = 1;
    if (loop != nullptr) {
      const int64_t extent = std::clamp<int64_t>(constant_extent(*loop).value_or(too_many), 0, too_many);
      if (!constant_extent(*loop) || (loop->kind != LoopKind::vectorized && loop->kind != LoopKind::unrolled))
        return {1, too_many};
      if (loop->kind == LoopKind::unrolled) copies = extent;
    }
    total.operations += operations_in(*stmt, lanes);
    for_each_block(*stmt, [&](const Block& body) {
      const Size inner = size_of(body, is_loop(*stmt, LoopKind::vectorized) ? loop->max_extent : lanes);
      total.steps = std::max(total.steps, std::min(copies * inner.steps, too_many));
      total.operations += copies * std::min(inner.operations, too_many);
    });
  }
  return total;
}

/// `lanes` is 1 outside whole vectors.
void visit(Block& block, int64_t lanes) {
  for (Stmt& stmt : block) {
    auto* loop = stmt.as<For>();
    if (is_a<Launch>(stmt) || lanes_of(stmt) > 1 || (loop != nullptr && is_gpu(loop->kind))) continue;
    const bool is_vector = is_loop(stmt, LoopKind::vectorized) && constant_extent(*loop);
    for_each_block(stmt, [&](Block& inner) { visit(inner, is_vector ? loop->max_extent : lanes); });
    if (!is_loop(stmt, LoopKind::serial) || !loop->may_partition || loop->only_while) continue;
    const int64_t extent = constant_extent(*loop).value_or(0);
    if (extent < 2 || extent > max_steps) continue;
    const Size body = size_of(loop->body, lanes);
    if (extent * body.steps > max_steps || extent * body.operations > max_operations || stores_move_with(*loop))
      continue;
    if (lanes == 1 && !has_loop(loop->body, LoopKind::vectorized)) continue;
    loop->kind = LoopKind::unrolled;
    loop->max_extent = extent;
  }
}

}  // namespace

void mark_short_reductions(Block& block) { visit(block, 1); }

}  // namespace weft::ir::loop
