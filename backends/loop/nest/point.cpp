#include "loop/nest/point.hpp"

#include "loop/nest/trace.hpp"
#include "loop/plan/cases.hpp"
#include "loop/plan/indices.hpp"
#include "loop/plan/reduction.hpp"

namespace weft::ir::loop {

PointTranslator::PointTranslator(Writer& writer, const Residences& residences, const Regions& regions,
                                 const StageRun& run, LocalWriter write_local)
    : writer_(writer),
      residences_(residences),
      regions_(regions),
      run_(run),
      stage_(run.stage()),
      write_local_(std::move(write_local)) {
  const ExprMap<Interval> intervals = run.intervals();
  for (const LoopVariable& variable : run.schedule().variables) {
    if (!variable.source || !intervals.contains(variable.source)) continue;
    const Expr& value = intervals.at(variable.source).lo;
    done_[variable.source] = value->operands.empty() ? value : writer.let(value, name_of(variable.label));
  }
}

// Expressions.

Expr PointTranslator::translate(const Expr& e) {
  if (const auto found = done_.find(e); found != done_.end()) return found->second;
  Expr result;
  if (const auto holds = decided(e->op == Op::select ? e[0] : e)) {
    result = e->op == Op::select ? translate(e[*holds ? 1 : 2]) : boolean(*holds);
  } else if (e->op == Op::load) {
    result = translate_load(e);
  } else if (is_branch(e)) {
    result = write_branch(e, boolean(true));
  } else {
    std::vector<Expr> operands;
    operands.reserve(e->operands.size());
    for (const Expr& operand : e->operands) operands.push_back(translate(operand));
    result = with_operands(e, std::move(operands));
  }
  remember(e, result);
  return result;
}

Expr PointTranslator::translate_load(const Expr& e) {
  Function& source = writer_.plan().owner(e->storage);
  const std::vector<Expr> at = source.local_to == &stage_ ? point_of(source) : coordinates_in(source, e->operands);
  return traced(WEFT_TRACE_LOAD, source, source.element_of(e->storage), at,
                located(residences_, source, e->storage, at));
}

Expr PointTranslator::translate_root(const Expr& e) {
  write_shared({&e, 1});
  return translate(e);
}

/// An inexact index may miss its region by a rounding. The clamp after a check serves only the choice of a gather.
std::vector<Expr> PointTranslator::coordinates_in(const Function& source, const std::vector<Expr>& indices) {
  std::vector<Expr> coordinates;
  for (size_t d = 0; d < indices.size(); ++d) {
    const bool drops_clamp = limits_of_checked(indices[d]) && !writer_.is_inside(LoopKind::vectorized);
    const Expr coordinate = translate(drops_clamp ? indices[d][0][0] : indices[d]);
    const bool is_clipped = &source == stage_.owner && std::ranges::count(stage_.clipped, d) != 0;
    const bool is_inexact = stage_.inexact_indices.contains(indices[d]) && !is_clipped;
    coordinates.push_back(is_inexact ? clamped(coordinate, regions_.valid(source).intervals[d]) : coordinate);
  }
  return coordinates;
}

const std::vector<Expr>& PointTranslator::point_of(Function& local) {
  const auto found = std::ranges::find(local_points_, &local, [](const auto& each) { return each.first; });
  if (found != local_points_.end()) return found->second;
  std::vector<Expr> point = coordinates_in(local, local.local_point);
  for (size_t d = 0; d < point.size(); ++d)
    point[d] = writer_.name(point[d], local.name + "_" + name_of(local.labels[d]));
  write_local_(local, point);
  return local_points_.emplace_back(&local, std::move(point)).second;
}

void PointTranslator::remember(const Expr& e, const Expr& translation) {
  if (done_.insert_or_assign(e, translation).second) in_order_.push_back(e);
}

void PointTranslator::scoped(const std::function<void()>& write) {
  const size_t known = in_order_.size();
  const size_t locals = local_points_.size();
  write();
  for (; in_order_.size() > known; in_order_.pop_back()) done_.erase(in_order_.back());
  local_points_.resize(locals);
}

// Branches.

std::optional<bool> PointTranslator::decided(const Expr& condition) {
  const auto value = decide_ && condition->type == Type::boolean ? constant_of((*decide_)(condition)) : std::nullopt;
  return value ? std::optional(*value != 0) : std::nullopt;
}

bool PointTranslator::is_branch(const Expr& e) {
  return is_guarding(e) && stage_.branches_on.contains(e[0]) && !decided(e[0]);
}

/// Computes only the chosen side, into a cell. An index that a select gives has 32 bits.
Expr PointTranslator::write_branch(const Expr& choice, const Expr& is_reached) {
  Plan& plan = writer_.plan();
  const bool is_certain = is_constant(is_reached, 1);
  if (const auto holds = is_certain ? constant_of(plan.simplify(translate(choice[0]))) : std::nullopt)
    return translate(choice[*holds != 0 ? 1 : 2]);
  const Type type = choice->type == Type::index ? Type::i32 : choice->type;
  const StoragePtr chosen = make_storage("chosen", Storage::Kind::scratch, type, 0);
  writer_.add(Allocate{chosen}, stage_.where);
  const auto write_side = [&](size_t side) {
    scoped([&] { writer_.add(Store{chosen, {}, cast(type, translate(choice[side]))}, stage_.where); });
  };
  writer_.when(is_reached, [&] {
    scoped([&] { writer_.when(translate(choice[0]), [&] { write_side(1); }, [&] { write_side(2); }); });
  });
  return cast(choice->type, load(chosen, {}));
}

/// A branch or a local copy that is used under several branches comes before them all. Written in each, a chain of them
/// would double at every link.
void PointTranslator::write_shared(std::span<const Expr> roots) {
  if (stage_.branches_on.empty()) return;
  std::vector<Expr> nodes;
  for_each_node(roots, [&](const Expr& e) {
    if (!is_pure(e) && !done_.contains(e)) nodes.push_back(e);
  });
  const ExprSet shared = shared_nodes(roots, nodes);
  Guards guards([this](const Expr& condition) { return decided(condition); });
  if (!shared.empty()) guards.add(roots);
  for (const Expr& e : nodes) {
    const bool is_local = e->op == Op::load && writer_.plan().owner(e->storage).local_to == &stage_;
    if (!shared.contains(e) || done_.contains(e) || (!is_local && !is_branch(e))) continue;
    const Expr is_reached = writer_.plan().simplify(translate(where_evaluated(*guards.of(e))));
    if (!is_local) remember(e, write_branch(e, is_reached));
    if (is_local && is_constant(is_reached, 1)) translate(e);
  }
}

/// Those that more than one block would compute. `nodes` come after their operands.
ExprSet PointTranslator::shared_nodes(std::span<const Expr> roots, std::span<const Expr> nodes) {
  constexpr int several = -1;
  ExprMap<int> blocks;
  int block_count = 1;
  const auto use = [&](const Expr& e, int block) {
    if (int& known = blocks.try_emplace(e, block).first->second; known != block) known = several;
  };
  for (const Expr& root : roots) use(root, 0);
  ExprSet shared;
  for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
    const Expr& e = *next;
    if (!blocks.contains(e)) continue;
    const int block = blocks.at(e);
    if (block == several) shared.insert(e);
    const auto holds = e->op == Op::select ? decided(e[0]) : std::nullopt;
    for (size_t i = 0; i < e->operands.size(); ++i) {
      if (!holds || i == (*holds ? 1 : 2))
        use(e[i], is_branch(e) && (i > 0 || block == several) ? block_count++ : block);
    }
  }
  return shared;
}

