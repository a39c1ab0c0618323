#include "loop/passes/steady_state.hpp"

#include "loop/arith/interval.hpp"

#include <unordered_set>

namespace weft::ir::loop {
namespace {

constexpr int64_t longest_short_loop = 16;
constexpr size_t most_conditions = 32;
constexpr int64_t near_start = 64;  // of an image
constexpr uint32_t max_edge_depth = 16;

/// Replaces the names of pure indices and conditions by their values, so that each clamp shows what it depends on.
void inline_lets(Block& block, ExprMap<Expr>& values) {
  Rewriter replace([&](const Expr& e) {
    const auto found = e->op == Op::variable ? values.find(e) : values.end();
    return found == values.end() ? e : found->second;
  });
  std::erase_if(block, [&](Stmt& stmt) {
    for_each_expr(stmt, [&](Expr& e) { e = replace(e); });
    for_each_block(stmt, [&](Block& inner) { inline_lets(inner, values); });
    const auto* let = stmt.as<Let>();
    const bool is_inlined =
        let != nullptr && is_pure(let->value) && (let->value->type == Type::index || let->value->type == Type::boolean);
    if (is_inlined) values[let->variable] = let->value;
    return is_inlined;
  });
}

bool is_input_extent(const Expr& e) { return e->op == Op::buffer_extent && e->storage->kind == Storage::Kind::input; }

class SteadyStateFinder {
 public:
  SteadyStateFinder(Facts& facts, const For& loop)
      : facts_(facts), simplify_(facts), counter_(loop.variable), moving_{loop.variable} {
    state_.body = loop.body;
    ExprMap<Expr> values;
    inline_lets(state_.body, values);
    for_each_stmt(state_.body, [&](const Stmt& stmt) {
      if (const auto* let = stmt.as<Let>()) opaque_.insert(let->variable);
      const auto* inner = stmt.as<For>();
      if (inner != nullptr) moving_.insert(inner->variable);
      if (inner != nullptr && inner->kind == LoopKind::vectorized) lanes_.push_back(inner->variable);
      for_each_node(roots_of(stmt), [&](const Expr& e) {
        const bool divides = (e->op == Op::div || e->op == Op::mod) && e->type == Type::index;
        divides_counter_ = divides_counter_ || (divides && contains(e, counter_));
      });
    });
  }

  SteadyState run(bool remove_clamps) {
    walk(state_.body, [&](Stmt& stmt) {
      if (auto* inner = stmt.as<For>(); inner != nullptr && has_shape(*inner)) choose_full_extent(*inner);
    });
    clamps_ = remove_clamps;
    walk(state_.body, [&](Stmt& stmt) {
      const bool is_loop = stmt.as<For>() != nullptr;
      const bool clamps = std::exchange(clamps_, clamps_ && !is_loop && stmt.as<Allocate>() == nullptr);
      done_.clear();
      if (auto* branch = stmt.as<If>(); branch != nullptr && clamps_) {
        const Expr condition = steady(branch->condition);
        branch->condition =
            branch->else_body.empty() ? decided(condition, Op::bit_and) : away_from_edges(steady_test(condition));
      }
      for_each_expr(stmt, [&](Expr& e) { e = steady(e); });
      clamps_ = clamps;
    });
    return std::move(state_);
  }

 private:
  struct InnerLoop {
    Expr variable;
    Interval values;
  };

  bool has_shape(const For& loop) {
    return loop.max_extent > 0 || loop.kind == LoopKind::gpu_thread || is_short_loop(facts_, loop);
  }

