#include "loop/vector/scans.hpp"
#include "loop/vector/copies.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

constexpr size_t max_statements = 32;  // more values would not fit in registers anyway

class Scan {
 public:
  Scan(For& loop, Indices& indices) : loop_(loop), indices_(indices) {}

  /// The load that reads what `store` wrote one iteration earlier, if nothing else writes that element. Else null.
  Expr reader_of(const Store& store) const {
    if (!is_fixed(store.indices) || !only_writer(store)) return {};
    Expr found;
    for (const Stmt& stmt : loop_.body) {
      const Expr& value = stmt.as<Let>() != nullptr ? stmt.as<Let>()->value : stmt.as<Store>()->value;
      if (!value->reads_mutable) continue;
      for_each_node(value, [&](const Expr& e) {
        if (!found && e->op == Op::load && e->storage == store.storage && follows(e, store)) found = e;
      });
    }
    return found;
  }

 private:
  /// Whether the indices depend on nothing that the loop computes, but for its counter.
  bool is_fixed(const std::vector<Expr>& position) const {
    return std::ranges::none_of(position, [&](const Expr& each) {
      const auto is_used = [&](const Stmt& stmt) { return stmt.as<Let>() && contains(each, stmt.as<Let>()->variable); };
      return each->reads_memory || std::ranges::any_of(loop_.body, is_used);
    });
  }

  /// Whether no store to a storage, but for `allowed`, names an element at `position` in the same iteration.
  bool is_left_alone(const StoragePtr& storage, const std::vector<Expr>& position, const Store* allowed) const {
    return std::ranges::all_of(loop_.body, [&](const Stmt& stmt) {
      const auto* other = stmt.as<Store>();
      return other == nullptr || other == allowed || other->storage != storage ||
             indices_.are_disjoint(other->indices, position);
    });
  }

  bool only_writer(const Store& store) const {
    int lanes = 1;
    for (const Expr& each : store.indices) lanes = std::max(lanes, each->lanes);
    return store.value->lanes <= lanes && is_left_alone(store.storage, store.indices, &store);
  }

  bool follows(const Expr& load, const Store& store) const {
    if (!is_fixed(load->operands) || !is_left_alone(store.storage, load->operands, nullptr)) return false;
    return std::ranges::equal(load->operands, store.indices, [&](const Expr& read, const Expr& written) {
      return indices_.linear(substitute(read, {{loop_.variable, loop_.variable + 1}})) == indices_.linear(written);
    });
  }

  For& loop_;
  Indices& indices_;
};

}  // namespace

// Each such value gets a cell of its own, which LLVM turns into a register.
Stmt carry_across_iterations(For loop, const Origin& where, StructuralFacts& facts, Indices& indices) {
  if (loop.body.size() > max_statements || !std::ranges::all_of(loop.body, is_plain)) return {std::move(loop), where};
  const Scan scan(loop, indices);
  Block before;
  Block body;
  ExprMap<Expr> carried;
  for (const Stmt& stmt : loop.body) {
    const auto* store = stmt.as<Store>();
    const Expr reader = store != nullptr ? scan.reader_of(*store) : Expr();
    if (!reader) {
      body.push_back(stmt);
      continue;
    }
    const int lanes = reader->lanes;
    const StoragePtr cell = make_storage(store->storage->name, Storage::Kind::scratch, reader->type, 1);
    const std::vector lane{lanes > 1 ? lane_id(lanes) : index(0)};
    const Expr earlier = carried[reader] = facts.stand_in(reader, "earlier");
    const Expr latest = facts.stand_in(store->value, "latest");
    before.push_back(
        {Allocate{.storage = cell, .dimensions = {{index(0), index(lanes)}}, .memory = Memory::registers}});
    before.push_back({Store{cell, lane, substitute(reader, {{loop.variable, loop.begin}})}, stmt.where});
    body.insert(body.begin(), {Let{earlier, load(cell, lane)}});
    body.push_back({Let{latest, store->value}, stmt.where});
    body.push_back({Store{store->storage, store->indices, latest}});
    body.push_back({Store{cell, lane, latest}});
  }
  if (carried.empty()) return {std::move(loop), where};
  rewrite_exprs(body, [&](const Expr& e) { return carried.contains(e) ? carried.at(e) : e; });
  loop.body = std::move(body);
  const Expr runs = lt(loop.begin, loop.end);
  before.push_back({std::move(loop), where});
  return {If{runs, std::move(before)}, where};
}

}  // namespace weft::ir::loop
