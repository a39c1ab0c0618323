// An update whose steps overwrite what later ones need, such as a product or a sweep that is repeated, is run again
// with a record of all that each step reads of the Func. The adjoint then takes the steps from the last to the first.
//
// A step writes one element, so both Funcs hold the array and the records side by side, in one dimension after the pure
// ones: the elements from 0 upwards, and the records from -1 downwards. An inner axis gives each step several phases.
//
//   tape   phases: record each read; then write the element, from the records
//   back   phases: record the element's adjoint; clear it; then add to the adjoint of each read
#include "gradient/updates.hpp"

namespace weft::ir::calculus {
namespace {

constexpr int64_t max_steps = 1 << 26;

/// The one of `choices` that the phase numbers. Only it is evaluated.
E in_phase(const E& phase, const Es& choices) {
  E chosen = choices.back();
  for (size_t i = choices.size() - 1; i-- > 0;)
    chosen = pick(equal(phase, integer(static_cast<int64_t>(i))), choices[i], chosen);
  return chosen;
}

class TapeUnwinder {
 public:
  explicit TapeUnwinder(const Update& update) : update_(update), step_(update.step), floats_(update.floats()) {}

  Terms run() {
    fold_own_predicates();
    find_reads();
    count_steps();
    tape_ = record();
    back_ = play_back();
    Terms terms = sweep_back(update_.context, update_.frame,
                             sweep([&](size_t i) { return read_of(back_, at(slot(0, 1)), i); }, true));
    std::erase_if(terms, [&](const Term& term) { return term.source == tape_.get(); });
    add_terms_for_start(terms);
    return terms;
  }

 private:
  /// A step that a predicate leaves out writes what was there.
  void fold_own_predicates() {
    Es own;
    std::ranges::copy_if(step_.predicates, std::back_inserter(own), [](const E& e) { return reads_self(e); });
    std::erase_if(step_.predicates, [&](const E& e) { return has(own, e); });
    for (size_t k = 0; k < step_.values.size(); ++k)
      step_.values[k] = pick(all_of(own), step_.values[k], own_read(step_.values[k]->type, step_.indices, k));
  }

  void find_reads() {
    box_ = region_of(update_.frame, step_.indices, update_.conditions);
    for (const E& e : NodeOrder(step_.expressions())) {
      if (e->op != Op::load_self || std::ranges::count(reads_, e->operands) != 0) continue;
      reads_.push_back(e->operands);
      box_ = united(box_, region_of(update_.frame, e->operands, update_.conditions));
    }
    if (!box_.is_bounded())
      update_.refuse("it reads or writes the Func at an index with no known bounds; clamp the index");
    for (size_t d = 0; d < box_.box.size(); ++d) {
      if (step_.pure(d)) box_.box[d] = update_.adjoint.region.box[d];
      if (!step_.pure(d)) volume_ = volume_ * box_.box[d].extent();
    }
  }

  void count_steps() {
    for (const StepAxis& axis : step_.axes) {
      const E most = region_of(update_.frame, {axis.extent}).box[0].hi;
      if (!most || constant_of(most).value_or(0) > max_steps / constant_of(steps_).value_or(1)) {
        update_.refuse("each step needs a record, and their number has no bound within " + std::to_string(max_steps) +
                       "; clamp the extent of its domain");
      }
      ordinal_ = ordinal_ + (axis.variable - axis.min) * steps_;
      steps_ = steps_ * greater(most, integer(1));
    }
    if (update_.frame.is_ragged() || std::ranges::any_of(step_.bounds(), varies))
      ordinal_ = confined(ordinal_, integer(0), steps_ - 1);
  }

  Es at(const E& place) const {
    Es indices = step_.pure_variables();
    return indices.push_back(place), indices;
  }

  E slot(size_t number, size_t count) const {
    return integer(-1 - static_cast<int64_t>(number)) - ordinal_ * integer(static_cast<int64_t>(count));
  }

  E place_of(const Es& indices) const {
    E place = integer(0);
    for (size_t d = indices.size(); d-- > 0;) {
      const Interval& range = box_.box[d];
      if (!step_.pure(d)) place = place * range.extent() + confined(indices[d], range.lo, range.hi) - range.lo;
    }
    return place;
  }

  Es element_at(E place) const {
    Es indices = step_.indices;
    for (size_t d = 0; d < indices.size(); ++d) {
      const Interval& range = box_.box[d];
      if (step_.pure(d)) continue;
      indices[d] = range.lo + place % range.extent();
      place = place / range.extent();
    }
    return indices;
  }

  /// With the records in place of the Func: those of the tape, or of the Func being defined if there is none yet.
  Es recorded(const Es& expressions) const {
    return rewritten(expressions, [&](const E& now, const E& before) {
      if (before->op != Op::load_self) return now;
      const auto number = static_cast<size_t>(std::ranges::find(reads_, before->operands) - reads_.begin());
      const Es record = at(slot(number, reads_.size()));
      return tape_ ? read_of(tape_, record, now->bits) : own_read(now->type, record, now->bits);
    });
  }

