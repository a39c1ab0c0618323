#include "loop/plan/indices.hpp"

#include "loop/plan/exact.hpp"
#include "loop/plan/footprints.hpp"

namespace weft::ir::loop {
namespace {

/// `index`, or an out_of_bounds failure if it is outside `bounds`.
Expr checked_index(const Expr& index, const Interval& bounds, const Function& source, size_t dimension,
                   const std::string& reader, Location where) {
  const std::string text = place_of(where) + escape_braces(reader) + " indexes " + escape_braces(source.name) +
                           " with {} in dimension " + std::to_string(dimension) + ", outside [{}, {}]; clamp the index";
  return make({.op = Op::require,
               .operands = {both(le(bounds.lo, index), le(index, bounds.hi)), index, index, bounds.lo, bounds.hi},
               .message = std::make_shared<const Message>(Message{Errc::out_of_bounds, text})});
}

/// The clamp changes no index that passes the check. It tells regions what the check ensures.
Expr confined(const Expr& index, const Interval& limits, const Function& source, size_t d, const PlannedStage& stage) {
  return min(max(checked_index(index, limits, source, d, stage.name(), stage.where), limits.lo), limits.hi);
}

/// The `require` of an index that `confined` made, or null.
Expr check_in(const Expr& index) {
  if (index->op != Op::min || index[0]->op != Op::max || index[0][0]->op != Op::require) return {};
  return index[0][0]->message->code == Errc::out_of_bounds ? index[0][0] : Expr();
}

/// The output whose Buffer must hold what a Function's updates scatter to: itself, or the one it does the work of.
const Function* output_behind(const Function& function, size_t dimension) {
  const Function* whole = &function;
  while (!whole->is_output && whole->part_of != nullptr) whole = whole->part_of;
  return whole->is_output && dimension < whole->rank() ? whole : nullptr;
}

/// The Input or constant that a Function is a plain copy of, as a wrapper is, or null.
const Function* input_copied_by(const Plan& plan, const Function& function) {
  if (!function.is_func()) return &function;
  const PlannedStage& stage = function.stages[0];
  if (function.stages.size() > 1 || stage.extern_call || stage.values.size() != 1) return nullptr;
  const Expr& value = stage.values[0];
  return value->op == Op::load && value->operands == stage.pure ? input_copied_by(plan, plan.owner(value->storage))
                                                                : nullptr;
}

/// Those in which each step reads only where it writes, so that no element depends on what is written to another.
std::vector<bool> clippable_dimensions(const PlannedStage& stage) {
  const Function& function = *stage.owner;
  const auto reads_itself = [&](std::span<const Expr> some) { return !loads_from(function, some).empty(); };
  const bool steers_itself = reads_itself(stage.indices) || reads_itself(stage.ragged_bounds()) ||
                             reads_itself(stage.stops) || (!stage.stops.empty() && reads_itself(stage.predicates));
  std::vector<bool> can(function.rank(), stage.number > 0 && !steers_itself);
  for (const Expr& read : stage.number > 0 ? loads_from(function, stage.step_expressions()) : std::vector<Expr>()) {
    for (size_t d = 0; d < can.size(); ++d) can[d] = can[d] && read[d] == stage.indices[d];
  }
  return can;
}

/// One way to bound a stage's variables, and the exact arithmetic that follows from it.
struct Outlook {
  Outlook(Plan& plan, const PlannedStage& stage, ExprMap<Interval> variables)
      : bounds(plan.facts, plan.contents, std::move(variables)), arithmetic(plan, bounds, variables_of(stage)) {}

  IntervalFinder bounds;
  ExactArithmetic arithmetic;
};

/// Prepares the indices in some of a stage's expressions.
class IndexPreparer {
 public:
  IndexPreparer(Plan& plan, PlannedStage& stage, std::span<const Expr> roots)
      : plan_(plan), stage_(stage), whole_(plan, stage, sample_intervals(stage)), are_certain_(stage.stops.empty()) {
    const ExprMap<Interval> taken = intervals_of_steps_taken(stage);
    const auto is_lost = [&](const auto& each) {
      return !each.second.is_bounded() && whole_.bounds(each.first).is_bounded();
    };
    if (std::ranges::any_of(taken, is_lost)) taken_.emplace(plan, stage, taken);
    for_each_node(roots, [&](const Expr& e) { are_certain_ &= !is_guarding(e); });
  }

