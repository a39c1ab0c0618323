#include "loop/passes/ring_checks.hpp"

#include <weft/ir/format.hpp>

#include <algorithm>

#include "loop/ir/accesses.hpp"

namespace weft::ir::loop {
namespace {

/// Where a block produces a storage outside any loop of its own: each block, and the position in it.
void find_productions(Block& block, const StoragePtr& storage, std::vector<std::pair<Block*, size_t>>& found) {
  for (size_t i = block.size(); i-- > 0;) {
    if (block[i].as<For>() == nullptr)
      for_each_block(block[i], [&](Block& inner) { find_productions(inner, storage, found); });
    const auto* production = block[i].as<Produce>();
    if (production != nullptr && std::ranges::count(production->storages, storage) != 0) found.emplace_back(&block, i);
  }
}

/// A coordinate that is touched if a condition holds.
struct Touch {
  Expr condition, coordinate;

  bool operator==(const Touch&) const = default;
  Touch with(const Expr& variable, const Expr& value) const {
    return {substitute(condition, {{variable, value}}), substitute(coordinate, {{variable, value}})};
  }
};
using Touches = std::vector<Touch>;

constexpr size_t most_touches = 256;

void add(Touches& all, const Touch& touch) {
  if (all.size() < most_touches && std::ranges::count(all, touch) == 0) all.push_back(touch);
}

/// What stands for a touch outside the statement that holds it. A loop is represented by its two ends.
void add_seen_from_outside(Touches& all, const Stmt& stmt, const Block& inner, const Touch& touch) {
  if (const auto* loop = stmt.as<For>()) {
    const Touch guarded{both(touch.condition, lt(loop->begin, loop->end)), touch.coordinate};
    add(all, guarded.with(loop->variable, loop->begin));
    if (contains(touch.coordinate, loop->variable)) add(all, guarded.with(loop->variable, loop->end - 1));
  } else if (const auto* branch = stmt.as<If>()) {
    const Expr is_taken = &inner == &branch->then_body ? branch->condition : negate(branch->condition);
    add(all, {both(touch.condition, is_taken), touch.coordinate});
  } else if (stmt.as<While>() == nullptr) {
    add(all, touch);
  }
}

/// Some of the coordinates that a block touches in one dimension, in terms of the names that are bound outside it.
/// They include the outermost ones, unless an index depends on data or turns back. Bounds on all of them would be too
/// wide at times, and would refuse dumps that nobody has edited.
Touches touches_of(Block& block, const StoragePtr& storage, size_t dimension) {
  Touches all;
  for (auto stmt = block.rbegin(); stmt != block.rend(); ++stmt) {
    if (const auto* let = stmt->as<Let>()) {
      for (Touch& touch : all) touch = touch.with(let->variable, let->value);
    }
    change_accesses(*stmt, [&](const StoragePtr& touched, const std::vector<Expr>& indices) {
      if (touched == storage && stmt->as<Prefetch>() == nullptr) add(all, {boolean(true), indices[dimension]});
    });
    for_each_block(*stmt, [&](Block& inner) {
      for (const Touch& touch : touches_of(inner, storage, dimension)) add_seen_from_outside(all, *stmt, inner, touch);
    });
    std::erase_if(all, [](const Touch& touch) { return !is_pure(touch.condition) || !is_pure(touch.coordinate); });
  }
  return all;
}

/// From the least coordinate that is touched to the greatest. It is negative if none is.
Expr extent_of(const Touches& touches) {
  constexpr int64_t far = int64_t{1} << 40;
  Expr least = index(far);
  Expr most = index(-far);
  for (const auto& [condition, coordinate] : touches) {
    least = min(least, select(condition, coordinate, index(far)));
    most = max(most, select(condition, coordinate, index(-far)));
  }
  return most - least + 1;
}

/// With tasks, the iterations that its producer may run ahead are in use too.
void check_iteration(For& loop, const Allocate& ring, size_t d, const Origin& where) {
  std::vector<std::pair<Block*, size_t>> productions;
  find_productions(loop.body, ring.storage, productions);
  if (productions.empty()) return;
  Touches touches = touches_of(loop.body, ring.storage, d);
  const Expr earlier = max(loop.variable - ring.run_ahead, loop.begin);
  for (size_t i = 0, count = ring.run_ahead > 0 ? touches.size() : 0; i < count; ++i) {
    touches.push_back(touches[i].with(loop.variable, earlier));
  }
  const Expr slots = index(ring.dimensions[d].fold);
  const Expr extent = extent_of(touches);
  const std::string text = place_of(where) + escape_braces(ring.storage->name) + " is a ring of {} in dimension " +
                           std::to_string(d) + ", but {} are in use at once" +
                           (ring.run_ahead > 0 ? ", with a run_ahead of " + std::to_string(ring.run_ahead) : "");
  const Stmt check{Assert{le(extent, slots), {Errc::out_of_bounds, text}, {slots, extent}}, where};
  for (const auto& [block, position] : productions)
    block->insert(block->begin() + static_cast<ptrdiff_t>(position), check);
}

/// `rings` are the allocations in scope.
void add_checks(Block& block, std::vector<const Stmt*> rings) {
  for (Stmt& stmt : block) {
    const auto* allocation = stmt.as<Allocate>();
    const auto is_ring = [](const Allocate::Dimension& dimension) { return dimension.fold != 0; };
    if (allocation != nullptr && std::ranges::any_of(allocation->dimensions, is_ring)) rings.push_back(&stmt);
    for_each_block(stmt, [&](Block& inner) { add_checks(inner, rings); });
    auto* loop = stmt.as<For>();
    for (size_t i = 0; loop != nullptr && i < rings.size(); ++i) {
      const Allocate& ring = *rings[i]->as<Allocate>();
      for (size_t d = 0; d < ring.dimensions.size(); ++d) {
        if (ring.dimensions[d].fold != 0) check_iteration(*loop, ring, d, rings[i]->where);
      }
    }
  }
}

}  // namespace

void check_rings(Module& module) { add_checks(module.body, {}); }

}  // namespace weft::ir::loop
