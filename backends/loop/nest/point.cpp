#include "loop/nest/point.hpp"

#include "loop/plan/cases.hpp"
#include "loop/plan/reduction.hpp"

namespace weft::ir::loop {
namespace {

constexpr int64_t cache_line_bytes = 64;

/// The storage and the indices of an element of a Function.
std::pair<StoragePtr, std::vector<Expr>> locate(const Residences& residences, const Function& function, size_t element,
                                                std::vector<Expr> coordinates) {
  const auto found = residences.find(&function);
  if (found == residences.end()) return {function.storages[element], std::move(coordinates)};
  return {found->second.storages[element], found->second.address(std::move(coordinates))};
}

size_t element_of(const Function& function, const StoragePtr& storage) {
  return static_cast<size_t>(std::ranges::find(function.storages, storage) - function.storages.begin());
}

Expr clamped(const Expr& value, const Interval& limits) {
  return limits.is_bounded() ? min(max(value, limits.lo), limits.hi) : value;
}

/// Those that every case reads, and at a point that no case can change.
std::vector<Function*> shared_locals(const PlannedStage& stage) {
  std::vector<Function*> shared = stage.locals;
  std::erase_if(shared, [&](const Function* local) {
    const auto reads = [&](const Case& each) { return std::ranges::count(each.sources, local) != 0; };
    return !std::ranges::all_of(stage.cases, reads) || !std::ranges::all_of(local->local_point, is_pure);
  });
  return shared;
}

CallStage::Argument view_of(Plan& plan, const Residences& residences, const Function& function, size_t element,
                            const Box& box) {
  CallStage::Argument view;
  std::vector<Expr> corner;
  for (const Interval& interval : box.intervals) {
    corner.push_back(plan.simplify(interval.lo));
    view.box.push_back({corner.back(), plan.simplify(interval.extent())});
  }
  std::tie(view.storage, view.corner) = locate(residences, function, element, std::move(corner));
  return view;
}

void write_prefetch_loops(Writer& writer, const Residences& residences, const Function& function, const Box& box,
                          std::vector<Expr>& coordinates, size_t remaining) {
  if (remaining == 0) {
    for (size_t k = 0; k < function.storages.size(); ++k) {
      auto [storage, indices] = locate(residences, function, k, coordinates);
      writer.add(Prefetch{std::move(storage), std::move(indices)});
    }
    return;
  }
  const size_t d =
      function.storage_order.empty() ? remaining - 1 : static_cast<size_t>(function.storage_order[remaining - 1]);
  const int64_t step = remaining == 1 ? cache_line_bytes / size_of(function.storages[0]->type) : 1;
  const Expr counter = fresh_variable("line");
  const Expr end = writer.plan().simplify((box.intervals[d].extent() + (step - 1)) / step);
  coordinates[d] = writer.plan().simplify(box.intervals[d].lo + counter * step);
  Block body = writer.nested({{}, counter, index(0), end}, [&] {
    write_prefetch_loops(writer, residences, function, box, coordinates, remaining - 1);
  });
  writer.add(For{.variable = counter, .begin = index(0), .end = end, .body = std::move(body), .may_partition = false});
}

}  // namespace

PointTranslator::PointTranslator(Writer& writer, const Residences& residences, const Regions& regions,
                                 const StageRun& run)
    : writer_(writer), residences_(residences), regions_(regions), run_(run), stage_(run.stage()) {
  const ExprMap<Interval> intervals = run.intervals();
  for (const LoopVariable& variable : run.schedule().variables) {
    if (!variable.source) continue;
    const Expr& value = intervals.at(variable.source).lo;
    done_[variable.source] = value->operands.empty() ? value : writer.let(value, name_of(variable.label));
  }
}

Expr PointTranslator::translate(const Expr& e) {
  if (const auto found = done_.find(e); found != done_.end()) return found->second;
  Expr result;
  const Expr& test = e->op == Op::select ? e[0] : e;
  if (const auto holds = decide_ && test->type == Type::boolean ? constant_of((*decide_)(test)) : std::nullopt) {
    result = e->op == Op::select ? translate(e[*holds != 0 ? 1 : 2]) : boolean(*holds != 0);
  } else if (e->op == Op::load) {
    const Function& source = writer_.plan().owner(e->storage);
    const auto local = local_points_.find(&source);
    auto [storage, indices] =
        locate(residences_, source, element_of(source, e->storage),
               local != local_points_.end() ? local->second : coordinates_in(source, e->operands));
    result = load(std::move(storage), std::move(indices));
  } else {
    std::vector<Expr> operands;
    operands.reserve(e->operands.size());
    for (const Expr& operand : e->operands) operands.push_back(translate(operand));
    result = with_operands(e, std::move(operands));
  }
  done_.emplace(e, result);
  return result;
}

/// An inexact index may miss its region by a rounding.
std::vector<Expr> PointTranslator::coordinates_in(const Function& source, const std::vector<Expr>& indices) {
  std::vector<Expr> coordinates;
  for (size_t d = 0; d < indices.size(); ++d) {
    const Expr coordinate = translate(indices[d]);
    const bool is_inexact = stage_.inexact_indices.contains(indices[d]);
    coordinates.push_back(is_inexact ? clamped(coordinate, regions_.valid(source).intervals[d]) : coordinate);
  }
  return coordinates;
}

void PointTranslator::write_locals(const std::vector<Function*>& sources, const LocalWriter& write_local) {
  for (Function* local : sources) {
    if (local->local_to != &stage_ || local_points_.contains(local)) continue;
    std::vector<Expr> point = coordinates_in(*local, local->local_point);
    for (size_t d = 0; d < point.size(); ++d)
      point[d] = writer_.name(point[d], local->name + "_" + name_of(local->labels[d]));
    write_local(*local, local_points_[local] = std::move(point));
  }
}

void PointTranslator::write_under_predicates(std::span<const Expr> predicates, const LocalWriter& write_local) {
  const auto write_locals_of = [&](std::span<const Expr> readers) {
    if (!stage_.locals.empty()) write_locals(sources_of(writer_.plan(), readers), write_local);
  };
  if (!predicates.empty()) {
    write_locals_of(predicates.first(1));
    writer_.when(translate(predicates[0]), [&] { write_under_predicates(predicates.subspan(1), write_local); });
  } else if (stage_.cases.empty()) {
    write_locals_of(stage_.indices);
    write_with_choices(write_local);
  } else {
    write_locals_of(stage_.indices);
    write_locals(shared_locals(stage_), write_local);
    write_cases(stage_.cases, write_local);
  }
}

void PointTranslator::write_cases(std::span<const Case> cases, const LocalWriter& write_local) {
  const auto write_first = [&] { PointTranslator(*this).write_case(cases[0], write_local); };
  if (cases.size() == 1) return write_first();
  writer_.when(translate(cases[0].condition), write_first, [&] { write_cases(cases.subspan(1), write_local); });
}

void PointTranslator::write_case(const Case& chosen, const LocalWriter& write_local) {
  decide_ = deciding(chosen.decided);
  write_locals(chosen.sources, write_local);
  write_values();
}

/// A local copy's point may read what a choice gives, so the two go in the order of the expressions.
void PointTranslator::write_with_choices(const LocalWriter& write_local) {
  const auto write_locals_of = [&](std::span<const Expr> readers) {
    if (!stage_.locals.empty()) write_locals(sources_of(writer_.plan(), readers), write_local);
  };
  for (const Choice& choice : stage_.choices) {
    write_locals_of({&choice.select, 1});
    write_choice(choice);
  }
  write_locals_of(stage_.values);
  write_values();
}

void PointTranslator::write_choice(const Choice& choice) {
  const Expr& e = choice.select;
  const StoragePtr chosen = make_storage("chosen", Storage::Kind::scratch, e->type, 0);
  writer_.add(Allocate{chosen});
  const auto write_side = [&](size_t side) {
    writer_.add(Store{chosen, {}, PointTranslator(*this).translate(e[side])}, stage_.where);
  };
  writer_.when(choice.is_reached, [&] { writer_.when(e[0], [&] { write_side(1); }, [&] { write_side(2); }); });
  done_[e] = load(chosen, {});
}

void PointTranslator::write_values() {
  const Function& function = *stage_.owner;
  const LoopSchedule& schedule = run_.schedule();
  const bool accumulates = schedule.lanes_collide || schedule.threads_collide;
  const auto accumulations = accumulates ? *as_accumulation(stage_) : std::vector<Accumulation>();
  std::vector<Expr> coordinates = coordinates_in(function, stage_.indices);
  std::vector<Expr> values;
  for (size_t k = 0; k < stage_.values.size(); ++k)
    values.push_back(translate(accumulates ? accumulations[k].term : stage_.values[k]));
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
    auto [storage, indices] = locate(residences_, function, k, coordinates);
    if (accumulates) {
      writer_.add(Accumulate{storage, indices, accumulations[k].op, values[k], schedule.threads_collide}, stage_.where);
    } else {
      writer_.add(Store{storage, indices, values[k]}, stage_.where);
    }
  }
}

