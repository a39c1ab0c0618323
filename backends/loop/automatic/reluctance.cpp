// Whether the box of a stored Func would hold points that matter, given its hazards and all the places that read it.
#include "loop/automatic/steps.hpp"

#include <map>
#include <set>

namespace weft::ir::loop::automatic {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
constexpr double longest_side = 1 << 26, longest_table = 1 << 17;

/// The indices with which a Func is read in one dimension.
struct Reads {
  bool share_a_base = true;  // all are in one Body, and differ only by constants
  Linear base;
  std::set<int64_t> offsets;
  bool all_move = true;  // each follows a free variable, at one step or less for each of its steps

  bool all_roam = true;  // and may take any value, so that nothing about it is decided beforehand

  bool are_constants() const { return share_a_base && base.is_constant(); }
  bool leave_no_gap() const { return share_a_base && *offsets.rbegin() - *offsets.begin() + 1 == std::ssize(offsets); }
};

using Uses = std::vector<Use>;

/// The part of a read's condition that narrows regions.
Expr narrowing_of(const Use& use) { return weakened({use->when}, keeping(narrows_regions)); }

/// Whether two reads are chosen together, and at all of their points or at none, as far as regions can tell.
bool is_chosen_alike(const Use& use, const Use& other) {
  const Expr condition = narrowing_of(use);
  return is_uniform(condition) && condition == narrowing_of(other);
}

Reads reads_in(Facts& facts, const Uses& uses, size_t d) {
  Reads reads{.base = Linear(uses[0]->load[d]).without_constant()};
  for (const Use& use : uses) {
    const Linear form(use->load[d]);
    const bool is_in_first = use.body == uses[0].body || form.is_constant();
    reads.share_a_base &= is_in_first && !form.overflowed() && form.without_constant() == reads.base;
    reads.offsets.insert(form.constant());
    const Range range = facts.range(use->load[d]);
    reads.all_roam &= range.lo < -longest_side && range.hi > longest_side;
    reads.all_move &= !use->indices[d].wraps && std::ranges::any_of(use->indices[d].slopes, [&](const auto& each) {
      return use.body->variables[each.first].kind == BodyVariable::Kind::free && std::abs(each.second) <= 1;
    });
  }
  return reads;
}

const std::vector<Interval>& exact_box_of(Plan& plan, Part& part);

/// What some uses read in one dimension, in terms of the arguments. It has no bounds if that would be a long formula.
Interval exact_reach(Plan& plan, const Uses& uses, size_t d) {
  constexpr uint32_t deepest = 12;
  std::optional<Interval> all;
  for (const Use& use : uses) {
    ExprMap<Interval> variables;
    for (const BodyVariable& each : use.body->variables)
      variables[each.variable] =
          each.dimension == none ? each.exact : exact_box_of(plan, use.body->owner)[each.dimension];
    const Interval own = IntervalFinder(plan.facts, plan.contents, std::move(variables))(use->load[d]);
    all = all ? hull(*all, own) : own;
    if (!all->is_bounded()) return {};
    all = Interval{plan.simplify(all->lo), plan.simplify(all->hi)};
    if (all->lo->depth > deepest || all->hi->depth > deepest) return {};
  }
  return all.value_or(Interval{});
}

const std::vector<Interval>& exact_box_of(Plan& plan, Part& part) {
  const Function& function = *part.function;
  for (size_t d = part.exact_box.size(); d < function.rank(); ++d) {
    const bool is_as_read =
        function.is_pure_in(d) && !function.dimensions[d].bound_min && part.role == Part::Role::free;
    part.exact_box.push_back(function.is_output ? function.given_bounds(d)
                             : is_as_read       ? exact_reach(plan, part.uses, d)
                                                : Interval{});
  }
  return part.exact_box;
}

class Judge {
 public:
  Judge(Algorithm& algorithm, const Part& part) : algorithm_(algorithm), part_(part) {
    for (size_t d = 0; d < part.function->rank(); ++d) {
      reads_.push_back(reads_in(algorithm.plan.facts, part.uses, d));
      all_dimensions_.push_back(d);
    }
  }

  Reluctance run() {
    if (!has_bounds()) return {never, "it is read at an index that has no small bounds. A clamp would give it some"};
    if ((part_.hazards.may_fail || part_.hazards.calls_out) && !fails_only_where_read())
      return {never,
              "stored, it could fail or call out at points that nothing reads. An index from data can fail, unless it "
              "is clamped"};
    if (may_grow()) return {};
    const bool is_filled = fill_their_box(part_.uses, all_dimensions_);
    Reluctance most;
    for (size_t d = 0; d < reads_.size(); ++d) {
      const Reluctance own = in_dimension(d, is_filled);
      if (own.factor > most.factor) most = own;
    }
    return most;
  }

