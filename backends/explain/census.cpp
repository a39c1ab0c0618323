#include "explain/census.hpp"

#include <weft/ir/format.hpp>

#include "loop/arith/linear.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>

namespace weft::ir::explain {

using namespace loop;

void Values::set(const loop::Expr& leaf, std::optional<uint64_t> bits) {
  if (bits) {
    leaves_[leaf] = *bits;
  } else {
    leaves_.erase(leaf);
  }
}

std::optional<uint64_t> Values::bits(const loop::Expr& e) {
  if (!deep_nodes_.empty()) deep_nodes_.clear();
  return evaluate(e);
}

std::optional<int64_t> Values::number(const loop::Expr& e) {
  const auto found = bits(e);
  return found ? std::optional(static_cast<int64_t>(*found)) : std::nullopt;
}

std::optional<uint64_t> Values::evaluate(const loop::Expr& e) {
  constexpr uint32_t deepest_to_repeat = 5;
  ++steps_;
  if (e->op == Op::constant) return e->bits;
  if (e->op == Op::load || e->op == Op::call_extern) return std::nullopt;
  if (e->operands.empty()) {
    const auto found = leaves_.find(e);
    return found == leaves_.end() ? std::nullopt : std::optional(found->second);
  }
  if (e->depth <= deepest_to_repeat) return combine(e);
  if (const auto found = deep_nodes_.find(e.get()); found != deep_nodes_.end()) return found->second;
  const auto result = combine(e);
  return deep_nodes_[e.get()] = result;
}

std::optional<uint64_t> Values::combine(const loop::Expr& e) {
  if (e->op == Op::print || e->op == Op::require) return evaluate(e[e->op == Op::print ? 0 : 1]);
  if (e->op == Op::select) {
    const auto condition = evaluate(e[0]);
    return condition ? evaluate(e[*condition != 0 ? 1 : 2]) : std::nullopt;
  }
  std::array<Type, 3> types{};
  std::array<uint64_t, 3> operands{};
  bool is_known = true;
  for (size_t i = 0; i < e->operands.size(); ++i) {
    const auto operand = evaluate(e[i]);
    const bool is_logic = e->type == Type::boolean && (e->op == Op::bit_and || e->op == Op::bit_or);
    if (is_logic && operand == (e->op == Op::bit_or ? 1U : 0U)) return operand;
    is_known = is_known && operand;
    types[i] = e[i]->type;
    operands[i] = operand.value_or(0);
  }
  return is_known ? std::optional(ir::evaluate(e->op, e->type, types.data(), operands.data())) : std::nullopt;
}

Count& Count::operator+=(const Count& other) {
  times += other.times;
  in_short_vectors += other.in_short_vectors;
  certainty = std::max(certainty, other.certainty);
  return *this;
}

namespace {

/// Finds the lets and loop variables that decide what runs. The iterations of any other loop are all alike.
class Steering {
 public:
  explicit Steering(const Block& body) { visit(body); }

  bool depends_on(const Stmt& stmt) const { return steering_.contains(&stmt); }
  const loop::Expr& extent_of(const Stmt& stmt) const { return extents_.at(&stmt); }

 private:
  void mark(const loop::Expr& root) {
    for_each_node(root, [&](const loop::Expr& e) {
      if (e->op == Op::variable) wanted_.insert(e.get());
    });
  }

  /// Backwards, so that the uses of a name come before its binding.
  void visit(const Block& block) {
    for (auto stmt = block.rbegin(); stmt != block.rend(); ++stmt) {
      for_each_block(*stmt, [&](const Block& inner) { visit(inner); });
      if (const auto* let = stmt->as<Let>()) {
        bind(*stmt, let->variable, let->value);
      } else if (const auto* counted = stmt->as<For>()) {
        bind(*stmt, counted->variable, counted->begin);
        mark(extents_[&*stmt] = Linear(counted->end - counted->begin).to_expr());
      } else if (const auto* allocation = stmt->as<Allocate>()) {
        for (const Allocate::Dimension& dimension : allocation->dimensions) mark(dimension.extent);
      } else if (stmt->as<If>() != nullptr || stmt->as<Needs>() != nullptr || is_entry_check(*stmt)) {
        for_each_expr(*stmt, [&](const loop::Expr& e) { mark(e); });
      }
    }
  }

