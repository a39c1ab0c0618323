// The directives that reshape the loops of one stage.
#include "loop/plan/steps.hpp"

namespace weft::ir::loop {
namespace {

class LoopEditor {
 public:
  LoopEditor(Importer& importer, PlannedStage& stage, LoopSchedule& schedule, const Directive& directive)
      : importer_(importer), stage_(stage), schedule_(schedule), directive_(directive) {}

  void operator()(const Split& split) {
    const size_t position = find(split.old);
    if (split.outer == split.inner) refuse(directive_, "the outer and the inner loop need different Vars");
    const ScheduledLoop old = schedule_.loops[position];
    const bool is_reduction = schedule_.variables[old.variable].is_reduction;
    const Expr factor = positive_factor(split.factor);
    const Tail tail = choose_tail(split.tail, old.variable);
    schedule_.loops.erase(schedule_.loops.begin() + static_cast<ptrdiff_t>(position));
    ScheduledLoop outer = old;
    ScheduledLoop inner = old;
    outer.variable = add_variable(split.outer, is_reduction);
    inner.variable = add_variable(split.inner, is_reduction);
    schedule_.loops.insert(schedule_.loops.begin() + static_cast<ptrdiff_t>(position), {outer, inner});
    schedule_.steps.push_back({false, old.variable, outer.variable, inner.variable, factor, tail, &directive_});
  }

  void operator()(const Fuse& fuse) {
    if (fuse.inner == fuse.outer) refuse(directive_, "it needs two different loops of " + stage_.name());
    const size_t outer = schedule_.loops[find(fuse.outer)].variable;
    const bool outer_may_partition = schedule_.loops[find(fuse.outer)].may_partition;
    ScheduledLoop fused = schedule_.loops[find(fuse.inner)];
    const size_t inner = fused.variable;
    std::erase_if(schedule_.loops, [&](const ScheduledLoop& loop) { return loop.variable == outer; });
    const auto place = schedule_.loops.erase(schedule_.loops.begin() + static_cast<ptrdiff_t>(find(fuse.inner)));
    fused.variable =
        add_variable(fuse.fused, schedule_.variables[inner].is_reduction || schedule_.variables[outer].is_reduction);
    fused.may_partition &= outer_may_partition;
    schedule_.steps.push_back({true, fused.variable, outer, inner, {}, Tail::guard, &directive_});
    schedule_.loops.insert(place, fused);
  }

  void operator()(const Reorder& reorder) {
    std::vector<size_t> positions;
    std::vector<ScheduledLoop> moved;
    for (const VariablePtr& label : reorder.innermost_first) {
      if (std::ranges::count(positions, find(label)) != 0) refuse(directive_, "it names " + label->name + " twice");
      positions.push_back(find(label));
      moved.push_back(schedule_.loops[positions.back()]);
    }
    std::ranges::sort(positions, std::greater{});
    for (size_t i = 0; i < positions.size(); ++i) schedule_.loops[positions[i]] = moved[i];
    schedule_.reordered_by = &directive_;
  }

  void operator()(const MarkLoop& mark) {
    ScheduledLoop& loop = schedule_.loops[find(mark.loop)];
    loop.kind = mark.kind;
    loop.marked_by = &directive_;
  }

  void operator()(const NeverPartition& never) {
    for (const VariablePtr& label : never.loops) schedule_.loops[find(label)].may_partition = false;
    for (ScheduledLoop& loop : schedule_.loops) loop.may_partition &= !never.loops.empty();
  }

  void operator()(const Atomic& /*unused*/) { schedule_.atomic = &directive_; }

  void operator()(const Specialize& specialize) {
    refuse_after_failure();
    LoopSchedule special = schedule_;
    special.specializations.clear();
    special.condition = importer_.uniform(specialize.condition, "the condition of specialize", directive_.where);
    special.branch = specialize.branch;
    schedule_.specializations.push_back(std::move(special));
  }

  void operator()(const SpecializeFail& /*unused*/) {
    refuse_after_failure();
    schedule_.fails = &directive_;
  }

