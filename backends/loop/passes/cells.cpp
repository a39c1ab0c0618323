#include "loop/passes/cells.hpp"

#include "loop/ir/accesses.hpp"
#include "loop/ir/builders.hpp"

namespace weft::ir::loop {
namespace {

using Storages = std::unordered_set<const Storage*>;

/// Finds the scalars that are stored to in the block that allocates them, before any load, and are else only loaded.
class CellFinder {
 public:
  Storages run(const Block& body) && {
    visit(body);
    std::erase_if(cells_, [&](const Storage* cell) { return ruled_out_.contains(cell); });
    return std::move(cells_);
  }

 private:
  void visit(const Block& block) {
    Storages own;
    for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
      const auto* store = stmt->as<Store>();
      if (const auto* allocation = stmt->as<Allocate>()) {
        if (starts_with_store(*allocation, {stmt + 1, block.end()})) own.insert(allocation->storage.get());
        (own.contains(allocation->storage.get()) ? cells_ : ruled_out_).insert(allocation->storage.get());
      } else if (const auto* production = stmt->as<Produce>()) {
        for (const StoragePtr& storage : production->storages) ruled_out_.insert(storage.get());
      } else if (store == nullptr ? !is_a<Free>(*stmt) : !own.contains(store->storage.get()) || lanes_of(*stmt) > 1) {
        for_each_named_access(*stmt, [&](const Access& access) { ruled_out_.insert(access.storage.get()); });
      }
      for_each_block(*stmt, [&](const Block& inner) { visit(inner); });
    }
  }

  static bool starts_with_store(const Allocate& allocation, std::span<const Stmt> rest) {
    const StoragePtr& cell = allocation.storage;
    if (cell->rank != 0 || allocation.memory != Memory::automatic) return false;
    for (const Stmt& stmt : rest) {
      const auto* store = stmt.as<Store>();
      if (store != nullptr && store->storage == cell) return !contains(store->value, load(cell, {}));
      if (std::ranges::count(accesses_of(stmt), cell, &Access::storage) != 0) return false;
    }
    return false;
  }

  Storages cells_, ruled_out_;
};

void forward(Block& block, const Storages& cells, ExprMap<Expr>& held) {
  const auto is_cell = [&](const auto* node) { return node != nullptr && cells.contains(node->storage.get()); };
  std::erase_if(block, [&](const Stmt& stmt) { return is_cell(stmt.as<Allocate>()) || is_cell(stmt.as<Free>()); });
  for (Stmt& stmt : block) {
    for_each_expr(stmt, [&](Expr& e) {
      if (e->reads_mutable && !held.empty()) e = substitute(e, held);
    });
    if (const auto* store = stmt.as<Store>(); is_cell(store)) {
      const Expr name = held[load(store->storage, {})] = variable_for(store->storage->name, store->value);
      stmt.node = Let{name, store->value};
    }
    for_each_block(stmt, [&](Block& inner) { forward(inner, cells, held); });
  }
}

}  // namespace

void forward_cells(Block& body) {
  const Storages cells = CellFinder().run(body);
  ExprMap<Expr> held;
  if (!cells.empty()) forward(body, cells, held);
}

}  // namespace weft::ir::loop
