// Each step of a float sum waits for the one before, so a row of a sparse matrix leaves most of a core idle. Rows of
// different lengths make poor lanes, but two can run side by side, each in its own order:
//
//   for x:                              for x:
//       start(x)                            start(x)
//       for r in steps of x:      ->        for as many steps as both x and `held` have left:
//           step(x, r)                          step(x, r); step(held, its r)
//       finish(x)                           finish whichever is done, and hold the other
//                                       take the steps that `held` has left, and finish it
//
// So there is still one loop exit for each row, and a long row is shared with all the short ones that follow it.
#include "loop/arith/linear.hpp"
#include "loop/ir/accesses.hpp"
#include "loop/ir/builders.hpp"
#include "loop/passes/passes.hpp"

namespace weft::ir::loop {
namespace {

constexpr int64_t shortest_held = 32;  // a core overlaps shorter rows by itself
constexpr size_t max_carried = 6;      // values of a row, which must all find registers twice
constexpr size_t max_step_nodes = 48;  // a longer step keeps a core busy by itself

/// The body of a loop over rows, in which each private element has become a scalar.
struct Row {
  Block start;
  Expr is_steady = boolean(true);  // else `edge` runs in place of `steps`
  For steps;
  Block edge;
  Block finish;
  std::vector<StoragePtr> cells;
};

void append_unwrapped(Block& to, const Block& block) {
  for (const Stmt& stmt : block) {
    const auto* production = stmt.as<Produce>();
    if (production != nullptr) append_unwrapped(to, production->body);
    if (production == nullptr && !is_a<Free>(stmt)) to.push_back(stmt);
  }
}

/// Gives the allocations of one element no dimensions.
std::vector<StoragePtr> make_cells(Block& block) {
  std::unordered_map<StoragePtr, StoragePtr> cell_for;
  std::vector<StoragePtr> cells;
  for (Stmt& stmt : block) {
    const auto* allocation = stmt.as<Allocate>();
    const auto is_one = [](const Allocate::Dimension& each) { return is_constant(each.extent, 1); };
    if (allocation == nullptr || !std::ranges::all_of(allocation->dimensions, is_one)) continue;
    const StoragePtr& storage = allocation->storage;
    cell_for[storage] = cells.emplace_back(make_storage(storage->name, storage->kind, storage->type, 0));
    stmt.node = Allocate{cells.back()};
  }
  for_each_stmt(block, [&](Stmt& stmt) {
    change_accesses(stmt, [&](StoragePtr& storage, std::vector<Expr>& indices) {
      if (!cell_for.contains(storage)) return;
      storage = cell_for.at(storage);
      indices.clear();
    });
  });
  return cells;
}

bool is_straight(const Block& block) {
  return std::ranges::all_of(block, [](const Stmt& stmt) {
    const auto* allocation = stmt.as<Allocate>();
    return is_a<Let>(stmt) || is_a<Store>(stmt) || is_a<Assert>(stmt) ||
           (allocation != nullptr && allocation->storage->rank == 0);
  });
}

std::optional<Row> as_row(const Block& body) {
  Block flat;
  append_unwrapped(flat, body);
  Row row{.cells = make_cells(flat)};
  const auto middle = std::ranges::find_if(flat, [](const Stmt& stmt) { return is_a<For>(stmt) || is_a<If>(stmt); });
  if (middle == flat.end()) return std::nullopt;
  const auto* choice = middle->as<If>();
  if (choice != nullptr && choice->then_body.size() != 1) return std::nullopt;
  const Stmt& loop = choice != nullptr ? choice->then_body[0] : *middle;
  if (!is_loop(loop, LoopKind::serial) || loop.as<For>()->only_while) return std::nullopt;
  row.start = {flat.begin(), middle};
  row.steps = *loop.as<For>();
  row.finish = {middle + 1, flat.end()};
  if (choice != nullptr) std::tie(row.is_steady, row.edge) = std::pair(choice->condition, choice->else_body);
  const bool allocates_late = std::ranges::any_of(row.finish, is_a<Allocate>);
  return is_straight(row.start) && is_straight(row.steps.body) && is_straight(row.finish) && !allocates_late
             ? std::optional(std::move(row))
             : std::nullopt;
}

/// Whether data gives the rows their lengths, and a short step waits for a float from the last.
bool pays(const Row& row) {
  const bool is_ragged = std::ranges::any_of(row.start, [&](const Stmt& stmt) {
    const auto* let = stmt.as<Let>();
    return let != nullptr && let->value->reads_memory &&
           contains(Linear(row.steps.end - row.steps.begin).to_expr(), let->variable);
  });
  size_t nodes = 0;
  for_each_node(all_expressions(row.steps.body), [&](const Expr& e) { nodes += e->operands.empty() ? 0 : 1; });
  const auto is_summed = [&](const StoragePtr& cell) {
    return is_float(cell->type) && writes_to(row.steps.body, cell);
  };
  return is_ragged && nodes <= max_step_nodes && std::ranges::any_of(row.cells, is_summed);
}

/// Whether rows may end in any order: each has its own element of whatever they write, and none calls out.
bool are_independent(const For& rows) {
  const ExprSet inside = variables_bound_by(rows);
  const auto tells_rows_apart = [&](const Expr& index) {
    const Linear form(index);
    return is_pure(index) && form.coefficient_of(rows.variable) != 0 &&
           !contains_any(form.without(rows.variable).to_expr(), inside);
  };
  Block body = rows.body;
  const Uses shared = Uses().add_all({rows});
  std::unordered_map<StoragePtr, std::vector<Expr>> places;
  bool are_apart = true;
  for_each_stmt(body, [&](Stmt& stmt) {
    are_apart &= !is_a<CallStage>(stmt) && !is_a<Task>(stmt);
    change_accesses(stmt, [&](StoragePtr& storage, std::vector<Expr>& indices) {
      if (shared.find(storage) == nullptr || !shared.find(storage)->is_written) return;
      are_apart &= places.try_emplace(storage, indices).first->second == indices &&
                   std::ranges::any_of(indices, tells_rows_apart);
    });
  });
  for_each_node(all_expressions(body),
                [&](const Expr& e) { are_apart &= e->op != Op::call_extern && e->op != Op::print; });
  return are_apart;
}

class Interleaver {
 public:
  Interleaver(const For& rows, Row row, Origin where) : row_(std::move(row)), where_(where) {
    std::vector<Expr> uses = all_expressions(row_.steps.body);
    std::ranges::copy(all_expressions(row_.finish), std::back_inserter(uses));
    const auto carry = [&](const Expr& variable) {
      if (std::ranges::none_of(uses, [&](const Expr& e) { return contains(e, variable); })) return;
      variables_.push_back({variable, held_cell(variable->variable->name, variable->type)});
    };
    carry(rows.variable);
    for (const Stmt& stmt : row_.start) {
      if (const auto* let = stmt.as<Let>()) carry(let->variable);
    }
    for (const StoragePtr& cell : row_.cells) held_for_[cell] = held_cell(cell->name, cell->type);
  }

