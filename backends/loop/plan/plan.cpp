#include <weft/ir/float_modes.hpp>

#include "loop/plan/cases.hpp"
#include "loop/plan/footprints.hpp"
#include "loop/plan/indices.hpp"
#include "loop/plan/reduction.hpp"
#include "loop/plan/steps.hpp"
#include "loop/support/large_stack.hpp"

namespace weft::ir::loop {

namespace {

/// Knowing it from the start spares a job that is deep from starting again and again.
size_t deepest_definition(const Pipeline& pipeline) {
  size_t deepest = 0;
  for (const Image* image : ImageOrder(pipeline.outputs)) {
    const NodeOrder nodes = nodes_of(*image);
    std::vector<size_t> depths;
    for (const NodePtr& node : nodes) {
      size_t below = 0;
      for (const NodePtr& operand : node->operands) below = std::max(below, depths[nodes.position(operand)]);
      deepest = std::max(deepest, depths.emplace_back(below + 1));
    }
  }
  return deepest;
}

void number_origins(Plan& plan) {
  for (int func = 0; func < std::ssize(plan.stored); ++func) {
    Function& function = *plan.stored[func];
    function.where.func = func;
    for (int stage = 0; stage < std::ssize(function.stages); ++stage) {
      function.stages[stage].where.func = func;
      function.stages[stage].where.stage = stage;
    }
  }
}

}  // namespace

void import_and_replay(Plan& plan, const Pipeline& pipeline, const LowerOptions& options) {
  plan.source = with_float_modes(pipeline, options.float_mode, options.float_unit);
  plan.float_unit = options.float_unit;
  if (!options.float_unit.rounds_exactly) plan.facts.distrust_floats();
  detail::need_stack_for(std::min<size_t>(deepest_definition(plan.source), max_expression_depth));
  Importer importer(plan, plan.source);
  replay_schedules(importer);
  split_atomic_selections(plan);
}

void make_plan(Plan& plan, const Pipeline& pipeline, const LowerOptions& options) {
  import_and_replay(plan, pipeline, options);
  store_runaway_chains(plan);
  inline_functions(plan);
  analyze_indices(plan);
  for (Function* function : plan.stored) {
    for (PlannedStage& stage : function->stages) {
      move_domain_loops_inwards(stage);
      check_loops(plan, stage, options);
    }
    function->stages.back().scan = scan_in(plan, *function);
  }
  fuse_stages(plan);
  place_functions(plan);
  find_cases(plan);
  find_what_may_be_skipped(plan);
  number_origins(plan);
}

}  // namespace weft::ir::loop
