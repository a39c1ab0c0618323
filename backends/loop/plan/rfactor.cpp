// rfactor: an intermediate reduces each slice of the domain, and the update then merges the slices.
#include "loop/plan/reduction.hpp"
#include "loop/plan/steps.hpp"

namespace weft::ir::loop {
namespace {

std::vector<Expr> select_all(const Expr& condition, const std::vector<Expr>& a, const std::vector<Expr>& b) {
  std::vector<Expr> chosen;
  for (size_t k = 0; k < b.size(); ++k) chosen.push_back(select(condition, a[k], b[k]));
  return chosen;
}

class Factorizer {
 public:
  Factorizer(Importer& importer, PlannedStage& update, const Directive& directive)
      : importer_(importer),
        plan_(importer.plan()),
        update_(update),
        function_(*update.owner),
        directive_(directive),
        rfactor_(std::get<RFactor>(directive.action)) {}

  Function& run() {
    check();
    if (selection_) selection_->candidate.push_back(ordinal_of_step(update_));
    apply_reduction_steps();
    for (const RFactor::Kept& kept : rfactor_.kept) {
      kept_.push_back(
          update_.schedule.loops[find_loop(update_, update_.schedule, kept.reduction, directive_)].variable);
    }
    Function& partial = declare_partial();
    define_partial_update(partial);
    define_merge(partial);
    if (!selection_) update_.note_regrouping(directive_);
    return partial;
  }

 private:
  void check() {
    const LoopSchedule& schedule = update_.schedule;
    if (update_.domain.empty()) refuse(directive_, update_.name() + " has no reduction domain");
    if (!update_.stops.empty())
      refuse(directive_,
             update_.name() + " has an `until`, which may end it at any step, so its steps cannot be regrouped");
    if (function_.rank() + rfactor_.kept.size() > WEFT_MAX_RANK) {
      fail(Errc::limit, directive_.where, "rfactor: the intermediate would have too many dimensions");
    }
    for (const RFactor::Kept& kept : rfactor_.kept) {
      const size_t position = find_loop(update_, schedule, kept.reduction, directive_);
      if (!schedule.variables[schedule.loops[position].variable].is_reduction) {
        refuse(directive_, kept.reduction->name + " is not a reduction loop of " + update_.name());
      }
      const bool repeats = std::ranges::count(rfactor_.kept, kept.pure, &RFactor::Kept::pure) > 1 ||
                           std::ranges::count(rfactor_.kept, kept.reduction, &RFactor::Kept::reduction) > 1;
      if (repeats || schedule.position_of(kept.pure) || std::ranges::count(function_.labels, kept.pure) != 0) {
        refuse(directive_, update_.name() + " already uses " + kept.pure->name + "; use a new Var for each RVar");
      }
    }
    accumulations_ = as_accumulation(update_);
    if (!accumulations_) selection_ = as_selection(update_);
    if (!accumulations_ && !selection_ && !is_complex_product(update_)) {
      refuse(directive_, update_.name() + " at " + update_.where.text() +
                             " is not a sum, product, minimum, maximum, bitwise reduction, complex product or "
                             "argmin-like selection, so its steps cannot be regrouped");
    }
  }

  /// Turns the splits and fuses of RVars into a new domain, with a predicate for each tail.
  void apply_reduction_steps() {
    LoopSchedule& schedule = update_.schedule;
    for (const ReductionAxis& axis : update_.domain) {
      const auto variable = std::ranges::find(schedule.variables, axis.variable, &LoopVariable::source);
      order_.push_back(static_cast<size_t>(variable - schedule.variables.begin()));
      axes_[order_.back()] = axis;
    }
    std::erase_if(schedule.steps, [&](const LoopStep& step) {
      if (!schedule.variables[step.whole].is_reduction) return false;
      step.is_fuse ? apply_fuse(step) : apply_split(step);
      return true;
    });
    for (const auto& [variable, axis] : axes_) {
      schedule.variables[variable].source = std::ranges::count(order_, variable) != 0 ? axis.variable : Expr();
    }
  }

  const ReductionAxis& add_axis(size_t variable, const Expr& extent) {
    return axes_[variable] =
               plan_.reduction_axis(update_.schedule.variables[variable].label, index(0), plan_.simplify(extent));
  }