  /// Visits each statement with the loops around it known. Clamps inside a long loop are left to that loop, unless it
  /// runs over a window: it stays at one point, and sums or searches around it.
  void walk(Block& block, const std::function<void(Stmt&)>& visit) {
    for (Stmt& stmt : block) {
      const auto* loop = stmt.as<For>();
      const bool is_long = loop != nullptr && !has_shape(*loop);
      visit(stmt);
      if (loop == nullptr) {
        for_each_block(stmt, [&](Block& inner) { walk(inner, visit); });
        continue;
      }
      const Facts::Scope scope(facts_);
      const bool clamps = std::exchange(clamps_, false);
      const Expr begin = simplify_(steady(loop->begin));
      const Expr end = simplify_(steady(loop->end));
      const bool is_window = is_long && loop->kind == LoopKind::serial && !stores_move_with(*loop);
      clamps_ = clamps && (!is_long || is_window) && loop->may_partition;
      facts_.bind_loop(loop->variable, begin, end);
      // What varies with a long loop is that loop's to settle: its last step alone must not rule out the steady state.
      if (is_long) (is_window ? windows_ : opaque_).insert(loop->variable);
      inner_.push_back({loop->variable, {begin, end - 1}});
      walk(stmt.as<For>()->body, visit);
      inner_.pop_back();
      clamps_ = clamps;
    }
  }

  void choose_full_extent(For& loop) {
    done_.clear();
    if (loop.may_partition || loop.max_extent > 0) choose_in_extent(Linear(steady(loop.end) - steady(loop.begin)), 3);
    done_.clear();
    if (loop.kind == LoopKind::vectorized) choose_whole_vector(loop);
  }

  /// A vector as wide as the tile that it lies in has no min left in its extent, though the last tile may be short.
  void choose_whole_vector(For& loop) {
    constexpr int64_t fewest_lanes = 8;
    const Linear extent(simplify_(steady(loop.end) - steady(loop.begin)));
    if (extent.is_constant() || loop.max_extent % fewest_lanes != 0) return;
    if (require({Linear(loop.max_extent).minus(extent)})) loop.end = loop.begin + loop.max_extent;
  }

  /// Decides each min or max that can shorten the extent in favour of the operand that gives a constant.
  void choose_in_extent(const Linear& extent, int depth) {
    for (const auto& [atom, coefficient] : extent.terms()) {
      if (const Expr* value = facts_.definition(atom); value != nullptr && depth > 0) {
        const Expr definition = *value;
        choose_in_extent(Linear(definition).times(coefficient), depth - 1);
        done_.clear();
        if (const Expr now = simplify_(steady(definition)); now->op == Op::constant) chosen_[atom] = now;
      } else if (atom->op == Op::select) {
        choose_after_warm_up(atom, extent.without(atom), coefficient);
      } else if (atom->op == Op::div && constant_divisor(atom)) {
        choose_in_extent(Linear(atom[0]).times(coefficient > 0 ? 1 : -1), depth);
      } else if (atom->op == (coefficient > 0 ? Op::min : Op::max)) {
        const Linear rest = extent.without(atom);
        const int64_t factor = coefficient;
        const std::vector<Expr> operands = flatten(atom->op, atom);
        const auto full = std::ranges::find_if(operands, [&](const Expr& operand) {
          return operand->op == Op::constant || rest.plus(Linear(operand), factor).is_constant();
        });
        if (full != operands.end() && passes(atom->op, *full, operands)) chosen_[atom] = *full;
      }
    }
  }

  /// A sliding window computes less once it has an earlier iteration to carry on from.
  void choose_after_warm_up(const Expr& choice, const Linear& rest, int64_t coefficient) {
    if (!rest.plus(Linear(choice[1]), coefficient).is_constant()) return;
    std::vector<Linear> forms;
    for (const Expr& part : flatten(Op::bit_and, choice[0])) {
      const auto form = as_constraint(part);
      if (!form) return;
      forms.push_back(*form);
    }
    if (require(forms)) chosen_[choice] = choice[1];
  }

  /// Requires that a min or max of `operands` be `winner`.
  bool passes(Op op, const Expr& winner, const std::vector<Expr>& operands) {
    std::vector<Linear> forms;
    for (const Expr& other : operands) {
      if (other != winner) forms.emplace_back(op == Op::min ? winner - other : other - winner);
    }
    return require(forms);
  }

