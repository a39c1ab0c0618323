// Resolves compute, store and hoist levels to loops. A Func must be computed in a loop that encloses all its readers,
// and stored in one that encloses that.
#include "loop/plan/fusion.hpp"
#include "loop/plan/steps.hpp"

namespace weft::ir::loop {
namespace {

constexpr size_t max_placements_listed = 24;

size_t position_in(const LoopSchedule& schedule, const Site& site) {
  return site.loop ? schedule.position_of(site.loop).value_or(SIZE_MAX) : schedule.loops.size();
}

/// Whether `inner` is `outer` or lies inside it, within one nest.
bool is_within(const Site& inner, const Site& outer) {
  if (inner.stage == outer.stage) {
    return std::ranges::all_of(inner.stage->schedule.branches(), [&](const LoopSchedule* branch) {
      return position_in(*branch, outer) <= position_in(*branch, inner);
    });
  }
  const size_t position = position_in(outer.stage->schedule, outer);
  return loop_owner(inner.stage, position) == loop_owner(outer.stage, position) &&
         position <= position_in(inner.stage->schedule, inner);
}

/// Whether one of `candidates` encloses `site` wherever that runs. Those that do are added to `used`.
bool is_enclosed(const Site& site, const std::vector<Site>& candidates, std::vector<Site>& used) {
  if (site.stage == nullptr) return false;
  for (const Site& candidate : candidates) {
    if (!is_within(site, candidate)) continue;
    if (std::ranges::count(used, candidate) == 0) used.push_back(candidate);
    return true;
  }
  return std::ranges::all_of(site.stage->owner->compute.sites,
                             [&](const Site& outer) { return is_enclosed(outer, candidates, used); });
}

bool has_loop(const PlannedStage& stage, const VariablePtr& label) {
  return std::ranges::all_of(stage.schedule.branches(),
                             [&](const LoopSchedule* branch) { return branch->position_of(label).has_value(); });
}

class Placer {
 public:
  explicit Placer(const Plan& plan) : plan_(plan) {
    for (Function* function : plan.stored) by_id_[function->id].push_back(function);
  }

  /// Readers first, since a Func's place depends on theirs.
  void run() {
    for (auto function = plan_.stored.rbegin(); function != plan_.stored.rend(); ++function) {
      if ((*function)->compute.sites.empty()) place_group((*function)->fused_with);
      place_storage(**function);
    }
  }

 private:
  void place_group(const std::vector<Function*>& group) {
    std::vector<Site> uses;
    for (const Function* member : group) {
      if (member->is_output) uses.emplace_back();
      for (PlannedStage* reader : member->readers) uses.push_back({reader, nullptr});
    }
    const Function& first = *group[0];
    const std::vector<Site> sites = first.local_to != nullptr ? uses : resolve(first, first.compute, uses, "read");
    for (Function* member : group) member->compute.sites = sites;
  }

  void place_storage(Function& function) {
    if (function.is_output && function.needs_own_storage != nullptr) {
      refuse(*function.needs_own_storage, function.name + " is an output, so the caller's Buffer is its storage");
    }
    // Where nothing could slide, the storage level only says where a ring of whole productions is allocated.
    if (function.ring_slots > 0 && !function.hoist.is_given() && !is_read_by_stencil(function))
      function.hoist = std::exchange(function.store, {});
    function.store.sites = function.store.is_given()
                               ? resolve(function, function.store, function.compute.sites, "computed")
                               : function.compute.sites;
    function.hoist.sites = function.hoist.is_given() ? resolve(function, function.hoist, function.store.sites, "stored")
                                                     : function.store.sites;
    if (function.ring_slots == 0 || function.hoist.sites != function.store.sites) return;
    function.windows_in_ring = std::exchange(function.ring_slots, 0);
    if (function.store.sites == function.compute.sites) {
      refuse(*function.ring_buffer, function.name +
                                        " has one production per allocation, so a ring would go unused; "
                                        "move the allocation out of a loop with hoist_storage()");
    }
  }

  static bool is_read_by_stencil(const Function& function) {
    const auto are_several = [](const std::vector<Expr>& indices) { return indices.size() > 1; };
    return std::ranges::any_of(function.readers, [&](const PlannedStage* reader) {
      return !reader->domain.empty() ||
             std::ranges::any_of(reader->footprint_on(function).accesses[0].indices, are_several);
    });
  }

  std::vector<Site> resolve(const Function& function, const Placement& placement, const std::vector<Site>& uses,
                            const std::string& how_used) const {
    if (placement.level.kind != Level::Kind::loop) return {Site{}};
    const auto complain = [&](const std::string& cause) {
      refuse(*placement.directive, cause + ". It can go at: " + legal_levels(uses));
    };
    const Level& level = placement.level;
    const std::string wanted =
        function.name + " cannot go in the loop of " + level.func.name + " over " + level.loop->name;
    const auto owners = by_id_.find(level.func.id);
    if (function.is_output) complain(wanted + ", because it is an output");
    if (owners == by_id_.end())
      complain(wanted + ", because " + level.func.name + " is inlined or is not in this pipeline");
    std::vector<Site> candidates;
    for (Function* owner : owners->second) {
      for (PlannedStage& stage : owner->stages) {
        const bool is_named = level.stage < 0 || level.stage == stage.written_as;
        if (is_named && has_loop(stage, level.loop)) candidates.push_back({&stage, level.loop});
      }
    }
    if (candidates.empty()) complain(wanted + ", because there is no such loop, or a specialization lacks it");
    std::vector<Site> used;
    for (const Site& use : uses) {
      if (is_enclosed(use, candidates, used)) continue;
      const std::string by = use.stage == nullptr ? "at the root" : (use.loop ? "in " : "by ") + use.stage->name();
      complain(wanted + ", because it is " + how_used + " " + by + ", outside that loop");
    }
    return used;
  }

  /// The loops around the first use that enclose the others too, outermost first.
  static std::string legal_levels(const std::vector<Site>& uses) {
    std::vector<Site> around;
    for (Site site = uses[0]; site.stage != nullptr; site = site.stage->owner->compute.sites[0]) {
      const LoopSchedule& schedule = site.stage->schedule;
      for (size_t p = std::min(position_in(schedule, site) + 1, schedule.loops.size()); p-- > 0;) {
        around.push_back({site.stage, schedule.label(p)});
      }
    }
    std::string list = "the root";
    size_t listed = 0;
    for (auto site = around.rbegin(); site != around.rend() && listed < max_placements_listed; ++site) {
      std::vector<Site> candidates;
      for (PlannedStage& stage : site->stage->owner->stages) {
        if (has_loop(stage, site->loop)) candidates.push_back({&stage, site->loop});
      }
      std::vector<Site> used;
      if (!std::ranges::all_of(uses, [&](const Site& use) { return is_enclosed(use, candidates, used); })) continue;
      list += ", (" + site->stage->owner->name + ", " + site->loop->name + ")";
      ++listed;
    }
    return list;
  }

  const Plan& plan_;
  std::unordered_map<uint64_t, std::vector<Function*>> by_id_;
};

}  // namespace

void place_functions(Plan& plan) { Placer(plan).run(); }

}  // namespace weft::ir::loop
