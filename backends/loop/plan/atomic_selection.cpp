// No instruction replaces a whole tuple at once, and under a lock the order of the threads would decide ties. So an
// atomic selection, such as an argmax, runs over its domain three times, in a Function of its own:
//
//   winner.key   = max(winner.key, key(r))                        atomic
//   winner.place = min(winner.place, r)   where key(r) is that    atomic
//   winner       = candidate(r)           where r is that         one step for each element
//
// The update then takes the winner if it beats what the Func held.
#include "loop/plan/reduction.hpp"
#include "loop/plan/steps.hpp"

namespace weft::ir::loop {
namespace {

bool runs_steps_at_once(const LoopSchedule* branch) {
  return branch->atomic != nullptr && std::ranges::any_of(branch->loops, [&](const ScheduledLoop& loop) {
           const bool is_in_order = loop.kind == LoopKind::serial || loop.kind == LoopKind::unrolled;
           return !is_in_order && branch->variables[loop.variable].is_reduction;
         });
}

class SelectionSplitter {
 public:
  SelectionSplitter(Plan& plan, PlannedStage& update, Selection selection)
      : plan_(plan),
        update_(update),
        function_(*update.owner),
        selection_(std::move(selection)),
        better_(selection_.prefers_less ? Op::min : Op::max),
        earlier_(selection_.first_wins ? Op::min : Op::max),
        // Not every GPU has atomics of 64 bits.
        ordinal_(update.domain.size() == 1 ? cast(Type::i32, update.domain[0].variable - update.domain[0].min)
                                           : ordinal_of_step(update)),
        winner_(declare_winner()) {}

  void run() {
    const size_t key = selection_.key;
    const Expr& rival = selection_.candidate[key];
    const std::vector<Expr> held = elements_at(winner_, update_.indices);
    const Expr counted =
        is_float(rival->type) ? select(is_nan(rival), identity_of(better_, rival->type), rival) : rival;
    add_pass().values[key] = binary(better_, held[key], counted);
    add_pass().values.back() = select(eq(rival, held[key]), binary(earlier_, held.back(), ordinal_), held.back());
    PlannedStage& last = add_pass();
    last.predicates.push_back(eq(held.back(), ordinal_));
    std::ranges::copy(selection_.candidate, last.values.begin());
    define_merge();
  }

 private:
  Expr no_place() const { return identity_of(earlier_, ordinal_->type); }

  Function& declare_winner() {
    std::vector<Type> types = function_.types();
    types.push_back(ordinal_->type);
    Function& winner = plan_.add_function(function_.name + "_winner", types, function_.rank(), Storage::Kind::scratch);
    winner.id = function_.id;  // so that what is placed in the update's loops is placed in each pass
    winner.where = update_.where;
    winner.part_of = &function_;
    winner.finds_winner = true;
    winner.named_readers = {&function_};
    winner.compute = function_.is_output ? Placement{{.kind = Level::Kind::root}} : function_.compute;
    define_pure(plan_, winner, function_.labels, [&](const std::vector<Expr>&) {
      std::vector<Expr> values(types.size());
      std::ranges::transform(types, values.begin(), zero);
      values[selection_.key] = identity_of(better_, types[selection_.key]);
      values.back() = no_place();
      return values;
    });
    return winner;
  }

  /// One that changes nothing yet.
  PlannedStage& add_pass() {
    PlannedStage& pass = winner_.stages.emplace_back(update_);
    pass.owner = &winner_;
    pass.number = static_cast<int>(winner_.stages.size()) - 1;
    pass.compute_with = nullptr;
    pass.values = elements_at(winner_, update_.indices);
    return pass;
  }

  void define_merge() {
    update_.indices = update_.pure = function_.stages[0].pure;
    update_.domain.clear();
    update_.predicates.clear();
    update_.schedule = function_.stages[0].schedule;
    for (LoopSchedule* branch : update_.schedule.branches()) branch->prefetches.clear();
    const std::vector<Expr> held = elements_at(function_, update_.indices);
    const std::vector<Expr> best = elements_at(winner_, update_.indices);
    const Expr wins =
        both(ne(best.back(), no_place()), selection_.replaces(best[selection_.key], held[selection_.key]));
    for (size_t k = 0; k < held.size(); ++k) update_.values[k] = select(wins, best[k], held[k]);
  }

  Plan& plan_;
  PlannedStage& update_;
  Function& function_;
  Selection selection_;
  Op better_, earlier_;
  Expr ordinal_;
  Function& winner_;
};

}  // namespace

void split_atomic_selections(Plan& plan) {
  for (size_t i = 0, count = plan.functions.size(); i < count; ++i) {
    for (PlannedStage& stage : plan.functions[i].stages) {
      if (std::ranges::none_of(stage.schedule.branches(), runs_steps_at_once) || as_accumulation(stage)) continue;
      if (std::optional<Selection> selection = as_selection(stage))
        SelectionSplitter(plan, stage, std::move(*selection)).run();
    }
  }
}

}  // namespace weft::ir::loop
