#include "loop/nest/boxes.hpp"

namespace weft::ir::loop {
namespace {

using Rules = IntervalFinder::Rules;
using Conjunction = std::vector<Expr>;

constexpr size_t max_alternatives = 16;

Interval simplified(Plan& plan, const Interval& interval) {
  if (!interval.is_bounded()) return {};
  return {plan.simplify(interval.lo), plan.simplify(interval.hi), interval.inexact};
}

/// Knows all that holds wherever some accesses are made, but for their condition.
IntervalFinder finder_for(Plan& plan, const PlannedStage& stage, const Accesses& accesses,
                          const ExprMap<Interval>& variables, Rules rules) {
  if (accesses.are_in_bounds) return {plan.facts, plan.contents, variables, {}, rules};
  IntervalFinder bounds(plan.facts, plan.contents, with_ragged_axes(plan, stage, variables), stage.constraints, rules);
  for (const ReductionAxis& axis : stage.domain) {
    if (!axis.is_ragged || axis.has_no_bounds) continue;
    // Bounds from data cannot be related to an index, but still say whether there can be a step.
    if (is_pure(axis.min)) bounds.assume(le(axis.min, axis.variable));
    bounds.assume(is_pure(axis.min + axis.extent) ? lt(axis.variable, axis.min + axis.extent)
                                                  : lt(index(0), axis.extent));
  }
  return bounds;
}

/// Its `when` holds only what the finder has assumed.
Box box_of(Plan& plan, const Accesses& accesses, IntervalFinder& bounds) {
  Box box{{}, boolean(true)};
  for (const std::vector<Expr>& indices : accesses.indices) {
    const Interval all = indices.empty() ? Interval{} : bounds.of_all(indices, plan.simplify);
    box.intervals.push_back(all.is_bounded() ? all : Interval{});
  }
  for (const Expr& condition : bounds.conditions()) box.when = both(box.when, condition);
  return box;
}

/// The keen rules are left for the dimensions that the plain ones cannot bound.
Box plain_box(Plan& plan, const PlannedStage& stage, const Function& source, const Accesses& accesses,
              const ExprMap<Interval>& variables) {
  IntervalFinder plain = finder_for(plan, stage, accesses, variables, Rules::plain);
  Box box = box_of(plan, accesses, plain);
  for (size_t d = 0; d < source.rank(); ++d) {
    if (box.intervals[d].is_bounded() || source.dimensions[d].is_open || accesses.indices[d].empty()) continue;
    IntervalFinder keen = finder_for(plan, stage, accesses, variables, Rules::keen);
    box.intervals[d] = keen.of_all(accesses.indices[d], plan.simplify);
    for (const Expr& condition : keen.conditions()) box.when = both(box.when, condition);
  }
  return box;
}

/// One of these holds if the condition does.
std::vector<Conjunction> alternatives(const Expr& condition) {
  if ((condition->op != Op::bit_and && condition->op != Op::bit_or) || is_uniform(condition)) return {{condition}};
  std::vector<Conjunction> first = alternatives(condition[0]);
  const std::vector<Conjunction> second = alternatives(condition[1]);
  if (condition->op == Op::bit_or) {
    first.insert(first.end(), second.begin(), second.end());
    return first.size() <= max_alternatives ? first : std::vector<Conjunction>(1);
  }
  if (first.size() * second.size() > max_alternatives) return first.size() < second.size() ? first : second;
  std::vector<Conjunction> all;
  for (const Conjunction& a : first) {
    for (const Conjunction& b : second) std::ranges::copy(b, std::back_inserter(all.emplace_back(a)));
  }
  return all;
}

/// One end of the hull of some parts of `whole`. It is one flat min or max, since the parts may be many.
Expr outermost(Plan& plan, const std::vector<Box>& parts, size_t d, const Interval& whole, Op outwards) {
  const auto end = outwards == Op::min ? &Interval::lo : &Interval::hi;
  const Expr& other_end = outwards == Op::min ? whole.hi : whole.lo;
  const auto agrees = [&](const Box& part) { return part.intervals[d].*end == parts[0].intervals[d].*end; };
  const bool all_agree = std::ranges::all_of(parts, agrees);
  Expr all;
  for (const Box& part : std::span(parts).first(all_agree ? 1 : parts.size())) {
    const Expr& own = part.intervals[d].*end;
    const bool is_certain = all_agree || is_constant(part.when, 1);
    if (!own || (is_certain && own == whole.*end)) return whole.*end;
    const Expr counted = is_certain ? own : select(part.when, own, other_end);
    all = all ? make(outwards, Type::index, {all, counted}) : counted;
  }
  return plan.simplify(outwards == Op::min ? max(all, whole.lo) : min(all, whole.hi));
}

}  // namespace

ExprMap<Interval> with_ragged_axes(Plan& plan, const PlannedStage& stage, ExprMap<Interval> variables) {
  if (!stage.is_ragged()) return variables;
  IntervalFinder bounds(plan.facts, plan.contents, variables);
  for (const ReductionAxis& axis : stage.domain) {
    if (variables.contains(axis.variable)) continue;
    variables[axis.variable] = axis.has_no_bounds
                                   ? Interval{}
                                   : simplified(plan, {bounds(axis.min).lo, bounds(axis.min + axis.extent - 1).hi});
  }
  return variables;
}

Box footprint_box(Plan& plan, const PlannedStage& stage, const Footprint& footprint, const ExprMap<Interval>& variables,
                  const Expr& when) {
  std::vector<Box> boxes;
  for (const Accesses& accesses : footprint.accesses) {
    Box& box = boxes.emplace_back(plain_box(plan, stage, *footprint.source, accesses, variables));
    box.when = both(when, box.when);
  }
  return united(plan, boxes);
}

Box narrowed_box(Plan& plan, const PlannedStage& stage, const Footprint& footprint, const ExprMap<Interval>& variables,
                 const Box& whole) {
  if (footprint.narrowed.empty() || is_constant(whole.when, 0)) return whole;
  Box narrow = whole;
  Expr any = boolean(false);
  {
    const Facts::Scope scope(plan.facts);
    plan.facts.assume(whole.when);
    std::vector<Box> parts;
    for (const Accesses& accesses : footprint.narrowed) {
      for (const Conjunction& conjunction : alternatives(accesses.condition)) {
        IntervalFinder bounds = finder_for(plan, stage, accesses, variables, Rules::keen);
        for (const Expr& part : conjunction) bounds.assume(part);
        Box part = box_of(plan, accesses, bounds);
        part.when = plan.simplify(part.when);
        any = plan.simplify(either(any, part.when));
        if (!is_constant(part.when, 0)) parts.push_back(std::move(part));
      }
    }
    for (size_t d = 0; d < whole.intervals.size() && !parts.empty(); ++d) {
      // Only an index that is known to be inexact is clamped to its region.
      const auto is_inexact = [&](const Box& part) { return part.intervals[d].inexact; };
      if (!whole.intervals[d].is_bounded() || (!whole.intervals[d].inexact && std::ranges::any_of(parts, is_inexact)))
        continue;
      narrow.intervals[d].lo = outermost(plan, parts, d, whole.intervals[d], Op::min);
      narrow.intervals[d].hi = outermost(plan, parts, d, whole.intervals[d], Op::max);
    }
  }
  narrow.when = plan.simplify(both(whole.when, any));
  return respelled(plan, std::move(narrow), whole);
}

Box respelled(Plan& plan, Box narrow, const Box& whole) {
  if (narrow == whole) return narrow;
  {
    const Facts::Scope scope(plan.facts);
    plan.facts.assume(whole.when);
    if (plan.simplify.proves(narrow.when)) narrow.when = whole.when;
  }
  const Facts::Scope scope(plan.facts);
  plan.facts.assume(narrow.when);
  for (size_t d = 0; d < whole.intervals.size(); ++d) {
    Interval& own = narrow.intervals[d];
    if (!own.is_bounded()) continue;
    if (plan.simplify.proves(le(own.lo, whole.intervals[d].lo))) own.lo = whole.intervals[d].lo;
    if (plan.simplify.proves(le(whole.intervals[d].hi, own.hi))) own.hi = whole.intervals[d].hi;
  }
  return narrow;
}

Box united(Plan& plan, const std::vector<Box>& boxes) {
  std::vector<Box> groups;
  for (Box box : boxes) {
    box.when = plan.simplify(box.when);
    const auto group = std::ranges::find(groups, box.when, &Box::when);
    if (group == groups.end()) {
      groups.push_back(std::move(box));
      continue;
    }
    for (size_t d = 0; d < box.intervals.size(); ++d) {
      group->intervals[d] = simplified(plan, hull(group->intervals[d], box.intervals[d]));
    }
  }
  if (const auto certain = std::ranges::find(groups, boolean(true), &Box::when); certain != groups.end()) {
    std::rotate(groups.begin(), certain, certain + 1);
  }
  Box all = groups[0];
  for (const Box& next : std::span(groups).subspan(1)) {
    for (size_t d = 0; d < all.intervals.size(); ++d) {
      const Interval& a = all.intervals[d];
      const Interval& b = next.intervals[d];
      if (!a.is_bounded() || !b.is_bounded()) continue;  // an open dimension, which is the same in every box
      const Interval joint = simplified(plan, hull(a, b));
      const auto pick = [&](Expr Interval::* end) {
        return select(next.when, select(all.when, joint.*end, b.*end), a.*end);
      };
      all.intervals[d] = simplified(plan, {pick(&Interval::lo), pick(&Interval::hi), joint.inexact});
    }
    all.when = plan.simplify(either(all.when, next.when));
  }
  return all;
}

}  // namespace weft::ir::loop
