#include "native/externs.hpp"

#include <unordered_set>

namespace weft::ir::native {

void add_extern(Externs& externs, const loop::ForeignPtr& function) {
  loop::ForeignPtr& known = externs[function->symbol];
  if (!known || known->address == nullptr) known = function;
}

Externs externs_of(const loop::Module& module) {
  Externs externs;
  loop::for_each_stmt(module.body, [&](const loop::Stmt& stmt) {
    if (const auto* stage = stmt.as<loop::CallStage>()) add_extern(externs, stage->function);
  });
  for_each_node(module, [&](const loop::Expr& e, const loop::Stmt&) {
    if (e->foreign) add_extern(externs, e->foreign);
  });
  return externs;
}

void for_each_node(const loop::Module& module, const std::function<void(const loop::Expr&, const loop::Stmt&)>& visit) {
  std::unordered_set<const loop::Node*> seen;
  std::vector<const loop::Expr*> pending;
  loop::for_each_stmt(module.body, [&](const loop::Stmt& stmt) {
    loop::for_each_expr(stmt, [&](const loop::Expr& root) {
      for (pending.push_back(&root); !pending.empty();) {
        const loop::Expr& e = *pending.back();
        pending.pop_back();
        if (!seen.insert(e.get()).second) continue;
        visit(e, stmt);
        for (const loop::Expr& operand : e->operands) pending.push_back(&operand);
      }
    });
  });
}

}  // namespace weft::ir::native
