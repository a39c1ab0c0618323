// The region behind an index that is read from a stored Func comes from all that the Func may hold. Inlined, the same
// index may have narrower bounds, or have bounds at all:
//
//   half(x) = x / 2
//   out(x) = in(half(x))        inlined, this needs half of `in`. With `half` stored, it may need anything
//
// So such Funcs stay inlined, and the planner sees through them from the start.
#include "loop/automatic/steps.hpp"
#include "loop/plan/indices.hpp"

namespace weft::ir::loop::automatic {
namespace {

/// A Func whose range depends on where it is read shows that at one of these coordinates, unless it is perverse.
constexpr std::array<int64_t, 3> samples{0, 1, 2};

class Feeders {
 public:
  explicit Feeders(Algorithm& algorithm) : algorithm_(algorithm), plan_(algorithm.plan) {}

  void run() {
    for (Part& part : algorithm_.parts) {
      const auto reads_data = [&](const Expr& value) {
        bool found = false;
        for_each_node(
            value, [&](const Expr& e) { found |= e->op == Op::load && !formulas_.contains(&algorithm_.part_of(e)); });
        return found || value->has_effects;
      };
      if (can_be_inlined(part) && std::ranges::none_of(part.function->stages[0].values, reads_data))
        formulas_.insert(&part);
    }
    for (Part& part : algorithm_.parts) {
      for (const PlannedStage& stage : part.function->stages) visit(stage);
    }
  }

 private:
  static bool can_be_inlined(const Part& part) {
    const Function& function = *part.function;
    return function.stages.size() == 1 && !function.is_output && !function.is_viewed && !function.compute.is_given();
  }

  void visit(const PlannedStage& stage) {
    for (const Expr& predicate : stage.predicates) pin_formulas(predicate);
    for (const Expr& stop : stage.stops) pin_formulas(stop);
    for (const Expr& bound : stage.ragged_bounds()) visit_index(stage, bound);
    for (const Expr& index : stage.indices) visit_index(stage, index);
    for_each_node(stage.expressions(), [&](const Expr& e) {
      if (is_guarding(e)) pin_conditions(e[0]);
      if (e->op != Op::load) return;
      for (const Expr& index : e->operands) visit_index(stage, index);
    });
  }

  /// Of the parts of a condition, those that read only formulas narrow regions once these are inlined.
  void pin_conditions(const Expr& condition) {
    weakened({condition}, keeping([&](const Expr& part) {
               bool has_data = part->has_effects;
               for_each_read(part, [&](Part& source, size_t) { has_data |= !formulas_.contains(&source); });
               if (!has_data) pin_formulas(part);
               return false;
             }));
  }

  void visit_index(const PlannedStage& stage, const Expr& index) {
    if (!index->reads_memory) return;
    pin_formulas(index);
    if (depends_on_place(index, sample_intervals(stage), false)) pin_movers(index);
  }

  void for_each_read(const Expr& root, const std::function<void(Part&, size_t element)>& visit_read) {
    for_each_node(root, [&](const Expr& e) {
      if (e->op != Op::load) return;
      Part& source = algorithm_.part_of(e);
      const std::vector<StoragePtr>& storages = source.function->storages;
      visit_read(source, static_cast<size_t>(std::ranges::find(storages, e->storage) - storages.begin()));
    });
  }

  void pin_formulas(const Expr& e) {
    for_each_read(e, [&](Part& source, size_t element) {
      if (!formulas_.contains(&source) || !pinned_.insert(source.function->storages[element].get()).second) return;
      source.pinned_because = reason;
      pin_formulas(source.function->stages[0].values[element]);
    });
  }

  void pin_movers(const Expr& e) {
    for_each_read(e, [&](Part& source, size_t element) {
      const Function& function = *source.function;
      const Storage* storage = function.storages[element].get();
      if (!function.is_func() || function.stages[0].extern_call || !visited_.insert(storage).second) return;
      if (can_be_inlined(source)) {
        if (!depends_on_place(load(function.storages[element], function.stages[0].pure), {}, true)) return;
        source.pinned_because = reason;
      }
      for (const PlannedStage& stage : function.stages) pin_movers(stage.values[element]);
    });
  }

  /// What each inlined Func that `e` reads would hold, if all were read at one sample.
  void sample_contents(const Expr& e) {
    for_each_read(e, [&](Part& source, size_t element) {
      const Function& function = *source.function;
      const Storage* storage = function.storages[element].get();
      if (!function.is_func() || function.stages[0].extern_call || !sampled_.insert(storage).second) return;
      for (const PlannedStage& stage : function.stages) sample_contents(stage.values[element]);
      for (size_t s = 0; s < samples.size(); ++s) {
        const std::vector<Expr> point(function.rank(), index(samples[s]));
        std::swap(plan_.contents, at_samples_[s]);
        if (can_be_inlined(source)) {
          const Expr value = plan_.simplify(value_at(function, load(function.storages[element], point)));
          plan_.contents[storage] = bounds_of(value, plan_.contents, {});
        } else {
          bound_contents(plan_, function, element);
        }
        std::swap(plan_.contents, at_samples_[s]);
      }
    });
  }

  Interval bounds_of(const Expr& e, const ContentBounds& contents, ExprMap<Interval> variables) {
    Interval bounds = IntervalFinder(plan_.facts, contents, std::move(variables))(e);
    for (Expr* end : {&bounds.lo, &bounds.hi}) *end = *end ? plan_.simplify(*end) : Expr();
    return bounds;
  }

  bool depends_on_place(const Expr& e, const ExprMap<Interval>& variables, bool or_exactness) {
    sample_contents(e);
    const Interval stored = bounds_of(e, plan_.contents, variables);
    return std::ranges::any_of(at_samples_, [&](const ContentBounds& contents) {
      const Interval inlined = bounds_of(e, contents, variables);
      return inlined.lo != stored.lo || inlined.hi != stored.hi || (or_exactness && inlined.nan != stored.nan);
    });
  }

  static constexpr const char* reason = "it gives an index, whose bounds storing would lose";

  Algorithm& algorithm_;
  Plan& plan_;
  std::unordered_set<const Part*> formulas_;  // they read no data
  std::unordered_set<const Storage*> pinned_, visited_, sampled_;
  std::array<ContentBounds, samples.size()> at_samples_;
};

}  // namespace

void pin_feeders(Algorithm& algorithm) {
  Feeders(algorithm).run();
  Rewriter inline_pinned([&](const Expr& e) {
    if (e->op != Op::load) return e;
    const Part& source = algorithm.part_of(e);
    return source.pinned_because != nullptr ? value_at(*source.function, e) : e;
  });
  for (Part& part : algorithm.parts) {
    for (PlannedStage& stage : part.function->stages) stage.rewrite(std::ref(inline_pinned));
    if (part.pinned_because != nullptr) part.reason = part.pinned_because;
  }
}

}  // namespace weft::ir::loop::automatic
