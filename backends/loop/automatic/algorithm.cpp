#include "loop/automatic/algorithm.hpp"

#include <weft/ir/walk.hpp>

#include "loop/plan/exact.hpp"
#include "loop/plan/indices.hpp"
#include "loop/plan/reduction.hpp"
#include "loop/plan/steps.hpp"

#include <cmath>

namespace weft::ir::loop::automatic {
namespace {

constexpr double assumed_steps_until = 64;

/// Adds the Funcs that a log schedules, or whose loops it names.
void add_spoken_for(const Pipeline& pipeline, const Image& log, std::unordered_set<uint64_t>& ids) {
  for (const Directive& directive : log.schedule) {
    std::visit(
        [&](const auto& action) {
          if constexpr (requires { action.level; }) ids.insert(action.level.func.id);
          if constexpr (requires { action.image; }) ids.insert(action.image.id);
        },
        directive.action);
    if (const auto* placeholder = placeholder_in(directive.action)) add_spoken_for(pipeline, **placeholder, ids);
    if (!is_hint(directive, log, pipeline)) ids.insert(log.id);
  }
}

/// The Funcs that have no directive, and that one set of directives would describe.
std::unordered_set<uint64_t> free_funcs(const Pipeline& pipeline, const Plan& plan) {
  std::unordered_set<uint64_t> taken;
  std::unordered_set<uint64_t> ids;
  for (const Image* image : ImageOrder(pipeline.outputs)) {
    add_spoken_for(pipeline, *image, taken);
    ids.insert(image->id);
  }
  for (const PipelineInput& input : pipeline.inputs) add_spoken_for(pipeline, {.schedule = input.wrappers}, taken);
  // A Func is copied for each float mode that it is used under, and for a reader that has a wrapper behind it.
  std::unordered_map<const Readers*, uint64_t> originals;
  for (const Image* image : ImageOrder(plan.source.outputs)) {
    const auto [first, is_new] = originals.try_emplace(image->readers.get(), image->id);
    if (!is_new) taken.insert({first->second, image->id});
  }
  std::unordered_set<uint64_t> seen;
  for (const Function& function : plan.functions) {
    if (!seen.insert(function.id).second) taken.insert(function.id);
  }
  std::erase_if(ids, [&](uint64_t id) { return taken.contains(id); });
  return ids;
}

/// Updates that share an RDom share its variables, which would be confused when one is inlined into the other.
void rename_axes(Plan& plan, PlannedStage& stage) {
  ExprMap<Expr> names;
  for (ReductionAxis& axis : stage.domain) {
    const ReductionAxis renamed = plan.reduction_axis(axis.label, axis.min, axis.extent);
    names[axis.variable] = renamed.variable;
    axis = renamed;
  }
  if (!names.empty()) stage.rewrite([&](const Expr& e) { return substitute(e, names); });
}

void restate_exactly(Plan& plan, PlannedStage& stage) {
  if (stage.is_ragged()) prepare_ragged_axes(plan, stage);
  IntervalFinder bounds(plan.facts, plan.contents, sample_intervals(stage));
  ExactArithmetic arithmetic(plan, bounds, variables_of(stage));
  const auto exact = [&](std::vector<Expr> indices) {
    for (Expr& index : indices) index = arithmetic.of_index(index);
    return indices;
  };
  Rewriter reads([&](const Expr& e) { return e->op == Op::load ? load(e->storage, exact(e->operands)) : e; });
  stage.rewrite(std::ref(reads));
  stage.indices = exact(stage.indices);
  Rewriter values([&](const Expr& e) { return arithmetic.of_value_node(e); });
  stage.rewrite([&](const Expr& e) { return plan.simplify(values(e)); });
}

/// The variables that some index adds to another.
ExprSet windows_in(const PlannedStage& stage) {
  const std::vector<Expr> variables = variables_of(stage);
  ExprSet windows;
  for_each_node(stage.expressions(), [&](const Expr& e) {
    if (!is_sum(e->op) || e->type != Type::index) return;
    std::vector<Expr> used = variables;
    std::erase_if(used, [&](const Expr& variable) { return !contains(e, variable); });
    if (used.size() > 1) windows.insert(used.begin(), used.end());
  });
  return windows;
}

}  // namespace

int Part::bytes() const {
  int total = 0;
  for (const StoragePtr& storage : function->storages) total += size_of(storage->type);
  return total;
}

bool Part::has_bound() const {
  return std::ranges::any_of(function->dimensions, [](const StorageDimension& each) { return bool(each.bound_min); });
}

size_t Part::pure_dimensions() const {
  size_t count = 0;
  for (size_t d = 0; d < function->rank(); ++d) count += function->is_pure_in(d) ? 1 : 0;
  return count;
}

void Part::make_dense(size_t dimension) {
  dense_dimension = dimension;
  strides.assign(function->rank(), 0);
  if (!strides.empty()) strides[dimension] = 1;
}

Part& Part::wake_copy() const {
  copy->hazards = hazards;
  copy->box = box;
  copy->follows_output = follows_output;
  copy->unrolled = unrolled;
  copy->is_guessed = is_guessed;
  copy->is_stored = true;
  return *copy;
}

bool Part::is_read_by_one_body() const {
  return std::ranges::all_of(uses, [&](const Use& use) { return use.body == uses[0].body; });
}

bool Part::is_read_point_by_point() const {
  const auto all_uses = [&](const auto& test) { return std::ranges::all_of(uses, test); };
  if (!is_read_by_one_body() || !all_uses([](const Use& use) { return use->reduction == 0; })) return false;
  Variables followed = 0;
  for (size_t d = 0; d < function->rank(); ++d) {
    if (!function->is_pure_in(d)) return false;
    if (std::ranges::count(unrolled, d, &Unrolled::dimension) != 0) {
      if (!all_uses([&](const Use& use) { return use->indices[d].variables() == 0; })) return false;
      continue;
    }
    const Motion& index = uses[0]->indices[d];
    const Expr& whole = uses[0]->load[d];
    const bool is_plain =
        index.slopes.size() == 1 &&
        Linear(whole).without_constant() == Linear(uses[0].body->variables[index.slopes[0].first].variable);
    if (!is_plain || (followed & index.variables()) != 0 ||
        !all_uses([&](const Use& use) { return use->load[d] == whole; }))
      return false;
    followed |= index.variables();
  }
  return true;
}

bool Part::has_free_loops() const {
  return role == Role::free && is_stored && !function->stages[0].extern_call &&
         std::ranges::none_of(bodies, &Body::calls_out);
}

const Definition& definition_of(const Algorithm& algorithm, const PlannedStage& stage) {
  return algorithm.recorded.at(stage.owner->id)->definitions[static_cast<size_t>(stage.number)];
}

VariablePtr label_of(const PlannedStage& stage, size_t dimension) {
  const auto found = std::ranges::find(stage.schedule.variables, stage.pure[dimension], &LoopVariable::source);
  return found == stage.schedule.variables.end() ? stage.owner->labels[dimension] : found->label;
}

Expr value_at(const Function& function, const Expr& read) {
  const PlannedStage& definition = function.stages[0];
  ExprMap<Expr> arguments;
  for (size_t d = 0; d < function.rank(); ++d) arguments[definition.pure[d]] = read[d];
  const auto element = std::ranges::find(function.storages, read->storage) - function.storages.begin();
  return substitute(definition.values[static_cast<size_t>(element)], arguments);
}

Algorithm::Algorithm(const Pipeline& pipeline, const Request& request) : request(request) {
  import_and_replay(plan, pipeline, request.lowering);
  sizes.emplace(plan, request.examples);
  for (const Image* image : ImageOrder(pipeline.outputs)) recorded[image->id] = image;
  for (const Function& function : plan.functions) {
    if (function.stages.empty() || !function.stages[0].extern_call) continue;
    for (Function* source : sources_of(plan, function.stages[0].values)) source->is_viewed = true;
  }
  const std::unordered_set<uint64_t> free_ids = free_funcs(pipeline, plan);
  for (Function* output : plan.outputs) list(*output, free_ids);
  for (const Part& part : parts) {
    Function& function = *part.function;
    for (PlannedStage& stage : function.stages) rename_axes(plan, stage);
    if (function.is_func()) plan.stored.push_back(&function);
  }
  bound_contents_of_indices(plan);
}

void Algorithm::list(Function& function, const std::unordered_set<uint64_t>& free_ids) {
  if (!parts_by_function_.try_emplace(&function).second) return;
  for (const PlannedStage& stage : function.stages) {
    for (Function* source : sources_of(plan, stage.expressions())) list(*source, free_ids);
  }
  const bool is_placed = function.compute.is_given() || function.is_output || function.is_viewed;
  Part& part = add_part(function, !function.is_func()              ? Part::Role::given
                                  : free_ids.contains(function.id) ? Part::Role::free
                                  : is_placed                      ? Part::Role::stored_by_user
                                                                   : Part::Role::inlined_by_user);
  part.is_derived = recorded.contains(function.id) && recorded.at(function.id)->is_derived;
  const bool is_kept_as_is = is_placed || part.has_bound() || function.is_traced();
  if (part.role == Part::Role::free && part.has_updates() && !is_kept_as_is && part.pure_dimensions() > 0)
    add_copy(part);
}

Part& Algorithm::add_part(Function& function, Part::Role role) {
  Part& part = parts.emplace_back();
  part.function = &function;
  part.position = static_cast<uint32_t>(parts.size() - 1);
  part.role = role;
  parts_by_function_[&function] = &part;
  return part;
}

void Algorithm::add_copy(Part& part) {
  const Function& original = *part.function;
  Function& copy = plan.add_function(original.name + "_in", original.types(), original.rank(), Storage::Kind::scratch);
  copy.id = new_image_id();
  copy.where = original.where;
  define_pure(plan, copy, original.labels, [&](const std::vector<Expr>& at) { return elements_at(original, at); });
  part.copy = &add_part(copy, Part::Role::free);
  part.copy->is_derived = part.is_derived;
}

void Algorithm::make_indices_exact() {
  for (Part& part : parts) {
    for (PlannedStage& stage : part.function->stages) {
      const bool accumulates = stage.number > 0 && as_accumulation(stage);
      restate_exactly(plan, stage);
      part.updates.push_back(freedoms_of(stage, accumulates));
    }
  }
}

Freedoms Algorithm::freedoms_of(const PlannedStage& stage, bool accumulated_as_written) {
  Freedoms freedoms;
  if (stage.domain.empty()) return freedoms;
  const ExprSet windows = sizes->are_known() ? ExprSet() : windows_in(stage);
  for (size_t a = 0; a < stage.domain.size(); ++a) {
    Span& span = freedoms.axes.emplace_back(sizes->span(stage.domain[a], windows.contains(stage.domain[a].variable)));
    if (!stage.stops.empty()) span.hi = std::min(span.hi, span.lo + assumed_steps_until - 1);
    freedoms.is_free.push_back(!stage.is_ragged() && can_run_at_once(plan, stage, a, false));
  }
  if (stage.is_ragged()) return freedoms;
  const auto moves = [&](const Expr& index) { return contains(index, stage.domain[0].variable); };
  freedoms.may_regroup = accumulated_as_written && as_accumulation(stage) &&
                         (!stage.has_floats() || stage.owner->float_mode == FloatMode::fast);
  freedoms.sums_into_one_place = freedoms.may_regroup && std::ranges::none_of(stage.indices, moves);
  freedoms.first_axis_is_independent = can_run_at_once(plan, stage, 0, true);
  return freedoms;
}

bool Algorithm::is_reversed(Tweak::Kind kind, const Part& part, double ratio) {
  constexpr double farthest_call = 3;
  const Tweak tweak{kind, part.position};
  const double distance = std::abs(std::log(ratio));
  if (distance < std::log(farthest_call)) alternatives_.emplace(2 - distance, tweak);
  return std::ranges::count(request.tweaks, tweak) % 2 == 1;
}

double Algorithm::scaled(Tweak::Kind kind, const Body& body, size_t variable, double size) {
  Tweak tweak{kind, body.owner.position, static_cast<uint32_t>(body.stage.number), static_cast<uint32_t>(variable)};
  // Of the sizes, those of the stages with the most work come first.
  const double promise = std::log1p(body.points() * body.shape.cost) / 100 + (kind == Tweak::Kind::tile ? 0 : 0.01);
  for (const int32_t doublings : {1, -1}) {
    tweak.doublings = doublings;
    alternatives_.emplace(promise, tweak);
    size = std::ldexp(size, doublings * static_cast<int>(std::ranges::count(request.tweaks, tweak)));
  }
  return size;
}

std::vector<Tweak> Algorithm::alternatives() const {
  std::vector<Tweak> tweaks;
  tweaks.reserve(alternatives_.size());
  for (const auto& each : alternatives_) tweaks.push_back(each.second);
  return tweaks;
}

}  // namespace weft::ir::loop::automatic