  void prepare_bounds() {
    Rewriter reads = read_preparer();
    Rewriter values = value_preparer();
    for (ReductionAxis& axis : stage_.domain) {
      if (!axis.is_ragged) continue;
      for (Expr* bound : {&axis.min, &axis.extent}) *bound = plan_.simplify(values(reads(*bound)));
    }
    finish(stage_.ragged_bounds());
  }

  void prepare_steps() {
    extract_constraints();
    const auto rewrite = [&](const std::function<Expr(const Expr&)>& change) {
      for (auto* list : {&stage_.predicates, &stage_.indices, &stage_.values, &stage_.stops})
        std::ranges::transform(*list, list->begin(), change);
    };
    Rewriter reads = read_preparer();
    rewrite(std::ref(reads));
    stage_.indices = prepared(stage_.indices, *stage_.owner);
    Rewriter values = value_preparer();
    rewrite([&](const Expr& e) { return plan_.simplify(values(e)); });
    std::vector<Expr> roots = stage_.step_expressions();
    roots.push_back(load(stage_.owner->storages[0], stage_.indices));
    finish(roots);
  }

 private:
  Outlook& taken() { return taken_ ? *taken_ : whole_; }

  Rewriter read_preparer() {
    return Rewriter([this](const Expr& e) {
      return e->op == Op::load ? load(e->storage, prepared(e->operands, plan_.owner(e->storage))) : e;
    });
  }
  Rewriter value_preparer() {
    return Rewriter([this](const Expr& e) { return whole_.arithmetic.of_value_node(e); });
  }

  void extract_constraints() {
    std::vector<Expr> others;
    for (const Expr& predicate : stage_.predicates) {
      for (const Expr& part : flatten(Op::bit_and, predicate)) {
        const Expr exact = is_pure(part) ? taken().arithmetic.of_predicate(part) : Expr();
        if (exact && exact->op == Op::eq && exact[0]->type == Type::index) {
          stage_.constraints.push_back(Linear(exact[0] - exact[1]));
          stage_.constraints.push_back(Linear(exact[1] - exact[0]));
        } else if (const auto form = exact ? as_constraint(exact) : std::nullopt) {
          stage_.constraints.push_back(*form);
        } else {
          others.push_back(part);
        }
      }
    }
    stage_.predicates = std::move(others);
  }

  std::vector<Expr> prepared(std::vector<Expr> indices, Function& source) {
    for (size_t d = 0; d < indices.size(); ++d) {
      const bool is_own = &source == stage_.owner;
      if (is_own && indices[d] == stage_.pure[d]) continue;
      if (const Function* output = is_own ? output_behind(source, d) : nullptr) {
        indices[d] = into_buffer(indices[d], *output, d, indices[d]->reads_memory);
      } else if (!source.is_func() || source.is_output) {
        indices[d] = into_buffer(indices[d], source, d, false);
      } else if (source.local_to == &stage_ && source.is_pure_in(d)) {
        indices[d] = into_local(indices[d], source, d);
      } else {
        indices[d] = into_storage(indices[d], source, d);
      }
    }
    return indices;
  }

  /// A Buffer has the size that the caller gave it, so what the entry check cannot judge is checked as it runs.
  Expr into_buffer(const Expr& written, const Function& source, size_t d, bool is_scatter) {
    Expr index = taken().arithmetic.of_index(written, are_certain_ && !is_scatter);
    if (!is_scatter && taken().bounds(index).is_bounded()) return index;
    if (stage_.extern_call) refuse_unbounded(source, d);
    return confined(taken_ || stage_.is_ragged() ? taken().arithmetic.of_checked_index(index) : index,
                    source.dimensions[d].bound_min ? declared_bounds(source, d) : source.given_bounds(d), source, d,
                    stage_);
  }