 private:
  /// A derivative may ask of Inputs all that its pipeline would, with every Func stored. The pipeline's own Funcs take
  /// that freedom only where inlining them would run away.
  bool may_grow() const {
    const auto is_by_derived = [](const Use& use) { return use.body->owner.is_derived; };
    return part_.is_derived ||
           (part_.has_updates() && std::ranges::count_if(part_.uses, is_by_derived) >= std::ptrdiff_t{runaway_reads});
  }

  /// In the dimensions that a failure depends on, the reads in one place must fill a box that holds all the others.
  bool fails_only_where_read() const {
    std::vector<size_t> dimensions = all_dimensions_;
    std::erase_if(dimensions, [&](size_t d) { return !part_.hazards.dimensions[d].may_fail; });
    if (!reads_all_elements_alike()) return false;
    const auto is_certain = [](const Use& use) { return is_uniform(use->when); };
    if (std::ranges::all_of(part_.uses, is_certain) && fill_their_box(part_.uses, dimensions)) return true;
    Plan& plan = algorithm_.plan;
    std::unordered_set<const Body*> tried;
    return std::ranges::any_of(part_.uses, [&](const Use& first) {
      Uses here = part_.uses;
      std::erase_if(here, [&](const Use& use) {
        return use.body != first.body || use->reduction != first->reduction || !is_constant(use->when, 1);
      });
      if (here.empty() || first.body->reductions[first->reduction].axes != 0 || !tried.insert(first.body).second)
        return false;
      return fill_their_box(here, dimensions) && std::ranges::all_of(dimensions, [&](size_t d) {
               const Interval filled = exact_reach(plan, here, d);
               const Interval whole = exact_reach(plan, part_.uses, d);
               return filled.is_bounded() && whole.is_bounded() && plan.facts.proves_le(filled.lo, whole.lo) &&
                      plan.facts.proves_le(whole.hi, filled.hi);
             });
    });
  }

  bool has_bounds() const {
    std::map<const Body*, IntervalFinder> finders;
    for (const Use& use : part_.uses) {
      if (!finders.contains(use.body)) {
        ExprMap<Interval> some_box;
        for (const BodyVariable& each : use.body->variables)
          some_box[each.variable] = each.is_open_ended ? Interval{} : Interval{each.variable, each.variable + 1};
        finders.try_emplace(use.body, algorithm_.plan.facts, algorithm_.plan.contents, std::move(some_box));
      }
      for (size_t d = 0; d < reads_.size(); ++d) {
        if (!finders.at(use.body)(use->load[d]).is_bounded() || part_.box[d].extent() > longest_side) return false;
      }
    }
    return true;
  }

  /// Whether every point is read, as far as some dimensions go: each has variables of its own, and every combination
  /// of offsets is there.
  bool fill_their_box(const Uses& uses, const std::vector<size_t>& dimensions) const {
    const Body& body = *uses[0].body;
    ExprSet taken;
    size_t combinations = 1;
    for (const size_t d : dimensions) {
      const Reads reads = reads_in(algorithm_.plan.facts, uses, d);
      if (!reads.leave_no_gap()) return false;
      combinations *= reads.offsets.size();
      for (const auto& [atom, coefficient] : reads.base.terms()) {
        const bool is_fixed = algorithm_.sizes->value(atom).has_value();
        const bool is_own = body.number_of(atom) != none && std::abs(coefficient) == 1 && taken.insert(atom).second;
        if (!is_fixed && !is_own) return false;
      }
    }
    std::set<std::vector<int64_t>> points;
    for (const Use& use : uses) {
      if (!use.body->reductions[use->reduction].runs_everywhere || !is_chosen_alike(use, uses[0])) return false;
      // An empty domain reads nothing, so reads inside and outside one do not make up a box together.
      if (!dimensions.empty() && (use.body != &body || use->reduction != uses[0]->reduction)) return false;
      std::vector<int64_t> point;
      for (const size_t d : dimensions) point.push_back(Linear(use->load[d]).constant());
      points.insert(std::move(point));
    }
    return points.size() == combinations;
  }

  /// An inlined tuple computes only the elements that are read, each at its own points.
  bool reads_all_elements_alike() const {
    if (part_.has_updates() || part_.function->storages.size() == 1) return true;
    ExprSet points;
    for (const Use& use : part_.uses) points.insert(load(part_.function->storages[0], use->load->operands));
    ExprSet loads;
    for (const Use& use : part_.uses) loads.insert(use->load);
    return loads.size() == points.size() * part_.function->storages.size() &&
           std::ranges::all_of(part_.uses,
                               [&](const Use& use) { return narrowing_of(use) == narrowing_of(part_.uses[0]); });
  }