  bool is_used_nonlinearly(const Expr& variable) const {
    bool found = false;
    for_each_node(update_.expressions(), [&](const Expr& e) {
      const bool scales = e->op == Op::mul && (e[0]->op == Op::constant || e[1]->op == Op::constant);
      const bool is_linear = is_sum(e->op) || (e->op == Op::cast && is_integer(e->type)) || scales;
      const bool is_arithmetic = !e->operands.empty() && !e->reads_memory && e->type != Type::boolean && !is_linear;
      found = found || (is_arithmetic && contains(e, variable));
    });
    return found;
  }

  void apply_split(const LoopStep& step) {
    const ReductionAxis whole = axes_.at(step.whole);
    const Expr outer = add_axis(step.outer, (whole.extent + step.factor - 1) / step.factor).variable;
    const Expr offset = outer * step.factor + add_axis(step.inner, step.factor).variable;
    const bool has_tail = !plan_.simplify.proves(eq(whole.extent % step.factor, index(0)));
    // A predicate narrows the region of a sum, but not of a quotient: there the limit must show in the index.
    const bool shows_limit = has_tail && is_used_nonlinearly(whole.variable);
    replace({{whole.variable, whole.min + (shows_limit ? min(offset, whole.extent - 1) : offset)}});
    if (has_tail) update_.predicates.insert(update_.predicates.begin(), lt(offset, whole.extent));
    const auto place = std::ranges::find(order_, step.whole);
    *place = step.outer;
    order_.insert(place, step.inner);
  }

  void apply_fuse(const LoopStep& step) {
    const auto inner_place = std::ranges::find(order_, step.inner);
    if (!axes_.contains(step.inner) || !axes_.contains(step.outer)) {
      refuse(directive_, update_.name() + " has a loop that fuses a Var with an RVar");
    }
    if (selection_ && (inner_place + 1 == order_.end() || inner_place[1] != step.outer)) {
      refuse(*step.directive, "it changes the order of " + update_.name() + ", which decides ties");
    }
    const ReductionAxis inner = axes_.at(step.inner);
    const ReductionAxis outer = axes_.at(step.outer);
    const Expr whole = add_axis(step.whole, max(inner.extent, index(0)) * max(outer.extent, index(0))).variable;
    replace({{inner.variable, inner.min + whole % inner.extent}, {outer.variable, outer.min + whole / inner.extent}});
    *inner_place = step.whole;
    std::erase(order_, step.outer);
  }

  void replace(const ExprMap<Expr>& replacements) {
    const auto change = [&](const Expr& e) { return substitute(e, replacements); };
    update_.rewrite(change);
    if (accumulations_) {
      for (Accumulation& element : *accumulations_) element.term = change(element.term);
    } else if (selection_) {
      for (Expr& element : selection_->candidate) element = change(element);
    }
  }

  /// What a slice holds before its first step. A selection also holds an ordinal, which is -1 until it has chosen.
  std::vector<Expr> start_values() const {
    std::vector<Expr> values;
    for (size_t k = 0; k < function_.storages.size(); ++k) {
      Op op = accumulations_ ? (*accumulations_)[k].op : !selection_ && k == 0 ? Op::mul : Op::add;
      if (selection_ && k == selection_->key) op = selection_->prefers_less ? Op::min : Op::max;
      values.push_back(identity_of(op, function_.storages[k]->type));
    }
    if (selection_) values.push_back(integer(Type::i64, -1));
    return values;
  }

  std::vector<Type> partial_types() const {
    std::vector<Type> types;
    for (const Expr& value : start_values()) types.push_back(value->type);
    return types;
  }

  Function& declare_partial() {
    std::vector<VariablePtr> labels = function_.labels;
    for (const RFactor::Kept& kept : rfactor_.kept) labels.push_back(kept.pure);
    Function& partial = importer_.declare(*rfactor_.intermediate, partial_types(), labels.size());
    partial.part_of = &function_;
    partial.why_scheduled_so = rfactor_.intermediate->why_scheduled_so;
    partial.float_mode = function_.float_mode;
    partial.named_readers = {&function_};
    define_pure(plan_, partial, labels, [&](const std::vector<Expr>&) { return start_values(); });
    return partial;
  }