/// The part of a guard that the branches enforce, and that can be tested ahead of them.
Expr PointTranslator::where_evaluated(const Guard& guard) const {
  const PartRule rule = keeping([&](const Expr& part) {
    return is_pure(part) ? !part->has_approximations : is_in_step_ && stage_.testable.contains(part);
  });
  return guard.weakened([&](const Literal& literal) {
    return stage_.branches_on.contains(literal.condition) ? weakened(literal, rule) : boolean(true);
  });
}

// Statements.

std::vector<Expr> PointTranslator::write_ragged_bounds() {
  is_in_step_ = false;
  std::vector<Expr> bounds = stage_.ragged_bounds();
  write_shared(bounds);
  for (size_t i = 0; i < bounds.size(); ++i) {
    const Expr value = writer_.plan().simplify(translate(bounds[i]));
    const std::string label = i % 2 == 0 ? "first_step" : "steps";
    bounds[i] = is_pure(value) ? writer_.name(value, label) : writer_.let(value, label);
  }
  return bounds;
}

void PointTranslator::write_under_predicates(std::span<const Expr> predicates, bool is_inside_box) {
  if (predicates.empty()) return write_unless_stopped(stage_.stops, is_inside_box);
  if (!is_inside_box && !loads_from(*stage_.owner, predicates.first(1)).empty())
    return write_if_inside_box([&] { write_under_predicates(predicates, true); });
  writer_.when(translate_root(predicates[0]), [&] { write_under_predicates(predicates.subspan(1), is_inside_box); });
}

