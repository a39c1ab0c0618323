#include "loop/plan/reduction.hpp"

namespace weft::ir::loop {
namespace {

bool is_regroupable(Op op, Type type) {
  switch (op) {
    case Op::add:
    case Op::mul:
    case Op::min:
    case Op::max:
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return true;
    case Op::saturating_add: return is_unsigned(type);
    default: return false;
  }
}

class Matcher {
 public:
  explicit Matcher(const PlannedStage& update) : update_(update) {
    for_each_node(update.expressions(), [&](const Expr& e) {
      const bool is_own = e->op == Op::load && is_changed(e->storage);
      if (is_own || std::ranges::any_of(e->operands, [&](const Expr& o) { return reads_self(o); })) own_.insert(e);
    });
  }

  bool reads_self(const Expr& e) const { return own_.contains(e); }

  /// Whether the points that the update visits, and where it writes, are free of what it has written.
  bool has_fixed_targets() const {
    const auto reads = [&](const Expr& e) { return reads_self(e); };
    return update_.stops.empty() && std::ranges::none_of(update_.indices, reads) &&
           std::ranges::none_of(update_.predicates, reads) && std::ranges::none_of(update_.ragged_bounds(), reads);
  }

  Expr held(size_t element) const { return load(update_.owner->storages[element], update_.indices); }

  /// A null term means that `e` is the held value itself.
  std::optional<Accumulation> accumulation(const Expr& e, const Expr& self) const {
    if (e == self) return Accumulation{};
    if (e->op == Op::select && !reads_self(e[0])) return conditional(e, self);
    if (e->op == Op::fma) return fused(e, self);
    const Op op = e->op == Op::sub ? Op::add : e->op;
    if (!is_regroupable(op, e->type) || reads_self(e[0]) == reads_self(e[1])) return std::nullopt;
    const size_t own = reads_self(e[0]) ? 0 : 1;
    const auto inner = accumulation(e[own], self);
    if (!inner || (inner->term && inner->op != op) || (e->op == Op::sub && own == 1)) return std::nullopt;
    const Expr term = e->op == Op::sub ? make(Op::neg, e->type, {e[1]}) : e[1 - own];
    return Accumulation{op, inner->term ? make(op, e->type, {inner->term, term}) : term};
  }

  /// Reads `select(condition, candidate, held)`, either way round, where the condition compares two keys.
  std::optional<Selection> selection() const {
    const auto chooser = std::ranges::find(update_.values, Op::select, [](const Expr& e) { return e->op; });
    if (chooser == update_.values.end()) return std::nullopt;
    const Expr& condition = (*chooser)[0];
    if (condition->op != Op::lt && condition->op != Op::le) return std::nullopt;
    const bool replaces_if_true = !reads_self((*chooser)[1]);
    const size_t held_side = reads_self(condition[0]) ? 0 : 1;
    Selection result{.prefers_less = (held_side == 1) == replaces_if_true,
                     .first_wins = (condition->op == Op::lt) == replaces_if_true};
    const Expr& key = condition[1 - held_side];
    result.key = update_.values.size();
    for (size_t k = 0; k < update_.values.size(); ++k) {
      const Expr& value = update_.values[k];
      if (held(k) == condition[held_side]) result.key = k;
      if (value->op == Op::select && value[0] == condition && value[replaces_if_true ? 2 : 1] == held(k)) {
        result.candidate.push_back(value[replaces_if_true ? 1 : 2]);
      } else if (result.key == k && value->op == (result.prefers_less ? Op::min : Op::max) &&
                 std::ranges::is_permutation(value->operands, condition->operands)) {
        result.candidate.push_back(key);
      } else {
        return std::nullopt;
      }
      if (reads_self(result.candidate.back())) return std::nullopt;
    }
    const bool is_keyed = result.key < result.candidate.size() && result.candidate[result.key] == key;
    return is_keyed ? std::optional(result) : std::nullopt;
  }

  /// Each element is `held(0) * factors[0] + held(1) * factors[1]`, for a rotation and a scaling.
  bool is_complex_product() const {
    std::array<Factors, 2> rows;
    if (update_.values.size() != 2 || !add_factors(update_.values[0], false, rows[0]) ||
        !add_factors(update_.values[1], false, rows[1]))
      return false;
    const auto& [a, b] = rows[0];
    const auto& [c, d] = rows[1];
    return a.value && b.value && a == d && b == Factor{c.value, !c.is_negated};
  }

 private:
  struct Factor {
    Expr value;
    bool is_negated = false;
    bool operator==(const Factor&) const = default;
  };
  using Factors = std::array<Factor, 2>;

  bool add_factors(const Expr& e, bool is_negated, Factors& factors) const {
    if (e->op == Op::neg) return add_factors(e[0], !is_negated, factors);
    if (is_sum(e->op))
      return add_factors(e[0], is_negated, factors) && add_factors(e[1], is_negated != (e->op == Op::sub), factors);
    if (e->op != Op::mul && (e->op != Op::fma || !add_factors(e[2], is_negated, factors))) return false;
    std::array<Expr, 2> operands{e[0], e[1]};
    for (Expr& operand : operands) {
      for (; operand->op == Op::neg; is_negated = !is_negated) operand = Expr(operand[0]);
    }
    if (reads_self(operands[1])) std::swap(operands[0], operands[1]);
    const size_t k = operands[0] == held(0) ? 0 : 1;
    if (operands[0] != held(k) || reads_self(operands[1]) || factors[k].value) return false;
    factors[k] = {operands[1], is_negated};
    return true;
  }

