#include "loop/ir/accesses.hpp"

namespace weft::ir::loop {
namespace {

class AccessList {
 public:
  void add_statement(const Stmt& stmt) {
    for_each_expr(stmt, [&](const Expr& e) {
      if (e->reads_mutable) expressions_.push_back(e);
    });
    std::visit(Overloaded{
                   [&](const Store& s) { add(s.storage, true); },
                   [&](const Accumulate& s) { add(s.storage, true); },
                   [&](const Prefetch& s) { add(s.storage, false); },
                   [&](const Produce& s) {
                     for (const StoragePtr& storage : s.storages) add(storage, true);
                   },
                   [&](const CallStage& s) {
                     for (const CallStage::Argument& a : s.arguments) add(a.storage, a.written);
                   },
                   [](const auto&) {},
               },
               stmt.node);
    for_each_block(stmt, [&](const Block& block) {
      for (const Stmt& inner : block) add_statement(inner);
    });
  }

  std::vector<Access> finish() {
    for_each_node(expressions_, [&](const Expr& e) {
      if (e->op == Op::load) add(e->storage, false);
    });
    return std::move(accesses_);
  }

 private:
  void add(const StoragePtr& storage, bool is_written) {
    if (!storage || storage->kind == Storage::Kind::input || storage->kind == Storage::Kind::constant) return;
    const auto [place, is_new] = places_.try_emplace(storage.get(), accesses_.size());
    if (is_new) accesses_.push_back({storage});
    accesses_[place->second].is_written |= is_written;
  }

  std::vector<Expr> expressions_;
  std::vector<Access> accesses_;
  std::unordered_map<const Storage*, size_t> places_;
};

}  // namespace

std::vector<Access> accesses_of(const Stmt& stmt) {
  AccessList list;
  list.add_statement(stmt);
  return list.finish();
}

void change_accesses(Stmt& stmt, const std::function<void(StoragePtr&, std::vector<Expr>&)>& change) {
  Rewriter loads([&](const Expr& e) {
    if (e->op != Op::load) return e;
    StoragePtr storage = e->storage;
    std::vector<Expr> indices = e->operands;
    change(storage, indices);
    return load(std::move(storage), std::move(indices));
  });
  for_each_expr(stmt, [&](Expr& e) {
    if (e->reads_memory) e = loads(e);
  });
  std::visit(
      [&](auto& s) {
        if constexpr (requires { s.indices; }) {
          change(s.storage, s.indices);
        } else if constexpr (requires { s.arguments; }) {
          for (CallStage::Argument& argument : s.arguments) {
            if (argument.storage) change(argument.storage, argument.corner);
          }
        }
      },
      stmt.node);
}

}  // namespace weft::ir::loop