void write_extern_call(Writer& writer, const Residences& residences, const Regions& regions, const PlannedStage& stage,
                       const Box& box) {
  Plan& plan = writer.plan();
  const Function& function = *stage.owner;
  if (writer.is_inside(LoopKind::vectorized))
    refuse(*function.compute.directive, function.name + " is an extern stage inside a vector loop");
  CallStage call{
      stage.extern_call->function, {}, function.name + (stage.where.known() ? " at " + stage.where.text() : "")};
  auto value = stage.values.begin();
  for (const bool is_buffer : stage.extern_call->is_buffer) {
    const Expr& first = *value++;
    if (!is_buffer) {
      if (first->reads_memory)
        fail(Errc::unsupported, stage.where,
             "a scalar argument of the extern stage " + function.name + " reads an image; pass the image");
      call.arguments.push_back({first});
      continue;
    }
    const Expr& last = *value++;
    Footprint footprint{&plan.owner(first->storage)};
    for (size_t d = 0; d < first->operands.size(); ++d) footprint.indices.push_back({first[d], last[d]});
    Box read = footprint_box(plan, stage, footprint, whole_run(stage, box).first, box.when);
    for (size_t d = 0; d < read.intervals.size(); ++d) {
      Interval& interval = read.intervals[d];
      if (!interval.inexact) continue;
      const Interval& limits = regions.valid(*footprint.source).intervals[d];
      interval = {clamped(interval.lo, limits), clamped(interval.hi, limits)};
    }
    call.arguments.push_back(
        view_of(plan, residences, *footprint.source, element_of(*footprint.source, first->storage), read));
  }
  for (size_t k = 0; k < function.storages.size(); ++k) {
    call.arguments.push_back(view_of(plan, residences, function, k, box));
    call.arguments.back().written = true;
  }
  writer.add(std::move(call), stage.where);
}

