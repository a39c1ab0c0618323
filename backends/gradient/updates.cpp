#include "gradient/updates.hpp"

#include "gradient/gather.hpp"

namespace weft::ir::calculus {
namespace {

Es reading(const ImagePtr& version, std::span<const E> expressions) {
  return rewritten(expressions, [&](const E& e, const E&) {
    return e->op == Op::load_self ? read_of(version, e->operands, e->bits) : e;
  });
}

/// Whether a value is what the element held, plus things that do not read the Func.
bool adds_to(const E& held, const E& value) {
  const Es& x = value->operands;
  if (value == held) return true;
  if (value->op == Op::select)
    return value->message.empty() && !reads_self(x[0]) && adds_to(held, x[1]) && adds_to(held, x[2]);
  const auto own = std::ranges::find_if(x, [](const E& operand) { return reads_self(operand); });
  if (own == x.end() || reads_self({own + 1, x.end()})) return false;
  const bool keeps_it = value->op == Op::add || (value->op == Op::sub && own == x.begin()) ||
                        (value->op == Op::fma && own + 1 == x.end()) ||
                        (value->op == Op::cast && is_float((*own)->type));
  return keeps_it && adds_to(held, *own);
}

/// A step either leaves an element alone, or replaces it by something that does not read the Func.
struct Replacement {
  E happens, candidate;
};

std::optional<Replacement> as_replacement(const E& held, const E& value) {
  const Es& x = value->operands;
  if (!reads_self(value)) return Replacement{truth(true), value};
  if (!is_extreme(value->op) && (value->op != Op::select || !value->message.empty())) return std::nullopt;
  const E takes_first = is_extreme(value->op) ? chooses_first(value) : x[0];
  const E& first = x[x.size() - 2];
  if (x.back() == held && !reads_self(first)) return Replacement{takes_first, first};
  if (first == held && !reads_self(x.back())) return Replacement{negated(takes_first), x.back()};
  return std::nullopt;
}

/// The update again, with more elements, of type i32. They start at `start`.
ImagePtr with_counters(const Update& update, const std::string& suffix, const E& start, const Es& counters) {
  const Es point = point_of(*update.func);
  Es values = elements_of(update.before, point);
  values.resize(values.size() + counters.size(), start);
  const NewImage func = new_func(*update.func, update.func->name + suffix, point, values);
  Step step = update.step;
  append(step.values, counters);
  add_step(*func, std::move(step));
  return func;
}

/// How many steps each point takes before its `until` holds.
E steps_taken(const Update& update) {
  const Step& step = update.step;
  const Es point = step.pure_variables();
  const NewImage count = new_func(*update.func, update.func->name + "_steps", point, {integer(0)});
  if (!reads_self(step.stops) && !reads_self(step.predicates)) {
    add_step(*count, {point, {step.ordinal() + 1}, step.axes, step.predicates, step.stops, step.where});
    return read_of(count, point);
  }
  // Each element notes the last step that wrote it.
  const ImagePtr noted = with_counters(update, "_last_step", integer(0), {step.ordinal() + 1});
  Es conditions;
  const Region written = region_of(frame_of(step, update.adjoint.region, update.func, conditions), step.indices);
  Step search{.indices = point, .where = step.where};
  Es at = step.indices;
  for (size_t d = 0; d < at.size(); ++d) {
    if (step.pure(d)) continue;
    if (!written.box[d].is_bounded())
      update.refuse("its `until` reads it, and it scatters with no known bounds; clamp the index");
    search.axes.push_back({at[d] = new_var("place", step.where), written.box[d].lo, written.box[d].extent()});
  }
  search.values = {binary(Op::max, own_read(Type::i32, point, 0), read_of(noted, at, step.values.size()))};
  add_step(*count, std::move(search));
  return read_of(count, point);
}

/// The same steps, as a ragged domain.
void replace_stops(Update& update) {
  Step& step = update.step;
  const E count = steps_taken(update);
  E inner = integer(1);
  for (const StepAxis& axis : std::span(step.axes).first(step.axes.size() - 1)) inner = inner * axis.extent;
  if (step.axes.size() > 1) step.predicates.insert(step.predicates.begin(), less(step.ordinal(), count));
  E& extent = step.axes.back().extent;
  extent = confined((count + inner - 1) / inner, integer(0), extent);
  step.stops.clear();
}

/// An axis that starts at a Var becomes a window, whose range is the same for every point.
void count_from_zero(Step& step) {
  Replacements shifted;
  for (StepAxis& axis : step.axes) {
    if (varies(axis.min) && !reads(axis.min))
      shifted[axis.variable] = axis.variable + std::exchange(axis.min, integer(0));
  }
  step.rewrite([&](const E& now, const E& before) { return shifted.contains(before) ? shifted.at(before) : now; });
}

void prepare(Update& update) {
  Step& step = update.step;
  for (StepAxis& axis : step.axes) {
    const Es bounds = reading(update.before, Es{axis.min, axis.extent});
    std::tie(axis.min, axis.extent) = std::pair(bounds[0], bounds[1]);
  }
  count_from_zero(step);
  if (step.axes.empty()) step.indices = reading(update.before, step.indices);
  if (!step.stops.empty()) replace_stops(update);
  update.frame = frame_of(step, update.adjoint.region, update.func, update.conditions);
  std::ranges::copy_if(step.predicates, std::back_inserter(update.conditions),
                       [](const E& e) { return !reads_self(e); });
  update.target = step.indices;
  for (size_t d = 0; d < step.indices.size(); ++d) {
    const E& index = step.indices[d];
    const Interval& needed = update.adjoint.region.box[d];
    if (step.pure(d) || reads_self(index) || (!reads(index) && !update.frame.is_ragged())) continue;
    update.target[d] = confined(index, needed.lo, needed.hi);
  }
}

/// Sums, minima, maxima and overwrites: a step that counts gets the whole adjoint of its element.
class ReductionUnwinder {
 public:
  explicit ReductionUnwinder(const Update& update) : update_(update) {
    const Step& step = update.step;
    can_ = !reads_self(step.indices);
    for (size_t k = 0; k < step.values.size() && can_; ++k) {
      if (!update.adjoint.elements[k]) continue;
      const E held = own_read(step.values[k]->type, step.indices, k);
      if (adds_to(held, step.values[k]) && !reads_self(step.predicates)) continue;
      const std::optional<Replacement> replacement = as_replacement(held, step.values[k]);
      if (replacement) replacements_[k] = *replacement;
      can_ = replacement.has_value();
    }
  }

