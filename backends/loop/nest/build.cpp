#include "loop/nest/build.hpp"

#include "loop/ir/builders.hpp"
#include "loop/ir/unused.hpp"
#include "loop/math/powers.hpp"
#include "loop/nest/calls.hpp"
#include "loop/nest/entry.hpp"
#include "loop/nest/memoize.hpp"
#include "loop/nest/own_element.hpp"
#include "loop/nest/point.hpp"
#include "loop/nest/window.hpp"
#include "loop/plan/fusion.hpp"
#include "loop/plan/steps.hpp"

namespace weft::ir::loop {
namespace {

constexpr int64_t max_unrolled_extent = 4096;

using Runs = std::vector<StageRun>;

/// One of the stages that share their outermost loop.
struct Member {
  PlannedStage* stage;
  Box box;
  const LoopSchedule* branch = nullptr;
};
using Nest = std::vector<Member>;

/// Of nested vector loops only one can have the lanes, and the other is unrolled. They go to the inner loop, unless it
/// is too short to be worth a vector.
void choose_lanes(For& loop) {
  constexpr int64_t most_unrolled_lanes = 3;
  if (loop.kind != LoopKind::vectorized) return;
  const bool has_wide_loop = any_stmt(loop.body, [&](const Stmt& stmt) {
    return is_loop(stmt, LoopKind::vectorized) &&
           stmt.as<For>()->max_extent > std::min(most_unrolled_lanes, loop.max_extent / 2);
  });
  if (has_wide_loop) loop.kind = LoopKind::unrolled;
  for_each_stmt(loop.body, [&](Stmt& stmt) {
    if (!has_wide_loop && is_loop(stmt, LoopKind::vectorized)) stmt.as<For>()->kind = LoopKind::unrolled;
  });
}

class NestBuilder {
 public:
  explicit NestBuilder(Plan& plan) : plan_(plan), writer_(plan) {
    for (Function* function : plan.stored) {
      if (function->local_to != nullptr) continue;
      for (const Placement* placement : {&function->compute, &function->store, &function->hoist}) {
        for (const Site& site : placement->sites) {
          std::vector<Function*>& placed = placed_in_[site.stage];
          if (placed.empty() || placed.back() != function) placed.push_back(function);
        }
      }
    }
  }

  void run() {
    writer_.when(write_argument_checks(writer_), [&] {
      Regions root(writer_, residences_, [this](Regions& regions, Function& local, const std::vector<Expr>& point) {
        write_local(regions, local, point, true);
      });
      write_region_checks(writer_, root);
      write_site(root, placed_in_[nullptr], [] {});
    });
  }

 private:
  /// Writes the bounds, storage and productions of the Functions that belong at a site, and then `rest`.
  void write_site(Regions& regions, const std::vector<Function*>& candidates, const std::function<void()>& rest) {
    std::vector<Function*> allocated;
    for (auto function = candidates.rbegin(); function != candidates.rend(); ++function) {
      if (prepare(regions, **function)) allocated.insert(allocated.begin(), *function);
    }
    const size_t first = writer_.block().size();
    for (Function* function : candidates) {
      if (regions.is_here(function->compute) && function == function->fused_with[0])
        produce(regions, function->fused_with);
    }
    rest();
    Block statements;
    for (const Function* function : allocated) {
      for (Allocate& a : allocations(plan_, *function, residences_.at(function)))
        statements.push_back({std::move(a), function->where});
      residences_.erase(function);
    }
    insert_allocations(writer_.block(), first, std::move(statements));
  }

  /// Names the bounds that a Function needs at a site. Tells whether it is allocated there.
  bool prepare(Regions& regions, const Function& function) {
    const bool is_allocated = regions.is_here(function.hoist);
    const bool is_stored = regions.is_here(function.store);
    const bool is_computed = regions.is_here(function.compute);
    if (!is_allocated && !is_stored && !is_computed) return false;
    const Region& region = regions.computed(function);
    if (function.is_output) return false;
    if (is_allocated) residences_[&function] = settle(writer_, function, region.storage());
    if (is_stored) begin_storage(writer_, function, region.storage(), residences_.at(&function));
    const auto is_folded = [](const StorageDimension& dimension) { return dimension.fold != 0; };
    if (is_stored && is_computed && (function.ring_slots > 0 || std::ranges::any_of(function.dimensions, is_folded))) {
      slide_window(writer_, function, {region.needed, region.storage()}, residences_.at(&function));
    }
    return is_allocated;
  }