void write_prefetch(Writer& writer, const Residences& residences, Regions& regions, const StageRun& run,
                    const PrefetchRequest& request) {
  Plan& plan = writer.plan();
  const Directive& directive = *request.directive;
  const std::string& name = std::get<ir::Prefetch>(directive.action).image.name;
  const auto function = std::ranges::find(plan.functions, request.image, &Function::id);
  if (function == plan.functions.end() || !regions.is_read_inside(*function)) {
    refuse(directive, name + " is inlined, or is not read inside the loop over " + request.at->name);
  }
  if (function->is_func() && !function->is_output && !residences.contains(&*function)) {
    refuse(directive, name + " is not stored outside the loop over " + request.at->name);
  }
  const auto from = run.schedule().position_of(request.from);
  if (!from || *from > *run.schedule().position_of(request.at)) {
    refuse(directive,
           "the loop over " + request.from->name + " must be the one over " + request.at->name + ", or outside it");
  }
  Box box = regions.whole(*function).needed;
  const Expr& counter = run.loop_variable(*from);
  const auto loop = std::ranges::find(writer.enclosures(), counter, &Enclosure::variable);
  const auto depth = static_cast<size_t>(loop - writer.enclosures().begin());
  // Only the place moves on. The size stays that of this iteration, which is known to be sane.
  for (Interval& interval : box.intervals) {
    const Expr later = substitute(writer.expanded(interval.lo, depth), {{counter, counter + request.offset}});
    interval = {later, later + interval.extent() - 1};
  }
  std::vector<Expr> coordinates(function->rank());
  writer.when(box.when,
              [&] { write_prefetch_loops(writer, residences, *function, box, coordinates, coordinates.size()); });
}

}  // namespace weft::ir::loop
