#include "loop/plan/footprints.hpp"

#include "loop/plan/indices.hpp"

#include <set>

namespace weft::ir::loop {
namespace {

/// Whether the keen rules might bound an index more tightly than the plain ones.
bool rewards_keenness(const Expr& index) {
  bool rewards = false;
  for_each_node(index, [&](const Expr& e) {
    const bool is_choice = e->op == Op::select && e->bits != covers_both_sides;
    const bool may_wrap = e->type == Type::i32 && e->operands.size() == 2 && e->op != Op::load && !is_uniform(e);
    rewards = rewards || is_choice || may_wrap || with_remainder_plain(e);
  });
  return rewards;
}

/// The stage's variables that change within a row: in its innermost loop, or from lane to lane.
std::vector<Expr> variables_along_rows(const PlannedStage& stage) {
  std::vector<Expr> variables;
  for (const LoopSchedule* schedule : stage.schedule.branches()) {
    std::vector<bool> changes(schedule->variables.size());
    for (const ScheduledLoop& loop : schedule->loops)
      changes[loop.variable] = &loop == &schedule->loops.back() || loop.kind == LoopKind::vectorized;
    for (auto step = schedule->steps.rbegin(); step != schedule->steps.rend(); ++step) {
      if (step->is_fuse) changes[step->inner] = changes[step->outer] = changes[step->whole];
      if (!step->is_fuse) changes[step->whole] = changes[step->inner] || changes[step->outer];
    }
    for (size_t v = 0; v < changes.size(); ++v) {
      if (changes[v] && schedule->variables[v].source) variables.push_back(schedule->variables[v].source);
    }
  }
  return variables;
}

class FootprintFinder {
 public:
  FootprintFinder(Plan& plan, PlannedStage& stage) : plan_(plan), stage_(stage) {}

  void run() {
    stage_.self = {stage_.owner};
    const Guards in_steps = guards_of_steps();
    add(load(stage_.owner->storages[0], stage_.indices), Guard::always(), false);
    add_loads(stage_.step_expressions(), in_steps, false);
    Guards in_bounds;
    in_bounds.add(stage_.ragged_bounds());
    add_loads(stage_.ragged_bounds(), in_bounds, true);

    for (Footprint& read : stage_.reads) finish(read);
    finish(stage_.self);
    stage_.branches_on.insert(stage_.self.narrowed_by.begin(), stage_.self.narrowed_by.end());
    std::erase_if(stage_.locals, [&](const Function* local) { return !places_.contains(local); });
    find_testable(in_steps);
    branch_around_rows(in_steps);
  }

 private:
  Guards guards_of_steps() const {
    Guards guards;
    guards.add(stage_.predicates);
    Guard goes_on = Guard::always();
    for (const Expr& stop : stage_.stops) {
      guards.add({&stop, 1}, goes_on);
      goes_on = goes_on.and_also({stop, false});
    }
    guards.add(stage_.indices, goes_on);
    guards.add(stage_.values, goes_on);
    return guards;
  }

  void add_loads(std::span<const Expr> roots, const Guards& guards, bool are_in_bounds) {
    for_each_node(roots, [&](const Expr& e) {
      if (e->op != Op::load && e->op != Op::require) return;
      // The values of an extern stage are the corners of boxes that it reads whole.
      const Guard guard = stage_.extern_call ? Guard::always() : *guards.of(e);
      if (e->op == Op::load) add(e, guard, are_in_bounds);
      if (e->op == Op::require || may_fail(plan_.owner(e->storage))) branch_around(guard);
    });
  }

  /// What is not chosen cannot fail.
  void branch_around(const Guard& guard) {
    guard.weakened([&](const Literal& literal) {
      stage_.branches_on.insert(literal.condition);
      return boolean(true);
    });
  }