  void produce(Regions& regions, const std::vector<Function*>& group) {
    Produce production;
    for (const Function* function : group) {
      const auto residence = residences_.find(function);
      const auto& storages = residence == residences_.end() ? function->storages : residence->second.storages;
      production.storages.insert(production.storages.end(), storages.begin(), storages.end());
      if (function->async == nullptr) continue;
      production.async = true;
      for (const LoopKind kind : {LoopKind::vectorized, LoopKind::gpu_block, LoopKind::gpu_thread}) {
        if (writer_.is_inside(kind))
          refuse(*function->async, function->name + " is computed inside a vector loop or a GPU loop");
      }
    }
    // A local copy is computed where its value is chosen.
    const Expr is_wanted = group[0]->local_to != nullptr ? boolean(true) : regions.wanted(*group[0]);
    production.body = writer_.nested([&] { writer_.when(is_wanted, [&] { write_stages(regions, group); }); });
    writer_.add(std::move(production), group[0]->where);
    for (const Function* function : group) regions.note_produced(*function);
    for (const Function* function : group) memoize_production(writer_, residences_, regions, *function);
  }

  void write_stages(Regions& regions, const std::vector<Function*>& group) {
    if (regions.computed(*group[0]).stages.back().is_scanned) return write_rows(regions, *group[0]);
    for (const std::vector<PlannedStage*>& stages : nests_of(group)) {
      Nest nest;
      for (PlannedStage* stage : stages)
        nest.push_back({stage, regions.computed(*stage->owner).stages[static_cast<size_t>(stage->number)]});
      write_nest(regions, nest);
    }
  }

  /// A scan that slides runs all its stages on one row before the next, so its ring need not hold the rows it passes.
  void write_rows(Regions& regions, Function& function) {
    const size_t d = function.stages.back().scan->dimension;
    const std::vector<Box>& boxes = regions.computed(function).stages;
    const Interval& rows = boxes[0].intervals[d];
    writer_.when(boxes[0].when, [&] {
      For loop{fresh_variable(name_of(function.labels[d])), rows.lo, plan_.simplify(rows.hi + 1)};
      loop.body = writer_.nested({{}, loop.variable, loop.begin, loop.end}, [&] {
        for (PlannedStage& stage : function.stages) {
          Nest nest{{&stage, boxes[static_cast<size_t>(stage.number)]}};
          nest[0].box.intervals[d] = Interval::point(loop.variable);
          write_nest(regions, nest);
        }
      });
      writer_.add(std::move(loop), function.where);
    });
  }

  void write_nest(Regions& regions, Nest& nest) {
    PlannedStage& first = *nest[0].stage;
    if (nest.size() > 1) return write_branches(regions, nest, 0, first.schedule, 0);
    writer_.when(whole_run(first, nest[0].box).second, [&] {
      if (first.extern_call) return write_extern_call(writer_, residences_, regions, first, nest[0].box);
      write_branches(regions, nest, 0, first.schedule, 0);
    });
  }

  /// Chooses a branch of `schedule` for one member of a nest, from its `next` specialization on, and then for the rest.
  void write_branches(Regions& regions, Nest& nest, size_t member, const LoopSchedule& schedule, size_t next) {
    if (next < schedule.specializations.size()) {
      const LoopSchedule& special = schedule.specializations[next];
      return writer_.when(
          special.condition, [&] { write_branches(regions, nest, member, special, 0); },
          [&] { write_branches(regions, nest, member, schedule, next + 1); });
    }
    if (const Directive* fails = schedule.fails) {
      const std::string text = escape_braces(std::get<SpecializeFail>(fails->action).message);
      const Expr runs = whole_run(*nest[member].stage, nest[member].box).second;
      writer_.check(negate(runs), Errc::requirement_failed, place_of(fails->where) + text);
      if (nest.size() == 1) return;
    }
    nest[member].branch = &schedule;
    if (member + 1 < nest.size()) return write_branches(regions, nest, member + 1, nest[member + 1].stage->schedule, 0);
    Runs runs;
    for (const Member& each : nest) runs.emplace_back(writer_, *each.stage, *each.branch, each.box);
    write_loops(regions, std::move(runs), 0);
  }

