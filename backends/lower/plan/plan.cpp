#include <weft/ir/float_modes.hpp>

#include "lower/plan/indices.hpp"
#include "lower/plan/steps.hpp"

namespace weft::ir::loop {

void make_plan(Plan& plan, const Pipeline& pipeline, const LowerOptions& options) {
  plan.source = with_float_modes(pipeline, options.float_mode, options.float_unit);
  Importer importer(plan, plan.source);
  replay_schedules(importer);
  store_runaway_chains(plan);
  inline_functions(plan);
  analyze_indices(plan);
  for (Function* function : plan.stored) {
    for (Stage& stage : function->stages) check_loops(plan, stage, options);
  }
  fuse_stages(plan);
  place_functions(plan);
}

}  // namespace weft::ir::loop
