#include "loop/nest/own_element.hpp"

namespace weft::ir::loop {
namespace {

bool has_own_element(const StageRun& run) {
  const PlannedStage& stage = run.stage();
  const LoopSchedule& schedule = run.schedule();
  const auto stays_at_point = [&](const ScheduledLoop& loop) {
    return schedule.variables[loop.variable].is_reduction && loop.kind != LoopKind::parallel && !is_gpu(loop.kind);
  };
  return (stage.is_ragged() || !stage.stops.empty()) && stage.owner->local_to == nullptr &&
         stage.indices == stage.pure && !schedule.threads_collide && !stage.owner->finds_winner &&
         std::ranges::all_of(std::span(schedule.loops).subspan(schedule.first_domain_loop()), stays_at_point) &&
         std::ranges::none_of(schedule.steps, [&](const LoopStep& step) {
           return step.is_fuse &&
                  schedule.variables[step.inner].is_reduction != schedule.variables[step.outer].is_reduction;
         });
}

}  // namespace

void with_own_element(Writer& writer, Residences& residences, const StageRun& run,
                      const std::function<void()>& write_steps) {
  if (!has_own_element(run)) return write_steps();
  const PlannedStage& stage = run.stage();
  const Function& function = *stage.owner;
  const ExprMap<Interval> intervals = run.intervals();
  std::vector<Expr> point;
  std::vector<Allocate::Dimension> one_element;
  for (const Expr& variable : stage.pure) {
    point.push_back(intervals.at(variable).lo);
    one_element.push_back({point.back(), index(1)});
  }
  std::vector<Expr> places;
  Residence copy;
  for (const StoragePtr& element : function.storages) {
    places.push_back(located(residences, function, element, point));
    copy.storages.push_back(
        make_storage(element->name + "_here", Storage::Kind::scratch, element->type, element->rank));
    writer.add(Allocate{copy.storages.back(), one_element}, stage.where);
    writer.add(Store{copy.storages.back(), point, places.back()}, stage.where);
  }
  auto whole = residences.extract(&function);
  residences[&function] = copy;
  write_steps();
  residences.erase(&function);
  residences.insert(std::move(whole));
  for (size_t k = 0; k < places.size(); ++k)
    writer.add(Store{places[k]->storage, places[k]->operands, load(copy.storages[k], point)}, stage.where);
}

}  // namespace weft::ir::loop
