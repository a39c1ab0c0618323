// Decides which loops of an update may be reordered or run at once.
//
// Pure loops always may: an update reads and writes its Func only at its own pure coordinates. Two iterations of the
// reduction conflict if one writes an element that the other reads or writes.
#include "loop/ir/print_expr.hpp"
#include "loop/plan/indices.hpp"
#include "loop/plan/reduction.hpp"
#include "loop/plan/steps.hpp"

#include <bit>
#include <numeric>

namespace weft::ir::loop {
namespace {

/// One flag per axis of the reduction domain.
using Axes = std::vector<bool>;

bool includes(const Axes& all, const Axes& some) {
  return std::ranges::equal(all, some, [](bool has, bool wanted) { return has || !wanted; });
}

/// A short period with which an expression repeats along a variable, because it uses only remainders of sums of it.
std::optional<int64_t> period_of(const Expr& e, const Expr& variable) {
  constexpr int64_t longest = 16;
  int64_t period = 1;
  ExprSet rising;  // sums of a multiple of the variable and something that repeats, if need be wrapped to 32 bits
  bool repeats = true;
  for_each_node(e, [&](const Expr& node) {
    const auto rises = [&](const Expr& operand) { return rising.contains(operand); };
    if (node != variable && std::ranges::none_of(node->operands, rises)) return;
    const int64_t constant = node->operands.size() == 2 ? constant_of(node[1]).value_or(0) : 0;
    const int64_t modulus = std::abs(constant) > longest ? 0
                            : node->op == Op::mod        ? constant
                            : node->op == Op::bit_and    ? constant + 1
                                                         : 0;
    const bool is_exact = node->op == Op::mod && node->type == Type::index;
    if (modulus > 0 && (is_exact || std::has_single_bit(static_cast<uint64_t>(modulus)))) {
      period = std::min(std::lcm(period, modulus), longest + 1);
      return;
    }
    const bool is_integer_cast = node->op == Op::cast && node->type == Type::i32 && node[0]->type == Type::index;
    repeats &= node == variable || is_sum(node->op) || is_integer_cast || (node->op == Op::mul && constant != 0);
    rising.insert(node);
  });
  return repeats && !rising.contains(e) && period <= longest ? std::optional(period) : std::nullopt;
}

class ConflictFinder {
 public:
  ConflictFinder(Plan& plan, const PlannedStage& update) : plan_(plan), update_(update) {
    accesses_ = loads_from(*update.owner, update.expressions());
    accesses_.push_back(load(update.owner->storages[0], update.indices));
    for (Expr& access : accesses_) {
      std::vector<Expr> indices = access->operands;
      std::ranges::transform(indices, indices.begin(), without_check);
      access = with_operands(access, std::move(indices));
    }
    written_ = accesses_.back()->operands;
  }

  /// An access that may meet the write of another iteration, which agrees on `fixed` but not on all of `differing`.
  std::optional<Expr> find(const Axes& differing, const Axes& fixed) {
    if (!update_.stops.empty() && !includes(fixed, differing)) return accesses_.back();
    // Its predicate leaves one step for each element.
    if (update_.owner->finds_winner && &update_ == &update_.owner->stages.back()) return std::nullopt;
    for (const Expr& access : accesses_) {
      if (!includes(axes_that_agree(access, fixed), differing) && !never_meets_write(access, fixed)) return access;
    }
    return std::nullopt;
  }

  std::string describe(const Expr& access) const {
    if (!update_.stops.empty()) return "its `until` may end it at any step, before those that follow";
    const std::string write = print(accesses_.back());
    if (access->operands == written_) return "two iterations may both write " + write;
    return "one iteration writes " + write + " where another may read " + print(access);
  }

 private:
  /// The axes on which two iterations must agree if the access of one is the write of the other.
  Axes axes_that_agree(const Expr& access, Axes agreed) {
    for (size_t a = 0; a < agreed.size(); ++a) agreed[a] = agreed[a] || takes_one_step(update_.domain[a]);
    for (size_t round = 0; round < agreed.size(); ++round) {
      for (size_t d = 0; d < written_.size(); ++d) {
        if (access[d] == written_[d]) learn_from_equal_index(Linear(access[d]), agreed);
      }
    }
    return agreed;
  }

  /// As where the slices of an argmin are merged.
  bool takes_one_step(const ReductionAxis& axis) const {
    return plan_.facts.proves_le(axis.extent, index(1)) ||
           std::ranges::count(update_.constraints, Linear(axis.variable - axis.min)) != 0;
  }

  /// An index determines its axes if each coefficient outweighs all that the smaller ones can add up to.
  void learn_from_equal_index(const Linear& form, Axes& agreed) {
    std::vector<std::pair<int64_t, size_t>> digits;
    for (const auto& [atom, coefficient] : form.terms()) {
      if (atom->has_effects || !loads_from(*update_.owner, std::span(&atom, 1)).empty()) return;
      for (size_t a = 0; a < agreed.size(); ++a) {
        if (agreed[a] || !contains(atom, update_.domain[a].variable)) continue;
        if (atom != update_.domain[a].variable) return;
        digits.emplace_back(std::abs(coefficient), a);
      }
    }
    std::ranges::sort(digits);
    Number reach = 0;
    for (const auto& [coefficient, axis] : digits) {
      if (coefficient <= reach) return;
      reach += coefficient * (plan_.facts.range(update_.domain[axis].extent).hi - 1);
    }
    for (const auto& digit : digits) agreed[digit.second] = true;
  }