  bool can() const { return can_; }
  bool only_adds() const { return can_ && replacements_.empty(); }

  Terms run() {
    const Step& step = update_.step;
    Es counters;
    for (const auto& [k, replacement] : replacements_) {
      places_[k] = step.values.size() + counters.size();
      counters.push_back(pick(replacement.happens, step.ordinal(), own_read(Type::i32, step.indices, places_[k])));
    }
    const ImagePtr winners = counters.empty() ? nullptr : with_counters(update_, "_winner", integer(-1), counters);
    Sweep sweep;
    for (size_t k = 0; k < step.values.size(); ++k) {
      if (!update_.adjoint.elements[k]) continue;
      Share share = update_.share_of(k);
      if (places_.contains(k))
        share.conditions.push_back(equal(read_of(winners, update_.target, places_[k]), step.ordinal()));
      share.has_holes |= places_.contains(k);
      sweep.seeds.emplace_back(places_.contains(k) ? replacements_[k].candidate : step.values[k], share);
    }
    Terms terms = sweep_back(update_.context, update_.frame, sweep);
    std::erase_if(terms, [](const Term& term) { return term.source == nullptr; });
    if (only_adds()) return terms;
    const auto is_written = [&](size_t k, const Es& point) {
      return places_.contains(k) ? at_most(integer(0), read_of(winners, point, places_[k])) : truth(false);
    };
    std::ranges::move(update_.pass_on(update_.adjoint, is_written), std::back_inserter(terms));
    return terms;
  }

