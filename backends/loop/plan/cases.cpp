#include "loop/plan/cases.hpp"

namespace weft::ir::loop {
namespace {

constexpr size_t max_cases = 8;
constexpr size_t max_conditions_tried = 8;
constexpr uint32_t max_condition_depth = 24;
// Costs are in simple operations.
constexpr int64_t least_saving = 8;
constexpr int64_t cost_of_func = 1000;  // to skip a whole Func is always worth a branch
constexpr int64_t max_growth = 3;       // of a stage's code

/// The largest conditions that are the same at every point, but for remainders of `outer` variables. Innermost first.
std::vector<Expr> fixed_conditions(std::span<const Expr> values, const ExprSet& outer = {}) {
  ExprSet moving;
  ExprSet listed;
  std::vector<Expr> conditions;
  for_each_node(values, [&](const Expr& e) {
    const bool is_coordinate = e->op == Op::variable && e->type == Type::index;
    const auto moves = [&](const Expr& operand) { return moving.contains(operand); };
    if (e->op == Op::mod && outer.contains(Linear(e[0]).without_constant().to_expr()) && constant_divisor(e)) return;
    if (!is_coordinate && is_pure(e) && !e->has_approximations && std::ranges::none_of(e->operands, moves)) return;
    moving.insert(e);
    for (const Expr& operand : e->operands) {
      const bool is_fixed = operand->type == Type::boolean && operand->op != Op::constant && !moves(operand);
      if (is_fixed && operand->depth <= max_condition_depth && listed.insert(operand).second) {
        conditions.push_back(operand);
      }
    }
  });
  return conditions;
}

/// The variables that stay put for a whole inner loop.
ExprSet outer_variables(const PlannedStage& stage) {
  ExprSet outer;
  for (const Expr& variable : stage.pure) {
    if (variable && stage.owner->local_to == nullptr) outer.insert(variable);
  }
  for (const LoopSchedule* branch : stage.schedule.branches()) {
    std::vector<bool> is_inner(branch->variables.size());
    for (const ScheduledLoop& loop : branch->loops) {
      is_inner[loop.variable] =
          &loop == &branch->loops.back() || (loop.kind != LoopKind::serial && loop.kind != LoopKind::parallel);
    }
    for (auto step = branch->steps.rbegin(); step != branch->steps.rend(); ++step) {
      if (step->is_fuse) is_inner[step->inner] = is_inner[step->outer] = is_inner[step->whole];
      if (!step->is_fuse) is_inner[step->whole] = is_inner[step->inner] || is_inner[step->outer];
    }
    for (size_t v = 0; v < is_inner.size(); ++v) {
      if (is_inner[v] && branch->variables[v].source) outer.erase(branch->variables[v].source);
    }
  }
  return outer;
}

bool is_skippable(const Function& source, const PlannedStage& reader) {
  return source.is_func() && &source != reader.owner;
}

/// When each node of some values is needed, if every `select` on Params around a stored Func is an `if`.
class Reach {
 public:
  Reach(Plan& plan, const PlannedStage& stage, std::span<const Expr> values) : plan_(plan) {
    const std::vector<Expr> listed = fixed_conditions(values);
    const ExprSet fixed(listed.begin(), listed.end());
    std::vector<Expr> nodes;
    ExprSet reads_func;
    for_each_node(values, [&](const Expr& e) {
      nodes.push_back(e);
      const bool is_read = e->op == Op::load && is_skippable(plan.owner(e->storage), stage);
      if (is_read || std::ranges::any_of(e->operands, [&](const Expr& each) { return reads_func.contains(each); }))
        reads_func.insert(e);
    });
    for (const Expr& value : values) when_[value] = boolean(true);
    for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
      if (reads_func.contains(*next)) pass_down(*next, (*next)->op == Op::select && fixed.contains((*next)[0]));
    }
    std::ranges::reverse(choices_);
  }

