#include "loop/vector/copies.hpp"

#include "loop/ir/builders.hpp"

namespace weft::ir::loop {

bool is_plain(const Stmt& stmt) { return (is_a<Let>(stmt) || is_a<Store>(stmt)) && !has_effects(stmt); }

void append_copy(Block& out, const Block& plain, const std::function<Expr(const Expr&)>& rule, StructuralFacts& facts) {
  ExprMap<Expr> renamed;
  Rewriter rewrite([&](const Expr& e) {
    const auto found = e->op == Op::variable ? renamed.find(e) : renamed.end();
    return found == renamed.end() ? rule(e) : found->second;
  });
  for (Stmt stmt : plain) {
    for_each_expr(stmt, [&](Expr& e) { e = rewrite(e); });
    if (auto* let = stmt.as<Let>()) {
      const Expr name = facts.stand_in(let->value, let->variable->variable->name);
      renamed[std::exchange(let->variable, name)] = name;
    }
    out.push_back(std::move(stmt));
  }
}

}  // namespace weft::ir::loop