  static bool is_entry_check(const Stmt& stmt) {
    return stmt.as<Assert>() != nullptr && !stmt.as<Assert>()->condition->reads_memory;
  }

  void bind(const Stmt& stmt, const loop::Expr& variable, const loop::Expr& value) {
    if (wanted_.erase(variable.get()) == 0) return;
    steering_.insert(&stmt);
    mark(value);
  }

  std::unordered_set<const loop::Node*> wanted_;
  std::unordered_set<const Stmt*> steering_;
  std::unordered_map<const Stmt*, loop::Expr> extents_;
};

class Counter {
 public:
  /// It visits at most `max_visits` iterations of each loop. With 0, it knows nothing of loops whose iterations differ.
  Counter(const Steering& steering, Values values, int64_t max_visits, int64_t max_steps)
      : steering_(steering), values_(std::move(values)), max_visits_(max_visits), max_steps_(max_steps) {}

  /// Nothing, if it would take too long.
  std::optional<Census> run(const Block& body) {
    visit(body, {.times = 1});
    return is_exhausted() ? std::nullopt : std::optional(std::move(census_));
  }

 private:
  bool is_exhausted() const { return max_visits_ > 0 && values_.steps() + statements_ > max_steps_; }

  static Count weakened(Count count, Certainty certainty) {
    count.certainty = std::max(count.certainty, certainty);
    return count;
  }
  static Count repeated(Count count, double times) {
    return {count.times * times, count.in_short_vectors * times, count.certainty};
  }

  void visit(const Block& block, const Count& count) {
    for (const Stmt& stmt : block) {
      ++statements_;
      if (const auto* let = stmt.as<Let>()) {
        if (steering_.depends_on(stmt)) values_.set(let->variable, values_.bits(let->value));
        continue;
      }
      census_.counts[&stmt] += count;
      std::visit(
          Overloaded{[&](const For& s) { visit_loop(stmt, s, count); }, [&](const If& s) { visit_branch(s, count); },
                     [&](const While& s) { visit(s.body, weakened(count, Certainty::unknown)); },
                     [&](const Produce& s) { visit(s.body, count); }, [&](const Task& s) { visit(s.body, count); },
                     [&](const Allocate& s) { measure(stmt, s); }, [&](const Assert& s) { check(s, count); },
                     [&](const Needs& s) { check(s); }, [](const auto&) {}},
          stmt.node);
    }
  }

  void visit_branch(const If& branch, const Count& count) {
    if (const auto condition = values_.bits(branch.condition)) {
      visit(*condition != 0 ? branch.then_body : branch.else_body, count);
      return;
    }
    const Count either = weakened(count, branch.else_body.empty() ? Certainty::at_most : Certainty::unknown);
    visit(branch.then_body, either);
    visit(branch.else_body, either);
  }