  bool fits_registers() const {
    const auto is_pointer = [](const StoragePtr& cell) { return cell->type == Type::pointer; };
    return variables_.size() + row_.cells.size() <= max_carried && std::ranges::none_of(held_, is_pointer);
  }

  Block run(For rows) {
    Block out;
    for (const StoragePtr& cell : held_) {
      add(out, Allocate{cell});
      add(out, Store{cell, {}, cell == left_ ? integer(Type::i64, -1) : zero(cell->type)});
    }
    Block at_edge = row_.edge;
    append(at_edge, copy_of(row_.finish, {}, {}));
    rows.body = row_.start;
    Block alone = row_.finish;
    alone.insert(alone.begin(), {row_.steps, where_});
    Block steady;
    add(steady, If{lt(row_.steps.end - row_.steps.begin, index(shortest_held)), std::move(alone), beside_held()});
    add(rows.body, If{row_.is_steady, std::move(steady), std::move(at_edge)});
    rows.may_partition = false;
    add(out, std::move(rows));
    add(out, If{le(integer(Type::i64, 0), load(left_, {})), rest_of_held()});
    return out;
  }

 private:
  struct Carried {
    Expr variable;
    StoragePtr cell;
  };

  void add(Block& block, Stmt::Variant stmt) const { block.push_back({std::move(stmt), where_}); }

  Expr let(Block& block, const std::string& name, const Expr& value) const {
    Expr variable = variable_for(name, value);
    add(block, Let{variable, value});
    return variable;
  }

  StoragePtr held_cell(const std::string& name, Type type) {
    return held_.emplace_back(
        make_storage("held_" + name, Storage::Kind::scratch, type == Type::index ? Type::i64 : type, 0));
  }
  static void store(Block& block, const StoragePtr& cell, const Expr& value) {
    block.push_back({Store{cell, {}, cast(cell->type, value)}});
  }

  /// With new names for what the block binds.
  static Block copy_of(Block block, ExprMap<Expr> values, const std::unordered_map<StoragePtr, StoragePtr>& cells) {
    for (Stmt& stmt : block) {
      for_each_expr(stmt, [&](Expr& e) { e = substitute(e, values); });
      if (auto* let = stmt.as<Let>()) {
        const Expr old = let->variable;
        values[old] = let->variable = variable_for(old->variable->name, old);
      }
    }
    replace_storages(block, cells);
    return block;
  }