  /// `values` has the elements for each phase.
  Step in_phases(const Es& places, const std::vector<Es>& values) const {
    const E phase = new_var("phase", step_.where);
    const E place =
        confined(in_phase(phase, places), -(steps_ * integer(std::max<int64_t>(std::ssize(reads_), 1))), volume_ - 1);
    Step step{at(place), {}, step_.axes, step_.predicates, {}, step_.where};
    for (size_t k = 0; k < values[0].size(); ++k) {
      Es choices;
      for (const Es& each : values) choices.push_back(each[k]);
      step.values.push_back(in_phase(phase, choices));
    }
    if (tape_) reverse_axes(step);
    step.axes.insert(step.axes.begin(), {phase, integer(0), integer(std::ssize(places))});
    return step;
  }

  static Es held_at(const Image& func, const Es& indices) {
    Es elements;
    for (size_t k = 0; k < func.types.size(); ++k) elements.push_back(own_read(func.types[k], indices, k));
    return elements;
  }

  ImagePtr record() const {
    const E place = new_var("place", step_.where);
    const NewImage tape = new_func(*update_.func, update_.after->name + "_tape", at(place),
                                   elements_of(update_.before, element_at(place)));
    Es places;
    std::vector<Es> values;
    for (size_t j = 0; j < reads_.size(); ++j) {
      places.push_back(slot(j, reads_.size()));
      values.push_back(held_at(*tape, at(place_of(recorded(reads_[j])))));
    }
    places.push_back(place_of(recorded(step_.indices)));
    values.push_back(recorded(step_.values));
    add_step(*tape, in_phases(places, values));
    return tape;
  }

  Sweep sweep(const std::function<E(size_t)>& adjoint_of_step, bool is_outside_steps) const {
    const Es values = recorded(step_.values);
    Sweep sweep{.may_add_funcs = false};
    for (size_t i = 0; i < floats_.size(); ++i) {
      // An overwritten step's adjoint is 0, whatever it computed.
      const Share share{adjoint_of_step(i), is_outside_steps ? update_.conditions : Es(), Idleness::unchosen, true};
      sweep.seeds.emplace_back(values[floats_[i]], share);
    }
    return sweep;
  }

  ImagePtr play_back() const {
    const E place = new_var("place", step_.where);
    Es starts, nothing;
    for (const size_t k : floats_) {
      const NewImage& given = update_.adjoint.elements[k];
      nothing.push_back(zero(working_type(update_.func->types[k])));
      starts.push_back(given ? read_of(given, element_at(place)) : nothing.back());
    }
    const NewImage back = new_func(*update_.func, update_.after->name + "_flow", at(place), starts);
    const E target = place_of(recorded(step_.indices));
    Es places{slot(0, 1), target};
    std::vector<Es> values{held_at(*back, at(target)), nothing};
    const Es written = held_at(*back, at(slot(0, 1)));
    const Terms terms = sweep_back(update_.context, update_.frame, sweep([&](size_t i) { return written[i]; }, false));
    for (size_t j = 0; j < reads_.size(); ++j) {
      places.push_back(place_of(recorded(reads_[j])));
      Es& sums = values.emplace_back(held_at(*back, at(places.back())));
      for (const Term& term : terms) {
        if (term.source != tape_.get() || term.indices != at(slot(j, reads_.size()))) continue;
        add_to(sums[static_cast<size_t>(std::ranges::find(floats_, term.element) - floats_.begin())],
               under(term.share.conditions, term.share.value));
      }
    }
    add_step(*back, in_phases(places, values));
    return back;
  }

  /// What is left when the first step has been undone is the adjoint of the version before.
  void add_terms_for_start(Terms& terms) const {
    Es point = step_.indices;
    for (size_t d = 0; d < point.size(); ++d) point[d] = step_.pure(d) ? point[d] : new_var("place", step_.where);
    for (size_t i = 0; i < floats_.size(); ++i) {
      Frame frame = frame_over(point, box_, update_.func);
      // The share is the same all along a dimension of one element, so that needs a guard whatever it reads.
      for (Coordinate& each : frame.coordinates) each.kind = Coordinate::Kind::axis;
      terms.push_back({update_.before.get(),
                       floats_[i],
                       point,
                       frame,
                       {read_of(back_, at(place_of(point)), i), {}, Idleness::unchosen, true}});
    }
    const auto is_written = [&](size_t, const Es& here) {
      E is_inside = all_of(box_.when);
      for (size_t d = 0; d < here.size(); ++d)
        is_inside = step_.pure(d) ? is_inside : both(is_inside, negated(box_.box[d].excludes(here[d])));
      return is_inside;
    };
    std::ranges::move(update_.pass_on(update_.adjoint, is_written), std::back_inserter(terms));
  }

  const Update& update_;
  Step step_;
  std::vector<size_t> floats_;
  std::vector<Es> reads_;  // the distinct indices at which a step reads the Func, each after those that it depends on
  Region box_;             // of all that the steps touch
  E volume_ = integer(1), steps_ = integer(1), ordinal_ = integer(0);
  ImagePtr tape_, back_;
};

}  // namespace

Terms unwind_by_tape(const Update& update) { return TapeUnwinder(update).run(); }

}  // namespace weft::ir::calculus
