#include "gradient/terms.hpp"

namespace weft::ir::calculus {
namespace {

constexpr size_t max_shares = 4;  // of one node, under different conditions

bool is_total(const Context& context, const E& e) { return e->op == Op::load && context.total.contains(e->image); }

bool starts_with(const Es& conditions, const Es& start) {
  return std::ranges::mismatch(start, conditions).in1 == start.end();
}

void absorb(Share& sum, const Share& share) {
  add_to(sum.value, under(std::span(share.conditions).subspan(sum.conditions.size()), share.value));
  sum.idleness = std::max(sum.idleness, share.idleness);
  sum.has_holes = sum.has_holes && share.has_holes;
}

/// One share for all, under the condition that any of them is there.
Share merged(const std::vector<Share>& shares) {
  Share sum{.conditions = shares[0].conditions, .has_holes = true};
  for (const Share& share : shares)
    sum.conditions.erase(std::ranges::mismatch(sum.conditions, share.conditions).in1, sum.conditions.end());
  E is_any = truth(false);
  for (const Share& share : shares) {
    absorb(sum, share);
    is_any = either(is_any, all_of(std::span(share.conditions).subspan(sum.conditions.size())));
  }
  sum.conditions.push_back(is_any);
  return sum;
}

/// Adds each share to one that is there whenever it is.
std::vector<Share> combined(const std::vector<Share>& shares) {
  std::multimap<size_t, const Share*> widest_first;
  for (const Share& share : shares) widest_first.emplace(share.conditions.size(), &share);
  std::vector<Share> sums;
  for (const auto& [size, share] : widest_first) {
    const Es& conditions = share->conditions;
    const auto wider =
        std::ranges::find_if(sums, [&](const Share& sum) { return starts_with(conditions, sum.conditions); });
    wider == sums.end() ? sums.push_back(*share) : absorb(*wider, *share);
  }
  return sums;
}

class Sweeper {
 public:
  Sweeper(Context& context, const Frame& frame, const Sweep& sweep) : context_(context), frame_(frame), sweep_(sweep) {}

  Terms run() {
    Es roots;
    for (const auto& [root, share] : sweep_.seeds) {
      roots.push_back(root);
      shares_[root].push_back(share);
    }
    const NodeOrder order(roots);
    for (const E& e : order) find_places(e);
    for (auto next = order.end(); next != order.begin();) {
      const E& e = *--next;
      if (!places_.contains(e) || !shares_.contains(e)) continue;
      std::vector<Share> shares = combined(shares_.at(e));
      if (shares.size() > max_shares && !is_read(e)) shares = {merged(shares)};
      for (Share& share : shares) pass_back(e, std::move(share));
    }
    std::ranges::reverse(terms_);  // so that sums follow the order of the reads
    return std::move(terms_);
  }

 private:
  /// Where the reads beneath a node are made.
  struct Places {
    const Es* first = nullptr;
    bool are_several = false;
    size_t rank = 0;
  };

  bool leads_to_read(const E& e, size_t operand) const {
    return depends_smoothly_on(*e, operand) && places_.contains(e->operands[operand]);
  }

  void find_places(const E& e) {
    const bool is_constant_table = e->op == Op::load && e->image->kind == Image::Kind::constant;
    if (!is_float(e->type) || is_constant_table) return;
    if (is_read(e) || is_param(e)) places_[e] = {&e->operands, false, e->operands.size()};
    for (size_t i = 0; i < e->operands.size(); ++i) {
      if (!leads_to_read(e, i)) continue;
      const Places theirs = places_.at(e->operands[i]);
      Places& own = places_.try_emplace(e, theirs).first->second;
      own = {own.first, own.are_several || theirs.are_several || *own.first != *theirs.first,
             std::max(own.rank, theirs.rank)};
    }
  }

  bool is_in_reduction() const {
    return std::ranges::any_of(frame_.coordinates,
                               [](const Coordinate& each) { return each.kind != Coordinate::Kind::pure; });
  }

