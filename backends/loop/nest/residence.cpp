#include "loop/nest/residence.hpp"

#include "loop/ir/accesses.hpp"
#include "loop/nest/given_sizes.hpp"

namespace weft::ir::loop {
namespace {

constexpr int64_t max_fixed_extent = 4096;  // a larger bound may come from no more than the range of a coordinate
constexpr int64_t max_register_bytes = int64_t{64} << 10;

void check_fits_registers(Plan& plan, const Function& function, const Allocate& allocation) {
  Number bytes = size_of(allocation.storage->type);
  for (const Allocate::Dimension& dimension : allocation.dimensions) {
    const auto most = dimension.fold != 0 ? dimension.fold : plan.facts.upper_bound(Linear(dimension.extent));
    bytes *= most ? static_cast<Number>(std::max<int64_t>(*most, 1)) : infinity;
  }
  if (bytes > max_register_bytes) {
    refuse(*function.store_in, function.name +
                                   " has no small constant size, so it cannot be kept in registers; "
                                   "compute it further in, or bound() it");
  }
}

}  // namespace

std::vector<Expr> Residence::address(std::vector<Expr> coordinates) const {
  for (size_t d = 0; d < origin.size(); ++d) coordinates[d] = Linear(coordinates[d] - origin[d]).to_expr();
  if (slot) coordinates.push_back(slot);
  return coordinates;
}

void Residence::allow(const std::vector<int64_t>& production_folds, int production_run_ahead) {
  if (!folds) folds = production_folds;
  for (size_t d = 0; d < folds->size(); ++d) {
    (*folds)[d] = (*folds)[d] == 0 || production_folds[d] == 0 ? 0 : std::max((*folds)[d], production_folds[d]);
  }
  run_ahead = std::min(run_ahead.value_or(production_run_ahead), production_run_ahead);
}

Residence settle(const Writer& writer, const Function& function, const Box& region) {
  Residence residence{function.storages, region, writer.enclosures().size(), writer.enclosures().size()};
  if (function.ring_slots == 0) return residence;
  if (function.rank() == WEFT_MAX_RANK)
    fail(Errc::limit, function.ring_buffer->where, "ring_buffer: too many dimensions");
  for (StoragePtr& storage : residence.storages) {
    storage = make_storage(storage->name, storage->kind, storage->type, storage->rank + 1);
  }
  return residence;
}

void check_not_shared(const Writer& writer, const Function& function, size_t depth, const Directive* directive) {
  for (const Enclosure& loop : std::span(writer.enclosures()).subspan(depth)) {
    if (loop.kind == LoopKind::serial || loop.kind == LoopKind::unrolled) continue;
    refuse(*directive, "the iterations of the loop over " + loop.variable->variable->name +
                           " run at once, and would all write the one copy of " + function.name +
                           "; store it inside that loop");
  }
}

void begin_storage(Writer& writer, const Function& function, const Box& region, Residence& residence) {
  check_fits_storage(writer, function, region);
  residence.store_depth = writer.enclosures().size();
  if (function.hoist.sites == function.store.sites) return;
  check_not_shared(writer, function, residence.hoist_depth, function.hoist.directive);
  residence.origin.clear();
  residence.largest_extents.resize(function.rank(), 0);
  for (size_t d = 0; d < function.rank(); ++d) {
    residence.origin.push_back(region.intervals[d].lo);
    const auto most = writer.plan().facts.upper_bound(Linear(region.intervals[d].extent()));
    auto& largest = residence.largest_extents[d];
    largest = most && largest ? std::optional(std::max(*most, *largest)) : std::nullopt;
  }
  if (function.ring_slots == 0) return;
  const auto& enclosures = writer.enclosures();
  residence.slot = std::find_if(enclosures.rbegin(), enclosures.rend(), std::mem_fn(&Enclosure::is_loop))->variable %
                   function.ring_slots;
}

std::vector<Allocate> allocations(Plan& plan, const Function& function, const Residence& residence) {
  Allocate shape{
      .order = function.storage_order, .memory = function.memory, .run_ahead = residence.run_ahead.value_or(0)};
  for (size_t d = 0; d < function.rank(); ++d) {
    const Interval& interval = residence.allocated.intervals[d];
    const StorageDimension& scheduled = function.dimensions[d];
    Expr extent = interval.extent();
    if (const auto most = d < residence.largest_extents.size() ? residence.largest_extents[d] : std::nullopt)
      extent = *most <= max_fixed_extent ? index(*most) : min(extent, index(*most));
    if (scheduled.stored_extent.value) extent = scheduled.stored_extent.value;
    const int64_t fold = residence.folds && !scheduled.stored_extent.value ? (*residence.folds)[d] : 0;
    const bool fold_pays = fold != 0 && (scheduled.fold != 0 || !plan.simplify.proves(le(extent, index(fold))));
    if (scheduled.alignment) extent = (extent + scheduled.alignment - 1) / scheduled.alignment * scheduled.alignment;
    extent = plan.simplify(extent);
    if (extent->op != Op::constant) extent = plan.simplify(select(residence.allocated.when, extent, index(0)));
    if (fold_pays) {
      shape.dimensions.push_back({index(0), index(fold), fold});
    } else {
      shape.dimensions.push_back({residence.origin.empty() ? interval.lo : index(0), extent});
    }
  }
  if (function.ring_slots > 0) {
    if (!shape.order.empty()) shape.order.push_back(static_cast<int>(function.rank()));
    shape.dimensions.push_back({index(0), index(function.ring_slots)});
  }
  if (std::ranges::is_sorted(shape.order)) shape.order.clear();
  std::vector<Allocate> all(residence.storages.size(), shape);
  for (size_t k = 0; k < all.size(); ++k) {
    all[k].storage = residence.storages[k];
    if (function.memory == Memory::registers) check_fits_registers(plan, function, all[k]);
  }
  return all;
}

void insert_allocations(Block& block, size_t first, std::vector<Stmt> allocations) {
  if (allocations.empty()) return;
  std::unordered_map<const Storage*, std::pair<size_t, size_t>> uses;
  for (size_t i = first; i < block.size(); ++i) {
    for (const Access& access : accesses_of(block[i])) {
      uses.try_emplace(access.storage.get(), i, i).first->second.second = i;
    }
  }
  std::vector<Block> before(block.size());
  std::vector<Block> after(block.size());
  for (Stmt& allocation : allocations) {
    const StoragePtr storage = allocation.as<Allocate>()->storage;
    const auto use = uses.find(storage.get());
    if (use == uses.end()) continue;
    const auto [first_use, last_use] = use->second;
    before[first_use].push_back(std::move(allocation));
    if (last_use + 1 < block.size()) after[last_use].push_back({Free{storage}});
  }
  Block merged;
  for (size_t i = 0; i < block.size(); ++i) {
    std::ranges::move(before[i], std::back_inserter(merged));
    merged.push_back(std::move(block[i]));
    std::ranges::move(after[i], std::back_inserter(merged));
  }
  block = std::move(merged);
}

}  // namespace weft::ir::loop
