// Replays each Func's log of directives.
#include "loop/plan/steps.hpp"

namespace weft::ir::loop {
namespace {

constexpr int64_t max_ring_slots = 1024;

struct PendingWrap {
  Function* wrapped;
  const Image* image;  // null if the wrapped Function is itself made by a directive
  const Directive* directive;
};

/// Applies the directives on a whole Func. Those on loops go on to apply_to_loops.
class FunctionEditor {
 public:
  FunctionEditor(Importer& importer, Function& function, const Directive& directive)
      : importer_(importer), function_(function), directive_(directive) {}

  void operator()(const ComputeAt& at) { function_.compute = {at.level, &directive_}; }
  void operator()(const StoreAt& at) { place_storage(function_.store, at.level); }
  void operator()(const HoistStorage& at) { place_storage(function_.hoist, at.level); }

  void operator()(const StoreIn& in) {
    needs_storage();
    function_.memory = in.memory;
    function_.store_in = &directive_;
  }

  void operator()(const FoldStorage& fold) {
    needs_storage();
    StorageDimension& dimension = function_.dimensions[dimension_of(fold.dimension)];
    dimension.fold = positive_constant(fold.factor, "the fold factor");
    dimension.folded_by = &directive_;
  }

  void operator()(const ReorderStorage& reorder) {
    needs_storage();
    std::vector<int>& order = function_.storage_order;
    for (auto d = static_cast<int>(order.size()); d < static_cast<int>(function_.rank()); ++d) order.push_back(d);
    std::vector<int> moved;
    for (const VariablePtr& label : reorder.innermost_first) {
      moved.push_back(static_cast<int>(dimension_of(label)));
      if (std::ranges::count(moved, moved.back()) > 1) refuse(directive_, "it names " + label->name + " twice");
    }
    auto next = moved.begin();
    for (int& d : order) {
      if (std::ranges::count(moved, d) != 0) d = *next++;
    }
  }

  void operator()(const AlignStorage& align) {
    needs_storage();
    function_.dimensions[dimension_of(align.dimension)].alignment =
        index(positive_constant(align.alignment, "the alignment"));
  }

  void operator()(const Bound& bound) {
    function_.needs_placement = &directive_;
    StorageDimension& dimension = function_.dimensions[dimension_of(bound.dimension)];
    dimension.bound_min = importer_.uniform(bound.min, "a bound", directive_.where);
    dimension.bound_extent = importer_.uniform(bound.extent, "a bound", directive_.where);
    dimension.bounded_by = &directive_;
    if (constant_of(dimension.bound_extent).value_or(0) < 0) refuse(directive_, "the extent is negative");
  }

  void operator()(const AlignBounds& align) {
    const size_t d = dimension_of(align.dimension);
    const int64_t modulus = positive_constant(align.modulus, "the modulus");
    const auto given = constant_of(importer_.uniform(align.remainder, "the remainder", directive_.where));
    if (!given) refuse(directive_, "the remainder of " + function_.name + " must be a constant");
    const int64_t remainder = floor_mod(*given, modulus);
    if (function_.is_output) {
      const Interval own = function_.given_bounds(d);
      const Expr extent = importer_.plan().simplify(own.extent());
      return require_shape(d, both(eq(own.lo % modulus, index(remainder)), eq(extent % modulus, index(0))),
                           "a min of {} modulo {}, and an extent that is a multiple of that modulus",
                           {index(remainder), index(modulus)});
    }
    function_.needs_placement = &directive_;
    function_.dimensions[d].modulus = {index(modulus), &directive_};
    function_.dimensions[d].remainder = {index(remainder), &directive_};
  }

  void operator()(const BoundExtent& bound) {
    const size_t d = dimension_of(bound.dimension);
    const Expr extent = positive_extent(bound.extent);
    if (function_.is_output) {
      return require_shape(d, eq(importer_.plan().simplify(function_.given_bounds(d).extent()), extent),
                           "an extent of {}", {extent});
    }
    function_.needs_placement = &directive_;
    function_.dimensions[d].computed_extent = {extent, &directive_};
  }

  void operator()(const BoundStorage& bound) {
    needs_storage();
    function_.dimensions[dimension_of(bound.dimension)].stored_extent = {positive_extent(bound.extent), &directive_};
  }

  void operator()(const Memoize& /*unused*/) {
    needs_storage();
    function_.memoize = &directive_;
  }

