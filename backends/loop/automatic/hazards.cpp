// A stored Func is computed over a box, which may hold points that nothing reads:
//
//   f(x, y) = in(x - y)        inlined, this needs in(0)
//   g(x) = f(x, x)             with f stored, it needs `in` from -n to n
//
// A call that works as written must go on working. So this finds, producers first, what such points could lead to.
// Then, given all the reads of a Func, it tells whether there are any such points that matter.
#include "loop/automatic/steps.hpp"
#include "loop/plan/indices.hpp"

#include <bit>

namespace weft::ir::loop::automatic {
namespace {

/// How an index follows the dimensions of its stage.
struct Trend {
  enum class Kind : uint8_t { flat, rising, falling, monotonic, folded, tangled };
  Kind kind = Kind::flat;
  uint32_t dimensions = 0;
};
using enum Trend::Kind;

Trend reversed(Trend a) { return {a.kind == rising ? falling : a.kind == falling ? rising : a.kind, a.dimensions}; }
Trend at_least(Trend::Kind kind, Trend a) { return {a.kind == flat ? flat : std::max(a.kind, kind), a.dimensions}; }

/// `otherwise` is what two that do not go the same way make.
Trend joined(const Trend& a, const Trend& b, Trend::Kind otherwise) {
  const uint32_t dimensions = a.dimensions | b.dimensions;
  if (a.kind == flat || b.kind == flat) return {std::max(a.kind, b.kind), dimensions};
  if (a.kind == b.kind && a.kind <= falling) return {a.kind, dimensions};
  const bool are_apart = (a.dimensions & b.dimensions) == 0;
  return {std::max({a.kind, b.kind, are_apart ? monotonic : otherwise}), dimensions};
}

class Trends {
 public:
  explicit Trends(const PlannedStage& stage) {
    for (size_t d = 0; d < stage.pure.size(); ++d) {
      if (stage.pure[d]) found_[stage.pure[d]] = {rising, uint32_t{1} << d};
    }
  }

  Trend of(const Expr& e) {
    if (const auto found = found_.find(e); found != found_.end()) return found->second;
    const Trend trend = find(e);
    return found_[e] = trend;
  }

 private:
  Trend of_product(const Expr& a, const Expr& b) {
    if (of(a).kind != flat && of(b).kind != flat) return {tangled, of(a).dimensions | of(b).dimensions};
    const Expr& factor = of(b).kind == flat ? b : a;
    const Trend other = of(factor == b ? a : b);
    const auto number = constant_of(factor);
    return !number ? at_least(monotonic, other) : *number < 0 ? reversed(other) : other;
  }

  Trend find(const Expr& e) {
    // The range of what is loaded does not depend on where it lies.
    if (e->operands.empty() || e->op == Op::load) return {};
    if (is_sum(e->op)) return joined(of(e[0]), e->op == Op::add ? of(e[1]) : reversed(of(e[1])), tangled);
    if (is_extreme(e->op)) return joined(of(e[0]), of(e[1]), folded);
    if (e->op == Op::select) return at_least(folded, joined(of(e[1]), of(e[2]), folded));
    if (e->op == Op::neg) return reversed(of(e[0]));
    if (e->op == Op::require) return of(e[1]);
    if (e->op == Op::mul || (e->op == Op::div && of(e[1]).kind == flat)) return of_product(e[0], e[1]);
    if (e->op == Op::fma) return joined(of_product(e[0], e[1]), of(e[2]), tangled);
    if (e->op == Op::abs || (e->op == Op::mod && of(e[1]).kind == flat)) return at_least(folded, of(e[0]));
    if (e->op == Op::cast) return size_of(e->type) < 4 || is_unsigned(e->type) ? at_least(folded, of(e[0])) : of(e[0]);
    if (e->op == Op::saturating_cast || operation(e->op).shape == ir::Operation::Shape::rises) return of(e[0]);
    uint32_t dimensions = 0;
    for (const Expr& operand : e->operands) dimensions |= of(operand).dimensions;
    return {dimensions == 0 ? flat : tangled, dimensions};
  }

  ExprMap<Trend> found_;
};

ExprMap<Interval> without_bounds(const PlannedStage& stage) {
  ExprMap<Interval> intervals = sample_intervals(stage);
  for (const Expr& variable : stage.pure) {
    if (variable) intervals[variable] = {};
  }
  return intervals;
}

class StageHazards {
 public:
  StageHazards(Algorithm& algorithm, Part& part, const PlannedStage& stage)
      : algorithm_(algorithm),
        plan_(algorithm.plan),
        hazards_(part.hazards),
        stage_(stage),
        trends_(stage),
        in_any_box_(plan_.facts, plan_.contents, intervals_of_steps_taken(stage)),
        anywhere_(plan_.facts, plan_.contents, without_bounds(stage)) {}

