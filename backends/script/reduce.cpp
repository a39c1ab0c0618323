#include "script/reduce.hpp"

#include "loop/ir/verify.hpp"
#include "script/print.hpp"

#include <algorithm>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

/// Outer ones first, since they promise the most.
std::vector<Block*> blocks_of(Module& module) {
  std::vector<Block*> blocks{&module.body};
  for (size_t i = 0; i < blocks.size(); ++i) {
    for (Stmt& stmt : *blocks[i]) for_each_block(stmt, [&](Block& inner) { blocks.push_back(&inner); });
  }
  return blocks;
}

/// Whole expressions before their parts.
std::vector<Expr> nodes_of(const Block& body) {
  std::vector<Expr> roots;
  for_each_stmt(body, [&](const Stmt& stmt) { for_each_expr(stmt, [&](const Expr& e) { roots.push_back(e); }); });
  std::vector<Expr> nodes;
  for_each_node(roots, [&](const Expr& e) { nodes.push_back(e); });
  std::ranges::reverse(nodes);
  return nodes;
}

/// What could stand in place of a statement.
std::vector<Block> simpler_forms(const Stmt& stmt) {
  std::vector<Block> forms;
  for_each_block(stmt, [&](const Block& inner) { forms.push_back(inner); });
  if (const auto* counted = stmt.as<For>()) {
    forms[0].insert(forms[0].begin(), {Let{counted->variable, counted->begin}});
    forms.push_back({{For{counted->variable, counted->begin, counted->end, LoopKind::serial, counted->body}}});
  }
  return forms;
}

std::vector<Expr> simpler_forms(const Expr& e) {
  if (e->op == Op::constant) return {};
  std::vector<Expr> forms;
  forms.push_back(integer(e->type, 0));
  if (!is_float(e->type)) forms.push_back(integer(e->type, 1));
  std::ranges::copy_if(e->operands, std::back_inserter(forms),
                       [&](const Expr& operand) { return operand->type == e->type; });
  return forms;
}

class Reducer {
 public:
  Reducer(Module module, const std::function<bool(const std::string&)>& has_property)
      : best_(std::move(module)), size_(print(best_).size()), has_property_(has_property) {}

  Module run() {
    for (size_t before = 0; before != size_;) {
      before = size_;
      for (size_t block = 0; block < blocks_of(best_).size(); ++block) {
        drop_statements(block);
        simplify_statements(block);
      }
      simplify_expressions();
      drop_constants();
    }
    return std::move(best_);
  }

 private:
  /// Keeps an edit if it leaves a valid, shorter module that has the property.
  bool attempt(const std::function<void(Module&)>& edit) {
    Module candidate = best_;
    edit(candidate);
    if (find_fault(candidate)) return false;
    const std::string text = print(candidate);
    if (text.size() >= size_ || !tried_.insert(std::hash<std::string>()(text)).second || !has_property_(text))
      return false;
    best_ = std::move(candidate);
    size_ = text.size();
    return true;
  }

  bool replace(size_t block, size_t first, size_t count, const Block& by) {
    return attempt([&](Module& module) {
      Block& body = *blocks_of(module)[block];
      const auto start = body.begin() + static_cast<ptrdiff_t>(first);
      body.insert(body.erase(start, start + static_cast<ptrdiff_t>(count)), by.begin(), by.end());
    });
  }

  const Block& block_at(size_t block) { return *blocks_of(best_)[block]; }

  /// From the end, so that uses go before what they use.
  void drop_statements(size_t block) {
    for (size_t count = block_at(block).size(); count > 0; count /= 2) {
      for (size_t end = block_at(block).size(); end >= count; end -= count) replace(block, end - count, count, {});
    }
  }

  void simplify_statements(size_t block) {
    for (size_t i = 0; i < block_at(block).size(); ++i) {
      for (const Block& form : simpler_forms(block_at(block)[i])) {
        if (replace(block, i, 1, form)) break;
      }
    }
  }

  void simplify_expressions() {
    std::vector<Expr> nodes = nodes_of(best_.body);
    for (size_t i = 0; i < nodes.size();) {
      const auto replaces = [&](const Expr& form) {
        return attempt([&](Module& module) {
          rewrite_exprs(module.body, [&](const Expr& e) { return e == nodes[i] ? form : e; });
        });
      };
      if (std::ranges::any_of(simpler_forms(nodes[i]), replaces)) {
        nodes = nodes_of(best_.body);
      } else {
        ++i;
      }
    }
  }

  void drop_constants() {
    for (size_t i = best_.constants.size(); i-- > 0;) {
      attempt([&](Module& module) { module.constants.erase(module.constants.begin() + static_cast<ptrdiff_t>(i)); });
    }
  }

  Module best_;
  size_t size_;
  const std::function<bool(const std::string&)>& has_property_;
  std::unordered_set<size_t> tried_;
};

}  // namespace

Module reduce(Module module, const std::function<bool(const std::string&)>& has_property) {
  return Reducer(std::move(module), has_property).run();
}

}  // namespace weft::ir::loop