  void operator()(const TraceLoads& /*unused*/) { function_.needs_placement = function_.trace_loads = &directive_; }

  void operator()(const TraceStores& /*unused*/) {
    if (function_.stages[0].extern_call) {
      refuse(directive_, function_.name + " is an extern stage, whose stores are its own; trace its loads instead");
    }
    function_.needs_placement = function_.trace_stores = &directive_;
  }

  void operator()(const Async& /*unused*/) { function_.needs_placement = function_.async = &directive_; }

  void operator()(const RingBuffer& ring) {
    needs_storage();
    function_.ring_slots = positive_constant(ring.slots, "the number of slots");
    function_.ring_buffer = &directive_;
    if (function_.ring_slots > max_ring_slots) {
      fail(Errc::limit, directive_.where, "ring_buffer: " + function_.name + " has more than 1024 slots");
    }
  }

  template <class OnLoops>
  void operator()(const OnLoops& /*unused*/) {
    PlannedStage& edited = stage_of(function_, directive_);
    const std::vector<LoopSchedule*> branches = edited.schedule.branches();
    const auto branch = std::ranges::find(branches, directive_.branch, &LoopSchedule::branch);
    if (branch == branches.end()) refuse(directive_, "its specialization of " + edited.name() + " no longer exists");
    function_.needs_loops = &directive_;
    apply_to_loops(importer_, edited, **branch, directive_);
  }

  static PlannedStage& stage_of(Function& function, const Directive& directive) {
    PlannedStage* found = nullptr;
    // rfactor makes a stage of the branch that it is given.
    for (PlannedStage& stage : function.stages) {
      if (stage.written_as != directive.stage) continue;
      const bool has_branch =
          std::ranges::count(stage.schedule.branches(), directive.branch, &LoopSchedule::branch) != 0;
      if (found == nullptr || has_branch) found = &stage;
    }
    if (found == nullptr) refuse(directive, function.name + " has no update " + std::to_string(directive.stage - 1));
    return *found;
  }

 private:
  void needs_storage() { function_.needs_placement = function_.needs_own_storage = &directive_; }

  void place_storage(Placement& placement, const Level& level) {
    function_.needs_placement = &directive_;
    if (level.kind == Level::Kind::loop) needs_storage();
    placement = {level, &directive_};
  }

  size_t dimension_of(const VariablePtr& label) const {
    const auto found = std::ranges::find(function_.labels, label);
    if (found != function_.labels.end()) return static_cast<size_t>(found - function_.labels.begin());
    std::string names;
    for (const VariablePtr& own : function_.labels) names += (names.empty() ? "" : ", ") + own->name;
    refuse(directive_, label->name + " is not a dimension of " + function_.name + "(" + names + ")");
  }

  int64_t positive_constant(const NodePtr& node, const std::string& role) const {
    const auto value = constant_of(importer_.uniform(node, role, directive_.where));
    if (!value || *value < 1) refuse(directive_, role + " of " + function_.name + " must be a constant of at least 1");
    return *value;
  }

  Expr positive_extent(const NodePtr& node) const {
    Expr extent = importer_.uniform(node, "an extent", directive_.where);
    if (constant_of(extent).value_or(1) < 1)
      refuse(directive_, "the extent of " + function_.name + " must be at least 1");
    return extent;
  }

  /// An output is computed over just its Buffer, so there a directive on its region is a condition on the call.
  void require_shape(size_t d, const Expr& condition, const std::string& wanted, std::vector<Expr> details) const {
    Plan& plan = importer_.plan();
    const Interval own = function_.given_bounds(d);
    details.insert(details.end(), {own.lo, plan.simplify(own.extent())});
    const std::string text = place_of(directive_.where) + directive_.name + ": in dimension " + std::to_string(d) +
                             ", the Buffer for " + escape_braces(function_.name) + " must have " + wanted +
                             ", but has min {} and extent {}";
    plan.entry.push_back({.value = condition, .message = {Errc::out_of_bounds, text}, .details = std::move(details)});
    plan.facts.assume(condition);
  }