  /// Data that turns a whole row off skips the work that is inlined there, if that is worth a branch.
  void branch_around_rows(const Guards& guards) {
    const std::vector<Expr> along_rows = variables_along_rows(stage_);
    ExprSet changing(along_rows.begin(), along_rows.end());
    for_each_node(stage_.values, [&](const Expr& e) {
      const auto changes = [&](const Expr& operand) { return changing.contains(operand); };
      const bool is_own = e->op == Op::load && &plan_.owner(e->storage) == stage_.owner;
      if (is_own || std::ranges::any_of(e->operands, changes)) changing.insert(e);
      if (is_guarding(e) && e[0]->reads_memory && !changes(e[0]) && has_costly_side(e, guards))
        stage_.branches_on.insert(e[0]);
    });
  }

  /// What is needed whichever side is chosen does not count.
  bool has_costly_side(const Expr& choice, const Guards& guards) const {
    constexpr size_t costly = 8;
    ExprSet spared;
    for (std::vector<Expr> pending{choice[1], choice[2]}; !pending.empty() && spared.size() < costly;) {
      const Expr e = pending.back();
      pending.pop_back();
      if (is_pure(e) || guards.is_certain(e) || !spared.insert(e).second) continue;
      const bool is_local = e->op == Op::load && plan_.owner(e->storage).local_to == &stage_;
      if (is_local || e->op == Op::call_extern || is_transcendental(e->op)) return true;
      pending.insert(pending.end(), e->operands.begin(), e->operands.end());
    }
    return spared.size() >= costly;
  }

  /// Of a local copy, which has been analyzed by now.
  bool may_fail(const Function& source) const {
    bool found = false;
    if (source.local_to == nullptr || &source == stage_.owner) return false;
    for (const PlannedStage& stage : source.stages) {
      for_each_node(stage.expressions(), [&](const Expr& e) { found |= e->op == Op::require; });
      for (const Function* local : stage.locals) found = found || may_fail(*local);
    }
    return found;
  }

  Footprint& footprint_of(Function& source) {
    if (&source == stage_.owner) return stage_.self;
    const auto [place, is_new] = places_.try_emplace(&source, stage_.reads.size());
    if (is_new) stage_.reads.push_back({&source});
    return stage_.reads[place->second];
  }

  void add(const Expr& access, const Guard& guard, bool is_in_bounds) {
    Function& source = plan_.owner(access->storage);
    Footprint& footprint = footprint_of(source);
    if (source.local_to == &stage_) source.local_point = access->operands;
    footprint.guard.include(is_in_bounds ? Guard::always() : guard);
    const bool is_written = &source == stage_.owner && !is_in_bounds && access->operands == stage_.indices;
    Expr condition = is_written ? boolean(true) : narrowing_condition(access, guard, footprint);
    if (!is_constant(condition, 1)) narrowed_loads_.insert(access);
    for (const Expr& index : access->operands) {
      // A check lets nothing through if there is nothing to read.
      if (const std::optional<Interval> limits = limits_of_checked(index))
        condition = both(condition, le(limits->lo, limits->hi));
    }
    record(footprint.accesses, access, is_in_bounds, boolean(true));
    record(footprint.narrowed, access, is_in_bounds, condition);
  }

  Expr narrowing_condition(const Expr& access, const Guard& guard, Footprint& footprint) {
    if (guard.is_always()) return boolean(true);
    // Behind a boundary condition, only a flag could spare the Input.
    const PartRule rule = keeping(stays_inside(access) ? is_uniform : narrows_regions);
    ExprSet used;
    Expr condition = guard.weakened([&](const Literal& literal) {
      Expr kept = weakened(literal, rule);
      if (!is_constant(kept, 1)) used.insert(literal.condition);
      return kept;
    });
    if (!is_constant(condition, 1)) footprint.narrowed_by.merge(used);
    return condition;
  }