  bool never_meets_write(const Expr& access, const Axes& fixed) {
    ExprMap<Interval> free;
    ExprMap<Expr> other_iteration;
    for (size_t a = 0; a < fixed.size(); ++a) {
      const ReductionAxis& axis = update_.domain[a];
      if (fixed[a]) continue;
      free[axis.variable] = {axis.min, axis.min + axis.extent - 1};
      other_iteration[axis.variable] = fresh_variable("other");
    }
    IntervalFinder bounds(plan_.facts, plan_.contents, free, update_.constraints);
    const auto is_below = [&](const Interval& a, const Interval& b) {
      return a.hi && b.lo && !a.inexact && !b.inexact && plan_.simplify.proves(lt(a.hi, b.lo));
    };
    for (size_t d = 0; d < written_.size(); ++d) {
      const Expr& written = written_[d];
      if (is_below(bounds(written), bounds(access[d])) || is_below(bounds(access[d]), bounds(written))) return true;
      if (written->reads_memory || access[d]->reads_memory || written->has_effects) continue;
      const Expr gap = Linear(written - substitute(access[d], other_iteration)).to_expr();
      if (plan_.facts.alignment(gap).remainder != 0 || is_never_zero_in_its_period(gap)) return true;
    }
    return false;
  }

  /// As for the two halves of a double buffer, (t + 1) % 2 - t % 2.
  bool is_never_zero_in_its_period(const Expr& gap) {
    return std::ranges::any_of(update_.domain, [&](const ReductionAxis& axis) {
      const int64_t period = period_of(gap, axis.variable).value_or(1);
      for (int64_t phase = 0; phase < period && period > 1; ++phase) {
        if (!plan_.simplify.proves(ne(substitute(gap, {{axis.variable, index(phase)}}), index(0)))) return false;
      }
      return period > 1;
    });
  }

  Plan& plan_;
  const PlannedStage& update_;
  std::vector<Expr> accesses_;  // the write comes last
  std::vector<Expr> written_;   // its indices
};

class UpdateChecker {
 public:
  UpdateChecker(Plan& plan, PlannedStage& update, LoopSchedule& schedule)
      : update_(update), schedule_(schedule), conflicts_(plan, update), none_(update.domain.size()) {
    sources_.assign(schedule.variables.size(), none_);
    for (size_t a = 0; a < none_.size(); ++a) sources_[variable_of(a)][a] = true;
    for (const LoopStep& step : schedule.steps) {
      if (step.is_fuse) {
        for (size_t a = 0; a < none_.size(); ++a)
          sources_[step.whole][a] = sources_[step.inner][a] || sources_[step.outer][a];
      } else {
        sources_[step.inner] = sources_[step.outer] = sources_[step.whole];
      }
    }
  }

  void run() {
    check_order();
    for (size_t position = 0; position < schedule_.loops.size(); ++position) check_kind(position);
  }

 private:
  size_t variable_of(size_t axis) const {
    const auto found = std::ranges::find(schedule_.variables, update_.domain[axis].variable, &LoopVariable::source);
    return static_cast<size_t>(found - schedule_.variables.begin());
  }

  /// The loops whose iterations may conflict must keep their written order, unless the update commutes.
  void check_order() {
    std::vector<size_t> ordered;  // innermost first
    std::optional<Expr> conflict;
    for (size_t a = 0; a < none_.size(); ++a) {
      if (const auto found = conflicts_.find(sources_[variable_of(a)], none_)) {
        ordered.push_back(variable_of(a));
        conflict = found;
      }
    }
    const Directive* const reorders = conflict ? changes_order_of(std::move(ordered)) : nullptr;
    if (reorders == nullptr) return;
    if (!commutes()) refuse_order(*reorders, *conflict);
    const bool is_asked_for = schedule_.reordered_by != nullptr || schedule_.atomic != nullptr ||
                              update_.owner->float_mode == FloatMode::fast || update_.owner->part_of != nullptr;
    if (update_.has_floats() && !is_asked_for) {
      refuse(*reorders, "it changes the order in which " + update_.name() + " at " + update_.where.text() +
                            " combines floats; if you mean that, reorder its RVars first");
    }
    update_.note_regrouping(*reorders);
  }

  /// The directive that changes the order of these loops, if one does.
  const Directive* changes_order_of(std::vector<size_t> ordered) const {
    for (const LoopStep& step : schedule_.steps) {
      if (!follow(step, ordered)) return step.directive;
    }
    std::vector<size_t> scheduled;
    for (auto loop = schedule_.loops.rbegin(); loop != schedule_.loops.rend(); ++loop) {
      if (std::ranges::count(ordered, loop->variable) != 0) scheduled.push_back(loop->variable);
    }
    if (scheduled == ordered) return nullptr;
    // Only a reorder moves a loop past another, or a fuse, which puts the outer loop where the inner one was.
    const auto fuse = std::ranges::find(schedule_.steps, true, &LoopStep::is_fuse);
    return schedule_.reordered_by != nullptr ? schedule_.reordered_by : fuse->directive;
  }

