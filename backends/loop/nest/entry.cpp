#include "loop/nest/entry.hpp"

#include <map>

namespace weft::ir::loop {
namespace {

/// Collects what must fit in 32 bits. Of the sums that differ by a constant it tests only the extreme one, so a long
/// chain of stencils costs four comparisons.
class OverflowCheck {
 public:
  explicit OverflowCheck(Writer& writer) : writer_(writer), plan_(writer.plan()) {}

  void add(const Interval& interval, const Expr& when, const Function& culprit) {
    if (!interval.is_bounded()) return;
    add_limit(Linear(plan_.simplify(index(INT32_MIN) - interval.lo)), when, culprit);
    add_limit(Linear(plan_.simplify(interval.hi - INT32_MAX)), when, culprit);
  }

  /// A region's extent must fit too, like a Buffer's.
  void add_region(const Interval& interval, const Expr& when, const Function& culprit) {
    add(interval, when, culprit);
    if (interval.is_bounded()) add_limit(Linear(plan_.simplify(interval.extent() - INT32_MAX)), when, culprit);
  }

  /// Later regions are computed from these in 64 bits, so these must be tested before they can have grown past that.
  void write_if_growing() {
    if (std::exchange(largest_, 0) > 0x1p44L) write(true);
  }

  void write(bool assume) {
    std::map<size_t, std::pair<const Function*, Expr>, std::greater<>> by_function;
    for (const Limit& limit : limits_) {
      auto& [culprit, all] = by_function.try_emplace(limit.culprit->order, limit.culprit, boolean(true)).first->second;
      all = both(all, either(negate(limit.when), at_most_zero(limit.form)));
    }
    for (const auto& [order, check] : by_function) {
      const auto& [culprit, condition] = check;
      writer_.check(condition, Errc::out_of_bounds,
                    place_of(culprit->where) + "an index of " + escape_braces(culprit->name) +
                        " overflows 32 bits; call with smaller coordinates or Params, or clamp the index");
      if (assume) plan_.facts.assume(plan_.simplify(condition));
    }
    limits_.clear();
    places_.clear();
  }

 private:
  struct Limit {
    Linear form;  // at most 0
    Expr when;
    const Function* culprit;
  };

  void add_limit(const Linear& form, const Expr& when, const Function& culprit) {
    const Range range = plan_.facts.range(form);
    if (range.hi <= 0) return;
    largest_ = std::max(largest_, range.magnitude());
    const Expr key = select(when, form.without_constant().to_expr(), index(0));
    const auto [place, is_new] = places_.try_emplace(key, limits_.size());
    if (is_new) limits_.push_back({form, when, &culprit});
    if (limits_[place->second].form.constant() < form.constant()) limits_[place->second] = {form, when, &culprit};
  }