  void run() {
    std::vector<Expr> roots = stage_.expressions();
    if (stage_.number > 0) roots.push_back(load(stage_.owner->storages[0], stage_.indices));
    for_each_node(roots, [&](const Expr& e) {
      hazards_.may_fail |= e->op == Op::require;
      hazards_.calls_out |= e->op == Op::call_extern || e->op == Op::print;
      uint32_t& used = used_[e] = e->op == Op::variable ? trends_.of(e).dimensions : 0;
      for (const Expr& operand : e->operands) used |= used_.at(operand);
      if (is_effect(e->op)) add_failure(e->op == Op::require ? e[0] : e);
      const bool holds_limited =
          std::ranges::any_of(e->operands, [&](const Expr& each) { return limited_.contains(each); });
      if ((e->op == Op::load && add_read(e)) || holds_limited || is_effect(e->op)) limited_.insert(e);
      if (e->op == Op::select && (holds_limited || e->type == Type::index)) add_choice(e);
      add_arithmetic(e);
    });
    // Each of these narrows the region of each copy that is computed for one point.
    std::vector<Expr> limits = stage_.ragged_bounds();
    for (const auto* list : {&stage_.predicates, &stage_.stops})
      limits.insert(limits.end(), list->begin(), list->end());
    for (const Expr& predicate : limits) {
      if (hazards_.may_fail || hazards_.calls_out) add_failure(predicate);
      if (limited_.empty()) continue;
      for_each_dimension(trends_.of(predicate).dimensions,
                         [](DimensionHazards& own) { own.is_limited = own.is_tied = true; });
    }
  }

 private:
  void for_each_dimension(uint32_t set, const std::function<void(DimensionHazards&)>& visit) {
    for (size_t d = 0; d < hazards_.dimensions.size(); ++d) {
      if (((set >> d) & 1U) != 0) visit(hazards_.dimensions[d]);
    }
  }

  void add_failure(const Expr& cause) {
    for_each_dimension(used_.at(cause), [](DimensionHazards& own) { own.may_fail = true; });
  }

  void add_choice(const Expr& choice) {
    (choice->type == Type::index ? index_choices_[choice] : decisive_) |= trends_.of(choice[0]).dimensions;
    for_each_dimension(decisive_, [](DimensionHazards& own) { own.is_decisive = true; });
    if (choice->type != Type::index) add_guard(choice);
    // What is not chosen cannot fail.
    if (is_guarding(choice) && hazards_.may_fail) add_failure(choice[0]);
  }

  void add_guard(const Expr& choice) {
    if (choice->bits == covers_both_sides) return;
    weakened({choice[0]}, keeping([&](const Expr& part) {
               if (narrows_regions(part))
                 for_each_dimension(trends_.of(part).dimensions, [](DimensionHazards& own) { own.is_guarding = true; });
               return false;
             }));
  }

  void add_arithmetic(const Expr& e) {
    if (e->op == Op::load || e->op == Op::cast) return;
    for (size_t i = 0; i < e->operands.size(); ++i) {
      const Expr& bare = e[i]->op == Op::cast ? e[i][0] : e[i];
      const auto own = std::ranges::find(stage_.pure, bare);
      if (own == stage_.pure.end()) continue;
      DimensionHazards& dimension = hazards_.dimensions[static_cast<size_t>(own - stage_.pure.begin())];
      const auto number = e->op == Op::eq || e->op == Op::ne ? constant_of(e[1 - i]) : std::nullopt;
      if (number) dimension.cases = std::max(dimension.cases, *number + 2);
      dimension.is_moved |= !number && !is_extreme(e->op);
    }
  }

  /// Tells whether it can fail, or needs part of a region that is checked.
  bool add_read(const Expr& read) {
    const Part& source = algorithm_.part_of(read);
    const Function& function = *source.function;
    const bool is_self = &function == stage_.owner;
    hazards_.may_fail |= source.hazards.may_fail;
    hazards_.calls_out |= source.hazards.calls_out;
    bool is_limited = source.hazards.may_fail;
    for (size_t d = 0; d < function.rank(); ++d) {
      if (is_self && read[d] == stage_.pure[d]) continue;
      DimensionHazards theirs = source.hazards.dimensions[d];
      if (source.role == Part::Role::given || function.is_output || function.is_viewed ||
          function.dimensions[d].bound_min) {
        theirs = {.is_limited = true,
                  .is_open = true,
                  .cases = theirs.cases,
                  .longest = function.kind == Image::Kind::constant ? function.constant_shape[d].extent : 0,
                  .is_indexed = true,
                  .is_moved = theirs.is_moved};
      }
      const Interval reach = anywhere_(read[d]);
      theirs.is_limited &= !is_inside_buffer(plan_, reach, function, d);
      theirs.is_decisive &= source.role != Part::Role::given;
      const bool is_checked = theirs.is_open && !in_any_box_(read[d]).is_bounded();
      hazards_.may_fail |= is_checked;
      if (is_checked || source.hazards.dimensions[d].may_fail) add_failure(read[d]);
      is_limited |= theirs.is_limited;
      theirs.is_open &= !reach.is_bounded();
      add_index(read[d], theirs);
    }
    return is_limited;
  }