  /// Writes the conditions that all the runs wait on. The others stay pending until their runs part.
  void under_shared_conditions(Runs& runs, const std::function<void()>& write) {
    std::vector<Expr> shared;
    for (StageRun& run : runs) {
      run.pending = plan_.simplify(run.pending);
      const std::vector<Expr> parts = flatten(Op::bit_and, run.pending);
      if (&run == &runs.front()) shared = parts;
      std::erase_if(shared, [&](const Expr& part) { return std::ranges::count(parts, part) == 0; });
    }
    Expr condition = boolean(true);
    for (const Expr& part : shared) condition = both(condition, part);
    for (StageRun& run : runs) {
      const std::vector<Expr> parts = flatten(Op::bit_and, std::exchange(run.pending, boolean(true)));
      for (const Expr& part : parts) {
        if (std::ranges::count(shared, part) == 0) run.pending = plan_.simplify(both(run.pending, part));
      }
    }
    writer_.when(condition, write);
  }

  /// Writes the loops from `position` inwards, for runs that have shared all those outside it.
  void write_loops(Regions& regions, Runs runs, size_t position) {
    while (!runs.empty()) {
      const PlannedStage* owner = loop_owner(&runs[0].stage(), position);
      const auto shares = [&](const StageRun& run) { return loop_owner(&run.stage(), position) == owner; };
      Runs sharing;
      std::ranges::copy_if(runs, std::back_inserter(sharing), shares);
      std::erase_if(runs, shares);
      under_shared_conditions(sharing, [&] {
        if (position == sharing[0].schedule().loops.size()) return write_point(regions, sharing);
        const auto write = [&] { under_shared_conditions(sharing, [&] { write_loop(regions, sharing, position); }); };
        if (position != sharing[0].schedule().first_domain_loop()) return write();
        enter_domain(regions, sharing[0]);
        with_own_element(writer_, residences_, sharing[0], write);
      });
    }
  }

  /// Writes what a point that has a domain or an end of its own needs before its first step.
  void enter_domain(Regions& regions, StageRun& run) {
    const PlannedStage& stage = run.stage();
    if (stage.is_ragged()) {
      check_produced(regions, stage, sources_of(plan_, stage.ragged_bounds()));
      run.enter_ragged_domain(translator_for(regions, run, true).write_ragged_bounds());
    }
    if (stage.stops.empty()) return;
    run.goes_on = make_storage("goes_on", Storage::Kind::scratch, Type::boolean, 0);
    writer_.add(Allocate{run.goes_on}, stage.where);
    writer_.add(Store{run.goes_on, {}, boolean(true)}, stage.where);
  }

  /// `sources` are read by the bounds of the stage's domain, or by a local copy in those.
  static void check_produced(const Regions& regions, const PlannedStage& stage, const std::vector<Function*>& sources) {
    for (const Function* source : sources) {
      const bool is_in_its_loops = std::ranges::count(source->compute.sites, &stage, &Site::stage) != 0;
      if (source->local_to == nullptr && is_in_its_loops && !regions.is_produced(*source)) {
        refuse(*source->compute.directive, "the bounds of the domain of " + stage.name() + " need " + source->name +
                                               " before its first step; compute it outside the loops over the domain");
      }
      if (source == stage.owner || (regions.is_produced(*source) && source->local_to == nullptr)) continue;
      for (const PlannedStage& inner : source->stages) {
        for (const Footprint& read : inner.reads) check_produced(regions, stage, {read.source});
      }
    }
  }

