#include "explain/study.hpp"

#include "driver/generate.hpp"
#include "loop/lower.hpp"
#include "loop/nest/build.hpp"
#include "loop/nest/entry.hpp"
#include "loop/passes/splice.hpp"
#include "loop/plan/steps.hpp"

namespace weft::ir::explain {

using namespace loop;

namespace {

bool has_gpu_schedule(const Function* function) {
  for (const PlannedStage& stage : function->stages) {
    for (const LoopSchedule* branch : stage.schedule.branches()) {
      for (const ScheduledLoop& each : branch->loops) {
        if (is_gpu(each.kind)) return true;
      }
    }
  }
  return false;
}

LowerOptions lowering_for(const Options& options, bool has_gpu) {
  LowerOptions how = loop::lowering_for(options);
  if (has_gpu) how.device = {.max_shared_bytes = 227 << 10, .sure_shared_bytes = 48 << 10};  // as the largest has
  how.profile = false;
  return how;
}

}  // namespace

Study::Study(const Pipeline& pipeline, const Options& options) : options(options), uses_gpu(true) {
  make_plan(pipeline);
  uses_gpu = std::ranges::any_of(plan->stored, has_gpu_schedule);
  if (!uses_gpu) make_plan(pipeline);
  {
    const Listener<WindowNote> listener([&](const WindowNote& note) { windows.push_back(note); });
    first_module = build_loops(*plan);
  }
  splice_scripts(first_module, lowering_for(options, uses_gpu));
  last_module = resume(first_module, lowering_for(options, uses_gpu), last_portable_pass);
  if (uses_gpu) flat_module = resume(last_module, lowering_for(options, true), "flatten");
  infer_regions();
  std::vector<const For*> loops;
  list_statements(last_module.body, nullptr, loops);
  if (!uses_gpu) emit_statements();
}

const Function* Study::function_of(const Stmt& stmt) const {
  return stmt.where.func >= 0 && stmt.where.stage < 0 ? plan->stored[stmt.where.func] : nullptr;
}

const PlannedStage* Study::stage_of(const Stmt& stmt) const {
  return stmt.where.stage >= 0 ? &plan->stored[stmt.where.func]->stages[stmt.where.stage] : nullptr;
}

Emitted* Study::listed_at(const Origin& origin) { return origin.statement >= 0 ? &emitted[origin.statement] : nullptr; }

void Study::make_plan(const Pipeline& pipeline) {
  inlined.clear();
  const Listener<InlineNote> listener([&](const InlineNote& note) {
    // The elements of a tuple are one point. A Func with updates becomes a local copy instead.
    if (note.source.stages.size() == 1)
      inlined[&note.source][&note.stage].insert(load(note.source.storages[0], note.read->operands));
  });
  plan = std::make_unique<Plan>();
  loop::make_plan(*plan, pipeline, lowering_for(options, uses_gpu));
}

/// As the entry check does.
void Study::infer_regions() {
  plan->module = {};
  Writer writer(*plan);
  Residences residences;
  writer.when(write_argument_checks(writer), [&] {
    Regions root(writer, residences);
    for (auto function = plan->stored.rbegin(); function != plan->stored.rend(); ++function)
      regions[*function] = root.whole(**function).stages;
    for (const Function* given : plan->given) regions[given] = {root.whole(*given).needed};
  });
  region_names = std::move(plan->module.body);
}

/// Backwards, because a let or a condition loads on behalf of the store that follows it.
void Study::list_statements(Block& block, const Function* produced, std::vector<const For*>& loops) {
  for (auto stmt = block.rbegin(); stmt != block.rend(); ++stmt) {
    const bool writes = stmt->as<Store>() || stmt->as<Accumulate>() || stmt->as<CallStage>();
    const Function* function = stmt->as<Produce>() || stmt->as<Allocate>() ? function_of(*stmt) : nullptr;
    if (stmt->as<For>() != nullptr) loops.push_back(stmt->as<For>());
    for_each_block(*stmt,
                   [&](Block& inner) { list_statements(inner, function != nullptr ? function : produced, loops); });
    if (stmt->as<For>() != nullptr) loops.pop_back();
    const PlannedStage* stage = !writes ? nullptr : stage_of(*stmt) != nullptr ? stage_of(*stmt) : &produced->stages[0];
    if (stage == nullptr && function == nullptr) {
      stmt->where = next_write_;
      continue;
    }
    stmt->where.statement = static_cast<int>(emitted.size());
    emitted.push_back(Emitted{&*stmt, writes ? stage->owner : function, stage, loops});
    if (writes) next_write_ = stmt->where;
  }
}

void Study::emit_statements() {
  const Listener<emit::WidthNote> widths([&](const emit::WidthNote& note) {
    if (Emitted* stmt = listed_at(note.where)) stmt->widths.insert(note.lanes);
  });
  const Listener<emit::LanesNote> lanes([&](const emit::LanesNote& note) {
    if (Emitted* stmt = listed_at(note.where)) stmt->lane_by_lane.push_back(note);
  });
  const Listener<emit::MemoryNote> memory([&](const emit::MemoryNote& note) {
    if (Emitted* stmt = listed_at(note.where)) stmt->is_on_stack = note.is_on_stack;
  });
  driver::Dump dump(last_module.name);
  driver::generate({resume(last_module, lowering_for(options, false)), native::LlvmTarget(options.target)}, options,
                   native::Product::mlir, dump);
}

}  // namespace weft::ir::explain
