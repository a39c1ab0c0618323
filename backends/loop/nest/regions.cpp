#include "loop/nest/regions.hpp"

#include "loop/nest/given_sizes.hpp"
#include "loop/nest/window.hpp"

namespace weft::ir::loop {
namespace {

Box given_box(const Function& function) {
  Box box{{}, boolean(true)};
  for (size_t d = 0; d < function.rank(); ++d) {
    box.intervals.push_back(function.given_bounds(d));
    box.when = both(box.when, le(box.intervals[d].lo, box.intervals[d].hi));
  }
  return box;
}

Box with_bounds(const Function& function, Box box) {
  for (size_t d = 0; d < function.rank(); ++d) {
    const StorageDimension& dimension = function.dimensions[d];
    if (dimension.bound_min) box.intervals[d] = {dimension.bound_min, dimension.bound_min + dimension.bound_extent - 1};
  }
  return box;
}

/// Whether a Function is produced at more than one place inside the level of some storage.
bool has_several_sites(const Function& function, const Placement& store) {
  const std::vector<Site>& sites = function.compute.sites;
  if (sites.size() > 1) return true;
  const bool has_reached_store =
      sites[0].stage == nullptr || std::ranges::count(store.sites, sites[0].stage, &Site::stage) != 0;
  return !has_reached_store && has_several_sites(*sites[0].stage->owner, store);
}

/// Every row covers the same in the other dimensions, since the scan reads the rows before it there.
Region with_only_rows(const Function& function, Region region, const Box& rows) {
  const size_t d = function.stages.back().scan->dimension;
  for (Box& box : region.stages) {
    box.intervals[d] = rows.intervals[d];
    box.when = rows.when;
    box.is_scanned = true;
  }
  return region;
}

}  // namespace

Expr located(const Residences& residences, const Function& function, const StoragePtr& element,
             std::vector<Expr> coordinates) {
  const auto found = residences.find(&function);
  if (found == residences.end()) return load(element, std::move(coordinates));
  return load(found->second.storages[function.element_of(element)], found->second.address(std::move(coordinates)));
}

Regions::Regions(const Regions& outer, std::span<const StageRun> runs, size_t position)
    : writer_(outer.writer_), residences_(outer.residences_), outer_(&outer), runs_(runs), position_(position) {}

const StageRun* Regions::run_of(const PlannedStage* stage) const {
  const auto found = std::ranges::find(runs_, stage, [](const StageRun& run) { return &run.stage(); });
  return found == runs_.end() ? nullptr : &*found;
}

bool Regions::is_here(const Placement& placement) const {
  if (outer_ == nullptr) return placement.is_root();
  return std::ranges::any_of(placement.sites, [&](const Site& site) {
    const StageRun* run = run_of(site.stage);
    return run != nullptr && site.loop && run->schedule().position_of(site.loop) == position_;
  });
}

bool Regions::is_inside(const Function& function) {
  if (outer_ == nullptr) return true;
  if (const auto found = inside_.find(&function); found != inside_.end()) return found->second;
  const bool inside = std::ranges::any_of(function.compute.sites, [&](const Site& site) {
    if (const StageRun* run = run_of(site.stage))
      return !site.loop || run->schedule().position_of(site.loop) >= position_;
    return site.stage != nullptr && is_inside(*site.stage->owner);
  });
  return inside_[&function] = inside;
}

bool Regions::is_read_inside(const Function& function) {
  return std::ranges::any_of(function.readers,
                             [&](const PlannedStage* s) { return run_of(s) != nullptr || is_inside(*s->owner); });
}

std::optional<Regions::Run> Regions::run_inside(const PlannedStage& stage, bool with_sliding) {
  if (const StageRun* run = run_of(&stage)) return Run{run->intervals(), run->pending};
  if (!is_inside(*stage.owner)) return std::nullopt;
  // Unslid, a scan would need all its rows in every iteration.
  const auto slid = computed_.find(stage.owner);
  const bool is_scanned = slid != computed_.end() && slid->second.stages.back().is_scanned;
  const Region& region = with_sliding || is_scanned ? computed(*stage.owner) : whole(*stage.owner);
  return whole_run(stage, region.stages[static_cast<size_t>(stage.number)]);
}

Box Regions::needed_by_readers(const Function& function, bool with_sliding) {
  if (!has_given_sizes(function)) return needed_by(function, function.readers, with_sliding);
  const Box* at_root = outer_ == nullptr ? nullptr : &root().whole_.at(&function).needed;
  // A fixed extent around what sliding readers need could reach outside the one around all that they need.
  const Box needed = needed_by(function, function.readers, false);
  return named(function, with_given_sizes(writer_, function, needed, at_root, is_here(function.compute)));
}

Box Regions::needed_by(const Function& function, std::span<PlannedStage* const> readers, bool with_sliding) {
  Plan& plan = writer_.plan();
  // The root's region for all the readers is the one that the others are cut to.
  const bool sets_limit = outer_ == nullptr && !whole_.contains(&function);
  std::vector<Box> boxes;
  if (function.is_output) boxes.push_back(given_box(function));
  std::vector<Box> chosen = boxes;
  for (const PlannedStage* reader : readers) {
    const std::optional<Run> run = run_inside(*reader, with_sliding);
    if (!run) continue;
    const Footprint& footprint = reader->footprint_on(function);
    boxes.push_back(footprint_box(plan, *reader, footprint, run->first, run->second));
    if (sets_limit) chosen.push_back(narrowed_box(plan, *reader, footprint, run->first, boxes.back()));
  }
  // Only a Func that shares its loops can be here, where its partner is read and it is not.
  if (boxes.empty()) return {std::vector(function.rank(), Interval::point(index(0))), boolean(false)};
  const Box all = united(plan, boxes);
  if (!sets_limit) return named(function, within_limit(function, all));
  return chosen == boxes ? named(function, all) : limited(function, respelled(plan, united(plan, chosen), all), all);
}

Box Regions::limited(const Function& function, const Box& chosen, const Box& all) {
  Box box = named(function, chosen);
  if (chosen == all) return box;
  Box& limit = limits_[&function] = box;
  for (size_t d = 0; d < function.rank(); ++d) {
    for (const auto end : {&Interval::lo, &Interval::hi}) {
      if (chosen.intervals[d].*end == all.intervals[d].*end) limit.intervals[d].*end = {};
    }
  }
  for (PlannedStage* reader : function.readers) {
    const ExprSet& conditions = reader->footprint_on(function).narrowed_by;
    reader->branches_on.insert(conditions.begin(), conditions.end());
  }
  return box;
}

Box Regions::within_limit(const Function& function, Box box) const {
  const auto limit = root().limits_.find(&function);
  if (limit == root().limits_.end()) return box;
  box.when = both(box.when, limit->second.when);
  for (size_t d = 0; d < function.rank(); ++d) {
    const Interval& ends = limit->second.intervals[d];
    Interval& interval = box.intervals[d];
    if (ends.lo) interval.lo = max(interval.lo, ends.lo);
    if (ends.hi) interval.hi = min(interval.hi, ends.hi);
    if (ends.lo || ends.hi) box.when = both(box.when, le(interval.lo, interval.hi));
  }
  return box;
}

const Region* Regions::enclosing_region(const Function& function) const {
  for (const Regions* outer = outer_; outer != nullptr; outer = outer->outer_) {
    for (const auto* known : {&outer->computed_, &outer->whole_}) {
      if (const auto found = known->find(&function); found != known->end()) return &found->second;
    }
  }
  return nullptr;
}

Box Regions::named(const Function& function, Box box, std::optional<size_t> stage) {
  constexpr uint32_t deepest_unnamed_condition = 8;
  for (size_t d = 0; d < box.intervals.size(); ++d) {
    Interval& interval = box.intervals[d];
    if (!interval.is_bounded()) {
      if (function.dimensions[d].is_open) continue;
      fail(Errc::internal, function.where, "the region of " + function.name + " has lost its bounds");
    }
    const Region* outer = interval.inexact ? enclosing_region(function) : nullptr;
    if (outer != nullptr && outer->storage().intervals[d].is_bounded()) {
      const Box& whole =
          outer->stages.empty() ? outer->needed : outer->stages[stage.value_or(outer->stages.size() - 1)];
      const Interval& limits = whole.intervals[d];
      interval = {min(max(interval.lo, limits.lo), limits.hi), min(max(interval.hi, limits.lo), limits.hi)};
    }
    const std::string label = function.name + "_" + (d < function.labels.size() ? name_of(function.labels[d]) : "v");
    const Expr lo = writer_.name(interval.lo, label + "_min");
    const Expr extent = writer_.plan().simplify(interval.extent());
    // Where the extent is the simpler of the two, naming it keeps it visible to the loops that run over it.
    const bool by_extent = is_simple_sum(extent) || extent->depth < writer_.plan().simplify(interval.hi)->depth;
    interval = {lo, by_extent ? writer_.name(lo + writer_.name(extent, label + "_extent") - 1, label + "_max")
                              : writer_.name(interval.hi, label + "_max")};
  }
  box.when = writer_.plan().simplify(box.when);
  if (box.when->depth > deepest_unnamed_condition) box.when = writer_.name(box.when, function.name + "_is_needed");
  return box;
}

Region Regions::region_from(const Function& function, const Box& needed) {
  Region region{needed};
  if (!function.is_func()) return region;
  Plan& plan = writer_.plan();
  // An output is computed over just its buffer. The entry check makes sure that no more is reached.
  const Box own = with_bounds(function, function.is_output ? given_box(function) : needed);
  Box box = own;
  std::vector<Box> reached{needed};
  region.stages.resize(function.stages.size());
  for (size_t s = function.stages.size(); s-- > 0;) {
    const PlannedStage& stage = function.stages[s];
    for (size_t d = 0; d < function.rank(); ++d) {
      Interval& interval = box.intervals[d];
      if (!interval.is_bounded()) continue;
      const Expr extent = interval.extent();
      if (const Expr more = rounded_extent(stage, d, extent); more != extent) interval.hi = interval.lo + more - 1;
    }
    if (function.is_output) reached.push_back(std::exchange(box, own));
    region.stages[s] = named(function, box, s);
    if (s == 0) break;
    auto [variables, runs] = whole_run(stage, region.stages[s]);
    Box touched =
        narrowed_box(plan, stage, stage.self, variables, footprint_box(plan, stage, stage.self, variables, runs));
    for (const size_t d : stage.clipped) touched.intervals[d] = region.stages[s].intervals[d];
    if (function.is_output) reached.push_back(touched);
    if (!function.is_output) box = united(plan, {region.stages[s], touched});
    box.when = region.stages[s].when;
  }
  if (function.is_output) region.reached = united(plan, reached);
  return region;
}

const Region& Regions::whole(const Function& function) {
  if (const auto found = whole_.find(&function); found != whole_.end()) return found->second;
  Region region = region_from(function, needed_by_readers(function, false));
  return whole_[&function] = std::move(region);
}

const Region& Regions::computed(const Function& function) {
  if (const auto found = computed_.find(&function); found != computed_.end()) return found->second;
  const bool may_slide = is_here(function.compute) && !is_here(function.store);
  Region region =
      may_slide || outer_ == nullptr ? whole(function) : region_from(function, needed_by_readers(function, true));
  if (may_slide) {
    WindowRequest request{with_bounds(function, region.needed), region.storage()};
    const auto is_folded = [](const StorageDimension& dimension) { return dimension.fold != 0; };
    if (std::ranges::any_of(function.dimensions, is_folded)) request.needed_afresh = needed_by_readers(function, true);
    // Another production would overwrite what this one means to reuse.
    if (has_several_sites(function, function.store)) request.private_loops = position_ + 1;
    Residence& residence = residences_.at(&function);
    if (const std::optional<Box> rows = slide_scan(writer_, function, request, residence))
      return computed_[&function] = with_only_rows(function, std::move(region), *rows);
    request.needed.when = both(request.needed.when, wanted(function));
    region = region_from(function, slide_window(writer_, function, request, residence));
  }
  return computed_[&function] = std::move(region);
}

const Box& Regions::valid(const Function& function) const {
  const Regions* site = this;
  const bool is_local = function.local_to != nullptr;
  while (site->outer_ != nullptr && (is_local || !site->is_here(function.compute))) site = site->outer_;
  const bool slides = site->outer_ == nullptr || !site->is_here(function.store);
  return (slides ? site->whole_ : site->computed_).at(&function).storage();
}

const Region& Regions::at_point(const Function& function, const std::vector<Expr>& point) {
  Box box{{}, boolean(true)};
  for (const Expr& coordinate : point) box.intervals.push_back(Interval::point(coordinate));
  Region region = region_from(function, box);
  return computed_[&function] = std::move(region);
}

}  // namespace weft::ir::loop