  const std::vector<Choice>& choices() const { return choices_; }
  Expr of(const Function& source) const {
    const auto found = sources_.find(&source);
    return found == sources_.end() ? boolean(false) : found->second;
  }

 private:
  void pass_down(const Expr& e, bool is_choice) {
    const Expr when = when_.at(e);
    if (is_choice) choices_.push_back({e, when});
    if (e->op == Op::load) widen(sources_[&plan_.owner(e->storage)], when);
    // A local copy's point is worked out ahead of the choices.
    const bool is_local = e->op == Op::load && plan_.owner(e->storage).local_to != nullptr;
    for (size_t i = 0; i < e->operands.size(); ++i) {
      const Expr side = !is_choice || i == 0 ? when : both(when, i == 1 ? e[0] : negate(e[0]));
      widen(when_[e[i]], is_local ? boolean(true) : side);
    }
  }

  void widen(Expr& known, const Expr& more) {
    if (known == more) return;
    const bool is_either_way = known && plan_.simplify(negate(known)) == plan_.simplify(more);
    known = is_either_way ? boolean(true) : plan_.simplify(known ? either(known, more) : more);
    if (known->depth > 2 * max_condition_depth) known = boolean(true);
  }

  Plan& plan_;
  ExprMap<Expr> when_;
  std::unordered_map<const Function*, Expr> sources_;
  std::vector<Choice> choices_;
};

class CaseFinder {
 public:
  CaseFinder(Plan& plan, PlannedStage& stage) : plan_(plan), stage_(stage), outer_(outer_variables(stage)) {}

  void run() {
    if (conditions_in(stage_.values).empty()) return;
    std::vector<Branch> branches{{boolean(true), {}, stage_.values}};
    int64_t room = (max_growth - 1) * size_of(stage_.values);
    for (size_t i = 0; i < branches.size() && branches.size() < max_cases;) {
      auto sides = best_split(branches[i], room);
      if (!sides) {
        ++i;
        continue;
      }
      room -= growth_of(branches[i], *sides);
      branches[i] = std::move(sides->first);
      branches.insert(branches.begin() + static_cast<ptrdiff_t>(i) + 1, std::move(sides->second));
    }
    if (std::ranges::any_of(branches, [&](const Branch& branch) { return could_skip_more(branch); })) {
      stage_.choices = Reach(plan_, stage_, stage_.values).choices();
      return;
    }
    if (branches.size() == 1) return;
    for (Branch& branch : branches) {
      stage_.cases.push_back({branch.condition, std::move(branch.decided), sources_of(plan_, branch.values)});
    }
  }

 private:
  struct Branch {
    Expr condition;
    ExprMap<Expr> decided;
    std::vector<Expr> values;
  };
  using Sides = std::pair<Branch, Branch>;

  /// Those to try, outermost first.
  std::vector<Expr> conditions_in(std::span<const Expr> values) const {
    std::vector<Expr> conditions = fixed_conditions(values, outer_);
    std::ranges::reverse(conditions);
    conditions.resize(std::min(conditions.size(), max_conditions_tried));
    return conditions;
  }

  bool could_skip_more(const Branch& branch) const {
    const Reach reach(plan_, stage_, branch.values);
    return std::ranges::any_of(sources_of(plan_, branch.values), [&](const Function* source) {
      return is_skippable(*source, stage_) && !is_constant(reach.of(*source), 1);
    });
  }

  static int64_t cost_of(const Expr& e) {
    if (e->op == Op::load) return 2;
    if (e->operands.empty() || e->type == Type::index) return 0;
    return is_transcendental(e->op) ? 20 : e->op == Op::div || e->op == Op::sqrt ? 4 : 1;
  }

  static int64_t size_of(std::span<const Expr> values) {
    int64_t size = least_saving;
    for_each_node(values, [&](const Expr& e) { size += cost_of(e); });
    return size;
  }

  int64_t work_of(const Branch& branch) const {
    const auto can_skip = [&](const Function* source) { return is_skippable(*source, stage_); };
    return size_of(branch.values) + cost_of_func * std::ranges::count_if(sources_of(plan_, branch.values), can_skip);
  }