  void operator()(const ir::Prefetch& prefetch) {
    find(prefetch.at);
    find(prefetch.from);
    const Expr offset = importer_.uniform(prefetch.offset, "the offset of prefetch", directive_.where);
    schedule_.prefetches.push_back({prefetch.image.id, prefetch.at, prefetch.from, offset, &directive_});
  }

  void operator()(const ComputeWith& /*unused*/) { stage_.compute_with = &directive_; }

  template <class Other>
  void operator()(const Other& /*unused*/) {
    fail(Errc::internal, directive_.where, std::string(directive_.name) + " is not a directive on loops");
  }

 private:
  size_t find(const VariablePtr& label) const { return find_loop(stage_, schedule_, label, directive_); }

  void refuse_after_failure() const {
    if (schedule_.fails == nullptr) return;
    refuse(directive_, stage_.name() + " already has a specialize_fail, which must come after its specializations");
  }

  size_t add_variable(const VariablePtr& label, bool is_reduction) {
    if (schedule_.position_of(label)) {
      refuse(directive_, stage_.name() + " already has a loop over " + label->name + "; use a new Var");
    }
    schedule_.variables.push_back({label, {}, is_reduction});
    return schedule_.variables.size() - 1;
  }

  Expr positive_factor(const NodePtr& node) {
    Plan& plan = importer_.plan();
    Expr factor = importer_.uniform(node, "a split factor", directive_.where);
    const Expr is_positive = plan.simplify(le(index(1), factor));
    const std::string complaint = "the factor for " + stage_.name() + " must be at least 1";
    if (is_constant(is_positive, 0)) refuse(directive_, complaint);
    if (is_constant(is_positive, 1)) return factor;
    // A specialization may guard a factor that is invalid otherwise, so there it is made harmless instead.
    if (schedule_.branch != 0) return max(factor, index(1));
    const std::string text =
        place_of(directive_.where) + directive_.name + ": " + escape_braces(complaint) + ", but is {}";
    const Message message{Errc::bad_schedule, text};
    plan.entry.push_back({.value = is_positive, .message = message, .details = {factor}});
    plan.facts.assume(is_positive);
    return factor;
  }

  Tail choose_tail(Tail asked, size_t variable) const {
    const bool is_update = stage_.number > 0;
    if (asked == Tail::automatic) return is_update ? Tail::guard : Tail::shift_inwards;
    if (asked == Tail::shift_inwards && is_update) {
      refuse(directive_, "Tail::shift_inwards would apply " + stage_.name() + " twice at some points; use Tail::guard");
    }
    if (asked == Tail::round_up && schedule_.variables[variable].is_reduction) {
      refuse(directive_, "Tail::round_up would add points to the domain of " + stage_.name() + "; use Tail::guard");
    }
    return asked;
  }

  Importer& importer_;
  PlannedStage& stage_;
  LoopSchedule& schedule_;
  const Directive& directive_;
};

}  // namespace

size_t find_loop(const PlannedStage& stage, const LoopSchedule& schedule, const VariablePtr& label,
                 const Directive& directive) {
  if (const auto position = schedule.position_of(label)) return *position;
  std::string loops;
  bool has_namesake = false;
  for (size_t position = schedule.loops.size(); position-- > 0;) {
    has_namesake |= schedule.label(position)->name == label->name;
    loops += (loops.empty() ? "" : ", ") + schedule.label(position)->name;
  }
  refuse(directive, stage.name() + " has no loop over " + label->name + ". " +
                        (loops.empty() ? "It has no loops." : "Its loops, innermost first, are " + loops + ".") +
                        (has_namesake ? " Its own " + label->name + " is another Var with the same label." : ""));
}

void apply_to_loops(Importer& importer, PlannedStage& stage, LoopSchedule& schedule, const Directive& directive) {
  if (stage.extern_call) refuse(directive, stage.name() + " is an extern stage, whose loops are its own");
  std::visit(LoopEditor(importer, stage, schedule, directive), directive.action);
}

}  // namespace weft::ir::loop
