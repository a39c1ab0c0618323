#include "loop/vector/columns.hpp"

#include "loop/ir/accesses.hpp"
#include "loop/vector/copies.hpp"

namespace weft::ir::loop {
namespace {

constexpr int run_bytes = 16;
constexpr int max_copies = 8;
constexpr size_t max_nodes = 160;

class RowUnroller {
 public:
  RowUnroller(StructuralFacts& facts, Indices& indices) : facts_(facts), indices_(indices) {}

  void visit(Block& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      Stmt& stmt = block[i];
      if (const auto* allocation = stmt.as<Allocate>(); allocation != nullptr && !allocation->order.empty()) {
        innermost_[allocation->storage.get()] = static_cast<size_t>(allocation->order[0]);
      }
      if (is_a<Launch>(stmt) || lanes_of(stmt) > 1) continue;
      const int copies =
          is_loop(stmt, LoopKind::serial) && !stmt.as<For>()->only_while ? copies_for(*stmt.as<For>()) : 1;
      if (copies == 1) {
        for_each_block(stmt, [&](Block& inner) { visit(inner); });
        continue;
      }
      Stmt unrolled{take_whole_steps(*stmt.as<For>(), copies), stmt.where};
      if (facts_.constant(indices_.linear(stmt.as<For>()->end - stmt.as<For>()->begin).to_expr()) == 0) {
        stmt = std::move(unrolled);
      } else {
        block.insert(block.begin() + static_cast<ptrdiff_t>(i++), std::move(unrolled));
      }
    }
  }

 private:
  /// Whether each step moves one element along a row, and the lanes lie in different rows.
  bool walks_rows(const For& loop, const Storage& storage, const std::vector<Expr>& position) {
    if (position.size() < 2 || !std::ranges::all_of(position, is_pure)) return false;
    const auto found = innermost_.find(&storage);
    const Expr& along = position[found == innermost_.end() ? 0 : found->second];
    const Linear& sum = indices_.linear(along);
    const auto moves = [&](const Expr& e) { return contains(e, loop.variable); };
    return !varies(along) && std::abs(sum.coefficient_of(loop.variable)) == 1 &&
           !moves(sum.without(loop.variable).to_expr()) && std::ranges::count_if(position, moves) == 1 &&
           std::ranges::any_of(position, varies);
  }

  int copies_for(const For& loop) {
    if (!std::ranges::all_of(loop.body, is_plain) || !is_pure(loop.begin) || !is_pure(loop.end)) return 1;
    int copies = 1;
    const auto consider = [&](const Storage& storage, const std::vector<Expr>& position) {
      if (walks_rows(loop, storage, position)) copies = std::max(copies, run_bytes / size_of(storage.type));
    };
    size_t nodes = 0;
    for_each_node(all_expressions(loop.body), [&](const Expr& e) {
      ++nodes;
      if (e->op == Op::load && varies(e) && !writes_to(loop.body, e->storage)) consider(*e->storage, e->operands);
    });
    for (const Stmt& stmt : loop.body) {
      if (const auto* store = stmt.as<Store>()) consider(*store->storage, store->indices);
    }
    copies = std::min(copies, max_copies);
    const bool is_long = facts_.range(indices_.linear(loop.end - loop.begin).to_expr()).high >= copies;
    return is_long && nodes <= max_nodes ? copies : 1;
  }

  /// The loop is left with the steps that remain.
  For take_whole_steps(For& loop, int copies) {
    Expr steps = max(indices_.linear(loop.end - loop.begin).to_expr(), index(0)) / copies;
    if (const auto known = facts_.constant(steps)) steps = index(*known);
    For whole{fresh_variable("step"), index(0), steps};
    facts_.bind_loop(whole.variable, whole.begin, whole.end);
    for (int copy = 0; copy < copies; ++copy) {
      const Expr counter = loop.begin + whole.variable * copies + copy;
      append_copy(whole.body, loop.body, [&](const Expr& e) { return e == loop.variable ? counter : e; }, facts_);
    }
    loop.begin = indices_.linear(loop.begin + steps * copies).to_expr();
    return whole;
  }

  StructuralFacts& facts_;
  Indices& indices_;
  std::unordered_map<const Storage*, size_t> innermost_;  // unless it is dimension 0
};

}  // namespace

void unroll_along_rows(Block& block, StructuralFacts& facts, Indices& indices) {
  RowUnroller(facts, indices).visit(block);
}

}  // namespace weft::ir::loop