  bool is_on_gpu(const For& loop) const {
    return is_gpu(loop.kind) || writer_.is_inside(LoopKind::gpu_block) || writer_.is_inside(LoopKind::gpu_thread);
  }

  /// Widens a shared loop to take in one run's range, unless that run is idle.
  void include_range(For& loop, Expr begin, Expr end, const Expr& is_active) {
    // A short loop keeps a constant bound only if it ignores whether each run is active.
    const bool is_short =
        plan_.facts.range(begin).magnitude() <= max_unrolled_extent && plan_.facts.range(end).hi <= max_unrolled_extent;
    // A kernel's indices have 32 bits, which leaves no room for the values that stand for "idle".
    if (!is_short && !is_on_gpu(loop)) {
      begin = select(is_active, begin, index(INT32_MAX));
      end = select(is_active, end, index(INT32_MIN));
    }
    loop.begin = plan_.simplify(loop.begin ? min(loop.begin, begin) : begin);
    loop.end = plan_.simplify(loop.end ? max(loop.end, end) : end);
  }

  void write_loop(Regions& regions, Runs& runs, size_t position) {
    const LoopSchedule& schedule = runs[0].schedule();
    const ScheduledLoop& scheduled = schedule.loops[position];
    For loop{.variable = fresh_variable(name_of(schedule.label(position))), .kind = scheduled.kind};
    std::vector<std::pair<Expr, Expr>> ranges;
    for (StageRun& run : runs) {
      check_runs_alike(runs[0], run, position);
      const auto [begin, end] = ranges.emplace_back(run.trim_loop(position, loop.variable));
      include_range(loop, begin, end, run.pending);
      loop.may_partition &= run.schedule().loops[position].may_partition;
    }
    check_loop(loop, scheduled, runs[0].stage(), runs.size() == 1 ? runs[0].cap_of_loop(position) : std::nullopt);
    loop.body = writer_.nested({{}, loop.variable, loop.begin, loop.end, loop.kind}, [&] {
      for (size_t i = 0; i < runs.size(); ++i) {
        const auto& [begin, end] = ranges[i];
        if (begin != loop.begin) runs[i].pending = both(runs[i].pending, le(begin, loop.variable));
        if (end != loop.end) runs[i].pending = both(runs[i].pending, lt(loop.variable, end));
        runs[i].enter_loop(position, loop.variable);
      }
      under_shared_conditions(runs, [&] { write_loop_body(regions, runs, position); });
    });
    if (runs[0].goes_on) loop.only_while = load(runs[0].goes_on, {});
    guard_body(loop);
    choose_lanes(loop);
    writer_.add(std::move(loop), scheduled.marked_by != nullptr ? scheduled.marked_by->where : runs[0].stage().where);
  }

  /// Which of their specializations can meet is known only here.
  static void check_runs_alike(const StageRun& first, const StageRun& other, size_t position) {
    const ScheduledLoop& a = first.schedule().loops[position];
    const ScheduledLoop& b = other.schedule().loops[position];
    if (a.kind == b.kind) return;
    refuse(a.marked_by != nullptr ? *a.marked_by : *b.marked_by,
           first.stage().name() + " and " + other.stage().name() + " share their loop over " +
               first.schedule().label(position)->name +
               ", but a specialization runs it in another way; give both that one");
  }

