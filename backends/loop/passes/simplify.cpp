// Simplifies every expression under what is known where it stands, and removes the control flow that this decides.
#include "loop/arith/simplify.hpp"

#include "loop/ir/builders.hpp"
#include "loop/ir/unused.hpp"
#include "loop/passes/cells.hpp"
#include "loop/passes/context.hpp"
#include "loop/passes/passes.hpp"
#include "loop/passes/short_loops.hpp"

namespace weft::ir::loop {
namespace {

constexpr size_t max_unrolled_statements = 16'384;
// A dimension is given its largest extent, for constant strides, if that wastes little or makes the whole small.
constexpr int64_t largest_fixed_extent = 1024;
constexpr Number largest_fixed_bytes = 64 << 10;

/// A copy of a block whose own allocations are new, and freed, so that several copies can follow each other.
Block with_new_storage(Block block) {
  std::unordered_map<StoragePtr, StoragePtr> renamed;
  std::vector<StoragePtr> live;
  for (const Stmt& stmt : block) {
    if (const auto* allocation = stmt.as<Allocate>()) {
      const Storage& old = *allocation->storage;
      live.push_back(renamed[allocation->storage] = make_storage(old.name, old.kind, old.type, old.rank));
    }
    if (const auto* free = stmt.as<Free>()) std::erase(live, renamed[free->storage]);
  }
  replace_storages(block, renamed);
  for (const StoragePtr& storage : live) block.push_back({Free{storage}});
  return block;
}

class BlockSimplifier {
 public:
  BlockSimplifier(const Module& module, SimplifyOptions options) : options_(options) {
    learn_arguments(facts_, module);
  }

  Block nested(Block block, const std::function<void()>& learn = [] {}) {
    const Facts::Scope scope(facts_);
    learn();
    Block result;
    for (Stmt& stmt : block) add(std::move(stmt), result);
    return result;
  }

 private:
  /// Writes the statements of a block straight into `out`. Lets get new variables, so copies never clash.
  void splice(Block block, Block& out, const std::function<void()>& learn = [] {}) {
    // Chains keep their identity, so each copy of one needs a scope.
    if (std::ranges::any_of(block, [](const Stmt& s) { return s.as<DeclareChain>() != nullptr; })) {
      block = {{Produce{.body = std::move(block)}}};
    }
    const bool allocates = std::ranges::any_of(block, [](const Stmt& s) { return s.as<Allocate>() != nullptr; });
    std::ranges::move(nested(allocates ? with_new_storage(std::move(block)) : std::move(block), learn),
                      std::back_inserter(out));
  }

  void add(Stmt stmt, Block& out) {
    for_each_expr(stmt, [&](Expr& e) { e = simplify_(e); });
    if (auto* let = stmt.as<Let>()) {
      bind(let->variable, let->value, stmt.where, out);
    } else if (stmt.as<For>() != nullptr) {
      add_loop(std::move(stmt), out);
    } else if (stmt.as<If>() != nullptr) {
      add_branch(std::move(stmt), out);
    } else if (const auto* check = stmt.as<Assert>(); check == nullptr || !is_constant(check->condition, 1)) {
      if (auto* allocation = stmt.as<Allocate>(); allocation != nullptr && options_.fix_sizes) fix_size(*allocation);
      for_each_block(stmt, [&](Block& body) { body = nested(std::move(body)); });
      learn_after(facts_, stmt);
      count(stmt);
      out.push_back(std::move(stmt));
    }
  }

  void bind(const Expr& variable, const Expr& value, const Origin& where, Block& out) {
    if (is_simple_sum(value) && is_pure(value)) {
      facts_.bind_alias(variable, value);
      return;
    }
    const Expr renamed = variable_for(variable->variable->name, value);
    out.push_back({Let{renamed, value}, where});
    facts_.bind_let(renamed, value);
    facts_.bind_alias(variable, renamed);
  }

  void add_branch(Stmt stmt, Block& out) {
    If& branch = *stmt.as<If>();
    if (const auto decided = constant_of(branch.condition)) {
      splice(std::move(*decided != 0 ? branch.then_body : branch.else_body), out);
      return;
    }
    branch.then_body = nested(std::move(branch.then_body), [&] { facts_.assume(branch.condition); });
    if (!branch.else_body.empty())
      branch.else_body = nested(std::move(branch.else_body), [&] { facts_.assume(branch.condition, false); });
    out.push_back(std::move(stmt));
  }

