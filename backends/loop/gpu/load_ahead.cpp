#include "loop/gpu/load_ahead.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

using Scope = KernelArray::Scope;

constexpr size_t most_values = 16;  // each takes a register for the whole loop

class Pipeliner {
 public:
  Pipeliner(const Block& kernel, std::vector<KernelArray>& arrays) : arrays_(arrays) {
    for (const KernelArray& array : arrays) {
      if (array.scope == Scope::device && !writes_to(kernel, array.flat)) constant_.insert(array.flat);
      if (array.scope == Scope::block) shared_.insert(array.flat);
    }
  }

  void visit(Block& block) {
    for (size_t i = 0; i < block.size() && !shared_.empty(); ++i) {
      auto* loop = block[i].as<For>();
      Block first = loop != nullptr ? advance(*loop) : Block();
      if (first.empty()) {
        for_each_block(block[i], [&](Block& inner) { visit(inner); });
        continue;
      }
      Stmt start{If{lt(loop->begin, loop->end), std::move(first)}};
      block.insert(block.begin() + static_cast<ptrdiff_t>(i++), std::move(start));
    }
  }

 private:
  /// Whether it only moves values that no kernel code changes into shared memory, at places that are known beforehand.
  bool only_stages(const Stmt& stmt, const ExprSet& bound_in_loop, std::vector<Expr>& values) const {
    return !holds_within(stmt, [&](const Stmt& inner) {
      if (const auto* store = inner.as<Store>()) return !shared_.contains(store->storage);
      if (const auto* branch = inner.as<If>()) return contains_any(branch->condition, bound_in_loop);
      const auto* let = inner.as<Let>();
      if (let == nullptr || let->value->op != Op::load || !constant_.contains(let->value->storage)) return true;
      if (std::ranges::count(values, let->variable) == 0) values.push_back(let->variable);
      return contains_any(let->value, bound_in_loop);
    });
  }

  /// Returns the loads for the first iteration, or nothing if the loop stays as it is.
  Block advance(For& loop) {
    ExprSet bound = variables_bound_by(loop);
    bound.erase(loop.variable);
    std::vector<Expr> values;
    // Whole tiles may have a branch of their own.
    If* const steady = loop.body.size() == 1 ? loop.body[0].as<If>() : nullptr;
    if (steady != nullptr && contains_any(steady->condition, bound)) return {};
    Block& body = steady != nullptr ? steady->then_body : loop.body;
    const auto first = std::ranges::find_if_not(body, is_a<Barrier>);
    const auto barrier = std::find_if(first, body.end(), is_a<Barrier>);
    const auto stages = [&](const Stmt& stmt) { return only_stages(stmt, bound, values); };
    if (barrier == body.end() || !std::all_of(first, barrier, stages) || values.empty() || values.size() > most_values)
      return {};
    ExprMap<Expr> cells;
    std::map<Type, int64_t> counts;
    for (const Expr& value : values) cells[value] = cell(value->type, counts[value->type]++);
    Block loads = split_off_loads({first, barrier}, cells);
    if (steady != nullptr) loads = {{If{steady->condition, loads}}};
    const auto at = [&](const Expr& step) {
      Block copy = loads;
      ExprMap<Expr> names{{loop.variable, step}};
      for (const Expr& value : values) names[value] = variable_for("ahead", value);
      for_each_stmt(copy, [&](Stmt& stmt) {
        if (auto* let = stmt.as<Let>()) let->variable = names.at(let->variable);
      });
      rewrite_exprs(copy, [&](const Expr& e) { return names.contains(e) ? names.at(e) : e; });
      return copy;
    };
    const auto for_next = [&] { return Stmt{If{lt(loop.variable + 1, loop.end), at(loop.variable + 1)}}; };
    body.insert(barrier + 1, for_next());
    if (steady != nullptr) steady->else_body.push_back(for_next());
    return at(loop.begin);
  }

  /// Returns statements that load into the cells, and has the given ones read those.
  static Block split_off_loads(std::span<Stmt> staging, const ExprMap<Expr>& cells) {
    Block loads;
    for (Stmt& stmt : staging) {
      if (auto* branch = stmt.as<If>()) {
        loads.push_back({If{branch->condition, split_off_loads(branch->then_body, cells),
                            split_off_loads(branch->else_body, cells)}});
      } else if (auto* let = stmt.as<Let>()) {
        const Expr& cell = cells.at(let->variable);
        append(loads, {stmt, {Store{cell->storage, cell->operands, let->variable}}});
        let->value = cell;
      }
    }
    return loads;
  }

  /// No two such loops are under way at once, so they share their cells.
  Expr cell(Type type, int64_t number) {
    const auto [found, is_new] = cells_.try_emplace(type, arrays_.size());
    if (is_new) arrays_.push_back({make_storage("ahead", Storage::Kind::scratch, type, 1), {}, Scope::thread});
    KernelArray& array = arrays_[found->second];
    array.count = std::max(array.count, number + 1);
    return load(array.flat, {index(number)});
  }

  std::vector<KernelArray>& arrays_;
  std::unordered_set<StoragePtr> constant_, shared_;
  std::map<Type, size_t> cells_;
};

}  // namespace

void load_tiles_ahead(Block& body, std::vector<KernelArray>& arrays) { Pipeliner(body, arrays).visit(body); }

}  // namespace weft::ir::loop
