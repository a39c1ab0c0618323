#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {
namespace {

/// Hands each expression of a statement to `visit`.
struct ExprFinder {
  const std::function<void(Expr&)>& visit;

  template <class... Parts>
  void all(Parts&... parts) const {
    ((*this)(parts), ...);
  }
  template <class T>
  void operator()(std::vector<T>& items) const {
    for (T& item : items) (*this)(item);
  }
  void operator()(Expr& e) const {
    if (e) visit(e);
  }
  void operator()(Span& s) const { all(s.min, s.extent); }
  void operator()(Allocate::Dimension& d) const { all(d.min, d.extent); }
  void operator()(Needs::Need& n) const { all(n.box); }
  void operator()(CallStage::Argument& a) const { all(a.scalar, a.corner, a.box); }

  void operator()(Launch::Word& w) const { all(w.value); }

  void operator()(Let& s) const { all(s.value); }
  void operator()(Store& s) const { all(s.indices, s.value); }
  void operator()(Accumulate& s) const { all(s.indices, s.value); }
  void operator()(For& s) const { all(s.begin, s.end, s.only_while); }
  void operator()(While& s) const { all(s.condition); }
  void operator()(If& s) const { all(s.condition); }
  void operator()(Allocate& s) const { all(s.dimensions); }
  void operator()(Assert& s) const { all(s.condition, s.details); }
  void operator()(Needs& s) const { all(s.needs); }
  void operator()(Prefetch& s) const { all(s.indices); }
  void operator()(CallStage& s) const { all(s.arguments); }
  void operator()(Launch& s) const { all(s.grid[0], s.grid[1], s.grid[2], s.words); }
  void operator()(Barrier& /*unused*/) const {}
  void operator()(Copy& /*unused*/) const {}
  void operator()(Free& /*unused*/) const {}
  void operator()(Produce& /*unused*/) const {}
  void operator()(DeclareChain& /*unused*/) const {}
  void operator()(Task& /*unused*/) const {}
  void operator()(Await& /*unused*/) const {}
};

}  // namespace

void for_each_expr(Stmt& stmt, const std::function<void(Expr&)>& visit) { std::visit(ExprFinder{visit}, stmt.node); }

void for_each_expr(const Stmt& stmt, const std::function<void(const Expr&)>& visit) {
  for_each_expr(const_cast<Stmt&>(stmt), [&](Expr& e) { visit(e); });
}

void for_each_block(Stmt& stmt, const std::function<void(Block&)>& visit) {
  std::visit(
      [&](auto& s) {
        if constexpr (requires { s.body; }) {
          visit(s.body);
        } else if constexpr (requires { s.then_body; }) {
          visit(s.then_body);
          visit(s.else_body);
        }
      },
      stmt.node);
}

void for_each_block(const Stmt& stmt, const std::function<void(const Block&)>& visit) {
  for_each_block(const_cast<Stmt&>(stmt), [&](Block& block) { visit(block); });
}

void for_each_stmt(Block& block, const std::function<void(Stmt&)>& visit) {
  for (Stmt& stmt : block) {
    visit(stmt);
    for_each_block(stmt, [&](Block& inner) { for_each_stmt(inner, visit); });
  }
}

void for_each_stmt(const Block& block, const std::function<void(const Stmt&)>& visit) {
  for_each_stmt(const_cast<Block&>(block), [&](Stmt& stmt) { visit(stmt); });
}

std::vector<Expr> roots_of(const Stmt& stmt) {
  std::vector<Expr> roots;
  if (const auto* allocate = stmt.as<Allocate>()) {
    for (const Allocate::Dimension& d : allocate->dimensions) {
      if (d.fold == 0) roots.insert(roots.end(), {d.min, d.extent});
    }
  } else {
    for_each_expr(stmt, [&](const Expr& e) { roots.push_back(e); });
  }
  return roots;
}

bool any_stmt(const Block& block, const std::function<bool(const Stmt&)>& test) {
  for (const Stmt& stmt : block) {
    bool found = test(stmt);
    for_each_block(stmt, [&](const Block& inner) { found = found || any_stmt(inner, test); });
    if (found) return true;
  }
  return false;
}

bool holds_within(const Stmt& stmt, const std::function<bool(const Stmt&)>& test) {
  bool found = test(stmt);
  for_each_block(stmt, [&](const Block& block) { found = found || any_stmt(block, test); });
  return found;
}

int lanes_of(const Stmt& stmt) {
  int lanes = stmt.as<Accumulate>() != nullptr ? stmt.as<Accumulate>()->lanes : 1;
  for_each_expr(stmt, [&](const Expr& e) { lanes = std::max(lanes, e->lanes); });
  return lanes;
}

void rewrite_exprs(Block& block, const std::function<Expr(const Expr&)>& rule) {
  Rewriter rewrite(rule);
  for_each_stmt(block, [&](Stmt& stmt) { for_each_expr(stmt, [&](Expr& e) { e = rewrite(e); }); });
}

void for_each_node(const Module& module, const std::function<void(const Expr&, const Stmt&)>& visit) {
  std::unordered_set<const Node*> seen;
  std::vector<const Expr*> pending;
  for_each_stmt(module.body, [&](const Stmt& stmt) {
    for_each_expr(stmt, [&](const Expr& root) {
      for (pending.push_back(&root); !pending.empty();) {
        const Expr& e = *pending.back();
        pending.pop_back();
        if (!seen.insert(e.get()).second) continue;
        visit(e, stmt);
        for (const Expr& operand : e->operands) pending.push_back(&operand);
      }
    });
  });
}

}  // namespace weft::ir::loop
