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
std::vector<Expr> fixed_conditions(std::span<const Expr> values, const ExprSet& outer) {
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

}  // namespace

void find_cases(Plan& plan) {
  for (Function* function : plan.stored) {
    for (PlannedStage& stage : function->stages) {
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
