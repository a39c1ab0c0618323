// The passes that change how storage is indexed.
#include "loop/ir/accesses.hpp"
#include "loop/passes/passes.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

using Dimensions = std::vector<Allocate::Dimension>;

/// `reshape` edits an allocation, and may add statements before it. `reindex` then maps an index, given the dimension
/// as `reshape` left it in the list that it returns.
class Reindexer {
 public:
  std::function<Dimensions(Allocate&, Block&)> reshape;
  std::function<Expr(const Expr&, const Allocate::Dimension&)> reindex;

  void run(Block& block) {
    Block result;
    for (Stmt& stmt : block) {
      if (!changed_.empty())
        change_accesses(stmt, [&](StoragePtr& s, std::vector<Expr>& indices) { apply(*s, indices); });
      if (auto* allocation = stmt.as<Allocate>()) {
        Dimensions before = reshape(*allocation, result);
        changed_.erase(allocation->storage.get());
        if (!before.empty()) changed_[allocation->storage.get()] = std::move(before);
      }
      for_each_block(stmt, [&](Block& inner) { run(inner); });
      result.push_back(std::move(stmt));
    }
    block = std::move(result);
  }

 private:
  void apply(const Storage& storage, std::vector<Expr>& indices) const {
    const auto found = changed_.find(&storage);
    for (size_t d = 0; found != changed_.end() && d < indices.size(); ++d)
      indices[d] = reindex(indices[d], found->second[d]);
  }

  std::unordered_map<const Storage*, Dimensions> changed_;
};

}  // namespace

void replace_storages(std::span<Stmt> body, const std::unordered_map<StoragePtr, StoragePtr>& replacements) {
  const auto replace = [&](StoragePtr& storage) {
    if (const auto found = replacements.find(storage); found != replacements.end()) storage = found->second;
  };
  for (Stmt& stmt : body) {
    change_accesses(stmt, [&](StoragePtr& storage, std::vector<Expr>&) { replace(storage); });
    if (auto* allocation = stmt.as<Allocate>()) replace(allocation->storage);
    if (auto* free = stmt.as<Free>()) replace(free->storage);
    if (auto* copy = stmt.as<Copy>()) replace(copy->storage);
    if (auto* production = stmt.as<Produce>()) std::ranges::for_each(production->storages, replace);
    for_each_block(stmt, [&](Block& inner) { replace_storages(inner, replacements); });
  }
}

void fold_storage(Module& module) {
  Reindexer folder;
  folder.reshape = [](Allocate& allocation, Block&) {
    Dimensions before = allocation.dimensions;
    for (Allocate::Dimension& dimension : allocation.dimensions) {
      if (dimension.fold != 0) dimension = {index(0), index(dimension.fold)};
    }
    return std::ranges::any_of(before, [](const auto& dimension) { return dimension.fold != 0; }) ? before
                                                                                                  : Dimensions();
  };
  folder.reindex = [](const Expr& at, const Allocate::Dimension& dimension) {
    return dimension.fold != 0 ? at % dimension.fold : at;
  };
  folder.run(module.body);
}

void tidy(Module& module) {
  Reindexer rebaser;
  rebaser.reshape = [](Allocate& allocation, Block& earlier) {
    Dimensions before = allocation.dimensions;
    for (size_t d = 0; d < before.size(); ++d) {
      if (before[d].min->reads_mutable || before[d].min->has_effects) {
        const Expr first = fresh_variable(allocation.storage->name + "_min");
        earlier.push_back({Let{first, std::exchange(before[d].min, first)}});
      }
      allocation.dimensions[d].min = index(0);
    }
    return before;
  };
  rebaser.reindex = [](const Expr& at, const Allocate::Dimension& dimension) { return at - dimension.min; };
  rebaser.run(module.body);
  // The indices of a flat view already rest on the sizes.
  simplify(module, {.fix_sizes = !any_stmt(module.body, has_flat_views)});
}

}  // namespace weft::ir::loop