  Importer& importer_;
  Function& function_;
  const Directive& directive_;
};

/// Loops that never run must not stand in the way of a placement or break a rule, so they become those of a branch.
void replace_failing_loops(PlannedStage& stage) {
  const std::vector<LoopSchedule*> branches = stage.schedule.branches();
  const auto working = std::ranges::find(branches, nullptr, &LoopSchedule::fails);
  if (working == branches.end()) {
    if (!is_constant(stage.runs_if, 1)) return;  // its other branches are stages of their own
    refuse(*stage.schedule.fails, stage.name() + " would always fail; give it a specialization that runs");
  }
  for (LoopSchedule* branch : branches) {
    if (branch->fails == nullptr) continue;
    LoopSchedule like = **working;
    like.specializations = std::move(branch->specializations);  // which leaves each of them where it is
    like.condition = branch->condition;
    like.branch = branch->branch;
    like.fails = branch->fails;
    *branch = std::move(like);
  }
}

class Replayer {
 public:
  explicit Replayer(Importer& importer) : importer_(importer), plan_(importer.plan()) {}

  void run() {
    // Replaying may import more: an Input that only a directive reads.
    for (size_t i = 0; i < importer_.imported().size(); ++i) {
      const auto [function, image] = importer_.imported()[i];
      replay(*function, image->schedule, image);
      for (const PipelineInput& input : plan_.source.inputs) {
        if (input.image.get() == image) replay(*function, input.wrappers, image);
      }
    }
    // Every wrapper must exist before any reader is redirected, since a wrapper or a clone can be a reader too.
    std::vector<Function*> wrappers;
    for (size_t i = 0; i < wraps_.size(); ++i) wrappers.push_back(&make_wrapper(PendingWrap(wraps_[i])));
    // A wrapper's own wrappers need it to have its readers, and a wrapper for all takes those that are left.
    std::vector<std::tuple<int, bool, size_t>> order;
    for (size_t i = 0; i < wraps_.size(); ++i) {
      order.emplace_back(depth_of(*wraps_[i].wrapped), std::get<Wrap>(wraps_[i].directive->action).readers.empty(), i);
    }
    std::ranges::sort(order);
    for (const auto& [depth, is_for_all, i] : order) redirect_readers(wraps_[i], *wrappers[i]);
    for (Function& function : plan_.functions) std::ranges::for_each(function.stages, replace_failing_loops);
  }

 private:
  void replay(Function& function, const std::vector<Directive>& log, const Image* image) {
    for (const Directive& directive : log) {
      if (std::holds_alternative<Wrap>(directive.action)) {
        wraps_.push_back({&function, image, &directive});
      } else if (const auto* rfactor = std::get_if<RFactor>(&directive.action)) {
        Function& partial = apply_rfactor(importer_, FunctionEditor::stage_of(function, directive), directive);
        replay(partial, rfactor->intermediate->schedule, nullptr);
      } else {
        std::visit(FunctionEditor(importer_, function, directive), directive.action);
      }
    }
  }

  Function& make_wrapper(const PendingWrap& pending) {
    const auto& wrap = std::get<Wrap>(pending.directive->action);
    const Function& wrapped = *pending.wrapped;
    Function& wrapper = importer_.declare(*wrap.wrapper, wrapped.types(), wrapped.rank());
    if (wrap.clone && wrapped.is_func()) {
      if (pending.image == nullptr) refuse(*pending.directive, wrapped.name + " was made by a directive; use in()");
      importer_.define(wrapper, *pending.image);
    } else {
      define_pure(plan_, wrapper, wrapped.labels,
                  [&](const std::vector<Expr>& at) { return elements_at(wrapped, at); });
    }
    wrapper.why_scheduled_so = wrap.wrapper->why_scheduled_so;
    original_of_[&wrapper] = &wrapped;
    replay(wrapper, wrap.wrapper->schedule, wrap.clone ? pending.image : nullptr);
    return wrapper;
  }

  void redirect_readers(const PendingWrap& pending, Function& wrapper) {
    const auto& wrap = std::get<Wrap>(pending.directive->action);
    const Function& wrapped = *pending.wrapped;
    if (wrap.readers.empty()) {
      for (Function* reader : possible_readers_of(wrapped)) {
        if (!is_wrapper_of(*reader, wrapped)) redirect_reads(*reader, wrapped, wrapper);
      }
    }
    for (const FuncName& name : wrap.readers) {
      // A reader may have been copied by now, or belong to another pipeline.
      std::vector<Function*> readers;
      for (Function& function : plan_.functions) {
        if (function.id == name.id) readers.push_back(&function);
      }
      bool changed = readers.empty();
      for (Function* reader : readers) {
        if (reader != &wrapper && is_wrapper_of(*reader, wrapped) && !wrap.clone &&
            reads_wrapper_of(wrapper, *reader)) {
          refuse(*pending.directive, wrapper.name + " and " + name.name + " would read each other");
        }
        HelperCopies copies;
        changed |= reader != &wrapper && redirect_through_helpers(*reader, wrapped, wrapper, copies);
      }
      if (!changed) refuse(*pending.directive, name.name + " does not read " + wrapped.name);
    }
  }

