#include "mlir/host/elements.hpp"

#include <algorithm>

namespace weft::ir::emit {
namespace {

constexpr int64_t large_array = 1 << 18;  // elements: an allocation with fewer stays in the cache
constexpr int64_t long_column = 64;
constexpr int64_t short_row = 512;    // bytes
constexpr int64_t wide_column = 256;  // bytes: a loop across no more is over before the next row could arrive
constexpr int64_t rows_ahead = 12;
constexpr int max_prefetches = 8;  // in one loop

}  // namespace

void Elements::plan(std::span<const Stmt> statements) {
  std::vector<Expr> roots;
  std::unordered_set<const Storage*> written;
  for (const Stmt& stmt : statements) {
    if (const auto* store = stmt.as<Store>()) written.insert(store->storage.get());
    if (const auto* update = stmt.as<Accumulate>()) written.insert(update->storage.get());
    for_each_expr(stmt, [&](const Expr& e) {
      if (e->reads_memory && varies(e)) roots.push_back(e);
    });
  }
  std::vector<LaneAccess> accesses;
  for_each_node(roots, [&](const Expr& e) {
    if (e->op == Op::load && varies(e) && !written.contains(e->storage.get())) {
      accesses.push_back(describe(kernel_, arrays_[e->storage], e->operands));
    }
  });
  loads_.plan(accesses);
}

LaneAccess Elements::checked(const StoragePtr& storage, const std::vector<Expr>& indices, const char* verb) {
  Array& array = arrays_[storage];
  // What an index loads must be loaded now, before any branch that the access makes.
  for (const Expr& index : indices) kernel_.values.run_loads(index);
  if (kernel_.options.checked) check_bounds(kernel_, array, indices, verb);
  return describe(kernel_, array, indices);
}

Value Elements::from_memory(Value value, Type type) {
  Builder& builder = kernel_.builder;
  return type == Type::boolean ? builder.compare(Compare::ne, value, builder.constant(value.getType(), 0)) : value;
}

Value Elements::to_memory(Value value, Type type) {
  return type == Type::boolean ? kernel_.builder.resize(value, 8, false) : value;
}

Value Elements::load(const Expr& e) {
  const LaneAccess access = checked(e->storage, e->operands, "read");
  stores_.flush_before(access);
  fetch_ahead(access);
  return from_memory(loads_.load(access), e->type);
}

void Elements::store(const Store& store) {
  const Value value = to_memory(kernel_.values(store.value), store.storage->type);
  const LaneAccess access = checked(store.storage, store.indices, "written");
  fetch_ahead(access);
  tell(WidthNote{kernel_.where, std::max(access.lanes, Builder::lanes(value))});
  stores_.store(access, value);
}

Value Elements::combined(Op op, Type type, Value old, Value value) {
  Expressions& values = kernel_.values;
  const Expr result =
      make(op, type, {values.variable_for(from_memory(old, type), type), values.variable_for(value, type)});
  return to_memory(values(result), type);
}

void Elements::accumulate_one(const Accumulate& update, const Place& place, Value value) {
  Builder& builder = kernel_.builder;
  const Type type = update.storage->type;
  const auto updated = [&](Value old) { return combined(update.op, type, old, value); };
  if (!update.atomic) {
    builder.store(place, updated(builder.load(place, 1)));
    return;
  }
  const std::optional<Binary> instruction = is_integer(type) ? binary_instruction(update.op, type) : std::nullopt;
  if (!instruction || !builder.atomic_update(place, *instruction, value)) builder.atomic_update(place, updated);
}

/// Applies all the lanes of `value` to the one element that the access names.
void Elements::accumulate_all(const Accumulate& update, const LaneAccess& access, Value value) {
  const Value total = kernel_.builder.reduce(*binary_instruction(update.op, update.storage->type), value);
  accumulate_one(update, place_of(kernel_, access), total);
}

void Elements::around_loop(const For& loop, llvm::function_ref<void()> emit_loop) {
  partial_sums_.around(loop, emit_loop, [&](const Accumulate& update, Value partial) {
    accumulate_all(update, describe(kernel_, arrays_[update.storage], update.indices), partial);
  });
}

void Elements::accumulate(const Accumulate& update) {
  if (partial_sums_.add(update)) return;
  Builder& builder = kernel_.builder;
  const Type type = update.storage->type;
  const int lanes = lanes_of(update);
  kernel_.values.run_loads(update.value);
  const LaneAccess access = checked(update.storage, update.indices, "updated");
  tell(WidthNote{kernel_.where, lanes});
  stores_.flush_before(access);

  if (!access.offsets && lanes > 1 && binary_instruction(update.op, type)) {
    accumulate_all(update, access, contribution_of(kernel_, update));
    return;
  }
  const Value value = kernel_.values(update.value, lanes);
  if (lanes == 1) return accumulate_one(update, place_of(kernel_, access), value);
  if (access.offsets && !update.atomic && constant_step(kernel_, access).value_or(0) != 0) {
    stores_.store(access, combined(update.op, type, loads_.load(access), value));
    return;
  }
  note_lanes(kernel_, access, LanesNote::Kind::updates);
  stores_.for_each_element(access, lanes, [&](const Place& place, Value lane) {
    accumulate_one(update, place, builder.extract(value, lane));
  });
}

/// Hardware follows a stream only once it has missed on it, and never from one row of an image to the next. So a loop
/// along a row asks for the next row, and a loop down a column for a few rows further on.
void Elements::fetch_ahead(const LaneAccess& access) {
  const Array& array = *access.array;
  InnermostLoop& loop = kernel_.innermost;
  if (!loop.counter || kernel_.mask || array.strides.size() < 2 || constant_step(kernel_, access) != 1) return;
  const auto moves = [&](size_t d) { return contains(access.dimensions[d].uniform.to_expr(), loop.counter); };
  const bool is_tall = kernel_.facts.range(array.extents[1]).high >= long_column;
  const bool is_large = !array.count || (is_tall && kernel_.facts.range(array.count).high >= large_array);
  if (!is_large || access.varying_dimension() != 0 || moves(0) == moves(1)) return;
  // Short rows that lie end to end are one stream.
  const bool is_one_stream = kernel_.facts.range(array.strides[1]).within({0, short_row / array.element_bytes()});
  if (is_one_stream || (moves(1) && loop.most_iterations < long_column)) return;

  const bool is_column = moves(1) || loop.most_iterations <= wide_column / access.lanes / array.element_bytes();
  // To ask for what lies past the end costs a walk of the page tables each time.
  const Expr far_row = select(lt(array.extents[1], index(long_column)), index(0), array.strides[1] * rows_ahead);
  const Expr distance = !is_column ? array.strides[1] : array.count ? array.strides[1] * rows_ahead : far_row;
  const Linear exact = access.base + kernel_.indices.linear(distance);
  // Taps that lie close together then ask for one address.
  const int line = cache_line / array.element_bytes();
  const Wide nearest = scalar::euclidean_div(Wide{exact.constant()} + line / 2, line) * line;
  const Linear ahead = exact.without_constant() + static_cast<int64_t>(nearest);
  for (int lane = 0; lane < access.lanes && loop.prefetches < max_prefetches; lane += line) {
    if (kernel_.builder.prefetch(place_of(kernel_, array, ahead + lane))) ++loop.prefetches;
  }
}

void Elements::prefetch(const loop::Prefetch& prefetch) {
  const LaneAccess access = describe(kernel_, arrays_[prefetch.storage], prefetch.indices);
  const int lanes = constant_step(kernel_, access) == 1 ? access.lanes : 1;
  for (int64_t lane = 0; lane < lanes; lane += cache_line / access.array->element_bytes()) {
    kernel_.builder.prefetch(access.offsets ? place_of_lane(kernel_, access, static_cast<int>(lane))
                                            : place_of(kernel_, access));
  }
}

}  // namespace weft::ir::emit
