// The steps that turn an imported pipeline into a Plan that loops can be built from. make_plan lists them in order.
#pragma once

#include "loop/plan/import.hpp"
#include "loop/plan/options.hpp"

namespace weft::ir::loop {

void make_plan(Plan& plan, const Pipeline& pipeline, const LowerOptions& options);

/// Its first steps, after which every Function is there with its directives, and nothing is inlined.
void import_and_replay(Plan& plan, const Pipeline& pipeline, const LowerOptions& options);

/// Applies every Func's log of directives, and makes the Functions that rfactor, in and clone_in promised.
void replay_schedules(Importer& importer);

/// Applies a directive on loops to one branch of a stage's schedule.
void apply_to_loops(Importer& importer, PlannedStage& stage, LoopSchedule& schedule, const Directive& directive);

/// The position of a loop, or a refusal that lists the loops there are.
size_t find_loop(const PlannedStage& stage, const LoopSchedule& schedule, const VariablePtr& label,
                 const Directive& directive);

/// Splits an update in two, and returns the intermediate Function.
Function& apply_rfactor(Importer& importer, PlannedStage& stage, const Directive& directive);

/// Gives the work of each atomic argmin-like update to a Function whose updates are accumulations.
void split_atomic_selections(Plan& plan);

/// Places at the root the Funcs whose inlining would take exponential time.
void store_runaway_chains(Plan& plan);

/// Replaces reads of Funcs that get no storage, and fills Plan::stored.
void inline_functions(Plan& plan);

/// Where each point has a domain or an end of its own, puts the loops over the points outside those over the domain.
void move_domain_loops_inwards(PlannedStage& stage);

/// Refuses loop orders and loop kinds that could change a value.
void check_loops(Plan& plan, PlannedStage& stage, const LowerOptions& options);

/// Whether the iterations along one axis of an update touch different elements: whatever the other axes are, or only
/// where they agree on those.
bool can_run_at_once(Plan& plan, const PlannedStage& update, size_t axis, bool others_agree);

/// Ties together the stages that share loops, and orders Plan::stored so that those of one group are adjacent.
void fuse_stages(Plan& plan);

/// Finds the sites of every placement, and refuses one that misses a reader.
void place_functions(Plan& plan);

}  // namespace weft::ir::loop
