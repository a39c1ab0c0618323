// One run of a stage over a box: the ranges of its loops, and its coordinates as those loops are entered.
#pragma once

#include "loop/nest/writer.hpp"

namespace weft::ir::loop {

/// No interval is empty where `when` holds. Where it does not, the box is empty and its intervals mean nothing.
struct Box {
  std::vector<Interval> intervals;
  Expr when;
  bool is_scanned = false;  // of a Function that has a Scan: a stage takes only the steps that write inside the box

  bool operator==(const Box&) const = default;
};

/// The intervals of a stage's variables when it runs over all of `box`, and the condition that it runs at all. A ragged
/// axis has no interval here.
std::pair<ExprMap<Interval>, Expr> whole_run(const PlannedStage& stage, const Box& box);

/// The extent that a stage really covers in a dimension, given the one it is asked for: more, under Tail::round_up.
Expr rounded_extent(const PlannedStage& stage, size_t dimension, const Expr& extent);

/// A variable's label as a name in the IR.
std::string name_of(const VariablePtr& label);

class StageRun {
 public:
  /// The box has been through rounded_extent.
  StageRun(Writer& writer, PlannedStage& stage, const LoopSchedule& schedule, const Box& box);

  PlannedStage& stage() const { return *stage_; }
  const LoopSchedule& schedule() const { return *schedule_; }

  const Box& box() const { return box_; }

  /// Call just outside the loops over the domain, with the min and the extent of each ragged axis there.
  void enter_ragged_domain(std::span<const Expr> bounds);
  /// The begin and end of a loop, given the ones outside it, trimmed by the guards and predicates that can trim it.
  std::pair<Expr, Expr> trim_loop(size_t position, const Expr& variable);
  /// A bound on a loop's extent that follows from constant split factors alone, if there is one.
  std::optional<int64_t> cap_of_loop(size_t position) const;
  /// Call inside the loop. Adds to `pending` the guards and predicates that could not trim it.
  void enter_loop(size_t position, const Expr& variable);
  /// The variable of a loop that has been entered.
  const Expr& loop_variable(size_t position) const { return counters_[schedule_->loops[position].variable]; }

  /// The values that the stage's variables can still take. A ragged axis has none until its domain is entered.
  ExprMap<Interval> intervals() const;

  /// What must hold for the stage to run here, beyond the conditions already written around it.
  Expr pending;
  /// Inside the loops over a domain that has an `until`: a boolean that is set to false to end them.
  StoragePtr goes_on;

 private:
  /// Per loop variable: its distance from its first value.
  std::vector<Interval> offsets() const;
  Interval offset_of_whole(size_t step, const Interval& outer, const Interval& inner) const;
  Expr start_of_tile(size_t step, const Expr& outer) const;
  /// The guards and predicates that can be tested with the loops entered so far, each at most 0.
  std::vector<Linear> open_guards() const;
  void size_steps();
  void size_split(size_t step);
  void add_open_guards();

  Writer* writer_;
  PlannedStage* stage_;
  const LoopSchedule* schedule_;
  Box box_;
  std::vector<Expr> firsts_, extents_, counters_;  // per loop variable
  std::vector<Tail> tails_;                        // per step; round_up stands for "no tail"
  std::vector<Expr> tile_starts_;                  // per step, once named
  std::vector<Linear> enforced_;
};

}  // namespace weft::ir::loop
