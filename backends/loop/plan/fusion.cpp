#include "loop/plan/fusion.hpp"

#include "loop/plan/steps.hpp"

namespace weft::ir::loop {
namespace {

const Directive& some_fusion(const std::vector<Function*>& group) {
  for (const Function* function : group) {
    for (const PlannedStage& stage : function->stages) {
      if (stage.compute_with != nullptr) return *stage.compute_with;
    }
  }
  fail(Errc::internal, group[0]->where, group[0]->name + " depends on itself");
}

PlannedStage& find_parent(const Plan& plan, const PlannedStage& child, const Level& level) {
  const Directive& directive = *child.compute_with;
  const auto is_named = [&](const Function* function) {
    return function->id == level.func.id && !function->finds_winner;
  };
  const auto parent = std::ranges::find_if(plan.stored, is_named);
  if (level.kind != Level::Kind::loop || parent == plan.stored.end() || (*parent)->local_to != nullptr) {
    refuse(directive, level.func.name + " is inlined or is not in this pipeline, so it has no loop to share");
  }
  if (*parent == child.owner) refuse(directive, "the stages of " + child.owner->name + " cannot share a loop");
  std::deque<PlannedStage>& stages = (*parent)->stages;
  if (level.stage > stages.back().written_as) refuse(directive, level.func.name + " has no such update");
  if (level.stage >= 0) return *std::ranges::find(stages, level.stage, &PlannedStage::written_as);
  const auto has_loop = [&](const PlannedStage& stage) { return stage.schedule.position_of(level.loop).has_value(); };
  const auto last = std::find_if(stages.rbegin(), stages.rend(), has_loop);
  return last == stages.rend() ? stages.front() : *last;
}

bool same_level(const Level& a, const Level& b) {
  if (a.kind != Level::Kind::loop || b.kind != Level::Kind::loop)
    return (a.kind == Level::Kind::loop) == (b.kind == Level::Kind::loop);
  return a.func.id == b.func.id && a.loop == b.loop && (a.stage == b.stage || a.stage < 0 || b.stage < 0);
}

/// Its loops down to `position` must be the same in every branch, and the same for all its points.
void check_can_share(const PlannedStage& stage, size_t position, const Directive& directive) {
  const LoopSchedule& general = stage.schedule;
  for (const LoopSchedule* branch : general.branches()) {
    for (size_t p = 0; p <= position; ++p) {
      if (p < branch->loops.size() && branch->label(p) == general.label(p)) continue;
      refuse(directive, "a specialization of " + stage.name() + " moves or splits its loop over " +
                            general.label(p)->name + ", which is to be shared");
    }
    if ((stage.is_ragged() || !stage.stops.empty()) && branch->first_domain_loop() <= position)
      refuse(directive, "each point of " + stage.name() + " has steps of its own, so it cannot share a loop over them");
  }
}

void fuse(const Plan& plan, PlannedStage& child) {
  const Directive& directive = *child.compute_with;
  const Level& level = std::get<ComputeWith>(directive.action).level;
  PlannedStage& parent = find_parent(plan, child, level);
  const std::string both = child.name() + " and " + parent.name();
  if (!same_level(child.owner->compute.level, parent.owner->compute.level))
    refuse(directive, both + " must be computed at the same level");
  const size_t position = find_loop(parent, parent.schedule, level.loop, directive);
  if (find_loop(child, child.schedule, level.loop, directive) != position) {
    refuse(directive, both + " must have the same number of loops outside " + level.loop->name);
  }
  for (size_t p = 0; p <= position; ++p) {
    if (child.schedule.loops[p].kind != parent.schedule.loops[p].kind) {
      refuse(directive, both + " run their loops over " + child.schedule.label(p)->name + " in different ways");
    }
  }
  check_can_share(parent, position, directive);
  check_can_share(child, position, directive);
  for (const PlannedStage* ancestor = &parent; ancestor != nullptr; ancestor = ancestor->fused_parent) {
    if (ancestor == &child) refuse(directive, both + " are each computed with the other");
  }
  child.fused_parent = &parent;
  child.shared_loops = position + 1;
  if (std::ranges::count(parent.owner->fused_with, child.owner) != 0) return;
  std::vector<Function*> group = parent.owner->fused_with;
  group.insert(group.end(), child.owner->fused_with.begin(), child.owner->fused_with.end());
  for (Function* member : group) member->fused_with = group;
}

/// Orders whole groups, producers first.
class GroupSorter {
 public:
  std::vector<Function*> order;

  void visit(Function& function) {
    const std::vector<Function*>& group = function.fused_with;
    if (done_.contains(group[0])) return;
    if (const auto cycle = std::ranges::find(path_, group[0]); cycle != path_.end()) {
      const auto is_fused = [](const Function* f) { return f->fused_with.size() > 1; };
      const auto culprit = std::find_if(cycle, path_.end(), is_fused);
      refuse(some_fusion((culprit == path_.end() ? *cycle : *culprit)->fused_with),
             "Funcs that share loops must not depend on each other, but " + function.name + " is read in between");
    }
    path_.push_back(group[0]);
    for (const Function* member : group) visit_sources(*member);
    path_.pop_back();
    done_.insert(group[0]);
    order.insert(order.end(), group.begin(), group.end());
  }

 private:
  void visit_sources(const Function& function) {
    for (const PlannedStage& stage : function.stages) {
      for (const Footprint& read : stage.reads) {
        if (read.source->is_func()) visit(*read.source);
      }
    }
  }

  std::vector<const Function*> path_;
  std::unordered_set<const Function*> done_;
};

}  // namespace

const PlannedStage* loop_owner(const PlannedStage* stage, size_t position) {
  while (stage->fused_parent != nullptr && position < stage->shared_loops) stage = stage->fused_parent;
  return stage;
}

std::vector<std::vector<PlannedStage*>> nests_of(const std::vector<Function*>& group) {
  std::vector<PlannedStage*> waiting;
  for (Function* function : group) {
    for (PlannedStage& stage : function->stages) waiting.push_back(&stage);
  }
  const auto must_wait = [&](const PlannedStage* stage) {
    return stage->number > 0 &&
           std::ranges::count(waiting, &stage->owner->stages[static_cast<size_t>(stage->number) - 1]) != 0;
  };
  std::vector<std::vector<PlannedStage*>> nests;
  while (!waiting.empty()) {
    std::vector<PlannedStage*> nest;
    for (const PlannedStage* leader : waiting) {
      nest.clear();
      std::ranges::copy_if(waiting, std::back_inserter(nest),
                           [&](const PlannedStage* s) { return loop_owner(s, 0) == leader; });
      if (!nest.empty() && std::ranges::none_of(nest, must_wait)) break;
      nest.clear();
    }
    if (nest.empty()) refuse(some_fusion(group), "no order of the shared loops lets each Func's stages run in turn");
    std::erase_if(waiting, [&](PlannedStage* stage) { return std::ranges::count(nest, stage) != 0; });
    nests.push_back(std::move(nest));
  }
  return nests;
}

void fuse_stages(Plan& plan) {
  for (Function* function : plan.stored) function->fused_with = {function};
  for (Function* function : plan.stored) {
    for (PlannedStage& stage : function->stages) {
      if (stage.compute_with != nullptr) fuse(plan, stage);
    }
  }
  GroupSorter sorter;
  for (Function* function : plan.stored) sorter.visit(*function);
  plan.stored = std::move(sorter.order);
  for (size_t i = 0; i < plan.stored.size(); ++i) plan.stored[i]->order = i;
}

}  // namespace weft::ir::loop
