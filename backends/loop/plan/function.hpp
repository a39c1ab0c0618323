// The pipeline as lowering works on it: private copies of the user's Funcs, with their schedules replayed.
//
// Definitions are loop-IR expressions. A Var is a variable of type index, and a read is a load from the storage of
// another Function. Any cast from index to i32 in them keeps its value.
#pragma once

#include <weft/ir/format.hpp>
#include <weft/ir/pipeline.hpp>
#include <weft/options.hpp>

#include <weft/loop/stmt.hpp>
#include "loop/arith/interval.hpp"
#include "loop/plan/guards.hpp"

#include <deque>

namespace weft::ir::loop {

struct Function;
struct PlannedStage;

/// Throws bad_schedule, starting with the directive's place and name.
[[noreturn]] void refuse(const Directive& directive, const std::string& reason);

/// One axis of a stage's reduction domain.
struct ReductionAxis {
  Expr variable, min, extent;
  VariablePtr label;
  bool is_ragged = false;      // its bounds use the stage's pure variables, or read a Func
  bool has_no_bounds = false;  // of a ragged axis, once analyzed: interval arithmetic finds none for it
};

/// A dimension of a stage's iteration space: one of its own variables, or a product of a split or a fuse.
struct LoopVariable {
  VariablePtr label;
  Expr source;  // the stage's own variable, if it is one
  bool is_reduction = false;
};

/// `whole == outer * factor + inner`. A split makes the parts from the whole, and a fuse the whole from the parts.
struct LoopStep {
  bool is_fuse = false;
  size_t whole = 0, outer = 0, inner = 0;
  Expr factor;  // of a split
  Tail tail = Tail::guard;
  const Directive* directive = nullptr;
};

struct ScheduledLoop {
  size_t variable = 0;
  LoopKind kind = LoopKind::serial;
  bool may_partition = true;
  const Directive* marked_by = nullptr;
};

struct PrefetchRequest {
  uint64_t image = 0;
  VariablePtr at, from;
  Expr offset;
  const Directive* directive = nullptr;
};

/// The loops of one stage, or of one of its specializations.
struct LoopSchedule {
  std::vector<LoopVariable> variables;
  std::vector<LoopStep> steps;
  std::vector<ScheduledLoop> loops;  // outermost first
  std::vector<PrefetchRequest> prefetches;
  const Directive* reordered_by = nullptr;
  const Directive* atomic = nullptr;
  /// Set by the legality check: iterations that may run at once can update the same element.
  bool lanes_collide = false, threads_collide = false;

  /// The first whose condition holds takes the place of this schedule.
  std::vector<LoopSchedule> specializations;
  Expr condition;
  int branch = 0;
  const Directive* fails = nullptr;  // a specialize_fail: where no specialization is taken, no loops run

  const VariablePtr& label(size_t position) const { return variables[loops[position].variable].label; }
  std::optional<size_t> position_of(const VariablePtr& label) const;
  /// The position of the outermost loop over the domain, or the number of loops if there is none.
  size_t first_domain_loop() const;
  /// This schedule and all its specializations.
  std::vector<LoopSchedule*> branches();
  std::vector<const LoopSchedule*> branches() const;
};

/// Some of a stage's accesses to one Function.
struct Accesses {
  std::vector<std::vector<Expr>> indices;  // the distinct ones, per dimension
  bool are_in_bounds = false;              // of a ragged axis, so they are made even if no step is
  Expr condition = boolean(true);          // on coordinates and arguments. Without it they are not made
};

/// Where a stage touches one Function.
struct Footprint {
  Function* source = nullptr;
  /// With no conditions: those of the steps, and those of the bounds.
  std::vector<Accesses> accesses = {};
  /// The same again by their conditions, unless that could not give a smaller box.
  std::vector<Accesses> narrowed = {};
  ExprSet narrowed_by = {};  // the conditions of the selects that these come from
  Guard guard = {};          // of them all
};

/// `form + k` must fit in 32 bits for each k from `least` to `most`, or exact index arithmetic would differ from the
/// wrapping arithmetic that the user wrote.
struct Obligation {
  Linear form;
  int64_t least = 0, most = 0;
};

/// An extern stage keeps its scalar arguments in PlannedStage::values, and two loads there for each buffer argument:
/// the first and the last corner of the box that one point reads.
struct ExternCall {
  ForeignPtr function;
  std::vector<bool> is_buffer;
};

/// A stage's values where some of the conditions on Params that they select by are decided.
struct Case {
  Expr condition;
  ExprMap<Expr> decided;  // each condition, and the constant that it is
  std::vector<Function*> sources;
};

/// The last update of a Function runs along one of its dimensions, and looks back only a few elements.
struct Scan {
  size_t dimension = 0;
  Expr offset;        // the element that a step writes, less its coordinate on the outermost axis
  int64_t reach = 0;  // the furthest back that it reads
};

/// The pure definition of a Function, or one update.
struct PlannedStage {
  Function* owner = nullptr;
  int number = 0;      // its place among the Function's stages
  int written_as = 0;  // the number that directives know it by. Lowering may make several stages of one
  Origin where;
  Expr runs_if = boolean(true);  // a condition on the arguments
  std::vector<Expr> indices, values, predicates, stops;
  std::vector<Expr> pure;             // per dimension: the variable that is the whole index, or null
  std::vector<ReductionAxis> domain;  // innermost first
  std::optional<ExternCall> extern_call;
  LoopSchedule schedule;

