#include "loop/plan/function.hpp"

#include "loop/support/large_stack.hpp"

namespace weft::ir::loop {

void refuse(const Directive& directive, const std::string& reason) {
  fail(Errc::bad_schedule, directive.where, std::string(directive.name) + ": " + reason);
}

std::optional<size_t> LoopSchedule::position_of(const VariablePtr& wanted) const {
  for (size_t position = 0; position < loops.size(); ++position) {
    if (label(position) == wanted) return position;
  }
  return std::nullopt;
}

size_t LoopSchedule::first_domain_loop() const {
  const auto is_over_domain = [&](const ScheduledLoop& loop) { return variables[loop.variable].is_reduction; };
  return static_cast<size_t>(std::ranges::find_if(loops, is_over_domain) - loops.begin());
}

std::vector<LoopSchedule*> LoopSchedule::branches() {
  std::vector<LoopSchedule*> all{this};
  for (size_t i = 0; i < all.size(); ++i) {
    for (LoopSchedule& special : all[i]->specializations) all.push_back(&special);
  }
  return all;
}

std::vector<const LoopSchedule*> LoopSchedule::branches() const {
  const std::vector<LoopSchedule*> all = const_cast<LoopSchedule*>(this)->branches();
  return {all.begin(), all.end()};
}

std::string PlannedStage::name() const {
  return number == 0 ? owner->name : owner->name + ".update(" + std::to_string(written_as - 1) + ")";
}

std::vector<Expr> PlannedStage::ragged_bounds() const {
  std::vector<Expr> bounds;
  for (const ReductionAxis& axis : domain) {
    if (axis.is_ragged) bounds.insert(bounds.end(), {axis.min, axis.extent});
  }
  return bounds;
}

std::vector<Expr> PlannedStage::step_expressions() const {
  std::vector<Expr> all;
  for (const auto* list : {&predicates, &indices, &values, &stops}) all.insert(all.end(), list->begin(), list->end());
  return all;
}

std::vector<Expr> PlannedStage::expressions() const {
  std::vector<Expr> all = step_expressions();
  std::ranges::copy(ragged_bounds(), std::back_inserter(all));
  return all;
}

void PlannedStage::rewrite(const std::function<Expr(const Expr&)>& change) {
  for (auto* list : {&predicates, &indices, &values, &stops}) {
    for (Expr& e : *list) e = change(e);
  }
  for (ReductionAxis& axis : domain) {
    if (!axis.is_ragged) continue;
    axis.min = change(axis.min);
    axis.extent = change(axis.extent);
  }
}

bool PlannedStage::has_floats() const {
  return std::ranges::any_of(values, [](const Expr& value) { return is_float(value->type); });
}

void PlannedStage::note_regrouping(const Directive& directive) {
  if (has_floats() && !owner->finds_winner && std::ranges::count(regrouped_by, &directive) == 0)
    regrouped_by.push_back(&directive);
}

std::vector<Type> Function::types() const {
  std::vector<Type> types;
  types.reserve(storages.size());
  for (const StoragePtr& storage : storages) types.push_back(storage->type);
  return types;
}

bool Function::is_pure_in(size_t dimension) const {
  return std::ranges::all_of(stages, [&](const PlannedStage& stage) { return bool(stage.pure[dimension]); });
}

Interval Function::given_bounds(size_t dimension) const {
  if (kind == Image::Kind::constant) {
    const auto [first, extent] = constant_shape[dimension];
    return {index(first), index(int64_t{first} + extent - 1)};
  }
  const auto d = static_cast<int>(dimension);
  const Expr first = buffer_field(Op::buffer_min, storages[0], d);
  return {first, first + buffer_field(Op::buffer_extent, storages[0], d) - 1};
}

Function& Plan::add_function(std::string name, const std::vector<Type>& types, size_t rank, Storage::Kind kind) {
  detail::need_stack_for(functions.size());  // regions and loop nests recurse from each Function to its readers
  Function& function = functions.emplace_back();
  function.name = std::move(name);
  function.dimensions.resize(rank);
  for (size_t i = 0; i < types.size(); ++i) {
    const std::string label = types.size() == 1 ? function.name : function.name + "_" + std::to_string(i);
    function.storages.push_back(make_storage(label, kind, types[i], static_cast<int>(rank)));
    owners_[function.storages.back().get()] = &function;
  }
  return function;
}

Function& Plan::add_copy(const Function& source) {
  Function& copy = add_function(source.name, source.types(), source.rank(), Storage::Kind::scratch);
  std::vector<StoragePtr> storages = std::move(copy.storages);
  copy = source;
  copy.storages = std::move(storages);
  Rewriter own_reads([&](const Expr& e) { return redirect(e, source, copy); });
  for (PlannedStage& stage : copy.stages) {
    stage.owner = &copy;
    stage.rewrite(std::ref(own_reads));
  }
  return copy;
}

PlannedStage& Plan::add_stage(Function& function, Location where) {
  PlannedStage& stage = function.stages.emplace_back();
  stage.owner = &function;
  stage.number = stage.written_as = static_cast<int>(function.stages.size()) - 1;
  stage.where = where;
  return stage;
}

Expr Plan::coordinate(const std::string& name) {
  Expr variable = fresh_variable(name);
  facts.bind_range(variable, range_of(Type::i32));
  return variable;
}

ReductionAxis Plan::reduction_axis(VariablePtr label, const Expr& min, const Expr& extent) {
  const Expr variable = fresh_variable(label->name);
  const Range whole = range_of(Type::i32);
  const Number lo = std::max(whole.lo, facts.range(min).lo);
  facts.bind_range(variable, {lo, std::clamp(facts.range(min + extent - 1).hi, lo, whole.hi)});
  return {variable, min, extent, std::move(label), !is_uniform(min) || !is_uniform(extent)};
}

std::vector<Function*> sources_of(const Plan& plan, std::span<const Expr> expressions) {
  std::vector<Function*> sources;
  std::unordered_set<const Function*> seen;
  for_each_node(expressions, [&](const Expr& e) {
    if (e->op == Op::load && seen.insert(&plan.owner(e->storage)).second) sources.push_back(&plan.owner(e->storage));
  });
  return sources;
}

std::vector<Expr> loads_from(const Function& function, std::span<const Expr> expressions) {
  std::vector<Expr> loads;
  for_each_node(expressions, [&](const Expr& e) {
    if (e->op == Op::load && std::ranges::count(function.storages, e->storage) != 0) loads.push_back(e);
  });
  return loads;
}

std::vector<Expr> elements_at(const Function& function, const std::vector<Expr>& indices) {
  std::vector<Expr> loads;
  loads.reserve(function.storages.size());
  for (const StoragePtr& storage : function.storages) loads.push_back(load(storage, indices));
  return loads;
}

Expr redirect(const Expr& load_node, const Function& from, const Function& to) {
  if (load_node->op != Op::load) return load_node;
  const auto element = std::ranges::find(from.storages, load_node->storage);
  if (element == from.storages.end()) return load_node;
  return load(to.storages[static_cast<size_t>(element - from.storages.begin())], load_node->operands);
}

}  // namespace weft::ir::loop