  /// The passes of an atomic selection each settle one element, which the next may then read freely.
  bool is_changed(const StoragePtr& storage) const {
    const std::vector<StoragePtr>& storages = update_.owner->storages;
    const auto element = static_cast<size_t>(std::ranges::find(storages, storage) - storages.begin());
    return element < storages.size() && !(update_.owner->finds_winner && update_.values[element] == held(element));
  }

  std::optional<Accumulation> fused(const Expr& e, const Expr& self) const {
    if (reads_self(e[0]) || reads_self(e[1])) return std::nullopt;
    const auto inner = accumulation(e[2], self);
    if (!inner || inner->op != Op::add) return std::nullopt;
    return inner->term ? Accumulation{Op::add, with_operands(e, {e[0], e[1], inner->term})}
                       : Accumulation{Op::add, e[0] * e[1], true};
  }

  std::optional<Accumulation> conditional(const Expr& e, const Expr& self) const {
    const auto a = accumulation(e[1], self);
    const auto b = accumulation(e[2], self);
    if (!a || !b || (a->term && b->term && a->op != b->op)) return std::nullopt;
    const Op op = a->term ? a->op : b->op;
    const Expr nothing = identity_of(op, e->type);
    return Accumulation{op, select(e[0], a->term ? a->term : nothing, b->term ? b->term : nothing)};
  }

  const PlannedStage& update_;
  ExprSet own_;
};

}  // namespace

Expr Accumulation::applied_to(const Expr& held) const {
  return is_fused ? make(Op::fma, held->type, {term[0], term[1], held}) : make(op, held->type, {held, term});
}

std::optional<std::vector<Accumulation>> as_accumulation(const PlannedStage& update) {
  const Matcher matcher(update);
  if (!matcher.has_fixed_targets()) return std::nullopt;
  std::vector<Accumulation> elements;
  for (size_t k = 0; k < update.values.size(); ++k) {
    const Type type = update.values[k]->type;
    auto element = matcher.accumulation(update.values[k], matcher.held(k));
    if (!element || type == Type::pointer || (is_float(type) && size_of(type) == 2)) return std::nullopt;
    if (!element->term) element->op = type == Type::boolean ? Op::bit_or : Op::add;
    if (!element->term) element->term = identity_of(element->op, type);
    elements.push_back(*element);
  }
  return elements;
}

Expr Selection::replaces(const Expr& candidate_key, const Expr& held_key) const {
  const Op op = first_wins ? Op::lt : Op::le;
  return prefers_less ? make(op, Type::boolean, {candidate_key, held_key})
                      : make(op, Type::boolean, {held_key, candidate_key});
}

std::optional<Selection> as_selection(const PlannedStage& update) {
  const Matcher matcher(update);
  return matcher.has_fixed_targets() ? matcher.selection() : std::nullopt;
}

bool is_complex_product(const PlannedStage& update) {
  const Matcher matcher(update);
  return matcher.has_fixed_targets() && matcher.is_complex_product();
}

Expr ordinal_of_step(const PlannedStage& update) {
  Expr place = integer(Type::i64, 0);
  for (auto axis = update.domain.rbegin(); axis != update.domain.rend(); ++axis)
    place = place * cast(Type::i64, axis->extent) + cast(Type::i64, axis->variable - axis->min);
  return place;
}

std::optional<Scan> scan_in(Plan& plan, const Function& function) {
  constexpr int64_t furthest = 1024;
  const PlannedStage& update = function.stages.back();
  if (update.domain.empty() || update.is_ragged() || !update.stops.empty() || !update.clipped.empty())
    return std::nullopt;
  const auto offset_of = [&](const Expr& written) { return Linear(written - update.domain.back().variable).to_expr(); };
  const auto along = std::ranges::find_if(update.indices, [&](const Expr& e) { return is_uniform(offset_of(e)); });
  if (along == update.indices.end()) return std::nullopt;
  Scan scan{static_cast<size_t>(along - update.indices.begin()), offset_of(*along)};
  // A seed, such as f(x, 0) = in(x, 0), is made in its turn too.
  const auto keeps_to_its_row = [&](const PlannedStage& stage) {
    const Expr& row = stage.indices[scan.dimension];
    const auto is_in_row = [&](const Expr& read) { return read[scan.dimension] == row; };
    return stage.pure[scan.dimension] ||
           (is_uniform(row) && std::ranges::all_of(loads_from(function, stage.expressions()), is_in_row));
  };
  if (!std::all_of(function.stages.begin(), function.stages.end() - 1, keeps_to_its_row)) return std::nullopt;
  for (const Expr& read : loads_from(function, update.expressions())) {
    const Linear distance(*along - read[scan.dimension]);
    const int64_t most = plan.facts.upper_bound(distance).value_or(INT64_MAX);
    if (most > furthest || !plan.facts.proves_at_most_zero(distance.times(-1))) return std::nullopt;
    scan.reach = std::max(scan.reach, most);
  }
  return scan;
}

}  // namespace weft::ir::loop
