#include "loop/ir/accesses.hpp"

namespace weft::ir::loop {

void for_each_named_access(const Stmt& stmt, const std::function<void(const Access&)>& visit) {
  std::visit(Overloaded{
                 [&](const Store& s) { visit({s.storage, true}); },
                 [&](const Accumulate& s) { visit({s.storage, true}); },
                 [&](const Prefetch& s) { visit({s.storage}); },
                 [&](const CallStage& s) {
                   for (const CallStage::Argument& argument : s.arguments) {
                     if (argument.storage) visit({argument.storage, argument.written});
                   }
                 },
                 [&](const Launch& s) {
                   for (const auto& [flat, source] : s.views) visit({source, writes_to(s.body, flat)});
                 },
                 [](const auto&) {},
             },
             stmt.node);
}

bool writes_to(const Block& block, const StoragePtr& storage) {
  return any_stmt(block, [&](const Stmt& stmt) {
    bool found = false;
    for_each_named_access(stmt, [&](const Access& access) { found |= access.is_written && access.storage == storage; });
    return found;
  });
}

Uses& Uses::add_own(const Stmt& stmt) {
  for_each_expr(stmt, [&](const Expr& root) {
    if (!root->reads_memory) return;
    for_each_node(root, [&](const Expr& e) {
      if (e->op == Op::load) add({e->storage});
    });
  });
  for_each_named_access(stmt, [&](const Access& access) { add(access); });
  return *this;
}

Uses& Uses::add_all(const Stmt& stmt) {
  Uses all;
  std::unordered_set<const Storage*> local;
  holds_within(stmt, [&](const Stmt& inner) {
    all.add_own(inner);
    if (const auto* allocation = inner.as<Allocate>()) local.insert(allocation->storage.get());
    if (const auto* launch = inner.as<Launch>()) {
      for (const Launch::View& view : launch->views) local.insert(view.flat.get());
    }
    return false;
  });
  for (const Access& access : all) {
    if (!local.contains(access.storage.get())) add(access);
  }
  return *this;
}

void Uses::add(const Access& access) {
  const auto [place, is_new] = places_.try_emplace(access.storage.get(), accesses_.size());
  if (is_new) accesses_.push_back(access);
  accesses_[place->second].is_written |= access.is_written;
}

const Access* Uses::find(const StoragePtr& storage) const {
  const auto place = places_.find(storage.get());
  return place == places_.end() ? nullptr : &accesses_[place->second];
}

std::vector<Access> accesses_of(const Stmt& stmt) {
  Uses uses;
  const auto add = [&](const Access& access) {
    if (is_writable(*access.storage)) uses.add(access);
  };
  std::vector<Expr> loading;
  holds_within(stmt, [&](const Stmt& inner) {
    for_each_expr(inner, [&](const Expr& e) {
      if (e->reads_mutable) loading.push_back(e);
    });
    for_each_named_access(inner, add);
    if (const auto* production = inner.as<Produce>()) {
      for (const StoragePtr& storage : production->storages) add({storage, true});
    }
    return false;
  });
  for_each_node(loading, [&](const Expr& e) {
    if (e->op == Op::load) add({e->storage});
  });
  return {uses.begin(), uses.end()};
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
        } else if constexpr (requires { s.views; }) {
          std::vector<Expr> whole;
          for (Launch::View& view : s.views) change(view.source, whole);
        }
      },
      stmt.node);
}

}  // namespace weft::ir::loop