  Writer& writer_;
  Plan& plan_;
  std::vector<Limit> limits_;
  ExprMap<size_t> places_;
  Number largest_ = 0;
};

void add_stage_overflows(Plan& plan, const PlannedStage& stage, const Box& box, OverflowCheck& overflows) {
  auto [variables, runs] = whole_run(stage, box);
  const Expr when = plan.simplify(runs);
  for (const ReductionAxis& axis : stage.domain) {
    if (!axis.is_ragged) overflows.add(variables.at(axis.variable), when, *stage.owner);
  }
  IntervalFinder bounds(plan.facts, plan.contents, with_ragged_axes(plan, stage, std::move(variables)));
  for (const Obligation& obligation : stage.obligations) {
    const Interval values = bounds(obligation.form.to_expr());
    if (values.is_bounded())
      overflows.add({values.lo + obligation.least, values.hi + obligation.most}, when, *stage.owner);
  }
}

std::string label_with_place(const Function& function) {
  return function.where.known() ? function.name + " (" + function.where.text() + ")" : function.name;
}

/// One path from each of the first few readers to an output.
std::string chain_of_readers(const Function& function) {
  constexpr size_t most_paths = 3;
  constexpr size_t longest_path = 12;
  std::string text;
  for (const Function* reader :
       std::span(function.named_readers).first(std::min(most_paths, function.named_readers.size()))) {
    text += (text.empty() ? "" : "; and ") + label_with_place(*reader);
    size_t length = 1;
    for (; !reader->is_output && !reader->named_readers.empty(); ++length) {
      reader = reader->named_readers[0];
      if (length < longest_path || reader->is_output)
        text += (length > longest_path ? ", ... for " : ", for ") + reader->name;
    }
  }
  return text;
}

void check_covers(Writer& writer, const Function& function, size_t d, const Box& needed, const Interval& given,
                  const std::string& complaint) {
  const Interval& interval = needed.intervals[d];
  const std::string readers = chain_of_readers(function);
  writer.check(either(negate(needed.when), both(le(given.lo, interval.lo), le(interval.hi, given.hi))),
               Errc::out_of_bounds,
               complaint + " [{}, {}] in dimension " + std::to_string(d) + ", but [{}, {}] is needed" +
                   (readers.empty() ? "" : " by " + escape_braces(readers)),
               {given.lo, given.hi, interval.lo, interval.hi});
}

Needs::Need need_for(Plan& plan, const Function& function, const Box& box, std::string readers) {
  Needs::Need need{function.storages[0], {}, std::move(readers)};
  for (const Interval& interval : box.intervals) {
    need.box.push_back({plan.simplify(interval.lo), plan.simplify(select(box.when, interval.extent(), index(0)))});
  }
  return need;
}

/// An output must cover what its bound() says, what its updates and round-up tails touch, and what its readers need.
void add_output_need(Plan& plan, const Function& output, const Box& reached, Needs& needs) {
  Expr covered = boolean(true);
  for (size_t d = 0; d < output.rank(); ++d) {
    const Interval given = output.given_bounds(d);
    covered = both(covered, both(le(given.lo, reached.intervals[d].lo), le(reached.intervals[d].hi, given.hi)));
  }
  if (plan.simplify.proves(covered)) return;
  std::string readers = "the updates, bounds or round_up tails of " + label_with_place(output);
  if (!output.readers.empty()) readers = chain_of_readers(output) + "; or by " + readers;
  needs.needs.push_back(need_for(plan, output, reached, readers));
}

}  // namespace

Expr write_argument_checks(Writer& writer) {
  Plan& plan = writer.plan();
  for (const EntryStep& step : plan.entry) {
    if (step.variable) {
      writer.add(Let{step.variable, step.value});
    } else if (!is_constant(step.value, 1)) {
      writer.add(Assert{step.value, step.message, step.details});
    }
  }
  Expr has_work = boolean(false);
  for (const Function* output : plan.outputs) {
    Expr has_elements = boolean(true);
    Expr same_shape = boolean(true);
    for (int d = 0; d < static_cast<int>(output->rank()); ++d) {
      has_elements = both(has_elements, lt(index(0), buffer_field(Op::buffer_extent, output->storages[0], d)));
      for (const StoragePtr& element : output->storages) {
        for (const Op field : {Op::buffer_min, Op::buffer_extent}) {
          same_shape =
              both(same_shape, eq(buffer_field(field, element, d), buffer_field(field, output->storages[0], d)));
        }
      }
    }
    writer.check(same_shape, Errc::bad_argument,
                 place_of(output->where) + "the Buffers for the elements of " + escape_braces(output->name) +
                     " must have the same mins and extents");
    has_work = either(has_work, has_elements);
  }
  return has_work;
}

void write_region_checks(Writer& writer, Regions& root) {
  Plan& plan = writer.plan();
  OverflowCheck overflows(writer);
  Needs needs;
  for (auto next = plan.stored.rbegin(); next != plan.stored.rend(); ++next) {
    const Function& function = **next;
    const Region& region = root.whole(function);
    for (size_t d = 0; d < function.rank(); ++d) {
      const StorageDimension& dimension = function.dimensions[d];
      if (dimension.bound_min) {
        check_covers(
            writer, function, d, region.needed, {dimension.bound_min, dimension.bound_min + dimension.bound_extent - 1},
            place_of(dimension.bounded_by->where) + "bound: " + escape_braces(function.name) + " is bounded to");
      }
      if (!function.is_output && !dimension.is_lazy)
        overflows.add_region(region.storage().intervals[d], region.storage().when, function);
    }
    for (size_t s = 0; s < function.stages.size(); ++s)
      add_stage_overflows(plan, function.stages[s], region.stages[s], overflows);
    overflows.write_if_growing();
    if (function.is_output) add_output_need(plan, function, region.reached, needs);
  }
  for (const Function* given : plan.given) root.whole(*given);
  overflows.write(false);
  for (const Function* given : plan.given) {
    const Box& box = root.whole(*given).needed;
    if (given->kind == Image::Kind::input) {
      needs.needs.push_back(need_for(plan, *given, box, chain_of_readers(*given)));
      continue;
    }
    for (size_t d = 0; d < given->rank(); ++d) {
      check_covers(writer, *given, d, box, given->given_bounds(d), place_of(given->where) + "a constant Buffer covers");
    }
  }
  if (!needs.needs.empty()) writer.add(std::move(needs));
}

}  // namespace weft::ir::loop