  static int64_t growth_of(const Branch& whole, const Sides& sides) {
    return size_of(sides.first.values) + size_of(sides.second.values) - size_of(whole.values);
  }

  Branch assuming(Branch branch, const Expr& condition, bool holds) {
    branch.condition = both(branch.condition, holds ? condition : negate(condition));
    branch.decided[condition] = boolean(holds);
    Rewriter decide = deciding(branch.decided);
    std::ranges::transform(stage_.values, branch.values.begin(), std::ref(decide));
    return branch;
  }

  std::optional<Sides> best_split(const Branch& branch, int64_t room) {
    std::optional<Sides> best;
    const int64_t work = work_of(branch);
    int64_t most_saved = std::max(least_saving, size_of(branch.values) / 8) - 1;
    for (const Expr& condition : conditions_in(branch.values)) {
      Sides sides{assuming(branch, condition, true), assuming(branch, condition, false)};
      const int64_t saved = work - std::min(work_of(sides.first), work_of(sides.second));
      if (saved <= most_saved || growth_of(branch, sides) > room) continue;
      most_saved = saved;
      best = std::move(sides);
    }
    return best;
  }

  Plan& plan_;
  PlannedStage& stage_;
  ExprSet outer_;
};

/// When a stage reads a Function, given that it runs.
Expr when_read(Plan& plan, const PlannedStage& stage, const Function& source) {
  const auto reads = [&](const Case& each) { return std::ranges::count(each.sources, &source) != 0; };
  if (stage.choices.empty() && std::ranges::all_of(stage.cases, reads)) return boolean(true);
  if (!loads_from(source, stage.predicates).empty() || !loads_from(source, stage.indices).empty()) return boolean(true);
  if (!stage.choices.empty()) return Reach(plan, stage, stage.values).of(source);
  Expr when = boolean(false);
  for (const Case& each : stage.cases) {
    if (!reads(each)) continue;
    Expr on_arguments = boolean(true);
    for (const Expr& part : flatten(Op::bit_and, each.condition)) {
      const auto is_in_it = [&](const Expr& variable) { return variable && contains(part, variable); };
      if (std::ranges::none_of(stage.pure, is_in_it)) on_arguments = both(on_arguments, part);
    }
    when = plan.simplify(either(when, on_arguments));
  }
  return when;
}

void find_when_wanted(Plan& plan, Function& function) {
  if (function.is_output || function.fused_with.size() > 1) return;
  Expr wanted = boolean(false);
  for (const PlannedStage* reader : function.readers) {
    const Expr here = both(reader->owner->is_wanted, when_read(plan, *reader, function));
    wanted = plan.simplify(either(wanted, here));
  }
  if (wanted->depth <= 2 * max_condition_depth) function.is_wanted = wanted;
}

}  // namespace

void find_cases(Plan& plan) {
  for (auto next = plan.stored.rbegin(); next != plan.stored.rend(); ++next) {
    find_when_wanted(plan, **next);
    for (PlannedStage& stage : (*next)->stages) {
      if (!stage.extern_call) CaseFinder(plan, stage).run();
    }
  }
}

Rewriter deciding(const ExprMap<Expr>& decided) {
  return Rewriter([&decided](const Expr& e) {
    if (const auto found = decided.find(e); found != decided.end()) return found->second;
    if (e->op == Op::select && e[0]->op == Op::constant) return e[e[0]->bits != 0 ? 1 : 2];
    if (e->type != Type::boolean) return e;
    if (e->op == Op::bit_not && e[0]->op == Op::constant) return boolean(e[0]->bits == 0);
    if (e->op != Op::bit_and && e->op != Op::bit_or) return e;
    for (const size_t side : {0U, 1U}) {
      if (e[side]->op == Op::constant) return (e[side]->bits != 0) == (e->op == Op::bit_and) ? e[1 - side] : e[side];
    }
    return e;
  });
}

}  // namespace weft::ir::loop