  /// Whether every use reads one dimension at the same index, which moves with a variable that no other has.
  bool is_read_alike_in(size_t d) const {
    if (!reads_[d].all_move || !reads_[d].share_a_base || reads_[d].offsets.size() != 1) return false;
    return std::ranges::all_of(part_.uses, [&](const Use& use) {
      return std::ranges::none_of(all_dimensions_, [&](size_t other) {
        return other != d && (use->indices[other].variables() & use->indices[d].variables()) != 0;
      });
    });
  }

  Reluctance in_dimension(size_t d, bool is_filled) const {
    const DimensionHazards& hazards = part_.hazards.dimensions[d];
    const Reads& reads = reads_[d];
    const char* const grows = "stored, it could need more of an Input";
    const bool has_every_case = is_filled && reads.are_constants() && *reads.offsets.begin() <= 0 &&
                                *reads.offsets.rbegin() + 1 >= hazards.cases;
    if (hazards.is_limited && !reads_all_elements_alike()) return {never, grows};
    if (hazards.is_tied && !is_filled) return {never, grows};
    // Inlined, a predicate may bound the scaled index, and one from data may be checked as it runs.
    const auto is_irregular = [&](const Use& use) {
      return use->load[d]->reads_memory || !use.body->reductions[use->reduction].runs_everywhere ||
             !is_uniform(narrowing_of(use));
    };
    const bool has_irregular_use = std::ranges::any_of(part_.uses, is_irregular);
    if (hazards.is_scaled && has_irregular_use) return {never, grows};
    if (hazards.is_guarding && !is_filled && (has_irregular_use || !is_read_alike_in(d))) return {never, grows};
    if (hazards.is_decisive && !(reads.all_move && reads.all_roam) && !(has_every_case && hazards.cases > 0))
      return {never, grows};
    const bool is_exact = reads.all_move && reads.leave_no_gap() &&
                          (!hazards.is_tangled || (reads.offsets.size() == 1 && reads.all_roam));
    const bool runs_away = part_.uses.size() >= runaway_reads;
    if (hazards.is_folded && !is_exact) return {runs_away ? runaway_factor * sparseness() : never, grows};
    return hazards.is_open ? Reluctance{} : of_far_reads(d);
  }

  /// How many points read each one of the box. That owes much to the assumed sizes, so it is no reason to take a risk.
  double sparseness() const {
    double most = 1;
    for (const Use& use : part_.uses) most = std::max(most, use.body->points() / volume(part_.box));
    return most;
  }

  /// With no Input to cover it, a box may be far larger than the reads in it, or overflow where they wrap.
  Reluctance of_far_reads(size_t d) const {
    bool has_whole_param = false;
    bool has_float_param = false;
    bool has_table = false;
    std::set<bool> follows_output;
    for (const Use& use : part_.uses) {
      const std::optional<bool> follows = follows_an_output(*use.body, *use, d);
      follows_output.insert(follows.value_or(false));
      const Range range = algorithm_.plan.facts.range(use->load[d]);
      const bool is_scattered =
          use->load[d]->reads_memory && range.hi - range.lo > longest_table && use->indices[d].slopes.empty();
      if (!follows && !is_scattered) continue;
      has_table |= is_scattered;
      for_each_node(use->load[d], [&](const Expr& e) {
        if (e->op == Op::variable && e->type != Type::index)
          (is_float(e->type) ? has_float_param : has_whole_param) = true;
      });
    }
    const char* const sparse = "its reads may lie far apart";
    if (has_whole_param) return {has_table ? 16 * sparseness() : 16, sparse};
    return {follows_output.size() > 1 ? 4.0 : has_float_param ? 2.0 : 1.0, sparse};
  }

  /// Nothing if a clamp holds the index.
  std::optional<bool> follows_an_output(const Body& body, const Access& access, size_t d) const {
    ExprMap<Interval> anywhere;
    for (const BodyVariable& each : body.variables) anywhere[each.variable] = {};
    const bool has_variables = access.indices[d].variables() != 0;
    if (has_variables &&
        IntervalFinder(algorithm_.plan.facts, algorithm_.plan.contents, anywhere)(access.load[d]).is_bounded())
      return std::nullopt;
    return moves_with_output(body, access.indices[d]);
  }

  // Past this, the pipeline as written is too slow to have any callers.
  static constexpr double runaway_factor = 32;
  static constexpr size_t runaway_reads = 16;

  Algorithm& algorithm_;
  const Part& part_;
  std::vector<Reads> reads_;
  std::vector<size_t> all_dimensions_;
};

}  // namespace

bool moves_with_output(const Body& body, const Motion& index) {
  return !index.wraps && std::ranges::any_of(index.slopes, [&](const auto& each) {
    const size_t dimension = body.variables[each.first].dimension;
    return dimension != none && body.owner.follows_output[dimension];
  });
}

Reluctance reluctance_to_store(Algorithm& algorithm, const Part& part) {
  if (part.pinned_because != nullptr) return {never, part.pinned_because};
  return Judge(algorithm, part).run();
}

}  // namespace weft::ir::loop::automatic