  void define_partial_update(Function& partial) {
    PlannedStage& stage = plan_.add_stage(partial, update_.where);
    stage.indices = update_.indices;
    stage.pure = update_.pure;
    stage.predicates = update_.predicates;
    stage.schedule = update_.schedule;
    for (size_t i = 0; i < kept_.size(); ++i) {
      // The loop's variable becomes a pure one, which may range beyond the axis: it needs a range of its own.
      const Expr variable = plan_.coordinate(rfactor_.kept[i].pure->name);
      renamed_[axes_.at(kept_[i]).variable] = variable;
      stage.indices.push_back(variable);
      stage.pure.push_back(variable);
      stage.schedule.variables[kept_[i]] = {rfactor_.kept[i].pure, variable, false};
      if (const ReductionAxis& axis = axes_.at(kept_[i]); axis.is_ragged)
        stage.predicates.insert(stage.predicates.begin(),
                                both(le(axis.min, variable), lt(variable, axis.min + axis.extent)));
    }
    for (const size_t variable : order_) {
      if (std::ranges::count(kept_, variable) == 0) stage.domain.push_back(axes_.at(variable));
    }
    const std::vector<Expr> held = elements_at(partial, stage.indices);
    if (selection_) {
      const size_t key = selection_->key;
      stage.values =
          select_all(selection_->replaces(selection_->candidate[key], held[key]), selection_->candidate, held);
    } else if (accumulations_) {
      for (size_t k = 0; k < held.size(); ++k) stage.values.push_back((*accumulations_)[k].applied_to(held[k]));
    } else {
      Rewriter to_partial([&](const Expr& e) {
        const auto element = std::ranges::find(function_.storages, e->storage);
        return e->op != Op::load || element == function_.storages.end() ? e
                                                                        : held[element - function_.storages.begin()];
      });
      for (const Expr& value : update_.values) stage.values.push_back(to_partial(value));
    }
    stage.rewrite([&](const Expr& e) { return substitute(e, renamed_); });
  }

  /// The update keeps its pure loops and the kept reduction loops, and gains a loop for each dimension it scattered to.
  void keep_merge_loops() {
    LoopSchedule& schedule = update_.schedule;
    update_.domain.clear();
    for (const size_t variable : order_) {
      if (std::ranges::count(kept_, variable) != 0) {
        update_.domain.push_back(axes_.at(variable));
      } else {
        schedule.variables[variable].source = {};
      }
    }
    std::erase_if(schedule.loops, [&](ScheduledLoop& loop) {
      if (!schedule.variables[loop.variable].is_reduction) return false;
      loop.kind = LoopKind::serial;
      return std::ranges::count(kept_, loop.variable) == 0;
    });
    schedule.prefetches.clear();
    for (size_t d = 0; d < function_.rank(); ++d) {
      if (update_.pure[d]) continue;
      VariablePtr label = function_.labels[d];
      if (schedule.position_of(label)) label = std::make_shared<const ir::Variable>(*label);
      update_.pure[d] = plan_.coordinate(label->name);
      schedule.variables.push_back({label, update_.pure[d], false});
      schedule.loops.insert(schedule.loops.begin(), {schedule.variables.size() - 1});
    }
    update_.indices = update_.pure;
    update_.predicates.clear();
  }

  std::vector<Expr> slices_of(const Function& partial, std::vector<Expr> at) const {
    for (const size_t variable : kept_) at.push_back(axes_.at(variable).variable);
    return elements_at(partial, at);
  }

  void define_merge(const Function& partial) {
    keep_merge_loops();
    const std::vector<Expr> held = elements_at(function_, update_.indices);
    if (accumulations_) {
      const std::vector<Expr> slices = slices_of(partial, update_.indices);
      for (size_t k = 0; k < held.size(); ++k)
        update_.values[k] = Accumulation{(*accumulations_)[k].op, slices[k]}.applied_to(held[k]);
      return;
    }
    if (!selection_) {
      const std::vector<Expr> slice = slices_of(partial, update_.indices);
      update_.values = {held[0] * slice[0] - held[1] * slice[1], held[0] * slice[1] + held[1] * slice[0]};
      return;
    }
    // The Func has no room for an ordinal, so the best slice is found aside and merged in the first iteration.
    const std::vector<Expr> best = elements_at(define_best_slice(partial), update_.indices);
    const Expr has_chosen = le(integer(Type::i64, 0), best.back());
    update_.values =
        select_all(both(has_chosen, selection_->replaces(best[selection_->key], held[selection_->key])), best, held);
    for (const ReductionAxis& axis : update_.domain) update_.predicates.push_back(le(axis.variable, axis.min));
  }