  void add_loop(Stmt stmt, Block& out) {
    For& loop = *stmt.as<For>();
    const bool has_plain_bounds = !(loop.begin->has_effects || loop.end->has_effects);
    const std::optional<int64_t> extent = has_plain_bounds ? constant_extent(loop) : std::nullopt;
    if (extent && *extent <= 0) return;
    if ((extent == 1 && !is_gpu(loop.kind) && !issues_tasks(stmt)) || (options_.unroll && must_unroll(loop))) {
      guard_body(loop);
      unroll(stmt, extent, out);
      return;
    }
    if (extent) loop.end = simplify_(loop.begin + *extent);
    loop.body = nested(std::move(loop.body), [&] { facts_.bind_loop(loop.variable, loop.begin, loop.end); });
    out.push_back(std::move(stmt));
  }

  /// Also lowers the loop's max_extent to what is now known.
  std::optional<int64_t> constant_extent(For& loop) {
    const Linear extent(loop.end - loop.begin);
    if (loop.max_extent == 0) return extent.is_constant() ? std::optional(extent.constant()) : std::nullopt;
    const int64_t most = std::min(loop.max_extent, facts_.upper_bound(extent).value_or(loop.max_extent));
    loop.max_extent = std::max<int64_t>(most, 1);
    return most <= 0 || facts_.proves_at_most_zero(Linear(most).minus(extent)) ? std::optional(most) : std::nullopt;
  }

  void unroll(const Stmt& stmt, std::optional<int64_t> extent, Block& out) {
    const For& loop = *stmt.as<For>();
    const Facts::Scope scope(facts_);
    const Expr begin = fresh_variable(loop.variable->variable->name);
    const Expr end = fresh_variable(loop.variable->variable->name + "_end");
    bind(begin, loop.begin, stmt.where, out);
    if (!extent) bind(end, loop.end, stmt.where, out);
    const Stmt* outer = std::exchange(unrolling_, extent == 1 ? unrolling_ : &stmt);
    for (int64_t i = 0; i < extent.value_or(loop.max_extent); ++i) {
      Block copy{{Let{loop.variable, begin + i}}};
      copy.insert(copy.end(), loop.body.begin(), loop.body.end());
      if (extent) {
        splice(std::move(copy), out);
      } else {
        add({If{lt(begin + i, end), std::move(copy)}}, out);
      }
    }
    unrolling_ = outer;
  }

  void count(const Stmt& stmt) {
    if (unrolling_ == nullptr || stmt.as<Free>() != nullptr || ++unrolled_statements_ <= max_unrolled_statements)
      return;
    fail(Errc::limit, unrolling_->where,
         "unroll: unrolling the loop over " + unrolling_->as<For>()->variable->variable->name +
             " takes the pipeline past " + std::to_string(max_unrolled_statements) +
             " unrolled statements; unroll less");
  }

  void fix_size(Allocate& allocation) {
    std::vector<std::optional<int64_t>> bounds;
    Number bytes = size_of(allocation.storage->type);
    for (const Allocate::Dimension& dimension : allocation.dimensions) {
      bounds.push_back(dimension.extent->has_effects ? std::nullopt : facts_.upper_bound(Linear(dimension.extent)));
      bytes *= bounds.back() ? static_cast<Number>(std::max<int64_t>(*bounds.back(), 1)) : infinity;
    }
    const bool must_be_fixed = allocation.memory != Memory::automatic && allocation.memory != Memory::heap;
    for (size_t d = 0; d < bounds.size(); ++d) {
      if (bounds[d] && (must_be_fixed || bytes <= largest_fixed_bytes || *bounds[d] <= largest_fixed_extent)) {
        allocation.dimensions[d].extent = index(std::max<int64_t>(*bounds[d], 0));
      }
    }
  }

  SimplifyOptions options_;
  Facts facts_;
  Simplifier simplify_{facts_};
  const Stmt* unrolling_ = nullptr;
  size_t unrolled_statements_ = 0;
};

}  // namespace

void simplify(Module& module, SimplifyOptions options) {
  module.body = BlockSimplifier(module, options).nested(std::move(module.body));
  forward_cells(module.body);
  remove_unused(module);
}

void unroll_loops(Module& module) {
  mark_short_reductions(module.body);
  simplify(module, {.unroll = true});
}

}  // namespace weft::ir::loop