  bool is_scaled(const Expr& index) {
    if (is_extreme(index->op)) return is_scaled(index[0]) || is_scaled(index[1]);
    return std::ranges::any_of(Linear(index).terms(), [&](const LinearTerm& term) {
      return trends_.of(term.atom).kind != flat && (term.atom->op != Op::variable || std::abs(term.coefficient) != 1);
    });
  }

  void add_index(const Expr& index, const DimensionHazards& theirs) {
    const Trend trend = trends_.of(index);
    for_each_dimension(trend.dimensions, [&](DimensionHazards& own) {
      own.cases = std::max(own.cases, theirs.cases);
      if (theirs.longest > 0 && index->op == Op::variable) own.longest = theirs.longest;
      own.is_indexed |= theirs.is_indexed;
      own.is_moved |= theirs.is_moved;
      own.is_decisive |= theirs.is_decisive;
      own.is_guarding |= theirs.is_guarding;
      own.is_tied |= theirs.is_guarding && std::popcount(trend.dimensions) > 1;
      if (!theirs.is_limited) return;
      own.is_limited = true;
      own.is_open |= theirs.is_open;
      own.is_tied |= theirs.is_tied || std::popcount(trend.dimensions) > 1;
      own.is_scaled |= theirs.is_scaled || is_scaled(index);
      own.is_folded |= theirs.is_folded || trend.kind >= folded;
      own.is_tangled |= theirs.is_tangled || trend.kind == tangled;
    });
    if (!theirs.is_limited || index_choices_.empty()) return;
    for_each_node(index, [&](const Expr& e) {
      const auto choice = index_choices_.find(e);
      if (choice == index_choices_.end()) return;
      for_each_dimension(choice->second, [](DimensionHazards& own) { own.is_decisive = true; });
      add_guard(e);
    });
  }

  Algorithm& algorithm_;
  Plan& plan_;
  Hazards& hazards_;
  const PlannedStage& stage_;
  Trends trends_;
  IntervalFinder in_any_box_, anywhere_;
  ExprMap<uint32_t> used_;           // the dimensions in each node
  ExprSet limited_;                  // the nodes that hold a read whose region is checked
  ExprMap<uint32_t> index_choices_;  // the dimensions that each select in an index goes by
  uint32_t decisive_ = 0;
};

std::unordered_set<uint64_t> prefetched_images(const Plan& plan) {
  std::unordered_set<uint64_t> ids;
  for (const Function& function : plan.functions) {
    for (const PlannedStage& stage : function.stages) {
      for (const LoopSchedule* branch : stage.schedule.branches()) {
        for (const PrefetchRequest& request : branch->prefetches) ids.insert(request.image);
      }
    }
  }
  return ids;
}

/// Whether a Func would have to be computed inside one of the loops that the user placed another in.
bool reads_from_a_loop(Algorithm& algorithm, const Part& part, const std::vector<bool>& needs_loops) {
  bool found = false;
  for (const PlannedStage& stage : part.function->stages) {
    for_each_node(stage.expressions(),
                  [&](const Expr& e) { found |= e->op == Op::load && needs_loops[algorithm.part_of(e).position]; });
  }
  return found;
}

}  // namespace

void find_hazards(Algorithm& algorithm) {
  std::vector<bool> needs_loops(algorithm.parts.size());
  const std::unordered_set<uint64_t> prefetched = prefetched_images(algorithm.plan);
  for (Part& part : algorithm.parts) {
    const Function& function = *part.function;
    part.hazards.dimensions.resize(function.rank());
    for (const PlannedStage& stage : function.stages) StageHazards(algorithm, part, stage).run();
    const bool is_unplaced = !function.compute.is_given() && !function.is_output && !function.is_viewed;
    const bool is_pinned = is_unplaced && reads_from_a_loop(algorithm, part, needs_loops);
    if (is_pinned) part.pinned_because = "it reads what is computed or prefetched inside a loop";
    needs_loops[part.position] =
        is_pinned || prefetched.contains(function.id) || function.compute.level.kind == Level::Kind::loop;
  }
}

}  // namespace weft::ir::loop::automatic