  /// The directives that change the order in which it combines floats, and so may change its values.
  std::vector<const Directive*> regrouped_by;

  const Directive* compute_with = nullptr;
  PlannedStage* fused_parent = nullptr;
  size_t shared_loops = 0;  // how many of its outermost loops are those of the parent

  // Found once everything is inlined.
  std::vector<Linear> constraints;  // the predicates on coordinates alone, each at most 0
  std::vector<Obligation> obligations;
  std::vector<Footprint> reads;  // of other Functions
  Footprint self;                // what it reads and writes of its own
  ExprSet inexact_indices;
  /// The dimensions in which it scatters anywhere. A step that would write outside the stage's box is left out.
  std::vector<size_t> clipped;
  std::vector<Function*> locals;  // computed anew at each point
  std::vector<Case> cases;        // none, or several of which exactly one holds
  ExprSet testable;               // the parts of its conditions that read data, and may be evaluated in any step
  std::optional<Scan> scan;

  /// The conditions whose selects must not evaluate the side that is not chosen. Regions and productions add to it, and
  /// they are written before the stage is.
  ExprSet branches_on;

  std::string name() const;
  /// On one of its sources.
  const Footprint& footprint_on(const Function& source) const {
    return *std::ranges::find(reads, &source, &Footprint::source);
  }
  bool is_ragged() const { return std::ranges::any_of(domain, &ReductionAxis::is_ragged); }
  /// The min and the extent of each ragged axis in turn.
  std::vector<Expr> ragged_bounds() const;
  /// What each step evaluates: the predicates, the indices, the values and the stops.
  std::vector<Expr> step_expressions() const;
  /// Those, and then the ragged bounds.
  std::vector<Expr> expressions() const;
  void rewrite(const std::function<Expr(const Expr&)>& change);
  bool has_floats() const;
  /// Adds to `regrouped_by`, if it has floats.
  void note_regrouping(const Directive& directive);
};

/// A loop of a stage. With no stage it is the root, and with no loop it is the stage's innermost point.
struct Site {
  PlannedStage* stage = nullptr;
  VariablePtr loop;
  bool operator==(const Site&) const = default;
};

/// Where a Function is computed, stored or allocated. A level may name a loop that several stages have.
struct Placement {
  Level level;
  const Directive* directive = nullptr;
  std::vector<Site> sites;

  bool is_given() const { return level.kind != Level::Kind::inlined; }
  bool is_root() const { return sites.size() == 1 && sites[0].stage == nullptr; }
};

/// What a directive says of one dimension of a Function.
struct GivenSize {
  Expr value;
  const Directive* directive = nullptr;
};

struct StorageDimension {
  GivenSize modulus, remainder, computed_extent, stored_extent;  // of align_bounds, bound_extent and bound_storage
  Expr bound_min, bound_extent, alignment;
  int64_t fold = 0;
  const Directive* bounded_by = nullptr;
  const Directive* folded_by = nullptr;
  bool is_open = false;  // of a local Function: its one point may lie anywhere
  bool is_lazy = false;  // of a local Function: the steps that are taken may reach only a small part of its region
};

struct Function {
  Image::Kind kind = Image::Kind::func;  // never a placeholder
  uint64_t id = 0;
  std::string name;
  Origin where;
  std::vector<StoragePtr> storages;  // one per tuple element
  std::vector<VariablePtr> labels;   // one per dimension
  std::deque<PlannedStage> stages;
  std::vector<Constant::Dimension> constant_shape;
  bool is_output = false;
  FloatMode float_mode = FloatMode::strict;
  std::string why_scheduled_so;

