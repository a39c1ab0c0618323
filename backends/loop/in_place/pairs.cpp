#include "loop/in_place/pairs.hpp"

#include "loop/in_place/once.hpp"
#include "loop/ir/accesses.hpp"
#include "loop/ir/builders.hpp"
#include "loop/passes/context.hpp"

namespace weft::ir::loop {
namespace {

using Storages = std::unordered_set<StoragePtr>;

bool writes(const Stmt& stmt, const StoragePtr& storage) {
  return holds_within(stmt, [&](const Stmt& inner) {
    bool found = false;
    for_each_named_access(inner,
                          [&](const Access& access) { found |= access.is_written && access.storage == storage; });
    return found;
  });
}

bool runs_once(const For& loop) { return is_pure(loop.begin) && Linear(loop.end - loop.begin) == Linear(1); }

void drop_used(Storages& inputs, const Uses& uses) {
  for (const Access& access : uses) inputs.erase(access.storage);
}

/// Follows the loop that first writes an output down to its point, and drops each input that is read anywhere else.
class NestCheck {
 public:
  /// `facts` is null if repeats are assumed to be absent.
  NestCheck(const StoragePtr& output, Storages& inputs, Facts* facts)
      : output_(output), inputs_(inputs), facts_(facts) {}

  void run(const Stmt& nest) {
    const Block* body = enter(nest);
    while (const Block* inner = descend(*body)) body = inner;
    check_point(*body, false);
    for (const Expr& read : reads_) {
      if (normalized(read->operands) != point_) inputs_.erase(read->storage);
    }
    if (is_plain_ && !inputs_.empty() && (facts_ == nullptr || visits_once(*facts_, loops_, *point_, varying_))) return;
    drop_used(inputs_, Uses().add_all(nest));
  }

 private:
  Expr expanded(const Expr& e) const { return substitute(e, lets_); }

  std::vector<Expr> normalized(std::vector<Expr> indices) const {
    for (Expr& each : indices) {
      const Linear sum(expanded(each));
      each = sum.overflowed() ? expanded(each) : sum.to_expr();
    }
    return indices;
  }

  void note_names(const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) {
      varying_.insert(loop->variable);
      // As in a reduction that is computed at just the point.
      if (runs_once(*loop)) lets_[loop->variable] = expanded(loop->begin);
    }
    const auto* let = stmt.as<Let>();
    if (let == nullptr) return;
    varying_.insert(let->variable);
    if (let->value->type == Type::index && is_pure(let->value)) lets_[let->variable] = expanded(let->value);
  }

  /// For a loop, a Produce, or an If that has one side.
  const Block* enter(const Stmt& stmt) {
    drop_used(inputs_, Uses().add_own(stmt));
    note_names(stmt);
    if (const auto* loop = stmt.as<For>()) {
      if (!runs_once(*loop)) loops_.push_back(loop);
      if (facts_ != nullptr) facts_->bind_loop(loop->variable, expanded(loop->begin), expanded(loop->end));
      return &loop->body;
    }
    const auto* branch = stmt.as<If>();
    if (branch == nullptr) return &stmt.as<Produce>()->body;
    if (facts_ != nullptr && is_pure(branch->condition)) facts_->assume(expanded(branch->condition));
    return &branch->then_body;
  }

  /// The block one level further in, or null if this one is the point.
  const Block* descend(const Block& block) {
    const auto is_writer = [&](const Stmt& stmt) { return writes(stmt, output_); };
    if (std::ranges::count_if(block, is_writer) != 1) return nullptr;
    const Stmt& writer = *std::ranges::find_if(block, is_writer);
    const bool is_guard = is_a<If>(writer) && writer.as<If>()->else_body.empty();
    if (!is_a<For>(writer) && !is_a<Produce>(writer) && !is_guard) return nullptr;
    for (const Stmt& stmt : block) {
      if (&stmt == &writer) continue;
      drop_used(inputs_, Uses().add_all(stmt));
      note_names(stmt);
    }
    return enter(writer);
  }

  void note_reads(const Stmt& stmt, bool is_written) {
    for_each_named_access(stmt, [&](const Access& access) {
      if (!is_a<Prefetch>(stmt)) inputs_.erase(access.storage);
    });
    for_each_node(roots_of(stmt), [&](const Expr& e) {
      if (e->op != Op::load || !inputs_.contains(e->storage)) return;
      reads_.push_back(e);
      if (is_written) inputs_.erase(e->storage);
    });
  }