  Function& define_best_slice(const Function& partial) {
    Function& best =
        plan_.add_function(function_.name + "_best", partial_types(), function_.rank(), Storage::Kind::scratch);
    best.where = directive_.where;
    best.part_of = &function_;
    define_pure(plan_, best, function_.labels, [&](const std::vector<Expr>&) { return start_values(); });
    PlannedStage& stage = plan_.add_stage(best, update_.where);
    stage.indices = stage.pure = update_.pure;  // which the bounds of a ragged axis use
    stage.domain = update_.domain;
    stage.schedule = default_loops(stage, best.labels);
    const std::vector<Expr> held = elements_at(best, stage.indices);
    const std::vector<Expr> slice = slices_of(partial, stage.indices);
    const size_t key = selection_->key;
    const Expr wins_tie = selection_->first_wins ? lt(slice.back(), held.back()) : lt(held.back(), slice.back());
    const Expr is_better = select(eq(slice[key], held[key]), wins_tie, selection_->replaces(slice[key], held[key]));
    const Expr none = integer(Type::i64, -1);
    stage.values = select_all(both(ne(slice.back(), none), either(eq(held.back(), none), is_better)), slice, held);
    return best;
  }

  Importer& importer_;
  Plan& plan_;
  PlannedStage& update_;
  Function& function_;
  const Directive& directive_;
  const RFactor& rfactor_;
  std::optional<std::vector<Accumulation>> accumulations_;
  std::optional<Selection> selection_;
  std::map<size_t, ReductionAxis> axes_;  // by loop variable
  std::vector<size_t> order_;             // the loop variables of the new domain, innermost first
  std::vector<size_t> kept_;
  ExprMap<Expr> renamed_;
};

/// When the branch's own loops run, given that those of `schedule` or of a branch in it do. Null if it is not there.
Expr when_taken(const LoopSchedule& schedule, int branch) {
  Expr is_left = boolean(true);
  for (const LoopSchedule& special : schedule.specializations) {
    if (const Expr inside = when_taken(special, branch)) return both(both(is_left, special.condition), inside);
    is_left = both(is_left, negate(special.condition));
  }
  return schedule.branch == branch ? is_left : Expr();
}

/// Where the branch would have been taken, any other may now be.
void remove_branch(LoopSchedule& schedule, int branch) {
  if (schedule.branch == branch) {
    LoopSchedule last = std::move(schedule.specializations.back());
    schedule.specializations.pop_back();
    last.specializations.insert(last.specializations.begin(), schedule.specializations.begin(),
                                schedule.specializations.end());
    last.condition = schedule.condition;
    schedule = std::move(last);
    return;
  }
  std::erase_if(schedule.specializations, [&](const LoopSchedule& special) {
    return special.branch == branch && special.specializations.empty();
  });
  for (LoopSchedule& special : schedule.specializations) {
    if (when_taken(special, branch)) remove_branch(special, branch);
  }
}

/// rfactor changes what an update computes, which all its branches share. So the one branch becomes a stage of its own.
PlannedStage& with_only_branch(PlannedStage& stage, int branch) {
  if (stage.schedule.specializations.empty()) return stage;
  PlannedStage alone = stage;
  const std::vector<LoopSchedule*> branches = stage.schedule.branches();
  alone.schedule = **std::ranges::find(branches, branch, &LoopSchedule::branch);
  alone.schedule.specializations.clear();
  alone.compute_with = nullptr;
  const Expr is_taken = when_taken(stage.schedule, branch);
  alone.runs_if = both(stage.runs_if, is_taken);
  stage.runs_if = both(stage.runs_if, negate(is_taken));
  remove_branch(stage.schedule, branch);
  std::deque<PlannedStage>& stages = stage.owner->stages;
  const auto place = stages.insert(stages.begin() + stage.number + 1, std::move(alone));
  for (auto later = place; later != stages.end(); ++later) ++later->number;
  return *place;
}

}  // namespace

Function& apply_rfactor(Importer& importer, PlannedStage& stage, const Directive& directive) {
  return Factorizer(importer, with_only_branch(stage, directive.branch), directive).run();
}

}  // namespace weft::ir::loop
