#include "loop/nest/stage_run.hpp"

#include <cmath>

namespace weft::ir::loop {
namespace {

/// The split that rounds `variable` up. Only a Func computed at the root is enlarged: inside a loop, the entry check
/// could not know by how much, and would refuse inputs that are large enough.
const LoopStep* rounding_split(const PlannedStage& stage, const LoopSchedule& schedule, size_t variable) {
  if (!stage.owner->compute.is_root()) return nullptr;
  const auto found = std::ranges::find_if(schedule.steps, [&](const LoopStep& step) {
    return !step.is_fuse && step.whole == variable && step.tail == Tail::round_up;
  });
  return found == schedule.steps.end() ? nullptr : &*found;
}

bool rounds_up(const PlannedStage& stage, const LoopSchedule& schedule, const LoopStep& split) {
  if (rounding_split(stage, schedule, split.whole) != &split) return false;
  if (schedule.variables[split.whole].source) return true;
  const auto parent = std::ranges::find(schedule.steps, split.whole, &LoopStep::outer);
  return parent != schedule.steps.end() && !parent->is_fuse && rounds_up(stage, schedule, *parent);
}

Expr tiles_in(const Expr& extent, const Expr& factor) { return (extent + factor - 1) / factor; }

Expr rounded(const PlannedStage& stage, const LoopSchedule& schedule, size_t variable, const Expr& extent) {
  const LoopStep* split = rounding_split(stage, schedule, variable);
  if (split == nullptr) return extent;
  return rounded(stage, schedule, split->outer, tiles_in(extent, split->factor)) * split->factor;
}

Expr rounded_in_branch(const PlannedStage& stage, const LoopSchedule& schedule, const Expr& source,
                       const Expr& extent) {
  const auto variable = std::ranges::find(schedule.variables, source, &LoopVariable::source);
  Expr result = rounded(stage, schedule, static_cast<size_t>(variable - schedule.variables.begin()), extent);
  for (auto special = schedule.specializations.rbegin(); special != schedule.specializations.rend(); ++special) {
    const Expr own = rounded_in_branch(stage, *special, source, extent);
    if (own != result) result = select(special->condition, own, result);
  }
  return result;
}

}  // namespace

std::string name_of(const VariablePtr& label) { return label->name.empty() ? "v" : label->name; }

Expr rounded_extent(const PlannedStage& stage, size_t dimension, const Expr& extent) {
  if (stage.extern_call || !stage.pure[dimension]) return extent;
  return rounded_in_branch(stage, stage.schedule, stage.pure[dimension], extent);
}

std::pair<ExprMap<Interval>, Expr> whole_run(const PlannedStage& stage, const Box& box) {
  ExprMap<Interval> intervals;
  Expr runs = is_constant(stage.runs_if, 1) ? box.when : both(box.when, stage.runs_if);
  for (size_t d = 0; d < stage.pure.size(); ++d) {
    if (stage.pure[d]) intervals[stage.pure[d]] = box.intervals[d];
  }
  for (const ReductionAxis& axis : stage.domain) {
    if (axis.is_ragged) continue;
    intervals[axis.variable] = {axis.min, axis.min + axis.extent - 1};
    runs = both(runs, lt(index(0), axis.extent));
  }
  if (box.is_scanned && !stage.scan) {
    const size_t d = stage.owner->stages.back().scan->dimension;
    const Interval& rows = box.intervals[d];
    if (!stage.pure[d]) runs = both(runs, both(le(rows.lo, stage.indices[d]), le(stage.indices[d], rows.hi)));
  } else if (box.is_scanned) {
    const Interval& rows = box.intervals[stage.scan->dimension];
    Interval& steps = intervals.at(stage.domain.back().variable);
    const Interval wanted{rows.lo - stage.scan->offset, rows.hi - stage.scan->offset};
    runs = both(runs, both(le(steps.lo, wanted.hi), le(wanted.lo, steps.hi)));
    steps = rows.is_point() ? wanted : Interval{max(steps.lo, wanted.lo), min(steps.hi, wanted.hi)};
  }
  return {std::move(intervals), runs};
}

StageRun::StageRun(Writer& writer, PlannedStage& stage, const LoopSchedule& schedule, const Box& box)
    : writer_(&writer),
      stage_(&stage),
      schedule_(&schedule),
      box_(box),
      firsts_(schedule.variables.size(), index(0)),
      extents_(schedule.variables.size()),
      counters_(schedule.variables.size()),
      tails_(schedule.steps.size(), Tail::round_up),
      tile_starts_(schedule.steps.size()) {
  const auto [whole, runs] = whole_run(stage, box);
  pending = runs;
  for (size_t v = 0; v < schedule.variables.size(); ++v) {
    const LoopVariable& variable = schedule.variables[v];
    if (!variable.source || !whole.contains(variable.source)) continue;
    firsts_[v] = whole.at(variable.source).lo;
    extents_[v] = writer.name_size(whole.at(variable.source).extent(), name_of(variable.label) + "_extent");
  }
  size_steps();
  add_open_guards();
}

/// Those whose loops have their extents, but for those that are done.
void StageRun::size_steps() {
  for (size_t s = 0; s < schedule_->steps.size(); ++s) {
    const LoopStep& step = schedule_->steps[s];
    if (!step.is_fuse && extents_[step.whole] && !extents_[step.outer]) size_split(s);
    if (!step.is_fuse || extents_[step.whole] || !extents_[step.inner] || !extents_[step.outer]) continue;
    const std::string label = name_of(schedule_->variables[step.whole].label) + "_extent";
    extents_[step.whole] = writer_->name(extents_[step.inner] * extents_[step.outer], label);
  }
}

void StageRun::enter_ragged_domain(std::span<const Expr> bounds) {
  for (const ReductionAxis& axis : stage_->domain) {
    if (!axis.is_ragged) continue;
    const auto variable = std::ranges::find(schedule_->variables, axis.variable, &LoopVariable::source);
    const auto v = static_cast<size_t>(variable - schedule_->variables.begin());
    firsts_[v] = bounds[0];
    extents_[v] = bounds[1];
    bounds = bounds.subspan(2);
    writer_->check(le(firsts_[v] + extents_[v] - 1, index(INT32_MAX)), Errc::out_of_bounds,
                   place_of(stage_->where) + escape_braces(name_of(axis.label) + " of " + stage_->name()) +
                       " overflows 32 bits: its min is {} and its extent is {}",
                   {firsts_[v], extents_[v]});
    // The outermost loop over the domain tests that by itself.
    if (schedule_->loops[schedule_->first_domain_loop()].variable != v)
      pending = both(pending, lt(index(0), extents_[v]));
  }
  size_steps();
  add_open_guards();
}

void StageRun::size_split(size_t s) {
  const LoopStep& step = schedule_->steps[s];
  const Expr& extent = extents_[step.whole];
  Simplifier& simplify = writer_->plan().simplify;
  const bool has_tail = !rounds_up(*stage_, *schedule_, step) && !simplify.proves(eq(extent % step.factor, index(0)));
  const bool may_shift = stage_->number == 0 && step.tail != Tail::guard;
  if (has_tail) tails_[s] = may_shift ? Tail::shift_inwards : Tail::guard;
  extents_[step.outer] = simplify(tiles_in(extent, step.factor));
  // A tile that shifts inwards must not be larger than the whole, or it would start before the beginning.
  // A guarded tile that may be huge shrinks too, since its guard cannot always trim a loop.
  constexpr int64_t largest_small_tile = 1024;
  const bool may_be_huge =
      tails_[s] == Tail::guard && constant_of(step.factor).value_or(INT64_MAX) > largest_small_tile;
  extents_[step.inner] =
      tails_[s] == Tail::shift_inwards || may_be_huge
          ? writer_->name(min(extent, step.factor), name_of(schedule_->variables[step.inner].label) + "_size")
          : step.factor;
}

Expr StageRun::start_of_tile(size_t s, const Expr& outer) const {
  if (tile_starts_[s]) return tile_starts_[s];
  const LoopStep& step = schedule_->steps[s];
  const Expr start = outer * step.factor;
  return tails_[s] == Tail::shift_inwards ? min(start, extents_[step.whole] - extents_[step.inner]) : start;
}

Interval StageRun::offset_of_whole(size_t s, const Interval& outer, const Interval& inner) const {
  Interval whole{start_of_tile(s, outer.lo) + inner.lo, start_of_tile(s, outer.hi) + inner.hi};
  if (tails_[s] == Tail::guard && !whole.is_point()) whole.hi = min(whole.hi, extents_[schedule_->steps[s].whole] - 1);
  return whole;
}

std::vector<Interval> StageRun::offsets() const {
  std::vector<Interval> offsets(extents_.size());
  std::vector<bool> is_free(extents_.size(), true);
  for (size_t v = 0; v < offsets.size(); ++v) {
    is_free[v] = !counters_[v];
    if (extents_[v])
      offsets[v] = is_free[v] ? Interval{index(0), extents_[v] - 1} : Interval::point(counters_[v] - firsts_[v]);
  }
  for (size_t s = schedule_->steps.size(); s-- > 0;) {
    const LoopStep& step = schedule_->steps[s];
    if (!step.is_fuse) {
      is_free[step.whole] = is_free[step.outer] && is_free[step.inner];
      if (!is_free[step.whole]) offsets[step.whole] = offset_of_whole(s, offsets[step.outer], offsets[step.inner]);
    } else if (!is_free[step.whole]) {
      const Interval& whole = offsets[step.whole];
      const Expr& width = extents_[step.inner];
      offsets[step.outer] = {whole.lo / width, whole.hi / width};
      if (whole.is_point()) offsets[step.inner] = Interval::point(whole.lo % width);
      is_free[step.outer] = false;
      is_free[step.inner] = !whole.is_point();
    }
  }
  return offsets;
}

ExprMap<Interval> StageRun::intervals() const {
  const std::vector<Interval> all = offsets();
  Simplifier& simplify = writer_->plan().simplify;
  ExprMap<Interval> intervals;
  for (size_t v = 0; v < all.size(); ++v) {
    const LoopVariable& variable = schedule_->variables[v];
    if (variable.source && extents_[v])
      intervals[variable.source] = {simplify(firsts_[v] + all[v].lo), simplify(firsts_[v] + all[v].hi)};
  }
  return intervals;
}

/// A guard is tested as soon as its first point may fail it, so that no loop is entered with nothing to do.
std::vector<Linear> StageRun::open_guards() const {
  const std::vector<Interval> all = offsets();
  std::vector<Linear> guards;
  for (size_t s = 0; s < tails_.size(); ++s) {
    const size_t whole = schedule_->steps[s].whole;
    if (tails_[s] == Tail::guard && !is_constant(all[whole].lo, 0))
      guards.emplace_back(all[whole].lo - extents_[whole] + 1);
  }
  ExprMap<Expr> points;
  std::vector<Expr> unknown;
  for (size_t v = 0; v < all.size() && !stage_->constraints.empty(); ++v) {
    const Expr& source = schedule_->variables[v].source;
    if (source && all[v].is_point()) points[source] = firsts_[v] + all[v].lo;
    if (source && !all[v].is_point()) unknown.push_back(source);
  }
  for (const Linear& constraint : stage_->constraints) {
    const Expr form = constraint.to_expr();
    if (std::ranges::none_of(unknown, [&](const Expr& v) { return contains(form, v); })) {
      guards.emplace_back(substitute(form, points));
    }
  }
  std::erase_if(guards, [&](const Linear& guard) { return std::ranges::count(enforced_, guard) != 0; });
  return guards;
}

void StageRun::add_open_guards() {
  for (const Linear& guard : open_guards()) {
    pending = both(pending, at_most_zero(guard));
    enforced_.push_back(guard);
  }
}

std::optional<int64_t> StageRun::cap_of_loop(size_t position) const {
  std::vector<Number> caps(extents_.size(), infinity);
  for (const LoopStep& step : schedule_->steps) {
    if (step.is_fuse) {
      caps[step.whole] = caps[step.inner] * caps[step.outer];
    } else if (const auto factor = constant_of(step.factor)) {
      caps[step.inner] = static_cast<Number>(*factor);
      caps[step.outer] = std::ceil(caps[step.whole] / caps[step.inner]);
    }
  }
  const Number cap = caps[schedule_->loops[position].variable];
  return cap <= INT32_MAX ? std::optional(static_cast<int64_t>(cap)) : std::nullopt;
}

std::pair<Expr, Expr> StageRun::trim_loop(size_t position, const Expr& variable) {
  const size_t v = schedule_->loops[position].variable;
  Expr begin = firsts_[v];
  Expr end = begin + extents_[v];
  counters_[v] = variable;
  for (const Linear& guard : open_guards()) {
    const int64_t slope = guard.coefficient_of(variable);
    const Expr rest = guard.without(variable).to_expr();
    if (slope == 0 || contains(rest, variable)) continue;
    if (slope > 0) {
      end = min(end, ((index(0) - rest) / slope) + 1);
    } else {
      begin = max(begin, (rest + (-slope - 1)) / -slope);
    }
    enforced_.push_back(guard);
  }
  counters_[v] = {};
  return {writer_->plan().simplify(begin), writer_->plan().simplify(end)};
}

void StageRun::enter_loop(size_t position, const Expr& variable) {
  counters_[schedule_->loops[position].variable] = variable;
  add_open_guards();
  for (size_t s = tails_.size(); s-- > 0;) {
    if (tails_[s] != Tail::shift_inwards || tile_starts_[s]) continue;
    const LoopStep& step = schedule_->steps[s];
    if (const Interval outer = offsets()[step.outer]; outer.is_point()) {
      tile_starts_[s] =
          writer_->name(start_of_tile(s, outer.lo), name_of(schedule_->variables[step.whole].label) + "_start");
    }
  }
  // Naming changes how a guard is spelled, not whether it holds.
  const std::vector<Linear> respelled = open_guards();
  enforced_.insert(enforced_.end(), respelled.begin(), respelled.end());
}

}  // namespace weft::ir::loop
