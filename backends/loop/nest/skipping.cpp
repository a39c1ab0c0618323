// Leaves out a production that nothing will choose, where the conditions are the same for all of it:
//
//   out(x, y) = select(dirty(y), fresh(x, y), 0)         for y:
//   fresh.compute_at(out, y)                       ->        if dirty[y]:
//                                                                produce fresh
//                                                            for x:
//                                                                if dirty[y]: ...     # out now branches on it
#include "loop/nest/regions.hpp"

namespace weft::ir::loop {
namespace {

/// Restates parts of a stage's conditions in terms of the loops outside a site, if they do not change inside it.
class Settler {
 public:
  using Loader = std::function<Expr(const Expr& read, std::vector<Expr> coordinates)>;

  /// `load_at` gives null for what cannot be read at the site.
  Settler(Plan& plan, const PlannedStage& stage, ExprMap<Interval> variables, bool is_in_loop, Loader load_at)
      : plan_(plan),
        bounds_(plan.facts, plan.contents, with_ragged_axes(plan, stage, std::move(variables))),
        is_in_loop_(is_in_loop),
        load_at_(std::move(load_at)) {}

  /// As a PartRule.
  Expr operator()(const Expr& part, bool holds) {
    done_.clear();
    stays_ = boolean(true);
    const Expr value = settled(part);
    return value ? either(negate(stays_), holds ? value : negate(value)) : value;
  }

 private:
  Expr settled(const Expr& e) {
    if (const auto found = done_.find(e); found != done_.end()) return found->second;
    Expr value = e->type == Type::index && is_pure(e) ? settled_index(e) : Expr();
    if (!value && e->op != Op::variable) value = with_settled_operands(e);
    if (!value && e->op == Op::variable && e->type != Type::index) value = e;
    return done_[e] = value;
  }

  Expr with_settled_operands(const Expr& e) {
    std::vector<Expr> operands;
    for (const Expr& operand : e->operands) {
      if (!operands.emplace_back(settled(operand))) return {};
    }
    return e->op == Op::load ? load_at_(e, std::move(operands)) : with_operands(e, std::move(operands));
  }

  Expr settled_index(const Expr& e) {
    const Interval values = map_ends(bounds_(e), std::ref(plan_.simplify));
    if (!values.is_bounded() || values.inexact) return {};
    if (values.is_point()) return values.lo;
    // Whether a tile lies in one block, as x / 16 numbers them, may be known only as it runs.
    if (e->op != Op::div || !is_in_loop_) return {};
    if (constant_divisor(e) && !plan_.facts.proves_le(values.hi, values.lo + 1)) return {};
    stays_ = both(stays_, eq(values.lo, values.hi));
    return values.lo;
  }

  Plan& plan_;
  IntervalFinder bounds_;
  bool is_in_loop_;
  Loader load_at_;
  ExprMap<Expr> done_;
  Expr stays_;
};

bool slides(const Function& function) { return function.compute.sites != function.store.sites; }

}  // namespace

bool Regions::is_produced(const Function& function) const {
  return !function.is_func() || produced_.contains(&function) || (outer_ != nullptr && outer_->is_produced(function));
}

Expr Regions::was_wanted(const Function& function) const {
  if (!function.may_be_skipped) return boolean(true);
  if (const auto found = wanted_.find(function.fused_with[0]); found != wanted_.end()) return found->second;
  return outer_ == nullptr ? boolean(true) : outer_->was_wanted(function);
}

Expr Regions::wanted(const Function& function) {
  const std::vector<Function*>& group = function.fused_with;
  const bool any_slides = std::ranges::any_of(group, [](const Function* member) { return slides(*member); });
  // A scan that missed an iteration would have to start again.
  if (!function.may_be_skipped || (any_slides && function.stages.back().scan && group.size() == 1))
    return boolean(true);
  if (const auto found = wanted_.find(group[0]); found != wanted_.end()) return found->second;
  Expr any = boolean(false);
  for (const Function* member : group) {
    for (PlannedStage* reader : member->readers) any = either(any, wanted_by(*reader, *member, !any_slides));
  }
  // A window must know whether the iteration before it ran, and by then a Func may hold something else.
  if (any_slides && writer_.expanded(any, 0)->reads_mutable) any = boolean(true);
  any = writer_.plan().simplify(both(any, was_wanted(function)));
  return wanted_[group[0]] = any->reads_memory ? writer_.let(any, group[0]->name + "_is_wanted")
                                               : writer_.name(any, group[0]->name + "_is_wanted");
}

bool Regions::has_sources(const Function& local) const {
  return std::ranges::all_of(local.stages, [&](const PlannedStage& stage) {
    return std::ranges::all_of(stage.reads, [&](const Footprint& read) {
      return read.source->local_to != nullptr ? has_sources(*read.source) : is_produced(*read.source);
    });
  });
}

Expr Regions::wanted_by(PlannedStage& reader, const Function& source, bool may_read_funcs) {
  Plan& plan = writer_.plan();
  std::optional<Run> run = run_inside(reader, true);
  if (!run) return boolean(false);
  Expr reader_is_wanted = run_of(&reader) != nullptr ? boolean(true) : wanted(*reader.owner);
  const Guard& guard = reader.footprint_on(source).guard;
  if (guard.is_always()) return reader_is_wanted;
  // What a condition reads is certain to be there only if the reader has a step to take.
  const bool may_read =
      reader.constraints.empty() && !reader.is_ragged() && reader.stops.empty() && plan.simplify.proves(run->second);
  const auto load_at = [&](const Expr& read, std::vector<Expr> coordinates) {
    Function& held = plan.owner(read->storage);
    if (held.local_to != nullptr) {
      const bool can_compute = may_read && may_read_funcs && is_constant(reader_is_wanted, 1) && has_sources(held) &&
                               std::ranges::all_of(coordinates, is_pure);
      if (!can_compute) return Expr();
      root().write_local_(*this, held, coordinates);
      return located(residences_, held, read->storage, std::move(coordinates));
    }
    const bool is_there = may_read && is_produced(held) && (may_read_funcs || !held.is_func());
    return is_there ? located(residences_, held, read->storage, std::move(coordinates)) : Expr();
  };
  Settler settle(plan, reader, std::move(run->first), outer_ != nullptr, load_at);
  const PartRule rule = [&](const Expr& part, bool holds) {
    const bool can_test = is_pure(part) ? !part->has_approximations : reader.testable.contains(part);
    return can_test ? settle(part, holds) : Expr();
  };
  ExprSet used;
  const Expr is_chosen = plan.simplify(guard.weakened([&](const Literal& literal) {
    Expr kept = plan.simplify(weakened(literal, rule));
    if (!is_constant(kept, 1)) used.insert(literal.condition);
    return kept;
  }));
  if (!is_constant(is_chosen, 1)) reader.branches_on.merge(used);
  return both(reader_is_wanted, is_chosen);
}

}  // namespace weft::ir::loop