 private:
  const Update& update_;
  bool can_ = false;
  std::map<size_t, Replacement> replacements_;  // by element
  std::map<size_t, size_t> places_;             // of their winners
};

/// With no domain, every read of the Func sees the version before.
Terms unwind_one_step(const Update& update) {
  const Step& step = update.step;
  const Es values = reading(update.before, step.values);
  Sweep sweep;
  for (size_t k = 0; k < values.size(); ++k) {
    if (update.adjoint.elements[k]) sweep.seeds.emplace_back(values[k], update.share_of(k));
    if (update.after == update.func && step.pure_variables() == step.indices)
      sweep.results[values[k]] = read_of(update.func, step.indices, k);
  }
  Terms terms = sweep_back(update.context, update.frame, sweep);
  const auto is_written = [&](size_t, const Es& point) {
    E is_here = truth(true);
    for (size_t d = 0; d < point.size(); ++d)
      is_here = step.pure(d) ? is_here : both(is_here, equal(point[d], step.indices[d]));
    return is_here;
  };
  std::ranges::move(update.pass_on(update.adjoint, is_written), std::back_inserter(terms));
  return terms;
}

Terms unwind_update(const Update& update, ReductionUnwinder& reduction) {
  if (reduction.only_adds()) return reduction.run();
  if (update.step.axes.empty()) return unwind_one_step(update);
  if (std::optional<Terms> terms = unwind_scan(update)) return std::move(*terms);
  return reduction.can() ? reduction.run() : unwind_by_tape(update);
}

/// The Func after each of its definitions. Only those whose values a derivative needs are ever computed.
std::vector<ImagePtr> versions_of(const ImagePtr& func) {
  const Es point = point_of(*func);
  std::vector<ImagePtr> versions;
  for (size_t k = 0; k + 1 < func->definitions.size(); ++k) {
    const NewImage version =
        new_func(*func, func->name + "_before_update_" + std::to_string(k), func->types, point.size());
    if (k > 0)
      add_step(*version, {.indices = point, .values = elements_of(versions.back(), point), .where = func->where});
    add_step(*version, step_of(func->definitions[k], true));
    versions.push_back(version);
  }
  versions.push_back(func);
  return versions;
}

}  // namespace

Share Update::share_of(size_t element, const E& source) const {
  Share share{source ? source : read_of(adjoint.elements[element], target), conditions, adjoint.idleness,
              adjoint.idleness == Idleness::unchosen || !step.predicates.empty() || frame.is_ragged()};
  for (size_t d = 0; d < target.size() && !source; ++d) {
    if (target[d] != step.indices[d]) share.conditions.push_back(equal(target[d], step.indices[d]));
  }
  return share;
}

std::vector<size_t> Update::floats() const {
  std::vector<size_t> elements;
  for (size_t k = 0; k < func->types.size(); ++k) {
    if (is_float(func->types[k])) elements.push_back(k);
  }
  return elements;
}

Terms Update::pass_on(const Adjoint& given, const std::function<E(size_t, const Es&)>& is_written) const {
  Terms terms = terms_of(given, point_of(*func), func);
  std::erase_if(terms, [&](Term& term) {
    Replacements own;
    for (size_t d = 0; d < step.indices.size(); ++d) {
      if (step.pure(d)) own[step.indices[d]] = term.indices[d];
    }
    const E is_lost = substituted(is_written(term.element, term.indices), own);
    term.source = before.get();
    term.share.value = blend(is_lost, zero(term.share.value->type), term.share.value);
    term.share.has_holes |= constant_of(is_lost) != 0;
    return constant_of(is_lost) == 1;
  });
  return terms;
}

void Update::refuse(const std::string& reason) const {
  fail(Errc::bad_definition, step.where, "this update of " + func->name + " cannot be differentiated: " + reason);
}

void reverse_axes(Step& step) {
  Replacements backwards;
  for (StepAxis& axis : step.axes) {
    const E mirrored = axis.min + axis.min + axis.extent - 1 - axis.variable;
    backwards[axis.variable] = varies(axis.extent) ? greater(mirrored, axis.min) : mirrored;  // it keeps its bounds
  }
  step.rewrite([&](const E& now, const E& before) { return backwards.contains(before) ? backwards.at(before) : now; });
}

Terms unwind(Context& context, const ImagePtr& func, Adjoint adjoint) {
  const std::vector<ImagePtr> versions = versions_of(func);
  Terms all;
  for (size_t k = versions.size(); k-- > 0;) {
    Update update{context,     func,    k > 0 ? versions[k - 1] : nullptr,
                  versions[k], adjoint, step_of(func->definitions[k])};
    if (!adjoint.region.is_bounded())
      update.refuse("a later one reads it at an index with no known bounds; clamp the index");
    prepare(update);
    ReductionUnwinder reduction(update);
    Terms earlier;
    for (Term& term : k > 0 ? unwind_update(update, reduction) : unwind_one_step(update))
      (term.source == update.before.get() ? earlier : all).push_back(std::move(term));
    if (k > 0 && reduction.only_adds()) continue;
    if (earlier.empty()) break;
    adjoint = gather(context, *func, update.before->name + "_adjoint", std::move(earlier));
  }
  return all;
}

}  // namespace weft::ir::calculus