  /// Applies a step to a list of loops, and tells whether it keeps their order.
  static bool follow(const LoopStep& step, std::vector<size_t>& ordered) {
    if (!step.is_fuse) {
      if (const auto place = std::ranges::find(ordered, step.whole); place != ordered.end()) {
        *place = step.outer;
        ordered.insert(place, step.inner);
      }
      return true;
    }
    const auto inner = std::ranges::find(ordered, step.inner);
    const auto outer = std::ranges::find(ordered, step.outer);
    const bool has_both = inner != ordered.end() && outer != ordered.end();
    if (has_both && inner + 1 != outer) return false;
    if (inner != ordered.end() || outer != ordered.end()) *std::min(inner, outer) = step.whole;
    if (has_both) ordered.erase(outer);
    return true;
  }

  bool commutes() const {
    const bool may_round_differently = update_.owner->float_mode != FloatMode::strict || schedule_.atomic != nullptr;
    return as_accumulation(update_) && (!update_.has_floats() || may_round_differently);
  }

  [[noreturn]] void refuse_order(const Directive& directive, const Expr& conflict) const {
    const std::string hint =
        as_accumulation(update_) ? ", and FloatMode::strict keeps the order of a float reduction" : "";
    refuse(directive, "it changes the order in which " + update_.name() + " at " + update_.where.text() +
                          " visits its domain, but " + conflicts_.describe(conflict) + hint);
  }

  /// As the outer loop of a split by an axis's whole extent does. That is how a serial stage gets a kernel.
  bool runs_once(size_t variable) const {
    const auto split = std::ranges::find_if(
        schedule_.steps, [&](const LoopStep& step) { return !step.is_fuse && step.outer == variable; });
    if (split == schedule_.steps.end()) return false;
    const auto axis =
        std::ranges::find(update_.domain, schedule_.variables[split->whole].source, &ReductionAxis::variable);
    return axis != update_.domain.end() && constant_of(axis->extent) &&
           constant_of(axis->extent) <= constant_of(split->factor);
  }

  /// Iterations of a parallel or vector loop, which agree on all the loops outside it, must not conflict.
  void check_kind(size_t position) {
    const ScheduledLoop& loop = schedule_.loops[position];
    if (loop.kind == LoopKind::serial || loop.kind == LoopKind::unrolled || runs_once(loop.variable)) return;
    Axes fixed(none_.size(), true);
    for (size_t inner = position; inner < schedule_.loops.size(); ++inner) {
      for (size_t a = 0; a < fixed.size(); ++a) fixed[a] = fixed[a] && !sources_[schedule_.loops[inner].variable][a];
    }
    const auto conflict = conflicts_.find(sources_[loop.variable], fixed);
    if (!conflict) return;
    const bool accumulates = as_accumulation(update_).has_value();
    if (schedule_.atomic != nullptr && accumulates) {
      (loop.kind == LoopKind::vectorized ? schedule_.lanes_collide : schedule_.threads_collide) = true;
      update_.note_regrouping(*schedule_.atomic);
      return;
    }
    std::string advice = "; keep this loop serial";
    if (accumulates || as_selection(update_)) advice = "; use rfactor() or atomic()";
    if (is_complex_product(update_)) advice = "; use rfactor()";
    refuse(*loop.marked_by, "the iterations of " + update_.name() + " at " + update_.where.text() + " over " +
                                schedule_.label(position)->name +
                                " cannot run at once: " + conflicts_.describe(*conflict) + advice);
  }

  PlannedStage& update_;
  LoopSchedule& schedule_;
  ConflictFinder conflicts_;
  Axes none_;
  std::vector<Axes> sources_;  // per loop variable: the axes it is made from
};

}  // namespace

bool can_run_at_once(Plan& plan, const PlannedStage& update, size_t axis, bool others_agree) {
  Axes differing(update.domain.size());
  Axes fixed(update.domain.size(), others_agree);
  differing[axis] = true;
  fixed[axis] = false;
  return !ConflictFinder(plan, update).find(differing, fixed);
}

void check_loops(Plan& plan, PlannedStage& stage, const LowerOptions& options) {
  for (LoopSchedule* schedule : stage.schedule.branches()) {
    for (const ScheduledLoop& loop : schedule->loops) {
      if (is_gpu(loop.kind) && !options.device) {
        refuse(*loop.marked_by, stage.name() + " has GPU loops, but this backend has no GPU");
      }
    }
    if (!stage.domain.empty()) UpdateChecker(plan, stage, *schedule).run();
  }
  if (stage.owner->memory == Memory::gpu_shared && !options.device) {
    refuse(*stage.owner->store_in, stage.owner->name + " is in GPU memory, but this backend has no GPU");
  }
}

}  // namespace weft::ir::loop
