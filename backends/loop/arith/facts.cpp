#include "loop/arith/facts.hpp"

#include <cmath>

namespace weft::ir::loop {
namespace {

// How far an assumption is followed into the lets, minima and quotients that it mentions.
constexpr int assumption_depth = 4;

/// `clear()` takes as long as the table was ever large, which would make many small scopes quadratic.
template <class Map>
void reset(Map& map) {
  if (!map.empty()) map = Map();
}

}  // namespace

Facts::Scope::~Scope() {
  if (facts_.undo_.size() == mark_) return;
  for (; facts_.undo_.size() > mark_; facts_.undo_.pop_back()) {
    auto& [atom, before] = facts_.undo_.back();
    const auto found = facts_.known_.find(atom);
    if (before) {
      found->second = std::move(*before);
    } else {
      facts_.known_.erase(found);
    }
  }
  facts_.forget_answers();
}

void Facts::forget_answers() {
  reset(ranges_);
  reset(alignments_);
  reset(positions_);
  ++epoch_;
}

const Facts::Knowledge* Facts::find(const Expr& atom) const {
  const auto found = known_.find(atom);
  return found == known_.end() ? nullptr : &found->second;
}

Facts::Knowledge& Facts::learn_about(const Expr& atom) {
  const auto [place, is_new] = known_.try_emplace(atom);
  undo_.emplace_back(atom, is_new ? std::nullopt : std::optional(place->second));
  return place->second;
}

Facts::Knowledge& Facts::bind(const Expr& variable) {
  if (ranges_.contains(variable) || positions_.contains(variable)) forget_answers();
  Knowledge& knowledge = learn_about(variable);
  knowledge = {.position = ++bound_count_};
  return knowledge;
}

void Facts::bind_let(const Expr& variable, const Expr& value) {
  const bool is_index = value->type == Type::index;
  const Range value_range = is_index ? range(value) : range_of(value->type);
  const Alignment value_alignment = alignment(value);
  Knowledge& knowledge = bind(variable);
  if (!value->reads_mutable && !value->has_effects) knowledge.definition = value;
  knowledge.range = value_range;
  knowledge.alignment = value_alignment;
}

void Facts::bind_alias(const Expr& variable, const Expr& value) { bind(variable).value = value; }

void Facts::bind_loop(const Expr& variable, const Expr& begin, const Expr& end) {
  const Range values{range(begin).lo, range(end).hi - 1};
  bind(variable).range = values.lo <= values.hi ? values : Range{values.lo, values.lo};
  const Linear counter(variable);
  for (const auto& [bound, form] :
       {std::pair(begin, Linear(begin).minus(counter)), std::pair(end, counter.plus(1).minus(Linear(end)))}) {
    if (bound->op != Op::constant && !bound->reads_mutable && !bound->has_effects) add_constraint(form);
  }
}

void Facts::bind_range(const Expr& variable, const Range& range) { bind(variable).range = range; }

void Facts::bind_contents(const StoragePtr& storage, const Range& range) {
  contents_[storage.get()] = range;
  forget_answers();
}

void Facts::bind_argument(const StoragePtr& storage) {
  for (int d = 0; d < storage->rank; ++d) {
    const Expr end = buffer_field(Op::buffer_min, storage, d) + buffer_field(Op::buffer_extent, storage, d);
    add_constraint(Linear(end - 1 - INT32_MAX));
  }
}

void Facts::assume(const Expr& condition, bool holds) {
  if (condition->op == Op::bit_not) {
    assume(condition[0], !holds);
    return;
  }
  if (const Expr* value = known_value(condition); value != nullptr || condition->op == Op::constant) return;
  const bool is_stable = !condition->reads_mutable && !condition->has_effects;
  if (is_stable) learn_about(condition).value = boolean(holds);
  if (condition->op == (holds ? Op::bit_and : Op::bit_or)) {
    for (const Expr& part : condition->operands) assume(part, holds);
  } else if (const Expr* value = definition(condition)) {
    assume(Expr(*value), holds);
  } else if (is_stable && condition->op == (holds ? Op::eq : Op::ne)) {
    assume_equal(condition[0], condition[1]);
  } else if (const auto form = as_constraint(condition); form && is_stable) {
    assume_at_most_zero(holds ? *form : Linear(1).minus(*form), assumption_depth);
  }
  forget_answers();
}

void Facts::assume_equal(const Expr& a, const Expr& b) {
  if (!is_integer(a->type)) return;
  if (a->op == Op::constant && b->op != Op::constant) {
    assume_equal(b, a);
    return;
  }
  if (const auto value = constant_of(b); value && a->op != Op::constant) {
    learn_about(a).value = b;
    // A widening keeps the value, so the narrow operand is fixed too.
    if (a->op == Op::cast && a->type == Type::index && is_integer(a[0]->type) && size_of(a[0]->type) < 8) {
      learn_about(a[0]).value = integer(a[0]->type, *value);
    }
    if (a->op == Op::mod && a->type == Type::index && constant_divisor(a) && *constant_divisor(a) <= INT32_MAX) {
      learn_about(a[0]).alignment = {*constant_divisor(a), floor_mod(*value, *constant_divisor(a))};
    }
  }
  if (a->type != Type::index) return;
  const Linear difference = Linear(a).minus(Linear(b));
  assume_at_most_zero(difference, assumption_depth);
  assume_at_most_zero(difference.times(-1), assumption_depth);
}

void Facts::assume_at_most_zero(const Linear& form, int depth) {
  if (form.overflowed() || form.is_constant()) return;
  if (form.terms().size() == 1) {
    const auto& [atom, coefficient] = form.terms()[0];
    Range narrowed = range(atom);
    const auto limit = static_cast<Number>(floor_div(-form.constant(), std::abs(coefficient)));
    if (coefficient > 0) {
      narrowed.hi = std::max(narrowed.lo, std::min(narrowed.hi, limit));
    } else {
      narrowed.lo = std::min(narrowed.hi, std::max(narrowed.lo, -limit));
    }
    learn_about(atom).range = narrowed;
    forget_answers();
  } else {
    add_constraint(form);
  }
  if (depth > 0) assume_of_parts(form, depth - 1);
}

/// Restates an assumption in terms of what its latest atom is made of, where nothing is lost by that.
void Facts::assume_of_parts(const Linear& form, int depth) {
  const auto [atom, coefficient] = latest_term(form);
  const Linear rest = form.without(atom);
  if (const Expr* value = definition(atom)) {
    assume_at_most_zero(rest.plus(Linear(*value), coefficient), depth);
  } else if (atom->op == (coefficient > 0 ? Op::max : Op::min)) {
    for (const Expr& operand : atom->operands) assume_at_most_zero(rest.plus(Linear(operand), coefficient), depth);
  } else if (atom->op == Op::div && constant_divisor(atom) && std::abs(coefficient) == 1) {
    const int64_t divisor = *constant_divisor(atom);
    assume_at_most_zero(rest.times(divisor).plus(Linear(atom[0]), coefficient).plus(coefficient > 0 ? 1 - divisor : 0),
                        depth);
  }
}

void Facts::add_constraint(const Linear& form) {
  if (form.overflowed() || form.is_constant()) return;
  std::vector<Linear>& constraints = learn_about(latest_term(form).atom).constraints;
  const auto same_terms = [&](const Linear& other) { return other.terms() == form.terms(); };
  if (const auto twin = std::ranges::find_if(constraints, same_terms); twin == constraints.end()) {
    constraints.push_back(form);
  } else if (twin->constant() < form.constant()) {
    *twin = form;
  }
}

const Expr* Facts::definition(const Expr& variable) const {
  const Knowledge* knowledge = variable->op == Op::variable ? find(variable) : nullptr;
  return knowledge != nullptr && knowledge->definition ? &knowledge->definition : nullptr;
}

const Expr* Facts::known_value(const Expr& e) const {
  const Knowledge* knowledge = find(e);
  return knowledge != nullptr && knowledge->value ? &knowledge->value : nullptr;
}

Range Facts::range(const Expr& e) {
  if (const auto found = ranges_.find(e); found != ranges_.end()) return found->second;
  const Knowledge* knowledge = find(e);
  Range result;
  if (knowledge != nullptr && knowledge->range) {
    result = *knowledge->range;
  } else if (const auto contents = contents_.find(e->storage.get()); e->op == Op::load && contents != contents_.end()) {
    result = contents->second;
  } else {
    result = wrapped(unwrapped_range(e, [this](const Expr& operand) { return range(operand); }), e->type);
  }
  ranges_.emplace(e, result);
  return result;
}

Range Facts::range(const Linear& form) {
  if (form.overflowed()) return {};
  Range sum{static_cast<Number>(form.constant()), static_cast<Number>(form.constant())};
  for (const auto& [atom, coefficient] : form.terms()) {
    const Range values = range(atom);
    sum.lo += (coefficient > 0 ? values.lo : values.hi) * coefficient;
    sum.hi += (coefficient > 0 ? values.hi : values.lo) * coefficient;
  }
  return sum;
}

Alignment Facts::alignment(const Expr& e) {
  if (const Knowledge* knowledge = find(e); knowledge != nullptr && knowledge->alignment.modulus != 1) {
    return knowledge->alignment;
  }
  if (e->type != Type::index) return {};
  if (const auto found = alignments_.find(e); found != alignments_.end()) return found->second;
  const Alignment result = alignment_of(e, [this](const Expr& operand) { return alignment(operand); });
  alignments_.emplace(e, result);
  return result;
}

int Facts::position(const Expr& e) {
  if (const auto found = positions_.find(e); found != positions_.end()) return found->second;
  const Knowledge* knowledge = e->op == Op::variable ? find(e) : nullptr;
  int latest = knowledge != nullptr ? knowledge->position : 0;
  for (const Expr& operand : e->operands) latest = std::max(latest, position(operand));
  positions_.emplace(e, latest);
  return latest;
}

const LinearTerm& Facts::latest_term(const Linear& form) {
  // Terms are sorted by depth, so among equals this takes an atom before the variables inside it.
  const LinearTerm* latest = nullptr;
  int latest_position = -1;
  for (const LinearTerm& term : form.terms()) {
    if (const int p = position(term.atom); p >= latest_position) {
      latest = &term;
      latest_position = p;
    }
  }
  return *latest;
}

}  // namespace weft::ir::loop
