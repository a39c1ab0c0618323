#include "gradient/gather.hpp"

#include "gradient/edges.hpp"
#include "gradient/solve.hpp"
#include "gradient/sums.hpp"
#include "gradient/taps.hpp"

namespace weft::ir::calculus {
namespace {

/// One term as a function of the source's point.
class Gatherer {
 public:
  Gatherer(const Context& context, const Term& term, const Es& point)
      : term_(term), point_(point), solution_(solve(context, term, point)), conditions_(term.share.conditions) {
    append(conditions_, solution_.matches);
    for (const E& phase : solution_.phases) {
      uses_free(phase) ? conditions_.push_back(phase) : void(phase_ = both(phase_, phase));
    }
  }

  /// The value counts only where this holds.
  const E& phase() const { return phase_; }
  bool scatters() const { return std::ranges::count(solution_.scattered, nullptr) != std::ssize(point_); }

  E value(const std::string& name) const {
    if (is_short()) return written_out();
    // A variable that has a dimension to itself is guarded outside the sum, and leaves its steps plain.
    std::vector<Solved> inside, outside;
    Es dimensions = point_;
    for (const Solved& each : solution_.solved) {
      const std::optional<size_t> d = own_dimension(each);
      (d ? outside : inside).push_back(each);
      if (d) dimensions[*d] = each.coordinate.variable;
    }
    Sum sum = sum_with(inside);
    Es uses = sum.conditions;
    uses.push_back(sum.value);
    Es targets = dimensions;
    for (size_t d = 0; d < targets.size(); ++d) {
      if (solution_.scattered[d]) uses.push_back(targets[d] = at_solutions({&solution_.scattered[d], 1}, inside)[0]);
    }
    for (const Coordinate& each : sum.over) uses.insert(uses.end(), {each.range.lo, each.range.hi});
    for (size_t d = 0; d < targets.size(); ++d) {
      if (!solution_.scattered[d] && !mentions(uses, dimensions[d])) continue;
      sum.point.push_back(dimensions[d]);
      sum.targets.push_back(targets[d]);
    }
    return guarded(read_of(sum_func(term_.frame, name + "_from_" + term_.frame.owner->name, sum), sum.point), outside);
  }

 private:
  bool is_short() const {
    constexpr int64_t most_steps = 4;
    int64_t steps = 1;
    for (const Coordinate& each : solution_.free) {
      const int64_t extent = constant_of(each.range.extent()).value_or(0);
      steps *= extent;
      if (extent < 1 || each.kind == Coordinate::Kind::ragged || steps > most_steps) return false;
    }
    return !scatters();
  }

  /// With no Func of its own, so that it shares its reads with the other terms.
  E written_out() const {
    Es steps{guarded(under(conditions_, term_.share.value), solution_.solved)};
    for (const Coordinate& each : solution_.free) {
      const Es fewer = std::exchange(steps, {});
      for (int i = 0; i < constant_of(each.range.extent()); ++i)
        append(steps, substituted(fewer, {{each.variable, each.range.lo + i}}));
    }
    E sum;
    for (const E& step : steps) add_to(sum, step);
    return sum;
  }

  bool uses_free(const E& e) const {
    return std::ranges::any_of(solution_.free, [&](const Coordinate& each) { return mentions(e, each.variable); });
  }

  std::optional<size_t> own_dimension(const Solved& solved) const {
    const auto is_used = [&](const E& variable) { return mentions(solved.solution, variable); };
    if (uses_free(solved.solution) || std::ranges::count_if(point_, is_used) != 1) return std::nullopt;
    const auto variable = std::ranges::find_if(point_, is_used);
    const auto shares_it = [&](const Solved& other) {
      return &other != &solved && mentions(other.solution, *variable);
    };
    if (std::ranges::any_of(solution_.solved, shares_it) || mentions(conditions_, *variable)) return std::nullopt;
    return static_cast<size_t>(variable - point_.begin());
  }