  /// Adds conditions for all iterations of the inner loops, unless one cannot be stated outside them or never holds.
  bool require(const std::vector<Linear>& forms) {
    std::vector<Linear> added;
    for (const Linear& form : forms) {
      Expr worst = form.to_expr();
      if (!is_pure(worst) || contains_any(worst, opaque_)) return false;
      if (contains_any(worst, windows_) && !(clamps_ && follows_point(worst))) return false;
      for (auto loop = inner_.rbegin(); loop != inner_.rend() && worst; ++loop) {
        const Interval values = IntervalFinder(facts_, no_contents_, {{loop->variable, loop->values}})(worst);
        worst = values.inexact ? Expr() : values.hi;
      }
      if (!worst || !is_pure(worst) || contains_any(worst, opaque_)) return false;
      added.emplace_back(simplify_(worst));
      if (facts_.proves_at_most_zero(Linear(1).minus(added.back()))) return false;
    }
    if (state_.conditions.size() >= most_conditions) return false;
    for (const Linear& form : added) {
      const auto twin = std::ranges::find(state_.conditions, form.terms(), &Linear::terms);
      if (twin == state_.conditions.end()) {
        state_.conditions.push_back(form);
      } else if (twin->constant() < form.constant()) {
        *twin = form;
      }
    }
    return true;
  }

  /// Whether a coordinate in a window moves with this loop, in each lane. Any other may span the whole image.
  bool follows_point(const Expr& e) const {
    const auto is_in = [&](const Expr& lane) { return contains(e, lane); };
    return contains(e, counter_) && (lanes_.empty() || std::ranges::any_of(lanes_, is_in));
  }

  /// The clamp that shifts a last vector inwards is one scalar step. Kept, it spares the end of each row of a tile a
  /// turn through the edge code. But it hides where a vector starts, which a quotient or a remainder needs to know.
  bool is_cheap_to_keep(const Expr& clamp) const {
    const auto is_in_clamp = [&](const Expr& variable) { return variable != counter_ && contains(clamp, variable); };
    return clamp->op == Op::min && !lanes_.empty() && !divides_counter_ && std::ranges::none_of(moving_, is_in_clamp) &&
           std::ranges::any_of(clamp->operands, [&](const Expr& e) { return Linear(e).coefficient_of(counter_) > 1; });
  }

  void note_removed(const Expr& clamp) {
    const auto is_in_clamp = [&](const Expr& lane) { return contains(clamp, lane); };
    state_.removes_clamps |= lanes_.empty() || std::ranges::any_of(lanes_, is_in_clamp);
  }

  Expr steady(const Expr& e) {
    if (const auto found = chosen_.find(e); found != chosen_.end()) return found->second;
    if (e->operands.empty()) return e;
    if (const auto found = done_.find(e); found != done_.end()) return found->second;
    Expr result = e->op == Op::select ? steady_select(e) : steady_operation(e);
    done_.emplace(e, result);
    return result;
  }

  Expr steady_operation(const Expr& e) {
    std::vector<Expr> operands;
    operands.reserve(e->operands.size());
    for (const Expr& operand : e->operands) operands.push_back(steady(operand));
    Expr result = with_operands(e, std::move(operands));
    if (const auto found = chosen_.find(result); found != chosen_.end()) return found->second;
    if (clamps_ && e->op == Op::require && is_pure(result[0]) && simplify_.proves(decided(result[0], Op::bit_and)))
      return result[1];
    if (!clamps_ || !is_pure(result)) return result;
    if (e->op == Op::cast && e[0]->type == Type::boolean) return cast(e->type, steady_test(result[0]));
    if (e->type != Type::index) return result;
    Expr inside = is_extreme(e->op) ? inside_clamp(result) : e->op == Op::mod ? inside_period(result) : Expr();
    if (!inside) return result;
    note_removed(result);
    return inside;
  }

