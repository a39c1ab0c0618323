#include "loop/plan/indices.hpp"

#include "loop/plan/exact.hpp"

#include <set>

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

class StageAnalyzer {
 public:
  StageAnalyzer(Plan& plan, PlannedStage& stage)
      : plan_(plan),
        stage_(stage),
        bounds_(plan.facts, plan.contents, sample_intervals(stage)),
        arithmetic_(plan, bounds_, variables_of(stage)) {}

  void run() {
    extract_constraints();
    Rewriter indices([&](const Expr& e) {
      return e->op == Op::load ? load(e->storage, prepared(e->operands, plan_.owner(e->storage))) : e;
    });
    stage_.rewrite(std::ref(indices));
    stage_.indices = prepared(stage_.indices, *stage_.owner);
    Rewriter values([&](const Expr& e) { return arithmetic_.of_value_node(e); });
    stage_.rewrite([&](const Expr& e) { return plan_.simplify(values(e)); });
    stage_.obligations = arithmetic_.obligations();
    record_footprints();
  }

 private:
  void extract_constraints() {
    std::vector<Expr> others;
    for (const Expr& predicate : stage_.predicates) {
      for (const Expr& part : flatten(Op::bit_and, predicate)) {
        const Expr exact = is_pure(part) ? arithmetic_.of_predicate(part) : Expr();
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
      indices[d] = arithmetic_.of_index(indices[d]);
      const bool is_own_variable = &source == stage_.owner && indices[d] == stage_.pure[d];
      if (!is_own_variable && !is_bounded(indices[d])) indices[d] = confined(indices[d], source, d);
    }
    return indices;
  }

  bool is_bounded(const Expr& index) { return bounds_(index).is_bounded(); }

  /// The clamp changes no index that passes the check. It tells regions what the check ensures.
  Expr confined(const Expr& index, Function& source, size_t d) {
    StorageDimension& dimension = source.dimensions[d];
    if (source.local_to == &stage_ && source.is_pure_in(d)) {
      dimension.is_open = true;
      return index;
    }
    if ((source.is_func() && !dimension.bound_min) || stage_.extern_call) {
      fail(Errc::bad_schedule, stage_.where,
           stage_.name() + " indexes " + source.name + " in dimension " + std::to_string(d) +
               " with a value that has no known bounds, so there is no telling how much of " + source.name +
               " is needed; clamp the index, or give " + source.name + " a bound()");
    }
    const Interval limits = source.is_func()
                                ? Interval{dimension.bound_min, dimension.bound_min + dimension.bound_extent - 1}
                                : source.given_bounds(d);
    return min(max(checked_index(index, limits, source, d, stage_.name(), stage_.where), limits.lo), limits.hi);
  }

  void record_footprints() {
    stage_.self = {stage_.owner, std::vector<std::vector<Expr>>(stage_.owner->rank())};
    record(stage_.self, stage_.indices);
    std::unordered_map<const Function*, size_t> places;
    for_each_node(stage_.expressions(), [&](const Expr& e) {
      if (e->op != Op::load) return;
      Function& source = plan_.owner(e->storage);
      if (&source == stage_.owner) return record(stage_.self, e->operands);
      const auto [place, is_new] = places.try_emplace(&source, stage_.reads.size());
      if (is_new) stage_.reads.push_back({&source, std::vector<std::vector<Expr>>(source.rank())});
      if (source.local_to == &stage_) source.local_point = e->operands;
      record(stage_.reads[place->second], e->operands);
    });
    std::erase_if(stage_.locals, [&](const Function* local) { return !places.contains(local); });
  }

  void record(Footprint& footprint, const std::vector<Expr>& indices) {
    for (size_t d = 0; d < indices.size(); ++d) {
      if (!recorded_.emplace(footprint.source, d, indices[d].get()).second) continue;
      footprint.indices[d].push_back(indices[d]);
      if (indices[d]->has_approximations || bounds_(indices[d]).inexact) stage_.inexact_indices.insert(indices[d]);
    }
  }

  Plan& plan_;
  PlannedStage& stage_;
  IntervalFinder bounds_;
  ExactArithmetic arithmetic_;
  std::set<std::tuple<const Function*, size_t, const Node*>> recorded_;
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
    StageAnalyzer(plan, stage).run();
    for (Function* local : stage.locals) analyze_function(plan, *local);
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
  return intervals;
}

void bound_contents(Plan& plan, const Function& function, size_t element) {
  const StoragePtr& storage = function.storages[element];
  if (function.stages[0].extern_call || storage->type == Type::pointer) return;
  std::optional<Interval> interval;
  std::optional<Range> range;
  for (const PlannedStage& stage : function.stages) {
    ExprMap<Interval> variables;
    for (const Expr& variable : variables_of(stage)) variables[variable] = {};
    for (const ReductionAxis& axis : stage.domain) variables[axis.variable] = {axis.min, axis.min + axis.extent - 1};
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