  Sum sum_with(std::span<const Solved> inside) const {
    Sum sum{.over = solution_.free, .runs_along_rows = solution_.reads_along_rows};
    if (!scatters()) {
      sum.value = guarded(under(conditions_, term_.share.value), inside);
      return sum;
    }
    add_condition(sum.conditions, negated(is_outside(inside)));
    append(sum.conditions, at_solutions(conditions_, inside));
    sum.value = at_solutions({&term_.share.value, 1}, inside)[0];
    return sum;
  }

  const Term& term_;
  const Es& point_;
  Solution solution_;
  Es conditions_;
  E phase_ = truth(true);
};

/// Whether each dimension runs over a variable of its own, so that every point of the box is read.
bool fills_its_box(const Term& term) {
  Es taken;
  for (const E& index : term.indices) {
    for (const auto& [atom, slope] : Affine(index).terms) {
      if (is_uniform(atom)) continue;
      if (atom->op != Op::variable || std::abs(slope) != 1 || has(taken, atom)) return false;
      taken.push_back(atom);
    }
  }
  return true;
}

Idleness idleness_of(const Term& term, bool scatters, bool is_alone) {
  if (scatters || term.share.has_holes) return Idleness::unchosen;
  const bool is_all_used = is_alone && term.share.idleness == Idleness::none && fills_its_box(term);
  return is_all_used ? Idleness::none : Idleness::unused;
}

/// Terms that count under the same conditions are added up under one select.
class Addends {
 public:
  void add(const E& when, const E& phase, const E& value) {
    const auto is_alike = [&](const Group& group) { return group.when == when && group.phase == phase; };
    const auto group = std::ranges::find_if(groups_, is_alike);
    group == groups_.end() ? groups_.push_back({when, phase, value}) : add_to(group->value, value);
  }

  E total() const {
    E sum;
    for (const auto& [when, phase, value] : groups_)
      add_to(sum, under({&when, 1}, blend(phase, value, zero(value->type))));
    return sum;
  }

 private:
  struct Group {
    E when, phase, value;
  };
  std::vector<Group> groups_;
};

}  // namespace

Adjoint gather(Context& context, const Image& like, const std::string& name, Terms terms) {
  Adjoint adjoint{std::vector<NewImage>(like.types.size())};
  terms = with_edges_folded(context, like, name, std::move(terms));
  terms = with_taps_joined(context, like, name, terms);
  for (const Term& term : terms)
    adjoint.region = &term == terms.data() ? term.region() : united(adjoint.region, term.region());
  const Es point = point_of(like);
  std::vector<Addends> sums(like.types.size());
  for (const Term& term : terms) {
    Es when = term.region().when;
    std::erase_if(when, [&](const E& condition) { return has(adjoint.region.when, condition); });
    const Gatherer gatherer(context, term, point);
    sums[term.element].add(all_of(when), gatherer.phase(), gatherer.value(name));
    adjoint.idleness = std::max(adjoint.idleness, idleness_of(term, gatherer.scatters(), terms.size() == 1));
  }
  for (size_t k = 0; k < sums.size(); ++k) {
    const E total = sums[k].total();
    if (!total) continue;
    adjoint.elements[k] = new_func(like, name + (sums.size() > 1 ? "_" + std::to_string(k) : ""), point, {total});
    context.total.insert(adjoint.elements[k]);
  }
  return adjoint;
}

Terms terms_of(const Adjoint& adjoint, const Es& point, const ImagePtr& owner) {
  const Es own = renamed(point);
  Terms terms;
  for (size_t k = 0; k < adjoint.elements.size(); ++k) {
    if (!adjoint.elements[k]) continue;
    const Share share{read_of(adjoint.elements[k], own), {}, adjoint.idleness, adjoint.idleness == Idleness::unchosen};
    terms.push_back({nullptr, k, own, frame_over(own, adjoint.region, owner), share});
  }
  return terms;
}

}  // namespace weft::ir::calculus