  /// Every Function that reads it, and some that did.
  std::vector<Function*> possible_readers_of(const Function& source) {
    for (; listed_ < plan_.functions.size(); ++listed_) {
      Function& reader = plan_.functions[listed_];
      for (const PlannedStage& stage : reader.stages) {
        for (const Function* read : sources_of(plan_, stage.expressions())) readers_[read].push_back(&reader);
      }
    }
    return readers_[&source];
  }

  int depth_of(const Function& function) const {
    const auto found = original_of_.find(&function);
    return found == original_of_.end() ? 0 : 1 + depth_of(*found->second);
  }

  /// Whether `wrapper` already reads `other`, through any wrappers between them.
  bool reads_wrapper_of(const Function& wrapper, const Function& other) const {
    return std::ranges::any_of(sources_of(plan_, wrapper.stages[0].expressions()), [&](const Function* source) {
      return source == &other || (original_of_.contains(source) && reads_wrapper_of(*source, other));
    });
  }

  bool is_wrapper_of(const Function& function, const Function& wrapped) const {
    const auto found = original_of_.find(&function);
    return found != original_of_.end() && found->second == &wrapped;
  }

  bool is_wrapped_for(const Function& source, const Function& reader) const {
    return std::ranges::any_of(wraps_, [&](const PendingWrap& pending) {
      const std::vector<FuncName>& readers = std::get<Wrap>(pending.directive->action).readers;
      return pending.wrapped == &source && std::ranges::count(readers, reader.id, &FuncName::id) != 0;
    });
  }

  /// For each helper that has been looked at: its copy, or null if it does not lead to the wrapped Func.
  using HelperCopies = std::unordered_map<const Function*, Function*>;

  /// A Func also reads through its rfactor intermediates, and through what is inlined into it, such as a boundary
  /// condition or an inline reduction. Others may share the latter, so the reader gets copies of its own.
  bool redirect_through_helpers(Function& reader, const Function& wrapped, const Function& wrapper,
                                HelperCopies& copies) {
    bool changed = redirect_reads(reader, wrapped, wrapper);
    std::vector<Expr> expressions;
    for (const PlannedStage& stage : reader.stages)
      std::ranges::copy(stage.expressions(), std::back_inserter(expressions));
    for (Function* source : sources_of(plan_, expressions)) {
      if (source == &reader || source == &wrapped || !source->is_func() || original_of_.contains(source)) continue;
      if (source->part_of == &reader) {
        changed |= redirect_through_helpers(*source, wrapped, wrapper, copies);
      } else if (!source->compute.is_given() && !source->is_output && !source->is_viewed &&
                 !is_wrapped_for(*source, reader)) {
        if (!copies.contains(source)) {
          Function& copy = plan_.add_copy(*source);
          const bool leads_there = redirect_through_helpers(copy, wrapped, wrapper, copies);
          copies[source] = leads_there ? &copy : nullptr;
          if (!leads_there) copy.id = 0;
        }
        changed |= copies[source] != nullptr && redirect_reads(reader, *source, *copies[source]);
      }
    }
    return changed;
  }

  bool redirect_reads(Function& reader, const Function& from, const Function& to) {
    if (&reader == &from) return false;
    bool changed = false;
    Rewriter rewrite([&](const Expr& e) {
      Expr result = redirect(e, from, to);
      changed |= result != e;
      return result;
    });
    for (PlannedStage& stage : reader.stages) stage.rewrite(std::ref(rewrite));
    if (changed) readers_[&to].push_back(&reader);
    return changed;
  }

  Importer& importer_;
  Plan& plan_;
  std::vector<PendingWrap> wraps_;
  std::unordered_map<const Function*, const Function*> original_of_;
  std::unordered_map<const Function*, std::vector<Function*>> readers_;
  size_t listed_ = 0;  // how many of the plan's Functions are in readers_
};

}  // namespace

void replay_schedules(Importer& importer) { Replayer(importer).run(); }

}  // namespace weft::ir::loop