  /// A local copy is computed at one point, which may lie anywhere.
  Expr into_local(const Expr& written, Function& local, size_t d) {
    Expr index = taken().arithmetic.of_index(written, are_certain_);
    if (taken().bounds(index).is_bounded()) return index;
    Expr exact = taken().arithmetic.of_checked_index(index);
    if (!whole_.bounds(exact).is_bounded()) {
      local.dimensions[d].is_open = true;
      return index;
    }
    local.dimensions[d].is_lazy = true;
    if (plan_.facts.range(exact).within(range_of(Type::i32))) return exact;
    return confined(exact, {loop::index(INT32_MIN), loop::index(INT32_MAX)}, local, d, stage_);
  }

  Expr into_storage(const Expr& written, const Function& source, size_t d) {
    const bool is_own = &source == stage_.owner;
    // A Func that is needed over less than its steps could reach would otherwise be stored over all of that.
    const bool prefers_clipping = is_own && taken_ && is_clippable_[d];
    Outlook& outlook = prefers_clipping ? taken() : whole_;
    Expr index = outlook.arithmetic.of_index(written, are_certain_);
    if (outlook.bounds(index).is_bounded()) return index;
    if (stage_.extern_call) refuse_unbounded(source, d);
    if (source.dimensions[d].bound_min) return confined(index, declared_bounds(source, d), source, d, stage_);
    if (is_own && is_clippable_[d]) {
      if (std::ranges::count(stage_.clipped, d) == 0) stage_.clipped.push_back(d);
      return index;
    }
    if (const Function* input = input_copied_by(plan_, source)) return into_buffer(written, *input, d, false);
    IntervalFinder keen(plan_.facts, plan_.contents, sample_intervals(stage_), {}, IntervalFinder::Rules::keen);
    if (!keen(index).is_bounded()) refuse_unbounded(source, d);
    return index;
  }

  static Interval declared_bounds(const Function& function, size_t d) {
    const StorageDimension& dimension = function.dimensions[d];
    return {dimension.bound_min, dimension.bound_min + dimension.bound_extent - 1};
  }

  [[noreturn]] void refuse_unbounded(const Function& source, size_t d) const {
    fail(Errc::bad_schedule, stage_.where,
         stage_.name() + " indexes " + source.name + " in dimension " + std::to_string(d) +
             " with a value that has no known bounds, so there is no telling how much of " + source.name +
             " is needed; clamp the index, or give " + source.name + " a bound()");
  }

  void finish(std::span<const Expr> roots) {
    std::ranges::copy(whole_.arithmetic.obligations(), std::back_inserter(stage_.obligations));
    if (taken_) std::ranges::copy(taken_->arithmetic.obligations(), std::back_inserter(stage_.obligations));
    std::optional<IntervalFinder> keen;
    for_each_node(roots, [&](const Expr& e) {
      if (e->op != Op::load) return;
      for (const Expr& index : e->operands) {
        if (!whole_.bounds(index).is_bounded() && !keen)
          keen.emplace(plan_.facts, plan_.contents, sample_intervals(stage_), std::vector<Linear>(),
                       IntervalFinder::Rules::keen);
        const Interval values = whole_.bounds(index).is_bounded() ? whole_.bounds(index) : (*keen)(index);
        if (index->has_approximations || values.inexact) stage_.inexact_indices.insert(index);
      }
    });
  }

