#include "mlir/host/partial_sums.hpp"

#include "mlir/host/notes.hpp"

namespace weft::ir::emit {
namespace {

/// Whether a statement can neither look at an element in a way that is hidden here, nor leave the thread.
bool is_transparent(const Stmt& stmt) {
  return is_a<Let>(stmt) || is_a<Store>(stmt) || is_a<Accumulate>(stmt) || is_a<If>(stmt) || is_a<Allocate>(stmt) ||
         is_a<Free>(stmt) || is_a<Produce>(stmt) || is_a<loop::Prefetch>(stmt) || is_loop(stmt, LoopKind::serial);
}

/// Whether the loop does nothing with the update's storage but apply the same operation.
bool only_updates(const For& loop, const Accumulate& update) {
  return !any_stmt(loop.body, [&](const Stmt& stmt) {
    bool is_read = false;
    for_each_node(roots_of(stmt), [&](const Expr& e) { is_read |= e->storage == update.storage && e->op == Op::load; });
    const auto* other = stmt.as<Accumulate>();
    const auto* store = stmt.as<Store>();
    const auto* allocation = stmt.as<Allocate>();
    return is_read || (other != nullptr && other->storage == update.storage && other->op != update.op) ||
           (store != nullptr && store->storage == update.storage) ||
           (allocation != nullptr && allocation->storage == update.storage);
  });
}

}  // namespace

int lanes_of(const Accumulate& update) {
  int lanes = std::max(update.lanes, update.value->lanes);
  for (const Expr& index : update.indices) lanes = std::max(lanes, index->lanes);
  return lanes;
}

Value contribution_of(HostKernel& kernel, const Accumulate& update) {
  const int lanes = lanes_of(update);
  const Value mask = lanes > 1 ? kernel.mask : Value();
  if (update.op == Op::add) return kernel.values.partly_summed(update.value, lanes, mask);
  const Value value = kernel.values(update.value, lanes);
  if (!mask) return value;
  return kernel.builder.select(mask, value, kernel.values(identity_of(update.op, update.storage->type), lanes));
}

std::vector<const Stmt*> PartialSums::updates_to_hold(const For& loop) const {
  if (kernel_.options.checked || !any_stmt(loop.body, is_a<Accumulate>) ||
      any_stmt(loop.body, std::not_fn(is_transparent))) {
    return {};
  }
  const ExprSet inner = variables_bound_by(loop);
  const auto stays_put = [&](const Expr& at) { return !varies(at) && is_pure(at) && !contains_any(at, inner); };
  std::vector<const Stmt*> updates;
  std::map<std::pair<const Storage*, Op>, bool> is_only_updated;
  for_each_stmt(loop.body, [&](const Stmt& stmt) {
    const auto* update = stmt.as<Accumulate>();
    if (update == nullptr || held_.contains(update) || (lanes_of(*update) == 1 && !update->atomic)) return;
    const Type type = update->storage->type;
    if (type == Type::boolean || !binary_instruction(update->op, type)) return;
    if (!std::ranges::all_of(update->indices, stays_put)) return;
    const auto [known, is_new] = is_only_updated.try_emplace({update->storage.get(), update->op});
    if (is_new) known->second = only_updates(loop, *update);
    if (known->second) updates.push_back(&stmt);
  });
  if (updates.size() > static_cast<size_t>(kernel_.options.target.vector_registers())) updates.clear();
  return updates;
}

Place PartialSums::cell(Type type, Value initial) {
  Builder& builder = kernel_.builder;
  const Place place{&spaces_.emplace_back(Space{"partial sum " + std::to_string(spaces_.size()), type}),
                    builder.local_stack(int64_t{size_of(type)} * Builder::lanes(initial))};
  builder.store(place, initial);
  return place;
}

void PartialSums::around(const For& loop, llvm::function_ref<void()> emit_loop,
                         llvm::function_ref<void(const Accumulate&, Value)> finish) {
  Builder& builder = kernel_.builder;
  const std::vector<const Stmt*> updates = updates_to_hold(loop);
  for (const Stmt* stmt : updates) {
    const Accumulate& update = *stmt->as<Accumulate>();
    const Type type = update.storage->type;
    int lanes = lanes_of(update);
    if (update.op == Op::add) lanes = kernel_.values.lanes_when_partly_summed(update.value, lanes);
    held_[&update] = {cell(type, kernel_.values(identity_of(update.op, type), lanes)),
                      cell(Type::u8, kernel_.values(zero(Type::u8))), lanes};
  }
  emit_loop();
  for (const Stmt* stmt : updates) {
    const Held held = held_.extract(stmt->as<Accumulate>()).mapped();
    builder.when(builder.resize(builder.load(held.has_run, 1), 1, false),
                 [&] { finish(*stmt->as<Accumulate>(), builder.load(held.partial, held.lanes)); });
  }
}

bool PartialSums::add(const Accumulate& update) {
  const auto found = held_.find(&update);
  if (found == held_.end()) return false;
  Builder& builder = kernel_.builder;
  const auto& [partial, has_run, lanes] = found->second;
  const Value more = contribution_of(kernel_, update);
  const Binary combine = *binary_instruction(update.op, update.storage->type);
  builder.store(partial, builder.binary(combine, builder.load(partial, lanes), more));
  builder.store(has_run, kernel_.values(integer(Type::u8, 1)));
  tell(WidthNote{kernel_.where, lanes_of(update)});
  return true;
}

}  // namespace weft::ir::emit