  bool moves(const Expr& e) const { return contains_any(e, moving_); }

  // Each of these requires that a coordinate lie inside, and gives what it then is. Or it gives null.

  Expr inside_clamp(const Expr& clamp) {
    if (!moves(clamp) || is_cheap_to_keep(clamp)) return {};
    const Expr side = moves(clamp[0]) && moves(clamp[1]) ? unreflected(clamp) : clamp[moves(clamp[0]) ? 0 : 1];
    return side && passes(clamp->op, side, clamp->operands) ? side : Expr();
  }

  /// Of a coordinate and its reflections, the one that wins inside an image. Two that cross do so at its end, if that
  /// depends on its size, and else at its start.
  Expr unreflected(const Expr& clamp) const {
    const Linear lead = Linear(clamp[0]).minus(Linear(clamp[1]));
    const int64_t slope = lead.coefficient_of(lanes_.empty() ? counter_ : lanes_.back());
    const Linear sizes = lead.filtered([](const LinearTerm& term) { return is_input_extent(term.atom); });
    const bool crosses_at_start =
        sizes.is_constant() && std::abs(slope) == 2 && std::abs(lead.constant()) <= near_start;
    if (!crosses_at_start && (sizes.terms().size() != 1 || (std::abs(slope) != 2 && moves(lead.to_expr())))) return {};
    const bool first_is_larger = crosses_at_start ? slope > 0 : sizes.terms()[0].coefficient > 0;
    return clamp[first_is_larger == (clamp->op == Op::max) ? 0 : 1];
  }

  /// Only a remainder by the size of an Input is taken for a boundary. Any other may well repeat many times.
  Expr inside_period(const Expr& remainder) {
    const Expr& period = remainder[1];
    if (!is_input_extent(period) || !moves(remainder[0])) return {};
    const Linear offset = Linear(remainder[0]).without(period);
    return require({offset.times(-1), offset.plus(1).minus(Linear(period))}) ? offset.to_expr() : Expr();
  }

  /// `a or b` is read as a test for being outside, and `a and b` as one for being inside.
  Expr steady_test(const Expr& condition) {
    const bool is_negated = condition->op == Op::bit_not;
    const Expr& test = is_negated ? condition[0] : condition;
    if (!clamps_ || (test->op != Op::bit_and && test->op != Op::bit_or)) return condition;
    const Expr rest = decided(test, test->op);
    return simplify_(is_negated ? negate(rest) : rest);
  }

  /// Decides each comparison of a coordinate with the start or the end of an image, as it is in the middle of that.
  Expr away_from_edges(const Expr& condition) {
    if (condition->op == Op::bit_and || condition->op == Op::bit_or || condition->op == Op::bit_not) {
      std::vector<Expr> parts = condition->operands;
      for (Expr& part : parts)
        part = is_comparison(part->op) || condition->depth < max_edge_depth ? away_from_edges(part) : part;
      return with_operands(condition, std::move(parts));
    }
    if (!is_comparison(condition->op) || condition[0]->type != Type::index || !is_pure(condition)) return condition;
    const Linear lead(condition[0] - condition[1]);
    const int64_t slope = lead.coefficient_of(lanes_.empty() ? counter_ : lanes_.back());
    const Linear fixed = lead.filtered([&](const LinearTerm& term) { return !moves(term.atom); });
    const auto opposes = [&](const LinearTerm& term) { return term.coefficient * slope < 0; };
    const auto is_extent = [&](const LinearTerm& term) { return term.atom->op == Op::buffer_extent && opposes(term); };
    const auto is_unknown = [&](const LinearTerm& term) {
      return term.atom->op == Op::cast || (moves(term.atom) && opposes(term));
    };
    const bool is_at_end = std::ranges::any_of(fixed.terms(), is_extent);
    if (std::abs(slope) != 1 || std::abs(lead.constant()) > near_start || std::ranges::any_of(lead.terms(), is_unknown))
      return condition;
    const bool is_less = is_at_end == (slope > 0);
    const int64_t margin = condition->op == (is_less ? Op::le : Op::lt) ? 0 : 1;
    if (!require({(is_less ? lead : lead.times(-1)).plus(margin)})) return condition;
    note_removed(condition);
    return boolean(condition->op == Op::ne || (is_less && condition->op != Op::eq));
  }