  /// Whether a read lies in its Input at any coordinates, unless that is empty.
  bool stays_inside(const Expr& read) {
    const Function& source = plan_.owner(read->storage);
    if (source.is_func() || read->has_effects || source.rank() == 0) return false;
    ExprMap<Interval> anywhere;
    for (const Expr& variable : variables_of(stage_)) anywhere[variable] = {};
    IntervalFinder bounds(plan_.facts, plan_.contents, std::move(anywhere));
    for (size_t d = 0; d < source.rank(); ++d) {
      if (!is_inside_buffer(plan_, bounds(read[d]), source, d)) return false;
    }
    return true;
  }

  void record(std::vector<Accesses>& groups, const Expr& access, bool is_in_bounds, const Expr& condition) {
    auto group = std::ranges::find_if(groups, [&](const Accesses& each) {
      return each.are_in_bounds == is_in_bounds && each.condition == condition;
    });
    if (group == groups.end())
      group = groups.insert(group, {std::vector<std::vector<Expr>>(access->operands.size()), is_in_bounds, condition});
    const Function& source = plan_.owner(access->storage);
    const bool is_narrowed = &groups != &footprint_of(plan_.owner(access->storage)).accesses;
    for (size_t d = 0; d < access->operands.size(); ++d) {
      if (&source == stage_.owner && std::ranges::count(stage_.clipped, d) != 0) continue;
      if (recorded_.emplace(&source, is_narrowed, group - groups.begin(), d, access[d].get()).second)
        group->indices[d].push_back(access[d]);
    }
  }

  static void finish(Footprint& footprint) {
    const auto may_be_smaller = [](const Accesses& group) {
      return !is_constant(group.condition, 1) || std::ranges::any_of(group.indices, [](const std::vector<Expr>& each) {
        return std::ranges::any_of(each, rewards_keenness);
      });
    };
    if (std::ranges::none_of(footprint.narrowed, may_be_smaller)) footprint.narrowed.clear();
  }

  /// A part of a condition may be evaluated in any step if all that it reads is sure to be there, and stays the same.
  void find_testable(const Guards& guards) {
    const auto is_there = [&](const Expr& read) {
      const Function& source = plan_.owner(read->storage);
      const auto is_inexact = [&](const Expr& index) { return stage_.inexact_indices.contains(index); };
      if (&source == stage_.owner || std::ranges::any_of(read->operands, is_inexact)) return false;
      return source.is_func() ? guards.is_certain(read) : !narrowed_loads_.contains(read);
    };
    const PartRule note = keeping([&](const Expr& part) {
      constexpr uint32_t deepest = 32;
      bool can = part->reads_memory && !part->has_effects && !part->has_approximations && part->depth <= deepest;
      if (can) for_each_node(part, [&](const Expr& e) { can = can && (e->op != Op::load || is_there(e)); });
      if (can) stage_.testable.insert(part);
      return can;
    });
    for_each_node(stage_.step_expressions(), [&](const Expr& e) {
      if (is_guarding(e)) weakened({e[0]}, note);
    });
  }

  Plan& plan_;
  PlannedStage& stage_;
  std::unordered_map<const Function*, size_t> places_;  // in the stage's reads
  std::set<std::tuple<const Function*, bool, ptrdiff_t, size_t, const Node*>> recorded_;
  ExprSet narrowed_loads_;
};

}  // namespace

void find_footprints(Plan& plan, PlannedStage& stage) { FootprintFinder(plan, stage).run(); }

void find_what_may_be_skipped(Plan& plan) {
  const auto is_always_read = [](const Function* function) {
    return function->is_output || std::ranges::any_of(function->readers, [&](const PlannedStage* reader) {
             return reader->footprint_on(*function).guard.is_always() && !reader->owner->may_be_skipped;
           });
  };
  for (auto function = plan.stored.rbegin(); function != plan.stored.rend(); ++function)
    (*function)->may_be_skipped = std::ranges::none_of((*function)->fused_with, is_always_read);
}

}  // namespace weft::ir::loop