  void visit_loop(const Stmt& stmt, const For& loop, Count count) {
    const auto extent = values_.number(steering_.extent_of(stmt));
    keep_largest(stmt, extent ? std::vector{*extent} : std::vector<int64_t>());
    if (extent && *extent <= 0) return;
    if (loop.kind == LoopKind::vectorized && extent && *extent < loop.max_extent) count.in_short_vectors = count.times;
    values_.set(loop.variable, std::nullopt);
    if (loop.only_while) count = weakened(count, Certainty::at_most);
    const auto begin = steering_.depends_on(stmt) && max_visits_ > 0 ? values_.bits(loop.begin) : std::nullopt;
    if (!extent || !begin) {
      visit(loop.body, extent ? repeated(count, static_cast<double>(*extent)) : weakened(count, Certainty::unknown));
      return;
    }
    const auto iteration = [&](int64_t i, const Count& weight) {
      values_.set(loop.variable, *begin + static_cast<uint64_t>(i));
      visit(loop.body, weight);
    };
    if (*extent <= max_visits_) {
      for (int64_t i = 0; i < *extent && !is_exhausted(); ++i) iteration(i, count);
      return;
    }
    // The ends are unlike the rest. Between them, the golden ratio's multiples spread evenly and follow no period.
    iteration(0, count);
    iteration(*extent - 1, count);
    const auto middle = static_cast<double>(*extent - 2);
    const Count weight = weakened(repeated(count, middle / static_cast<double>(max_visits_ - 2)), Certainty::sampled);
    for (int64_t i = 1; i <= max_visits_ - 2 && !is_exhausted(); ++i)
      iteration(1 + static_cast<int64_t>(middle * std::fmod(static_cast<double>(i) * 0.6180339887498949, 1)), weight);
  }

  void measure(const Stmt& stmt, const Allocate& allocation) {
    std::vector<int64_t> extents{1};  // so that a scalar's are not empty
    for (const Allocate::Dimension& dimension : allocation.dimensions) {
      const auto extent = values_.number(dimension.extent);
      if (!extent) return keep_largest(stmt, {});
      extents.push_back(std::max<int64_t>(*extent, 0));
    }
    if (extents.size() > 1) extents.erase(extents.begin());
    keep_largest(stmt, std::move(extents));
  }

  void keep_largest(const Stmt& stmt, std::vector<int64_t> extents) {
    const auto [kept, is_new] = census_.extents.try_emplace(&stmt);
    if (is_new || extents.empty() || (!kept->second.empty() && volume(extents) > volume(kept->second)))
      kept->second = std::move(extents);
  }

  void check(const Assert& assertion, const Count& count) {
    const bool is_certain = count.certainty <= Certainty::sampled && !assertion.condition->reads_memory;
    if (!is_certain || !census_.failure.empty() || values_.bits(assertion.condition) != 0U) return;
    std::vector<Type> types;
    std::vector<uint64_t> details;
    for (const loop::Expr& detail : assertion.details) {
      types.push_back(detail->type);
      details.push_back(values_.bits(detail).value_or(0));
    }
    census_.failure = format_message(assertion.message.text, types, details);
  }

  void check(const Needs& needs) {
    for (const Needs::Need& need : needs.needs) {
      loop::Expr is_empty = boolean(false);
      loop::Expr is_covered = boolean(true);
      for (int d = 0; const Span& span : need.box) {
        const loop::Expr first = buffer_field(Op::buffer_min, need.storage, d);
        const loop::Expr end = first + buffer_field(Op::buffer_extent, need.storage, d++);
        is_empty = either(is_empty, le(span.extent, index(0)));
        is_covered = both(is_covered, both(le(first, span.min), le(span.min + span.extent, end)));
      }
      if (census_.shortfall.empty() && values_.bits(either(is_empty, is_covered)) == 0U)
        census_.shortfall = need.storage->name;
    }
  }

  const Steering& steering_;
  Values values_;
  int64_t max_visits_, max_steps_;
  int64_t statements_ = 0;
  Census census_;
};

}  // namespace

double volume(const std::vector<int64_t>& extents) {
  double product = 1;
  for (const int64_t extent : extents) product *= static_cast<double>(extent);
  return product;
}

Census take_census(const Block& body, const Values& arguments, int64_t max_steps) {
  const Steering steering(body);
  for (const int64_t max_visits : {INT64_MAX, int64_t{66}, int64_t{18}, int64_t{4}}) {
    if (auto census = Counter(steering, arguments, max_visits, max_steps).run(body)) return std::move(*census);
  }
  return *Counter(steering, arguments, 0, max_steps).run(body);
}

}  // namespace weft::ir::explain