  void check_loop(For& loop, const ScheduledLoop& scheduled, const PlannedStage& stage, std::optional<int64_t> cap) {
    const std::string name = "the loop of " + stage.name() + " over " + loop.variable->variable->name;
    if (static_cast<size_t>(std::ranges::count_if(writer_.enclosures(), &Enclosure::is_loop)) >= max_loop_nesting) {
      fail(Errc::limit, stage.where,
           name + " is nested more than " + std::to_string(max_loop_nesting) +
               " loops deep; compute some Funcs further out");
    }
    if (loop.kind == LoopKind::parallel && writer_.is_inside(LoopKind::vectorized)) {
      refuse(*scheduled.marked_by, name + " is inside a vector loop, where it cannot be parallel");
    }
    if (loop.kind == LoopKind::parallel && is_on_gpu(loop)) {
      refuse(*scheduled.marked_by, name + " is inside a GPU loop, where it cannot be parallel; use gpu_threads");
    }
    if (is_gpu(loop.kind) && writer_.is_inside(LoopKind::vectorized)) {
      refuse(*scheduled.marked_by, name + " is inside a vector loop, where it cannot run on a GPU");
    }
    if (loop.kind != LoopKind::vectorized && loop.kind != LoopKind::unrolled) return;
    const Linear extent(loop.end - loop.begin);
    auto most = extent.is_constant() ? extent.constant() : plan_.facts.upper_bound(extent);
    if (cap) most = std::min(most.value_or(*cap), *cap);
    if (!most)
      refuse(*scheduled.marked_by, name + " has no constant bound on its extent; give a factor, or bound() the Func");
    loop.max_extent = std::max<int64_t>(*most, 1);
    const int64_t limit = loop.kind == LoopKind::vectorized ? max_vector_width : max_unrolled_extent;
    if (loop.max_extent > limit) {
      fail(Errc::limit, scheduled.marked_by->where,
           std::string(scheduled.marked_by->name) + ": " + name + " has up to " + std::to_string(*most) +
               " iterations, and the limit is " + std::to_string(limit));
    }
  }

  void write_loop_body(const Regions& outer, const Runs& runs, size_t position) {
    Regions regions(outer, runs, position);
    std::vector<Function*> candidates;
    for (const StageRun& run : runs) {
      const LoopSchedule& schedule = run.schedule();
      for (const PrefetchRequest& request : schedule.prefetches) {
        if (find_loop(run.stage(), schedule, request.at, *request.directive) == position)
          write_prefetch(writer_, residences_, regions, run, request);
      }
      if (const auto placed = placed_in_.find(&run.stage()); placed != placed_in_.end()) {
        candidates.insert(candidates.end(), placed->second.begin(), placed->second.end());
      }
    }
    std::ranges::sort(candidates, {}, &Function::order);
    candidates.erase(std::ranges::unique(candidates).begin(), candidates.end());
    write_site(regions, candidates, [&] { write_loops(regions, runs, position + 1); });
  }

  void write_point(const Regions& outer, const Runs& runs) {
    const StageRun& run = runs[0];
    Regions regions(outer, runs, run.schedule().loops.size());
    translator_for(regions, run, false).write_step();
  }

  PointTranslator translator_for(Regions& regions, const StageRun& run, bool is_for_bounds) {
    return {writer_, residences_, regions, run, [=, this, &regions](Function& local, const std::vector<Expr>& point) {
              write_local(regions, local, point, is_for_bounds);
            }};
  }

  /// One that is computed ahead of its reader's steps is still in scope when they compute it again.
  void write_local(Regions& regions, Function& local, const std::vector<Expr>& point, bool is_ahead) {
    Residence& residence = residences_[&local] = settle(writer_, local, regions.at_point(local, point).storage());
    for (StoragePtr& storage : residence.storages) {
      if (is_ahead) storage = make_storage(storage->name, storage->kind, storage->type, storage->rank);
    }
    for (Allocate& allocation : allocations(plan_, local, residence)) writer_.add(std::move(allocation), local.where);
    produce(regions, {&local});
  }

  Plan& plan_;
  Writer writer_;
  Residences residences_;
  std::unordered_map<const PlannedStage*, std::vector<Function*>> placed_in_;  // producers first; null is the root
};

}  // namespace

Module build_loops(const Pipeline& pipeline, const LowerOptions& options) {
  Plan plan;
  make_plan(plan, pipeline, options);
  return build_loops(plan);
}

Module build_loops(Plan& plan) {
  NestBuilder(plan).run();
  // A script could not say this, and no later pass asks.
  rewrite_exprs(plan.module.body, [](const Expr& e) {
    return e->op == Op::select && e->bits == covers_both_sides ? select(e[0], e[1], e[2]) : e;
  });
  expand_written_powers(plan.module.body, plan.float_unit);
  remove_unused(plan.module);
  return std::move(plan.module);
}

}  // namespace weft::ir::loop