void PointTranslator::write_unless_stopped(std::span<const Expr> stops, bool is_inside_box) {
  if (!stops.empty()) {
    writer_.when(
        negate(translate_root(stops[0])), [&] { write_unless_stopped(stops.subspan(1), is_inside_box); },
        [&] { writer_.add(Store{run_.goes_on, {}, boolean(false)}, stage_.where); });
  } else if (!is_inside_box) {
    write_if_inside_box([&] { write_unless_stopped({}, true); });
  } else if (stage_.cases.empty()) {
    write_values();
  } else {
    // A local copy that every case reads is computed once, if no case can change its point.
    for (Function* local : stage_.locals) {
      const auto reads = [&](const Case& each) { return std::ranges::count(each.sources, local) != 0; };
      if (std::ranges::all_of(stage_.cases, reads) && std::ranges::all_of(local->local_point, is_pure) &&
          stage_.footprint_on(*local).guard.is_always())
        point_of(*local);
    }
    write_cases(stage_.cases);
  }
}

void PointTranslator::write_if_inside_box(const std::function<void()>& write) {
  write_shared(stage_.indices);
  Expr is_inside = boolean(true);
  for (const size_t d : stage_.clipped) {
    const Expr target = writer_.let(translate(stage_.indices[d]), "target");
    remember(stage_.indices[d], target);
    const Interval& limits = run_.box().intervals[d];
    is_inside = both(is_inside, both(le(limits.lo, target), le(target, limits.hi)));
  }
  writer_.when(is_inside, write);
}

void PointTranslator::write_cases(std::span<const Case> cases) {
  const auto write_first = [&] {
    decide_ = deciding(cases[0].decided);
    scoped([&] { write_values(); });
    decide_.reset();
  };
  if (cases.size() == 1) return write_first();
  writer_.when(translate(cases[0].condition), write_first, [&] { write_cases(cases.subspan(1)); });
}

void PointTranslator::write_values() {
  const Function& function = *stage_.owner;
  const LoopSchedule& schedule = run_.schedule();
  const bool accumulates = schedule.lanes_collide || schedule.threads_collide;
  const auto accumulations = accumulates ? *as_accumulation(stage_) : std::vector<Accumulation>();
  std::vector<Expr> values = accumulates ? std::vector<Expr>() : stage_.values;
  for (const Accumulation& element : accumulations) values.push_back(element.term);
  std::vector<Expr> roots = stage_.indices;
  roots.insert(roots.end(), values.begin(), values.end());
  write_shared(roots);
  std::vector<Expr> coordinates = coordinates_in(function, stage_.indices);
  for (Expr& value : values) value = translate(value);
  // A tuple is read whole before any of it is written, and what its elements share is computed once.
  for (size_t k = 0; k < values.size() && values.size() > 1; ++k) {
    if (!values[k]->operands.empty() || values[k]->reads_memory)
      values[k] = writer_.let(values[k], "new_" + function.storages[k]->name);
  }
  for (Expr& coordinate : coordinates) {
    if (values.size() > 1 && (coordinate->reads_mutable || coordinate->has_effects))
      coordinate = writer_.let(coordinate, "target");
  }
  for (size_t k = 0; k < values.size(); ++k) {
    // Other threads read the elements that a pass of an atomic selection leaves alone.
    if (function.finds_winner && stage_.values[k] == load(function.storages[k], stage_.indices)) continue;
    const Expr place = located(residences_, function, function.storages[k], coordinates);
    if (accumulates) {
      refuse_tracing(stage_);
      writer_.add(Accumulate{place->storage, place->operands, accumulations[k].op, values[k], schedule.threads_collide},
                  stage_.where);
    } else {
      const Expr value = traced(WEFT_TRACE_STORE, function, k, coordinates, values[k]);
      writer_.add(Store{place->storage, place->operands, value}, stage_.where);
    }
  }
}

}  // namespace weft::ir::loop
