#include "loop/ir/unused.hpp"
#include "loop/ir/accesses.hpp"
#include "loop/ir/builders.hpp"

#include <algorithm>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

/// Walks backwards, so that every use of a name is seen before its binding.
class UnusedRemover {
 public:
  void run(Block& block) {
    Block kept;
    for (auto stmt = block.rbegin(); stmt != block.rend(); ++stmt) {
      for_each_block(*stmt, [&](Block& inner) { run(inner); });
      if (is_unused(*stmt)) continue;
      for_each_expr(*stmt, [&](const Expr& e) { mark(e); });
      for_each_named_access(*stmt, [&](const Access& access) { storages_.insert(access.storage.get()); });
      kept.push_back(std::move(*stmt));
    }
    block.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  }

  bool uses(const StoragePtr& storage) const { return storages_.contains(storage.get()); }

 private:
  bool is_unused(const Stmt& stmt) const {
    if (has_effects(stmt)) return false;
    if (const auto* let = stmt.as<Let>()) return !seen_.contains(let->variable);
    if (const auto* loop = stmt.as<For>()) return loop->body.empty();
    if (const auto* launch = stmt.as<Launch>()) return launch->body.empty();
    if (const auto* branch = stmt.as<If>()) return branch->then_body.empty() && branch->else_body.empty();
    return false;
  }

  void mark(const Expr& e) {
    if (!seen_.insert(e).second) return;
    if (e->storage) storages_.insert(e->storage.get());
    for (const Expr& operand : e->operands) mark(operand);
  }

  ExprSet seen_;
  std::unordered_set<const Storage*> storages_;
};

}  // namespace

void remove_unused(Module& module) {
  UnusedRemover remover;
  remover.run(module.body);
  std::erase_if(module.constants, [&](const Constant& constant) { return !remover.uses(constant.storage); });
}

}  // namespace weft::ir::loop