  /// A choice between a coordinate and a fixed index is a clamp.
  Expr steady_select(const Expr& e) {
    Expr condition = steady_test(steady(e[0]));
    if (clamps_ && e->type == Type::index && moves(e[1]) != moves(e[2]) && as_constraint(condition)) {
      condition = simplify_(decided(condition, moves(e[1]) ? Op::bit_and : Op::bit_or));
    }
    if (const auto known = constant_of(condition)) return steady(e[*known != 0 ? 1 : 2]);
    return select(condition, steady(e[1]), steady(e[2]));
  }

  /// What is left of a conjunction once its moving comparisons hold, or of a disjunction once they do not.
  Expr decided(const Expr& condition, Op op) {
    Expr rest = boolean(op == Op::bit_and);
    for (const Expr& part : flatten(op, condition)) {
      const auto form = as_constraint(part);
      if (form && contains_any(part, moving_) && require({op == Op::bit_and ? *form : Linear(1).minus(*form)})) {
        note_removed(part);
      } else {
        rest = make(op, Type::boolean, {rest, part});
      }
    }
    return rest;
  }

  Facts& facts_;
  Simplifier simplify_;
  const ContentBounds no_contents_;
  SteadyState state_;
  Expr counter_;
  ExprSet windows_;  // the variables of the long loops inside that run over windows
  ExprSet moving_;   // the variables of the loop and of those inside it
  ExprSet opaque_;   // bound inside the loop, and not to appear in a condition
  std::vector<Expr> lanes_;
  std::vector<InnerLoop> inner_;
  ExprMap<Expr> chosen_, done_;
  bool clamps_ = false;
  bool divides_counter_ = false;
};

}  // namespace

bool stores_move_with(const For& loop) {
  ExprSet moving{loop.variable};
  std::unordered_set<const Storage*> own;
  return any_stmt(loop.body, [&](const Stmt& stmt) {
    const auto moves = [&](const Expr& e) { return contains_any(e, moving); };
    if (const auto* let = stmt.as<Let>(); let != nullptr && moves(let->value)) moving.insert(let->variable);
    if (const auto* inner = stmt.as<For>(); inner != nullptr && moves(inner->begin)) moving.insert(inner->variable);
    if (const auto* allocation = stmt.as<Allocate>()) own.insert(allocation->storage.get());
    const auto* store = stmt.as<Store>();
    return store != nullptr && !own.contains(store->storage.get()) && std::ranges::any_of(store->indices, moves);
  });
}

bool is_short_loop(Facts& facts, const For& loop) {
  if (loop.kind != LoopKind::serial) return false;
  const Linear extent(loop.end - loop.begin);
  const auto is_warm_up = [&](const LinearTerm& term) {
    const Expr* value = facts.definition(term.atom);
    return (value != nullptr ? *value : term.atom)->op == Op::select;
  };
  // A few vectors along a row may be the whole row, and then only that loop can tell its edges from its middle.
  const bool walks_a_row = has_loop(loop.body, LoopKind::vectorized) && stores_move_with(loop) &&
                           std::ranges::none_of(extent.terms(), is_warm_up);
  const bool produces = any_stmt(loop.body, [](const Stmt& stmt) { return stmt.as<Produce>() != nullptr; });
  return !walks_a_row && !produces && facts.upper_bound(extent).value_or(INT64_MAX) <= longest_short_loop;
}

SteadyState find_steady_state(Facts& facts, const For& loop, bool remove_clamps) {
  return SteadyStateFinder(facts, loop).run(remove_clamps);
}

}  // namespace weft::ir::loop
