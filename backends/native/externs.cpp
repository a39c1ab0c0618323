#include "native/externs.hpp"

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

}  // namespace weft::ir::native