  Plan& plan_;
  PlannedStage& stage_;
  Outlook whole_;                 // over all the steps that could be taken
  std::optional<Outlook> taken_;  // over those that are, where that may be far fewer
  bool are_certain_;
  std::vector<bool> is_clippable_ = clippable_dimensions(stage_);
};

/// The values that an element can take through `value`, leaving out the value it already holds.
void collect_new_values(const Expr& value, const StoragePtr& storage, int depth, std::vector<Expr>& values) {
  if (value->op == Op::load && value->storage == storage) return;
  const bool picks_an_operand = value->op == Op::select || is_extreme(value->op);
  if (!picks_an_operand || depth == 0 || !value->reads_mutable) {
    values.push_back(value);
    return;
  }
  for (size_t i = value->op == Op::select ? 1 : 0; i < value->operands.size(); ++i) {
    collect_new_values(value[i], storage, depth - 1, values);
  }
}

/// The storages whose elements feed an index, directly or through other Funcs. Only those are worth bounding.
std::unordered_set<const Storage*> storages_in_indices(const Plan& plan) {
  std::unordered_set<const Storage*> found;
  const auto add_loads = [&](std::span<const Expr> expressions) {
    for_each_node(expressions, [&](const Expr& e) {
      if (e->op == Op::load) found.insert(e->storage.get());
    });
  };
  for (auto function = plan.stored.rbegin(); function != plan.stored.rend(); ++function) {
    std::vector<Expr> feeding;
    for (const PlannedStage& stage : (*function)->stages) {
      feeding.insert(feeding.end(), stage.indices.begin(), stage.indices.end());
      std::ranges::copy(stage.ragged_bounds(), std::back_inserter(feeding));
      for_each_node(stage.expressions(), [&](const Expr& e) {
        if (e->op == Op::load) feeding.insert(feeding.end(), e->operands.begin(), e->operands.end());
      });
      const auto is_found = [&](const StoragePtr& storage) { return found.contains(storage.get()); };
      if (std::ranges::any_of((*function)->storages, is_found)) add_loads(stage.values);
    }
    add_loads(feeding);
  }
  return found;
}

/// Analysis goes from a reader to its local copies, because it finds which of their dimensions are open.
void analyze_function(Plan& plan, Function& function) {
  for (PlannedStage& stage : function.stages) {
    if (stage.is_ragged()) {
      stage.obligations = prepare_ragged_axes(plan, stage);
      IndexPreparer(plan, stage, stage.ragged_bounds()).prepare_bounds();
    }
    IndexPreparer(plan, stage, stage.step_expressions()).prepare_steps();
    const std::vector<Function*> sources = stage.locals.empty() ? stage.locals : sources_of(plan, stage.expressions());
    for (Function* local : stage.locals) {
      if (std::ranges::count(sources, local) != 0) analyze_function(plan, *local);
    }
    find_footprints(plan, stage);
  }
}

/// Simplification can remove the last read of a Func, as in select(true, a, b).
void drop_unread(Plan& plan) {
  for (Function& function : plan.functions) function.readers.clear();
  for (auto function = plan.stored.rbegin(); function != plan.stored.rend(); ++function) {
    if ((*function)->readers.empty() && !(*function)->is_output) continue;
    for (PlannedStage& stage : (*function)->stages) {
      for (const Footprint& read : stage.reads) read.source->readers.push_back(&stage);
    }
  }
  const auto is_unread = [](const Function* f) { return f->readers.empty() && !f->is_output; };
  std::erase_if(plan.stored, is_unread);
  std::erase_if(plan.given, is_unread);
}

}  // namespace

std::vector<Expr> variables_of(const PlannedStage& stage) {
  std::vector<Expr> variables;
  std::ranges::copy_if(stage.pure, std::back_inserter(variables), [](const Expr& v) { return bool(v); });
  for (const ReductionAxis& axis : stage.domain) variables.push_back(axis.variable);
  return variables;
}

ExprMap<Interval> sample_intervals(const PlannedStage& stage) {
  ExprMap<Interval> intervals;
  for (const Expr& variable : variables_of(stage)) intervals[variable] = {variable, variable + 1};
  for (size_t d = 0; d < stage.pure.size(); ++d) {
    if (stage.owner->dimensions[d].is_open) intervals[stage.pure[d]] = {};
  }
  for (const ReductionAxis& axis : stage.domain) {
    if (axis.has_no_bounds) intervals[axis.variable] = {};
  }
  return intervals;
}

ExprMap<Interval> intervals_of_steps_taken(const PlannedStage& stage) {
  ExprMap<Interval> intervals = sample_intervals(stage);
  bool is_lazy = false;
  for (size_t d = 0; d < stage.pure.size(); ++d) {
    if (stage.owner->dimensions[d].is_lazy) intervals[stage.pure[d]] = {};
    is_lazy |= stage.owner->dimensions[d].is_lazy;
  }
  for (const ReductionAxis& axis : stage.domain) {
    if (is_open_ended(stage, axis) || (axis.is_ragged && is_lazy)) intervals[axis.variable] = {};
  }
  return intervals;
}

bool is_open_ended(const PlannedStage& stage, const ReductionAxis& axis) {
  return !stage.stops.empty() || axis.has_no_bounds || axis.min->reads_memory || axis.extent->reads_memory;
}

std::vector<Obligation> prepare_ragged_axes(Plan& plan, PlannedStage& stage) {
  Outlook lazily(plan, stage, intervals_of_steps_taken(stage));
  IntervalFinder bounds(plan.facts, plan.contents, sample_intervals(stage));
  for (ReductionAxis& axis : stage.domain) {
    if (!axis.is_ragged) continue;
    for (Expr* bound : {&axis.min, &axis.extent}) *bound = lazily.arithmetic.of_bound(*bound);
    const Interval values = hull(bounds(axis.min), bounds(axis.min + axis.extent));
    axis.has_no_bounds = !values.is_bounded() || values.inexact;
  }
  return lazily.arithmetic.obligations();
}

std::optional<Interval> limits_of_checked(const Expr& index) {
  const Expr check = check_in(index);
  return check ? std::optional(Interval{check[3], check[4]}) : std::nullopt;
}

Expr without_check(const Expr& index) {
  const Expr check = check_in(index);
  return check ? check[1] : index;
}

bool is_inside_buffer(Plan& plan, const Interval& interval, const Function& source, size_t dimension) {
  if (source.is_func() || !interval.is_bounded()) return false;
  const Interval given = source.given_bounds(dimension);
  const Facts::Scope scope(plan.facts);
  plan.facts.assume(le(given.lo, given.hi));
  return plan.facts.proves_le(given.lo, interval.lo) && plan.facts.proves_le(interval.hi, given.hi);
}

void bound_contents(Plan& plan, const Function& function, size_t element) {
  const StoragePtr& storage = function.storages[element];
  if (function.stages[0].extern_call || storage->type == Type::pointer) return;
  std::optional<Interval> interval;
  std::optional<Range> range;
  for (const PlannedStage& stage : function.stages) {
    ExprMap<Interval> variables;
    for (const Expr& variable : variables_of(stage)) variables[variable] = {};
    for (const ReductionAxis& axis : stage.domain) {
      if (!axis.is_ragged) variables[axis.variable] = {axis.min, axis.min + axis.extent - 1};
    }
    IntervalFinder bounds(plan.facts, plan.contents, std::move(variables));
    std::vector<Expr> values{stage.values[element]};
    if (stage.number > 0) collect_new_values(std::exchange(values, {})[0], storage, 4, values);
    for (const Expr& value : values) {
      interval = interval ? hull(*interval, bounds(value)) : bounds(value);
      range = range ? hull(*range, plan.facts.range(value)) : plan.facts.range(value);
    }
  }
  for (Expr* end : {&interval->lo, &interval->hi}) *end = *end ? plan.simplify(*end) : Expr();
  const auto approximates = [&](const PlannedStage& stage) { return stage.values[element]->has_approximations; };
  interval->inexact |= std::ranges::any_of(function.stages, approximates);
  plan.contents[storage.get()] = *interval;
  if (!interval->inexact) plan.facts.bind_contents(storage, *range);
}

void bound_contents_of_indices(Plan& plan) {
  const std::unordered_set<const Storage*> in_indices = storages_in_indices(plan);
  for (Function* function : plan.stored) {
    for (size_t k = 0; k < function->storages.size(); ++k) {
      if (in_indices.contains(function->storages[k].get())) bound_contents(plan, *function, k);
    }
  }
}

void analyze_indices(Plan& plan) {
  bound_contents_of_indices(plan);
  for (Function* function : plan.stored) {
    if (function->local_to == nullptr) analyze_function(plan, *function);
  }
  drop_unread(plan);
}

Expr exact_uniform(Plan& plan, const Expr& value, Location where) {
  IntervalFinder bounds(plan.facts, plan.contents, {});
  ExactArithmetic arithmetic(plan, bounds, {});
  const Expr checked = Rewriter([&](const Expr& e) {
    if (e->op != Op::load) return arithmetic.of_value_node(e);
    const Function& source = plan.owner(e->storage);
    std::vector<Expr> indices;
    for (size_t d = 0; d < source.rank(); ++d) {
      indices.push_back(checked_index(e[d], source.given_bounds(d), source, d, "a bound or a condition", where));
    }
    return load(e->storage, std::move(indices));
  })(value);
  return value->type == Type::boolean ? plan.simplify(checked) : arithmetic.of_size(checked);
}

}  // namespace weft::ir::loop