  Placement compute, store, hoist;
  std::vector<StorageDimension> dimensions;
  std::vector<int> storage_order;
  Memory memory = Memory::automatic;
  int64_t ring_slots = 0;
  int64_t windows_in_ring = 0;  // in place of those, where ring_buffer is given to a Function that slides
  const Directive* async = nullptr;
  const Directive* ring_buffer = nullptr;
  const Directive* store_in = nullptr;
  const Directive* memoize = nullptr;
  const Directive* trace_loads = nullptr;
  const Directive* trace_stores = nullptr;
  const Directive* needs_placement = nullptr;  // a directive that means nothing unless the Func is placed
  const Directive* needs_own_storage = nullptr;
  const Directive* needs_loops = nullptr;

  Function* part_of = nullptr;           // of an rfactor intermediate: the Function that it was split from
  bool finds_winner = false;             // it does the work of an atomic selection of that Function
  std::vector<Function*> named_readers;  // as the user wrote them, before inlining
  /// A Func with updates that is not placed is copied for each read, and that one point is computed just before it.
  std::vector<Expr> local_point;
  PlannedStage* local_to = nullptr;

  std::vector<PlannedStage*> readers;
  std::vector<Function*> fused_with;  // all that compute_with ties together, itself included
  bool may_be_skipped = false;        // it is read only under guards, or by what may be skipped
  size_t order = 0;                   // producers come first
  bool is_viewed = false;             // an extern stage reads or writes it

  bool is_traced() const { return trace_loads != nullptr || trace_stores != nullptr; }
  /// Which of its `storages` that is.
  size_t element_of(const StoragePtr& storage) const {
    return static_cast<size_t>(std::ranges::find(storages, storage) - storages.begin());
  }
  size_t rank() const { return dimensions.size(); }
  bool is_func() const { return kind == Image::Kind::func; }
  std::vector<Type> types() const;
  bool is_pure_in(size_t dimension) const;
  /// The first and last coordinates of an Input, an output or a constant.
  Interval given_bounds(size_t dimension) const;
};

/// A name bound, or a condition checked, before anything else runs.
struct EntryStep {
  Expr variable, value;  // with no variable, `value` must hold
  Message message;
  std::vector<Expr> details;
};

struct Plan {
  Pipeline source;  // with its float modes applied. It owns the Directives that the rest points to
  FloatUnit float_unit;
  std::deque<Function> functions;
  std::vector<Function*> outputs;
  std::vector<Function*> stored;  // every Func that gets storage, producers first
  std::vector<Function*> given;   // the Inputs and constants that are read
  std::vector<EntryStep> entry;
  Module module;  // all but its body

  Facts facts;
  Simplifier simplify{facts};
  ContentBounds contents;

  Function& add_function(std::string name, const std::vector<Type>& types, size_t rank, Storage::Kind kind);
  /// The same definitions and loops, with storage of its own. For a Function that is not placed.
  Function& add_copy(const Function& source);
  PlannedStage& add_stage(Function& function, Location where);
  Function& owner(const StoragePtr& storage) const { return *owners_.at(storage.get()); }
  /// A variable that stands for a 32-bit coordinate.
  Expr coordinate(const std::string& name);
  ReductionAxis reduction_axis(VariablePtr label, const Expr& min, const Expr& extent);

 private:
  std::unordered_map<const Storage*, Function*> owners_;
};

/// The Functions that an expression list loads from, in order of first use.
std::vector<Function*> sources_of(const Plan& plan, std::span<const Expr> expressions);

/// The loads from `function` in an expression list.
std::vector<Expr> loads_from(const Function& function, std::span<const Expr> expressions);

/// A load of each element of a Function.
std::vector<Expr> elements_at(const Function& function, const std::vector<Expr>& indices);

/// Makes loads from one Function read another.
Expr redirect(const Expr& load_node, const Function& from, const Function& to);

}  // namespace weft::ir::loop