  void note_store(const Store& store) {
    const std::vector<Expr> point = normalized(store.indices);
    is_plain_ &= point_.value_or(point) == point && std::ranges::all_of(point, is_pure);
    point_ = point;
  }

  void check_point(const Block& block, bool is_written) {
    for (const Stmt& stmt : block) {
      note_names(stmt);
      note_reads(stmt, is_written);
      const bool is_writer = writes(stmt, output_);
      if (is_writer && is_a<Store>(stmt)) note_store(*stmt.as<Store>());
      is_plain_ &= !is_writer || is_a<Store>(stmt) || is_a<If>(stmt) || is_a<Produce>(stmt);
      for_each_block(stmt, [&](const Block& inner) { check_point(inner, is_written); });
      is_written |= is_writer;
    }
  }

  const StoragePtr& output_;
  Storages& inputs_;
  Facts* facts_;
  std::vector<const For*> loops_;
  ExprSet varying_;
  ExprMap<Expr> lets_;
  std::vector<Expr> reads_;
  std::optional<std::vector<Expr>> point_;  // the coordinates of its stores
  bool is_plain_ = true;                    // the point has only Stores to the output, all at one place and in no loop
};

/// Walks the statements outside all loops in their order, and drops each input that the output may not lie on.
class OutputCheck {
 public:
  OutputCheck(const Module& module, const StoragePtr& output, Storages& inputs, Repeats repeats)
      : output_(output), inputs_(inputs), proves_(repeats == Repeats::disproved) {
    learn_arguments(facts_, module);
  }

  /// Tells whether the output may have been written by the end of the block.
  bool walk(const Block& block, bool is_written) {
    const Facts::Scope scope(facts_);
    for (auto stmt = block.begin(); stmt != block.end() && !inputs_.empty(); ++stmt) {
      is_written = visit(*stmt, is_written);
      if (proves_) learn_after(facts_, *stmt);
    }
    return is_written;
  }

 private:
  bool walk_side(const If& branch, bool holds, bool is_written) {
    const Facts::Scope scope(facts_);
    if (proves_ && is_pure(branch.condition)) facts_.assume(branch.condition, holds);
    return walk(holds ? branch.then_body : branch.else_body, is_written);
  }

  bool visit(const Stmt& stmt, bool is_written) {
    // Passes take an input for constant, and so may look through a name and load again where it is used.
    if (is_written || is_a<Let>(stmt)) drop_used(inputs_, Uses().add_own(stmt));
    if (const auto* production = stmt.as<Produce>()) return walk(production->body, is_written);
    if (const auto* branch = stmt.as<If>()) {
      const bool by_first_side = walk_side(*branch, true, is_written);
      return walk_side(*branch, false, is_written) || by_first_side;
    }
    const bool is_writer = writes(stmt, output_);
    if (is_writer && !is_written && is_a<For>(stmt)) {
      const Facts::Scope scope(facts_);
      NestCheck(output_, inputs_, proves_ ? &facts_ : nullptr).run(stmt);
    } else if (is_written || (is_writer && !is_a<Store>(stmt))) {
      drop_used(inputs_, Uses().add_all(stmt));
    }
    return is_written || is_writer;
  }

  const StoragePtr& output_;
  Storages& inputs_;
  bool proves_;
  Facts facts_;
};

Storages inputs_shaped_like(const Module& module, const Storage& output) {
  Storages inputs;
  for (const Argument& argument : module.arguments) {
    const StoragePtr& input = argument.storage;
    if (input && !is_writable(*input) && input->rank == output.rank && size_of(input->type) == size_of(output.type))
      inputs.insert(input);
  }
  return inputs;
}

}  // namespace

std::vector<weft_argument_pair> pairs_in_place(const Module& module, Repeats repeats) {
  std::vector<weft_argument_pair> pairs;
  for (int32_t o = 0; o < std::ssize(module.arguments); ++o) {
    const StoragePtr& output = module.arguments[o].storage;
    if (!output || !is_writable(*output)) continue;
    Storages inputs = inputs_shaped_like(module, *output);
    OutputCheck(module, output, inputs, repeats).walk(module.body, false);
    for (int32_t i = 0; i < std::ssize(module.arguments); ++i) {
      if (inputs.contains(module.arguments[i].storage)) pairs.push_back({i, o});
    }
  }
  return pairs;
}

}  // namespace weft::ir::loop