  void pass_back(const E& e, Share share) {
    if (is_read(e) || is_param(e)) {
      const void* source = is_param(e) ? static_cast<const void*>(e->variable.get()) : e->image.get();
      return terms_.push_back({source, is_read(e) ? e->bits : 0, e->operands, frame_, std::move(share)});
    }
    std::vector<size_t> operands;
    for (size_t i = 0; i < e->operands.size(); ++i) {
      if (leads_to_read(e, i)) operands.push_back(i);
    }
    if (operands.size() > 1 && places_.at(e).are_several) give_func(share, places_.at(e).rank);
    for (const size_t i : operands) {
      Share part = e->op == Op::select ? on_side(e, i == 1, share) : share;
      const E& result = sweep_.results.contains(e) ? sweep_.results.at(e) : e;
      if (e->op != Op::select)
        part.value = through(context_.rules, e, result, i, {share.value, share.idleness, is_in_reduction()});
      if (!part.value) continue;
      if (is_extreme(e->op)) part.idleness = std::max(part.idleness, Idleness::unused);
      part.value = converted(working_type(e->operands[i]->type), part.value);
      shares_[e->operands[i]].push_back(std::move(part));
    }
  }

  static Share on_side(const E& choice, bool holds, Share share) {
    const E& condition = choice->operands[0];
    const E nothing = zero(share.value->type);
    if (choice->bits == covers_both_sides) {
      share.value = holds ? blend(condition, share.value, nothing) : blend(condition, nothing, share.value);
    } else {
      share.conditions.push_back(holds ? condition : negated(condition));
      share.has_holes |= !is_uniform(condition);
    }
    return share;
  }

  bool is_cheap(const E& value) const {
    if (value->op == Op::neg || (value->operands.size() == 2 && !is_read(value) && is_uniform(value->operands[1])))
      return is_cheap(value->operands[0]);
    return value->op == Op::load;
  }

  /// But for one that would have more dimensions than what is read.
  void give_func(Share& share, size_t rank) {
    if (!sweep_.may_add_funcs || frame_.is_ragged() || is_cheap(share.value)) return;
    const E value = under(share.conditions, share.value);
    std::vector<Solved> solved;
    Es variables, point;
    for (const Coordinate& each : frame_.coordinates) {
      if (each.kind != Coordinate::Kind::pure && !mentions(value, each.variable)) continue;
      if (each.kind != Coordinate::Kind::pure && variables.size() >= rank) return;
      variables.push_back(each.variable);
      point.push_back(renamed({each.variable})[0]);
      solved.push_back({each, point.back(), needs_guard(context_, each, {&value, 1})});
    }
    const NewImage part =
        new_func(*frame_.owner, frame_.owner->name + "_inner_adjoint", point, {guarded(value, solved)});
    context_.total.insert(part);
    share.value = read_of(part, variables);
  }

  Context& context_;
  const Frame& frame_;
  const Sweep& sweep_;
  std::unordered_map<E, Places> places_;
  std::unordered_map<E, std::vector<Share>> shares_;
  Terms terms_;
};

}  // namespace

bool needs_guard(const Context& context, const Coordinate& coordinate, std::span<const E> expressions) {
  if (coordinate.kind != Coordinate::Kind::pure) return true;
  std::unordered_set<E> seen;
  for (Es pending(expressions.begin(), expressions.end()); !pending.empty();) {
    const E e = pending.back();
    pending.pop_back();
    if (e == coordinate.variable) return true;
    if (!varies(e) || (e->type == Type::boolean && !reads(e)) || !seen.insert(e).second) continue;
    for (const E& operand : e->operands) {
      if (!is_total(context, e) || reads(operand)) pending.push_back(operand);
    }
  }
  return false;
}

Es at_solutions(std::span<const E> expressions, std::span<const Solved> solved) {
  Replacements values;
  for (const auto& [coordinate, solution, needs_guard] : solved)
    values[coordinate.variable] = needs_guard ? confined(solution, coordinate.range.lo, coordinate.range.hi) : solution;
  return substituted(expressions, values);
}

E is_outside(std::span<const Solved> solved) {
  E is_any = truth(false);
  for (const Solved& each : solved)
    is_any = each.needs_guard ? either(is_any, each.coordinate.range.excludes(each.solution)) : is_any;
  return is_any;
}

E guarded(const E& value, std::span<const Solved> solved) {
  return blend(is_outside(solved), zero(value->type), at_solutions({&value, 1}, solved)[0]);
}

Terms sweep_back(Context& context, const Frame& frame, const Sweep& sweep) {
  return Sweeper(context, frame, sweep).run();
}

}  // namespace weft::ir::calculus