  /// Names the held row's variables. In place of the counter, it gives the next step.
  ExprMap<Expr> load_held(Block& block) const {
    ExprMap<Expr> values{{row_.steps.variable, let(block, "next", cast(Type::index, load(next_, {})))}};
    for (const auto& [variable, cell] : variables_)
      values[variable] = let(block, cell->name, cast(variable->type, load(cell, {})));
    return values;
  }

  Block step(ExprMap<Expr> values, const Expr& counter, const std::unordered_map<StoragePtr, StoragePtr>& cells) const {
    values[row_.steps.variable] = values.at(row_.steps.variable) + counter;
    return copy_of(row_.steps.body, std::move(values), cells);
  }

  Block beside_held() const {
    Block block;
    const ExprMap<Expr> held = load_held(block);
    const Expr left = let(block, "left", cast(Type::index, load(left_, {})));
    const Expr length = let(block, "length", max(row_.steps.end - row_.steps.begin, index(0)));
    const Expr shared = let(block, "shared", max(min(length, left), index(0)));
    const Expr counter = fresh_variable(row_.steps.variable->variable->name);
    Block steps = step({{row_.steps.variable, row_.steps.begin}}, counter, {});
    append(steps, step(held, counter, held_for_));
    add(block, For{counter, index(0), shared, LoopKind::serial, std::move(steps), 0, false});

    // The row's own variables and cells go on to stand for the one that is done.
    const Expr keeps_held = let(block, "keeps_held", le(length, left));
    store(block, next_, select(keeps_held, held.at(row_.steps.variable), row_.steps.begin) + shared);
    store(block, left_, max(length, left) - shared);
    ExprMap<Expr> done;
    for (const auto& [variable, cell] : variables_) {
      done[variable] = select(keeps_held, variable, held.at(variable));
      store(block, cell, select(keeps_held, held.at(variable), variable));
    }
    for (const StoragePtr& cell : row_.cells) {
      const Expr own = let(block, cell->name, load(cell, {}));
      const Expr other = let(block, cell->name, load(held_for_.at(cell), {}));
      store(block, cell, select(keeps_held, own, other));
      store(block, held_for_.at(cell), select(keeps_held, other, own));
    }
    add(block, If{le(index(0), left), copy_of(row_.finish, done, {})});
    return block;
  }

  Block rest_of_held() const {
    Block block;
    const ExprMap<Expr> held = load_held(block);
    const Expr counter = fresh_variable(row_.steps.variable->variable->name);
    const Expr left = let(block, "left", cast(Type::index, load(left_, {})));
    add(block, For{counter, index(0), left, LoopKind::serial, step(held, counter, held_for_), 0, false});
    append(block, copy_of(row_.finish, held, held_for_));
    return block;
  }

  Row row_;
  Origin where_;
  std::vector<StoragePtr> held_;
  StoragePtr next_ = held_cell("next", Type::index);
  StoragePtr left_ = held_cell("left", Type::index);  // -1 until a row is held
  std::vector<Carried> variables_;
  std::unordered_map<StoragePtr, StoragePtr> held_for_;  // by the row's cell
};

std::optional<Block> interleaved(const Stmt& stmt) {
  const auto has_inner_loop = [](const Stmt& inner) {
    return is_a<For>(inner) && has_loop(inner.as<For>()->body, LoopKind::serial);
  };
  if (!is_loop(stmt, LoopKind::serial) || stmt.as<For>()->only_while) return std::nullopt;
  const For& rows = *stmt.as<For>();
  if (!has_loop(rows.body, LoopKind::serial) || any_stmt(rows.body, has_inner_loop)) return std::nullopt;
  std::optional<Row> row = as_row(rows.body);
  if (!row || !pays(*row) || !are_independent(rows) ||
      any_stmt(rows.body, [](const Stmt& s) { return lanes_of(s) > 1; }))
    return std::nullopt;
  Interleaver interleaver(rows, std::move(*row), stmt.where);
  return interleaver.fits_registers() ? std::optional(interleaver.run(rows)) : std::nullopt;
}

void interleave_in(Block& block) {
  Block out;
  for (Stmt& stmt : block) {
    const auto* loop = stmt.as<For>();
    const bool has_lanes =
        is_a<Launch>(stmt) || (loop != nullptr && (loop->kind == LoopKind::vectorized || is_gpu(loop->kind)));
    if (std::optional<Block> replacement = interleaved(stmt)) {
      append(out, std::move(*replacement));
      continue;
    }
    if (!has_lanes) for_each_block(stmt, interleave_in);
    out.push_back(std::move(stmt));
  }
  block = std::move(out);
}

}  // namespace

void interleave_rows(Module& module) { interleave_in(module.body); }

}  // namespace weft::ir::loop
