#include "gradient/solve.hpp"

namespace weft::ir::calculus {
namespace {

using Kind = Coordinate::Kind;

constexpr int64_t largest_stride = 1 << 16;

/// `e` as a dividend and a positive constant.
std::optional<std::pair<E, int64_t>> as_quotient(const E& e) {
  const int64_t by = e->operands.size() == 2 ? constant_of(e->operands[1]).value_or(-1) : -1;
  const int64_t divisor = e->op == Op::div                                  ? by
                          : e->op == Op::shift_right && by >= 0 && by <= 16 ? int64_t{1} << by
                                                                            : 0;
  return divisor > 0 && divisor <= largest_stride ? std::optional(std::pair(e->operands[0], divisor)) : std::nullopt;
}

class Solver {
 public:
  Solver(const Term& term, const Es& point) : term_(term), point_(point), solution_{term.frame.coordinates} {}

  Solution run(const Context& context) {
    solution_.scattered.resize(point_.size());
    std::vector<size_t> unsolved;
    for (std::vector<size_t> left = all_dimensions(); !left.empty();) {
      // An index with few variables leaves fewer choices, so it goes first.
      const auto next = std::ranges::min_element(left, {}, [&](size_t d) { return free_in(current(d)).size(); });
      if (!solve_dimension(*next)) unsolved.push_back(*next);
      left.erase(next);
    }
    for (const size_t d : unsolved) {
      const E& index = term_.indices[d];
      if (!free_in(current(d)).empty()) {
        solution_.scattered[d] = index;
      } else if (reads(index)) {
        solution_.matches.push_back(equal(index, point_[d]));
      } else {
        solution_.phases.push_back(equal(point_[d], current(d)));
      }
    }
    find_guards(context);
    return std::move(solution_);
  }

 private:
  std::vector<size_t> all_dimensions() const {
    std::vector<size_t> all;
    for (size_t d = 0; d < point_.size(); ++d) all.push_back(d);
    return all;
  }

  E current(size_t d) const {
    Replacements values;
    for (const Solved& each : solution_.solved) values[each.coordinate.variable] = each.solution;
    return substituted(term_.indices[d], values);
  }

  std::vector<Coordinate> free_in(const E& e) const {
    std::vector<Coordinate> found = solution_.free;
    std::erase_if(found, [&](const Coordinate& each) { return !mentions(e, each.variable); });
    return found;
  }

  bool solve_dimension(size_t d) {
    const E index = current(d);
    if (reads(index)) return false;
    if (!term_.frame.is_ragged()) return solve_for(index, point_[d]);
    // The ranges of the ragged axes must stay in terms of whole dimensions.
    const auto found = std::ranges::find(solution_.free, index, &Coordinate::variable);
    if (found == solution_.free.end() || found->kind == Kind::ragged) return false;
    settle(Coordinate(*found), point_[d]);
    return true;
  }

  void settle(const Coordinate& coordinate, const E& value) {
    const Replacements values{{coordinate.variable, value}};
    for (Solved& each : solution_.solved) each.solution = substituted(each.solution, values);
    solution_.phases = substituted(solution_.phases, values);
    solution_.solved.push_back({coordinate, value});
    std::erase(solution_.free, coordinate);
  }

  E add_axis(const E& extent) {
    solution_.free.push_back({new_var("tap", term_.frame.where), {integer(0), extent - 1}, Kind::axis});
    return solution_.free.back().variable;
  }

  /// The variable with the most values is solved for, so that the sums are short.
  static int64_t length_of(const Coordinate& coordinate) {
    return constant_of(coordinate.range.extent()).value_or(coordinate.kind == Kind::pure ? INT64_MAX : INT32_MAX);
  }

  bool solve_for(const E& index, const E& target) {
    const Affine sum(index);
    std::vector<Coordinate> linear = free_in(index);
    std::erase_if(linear, [&](const Coordinate& each) {
      const int64_t slope = sum.coefficient_of(each.variable);
      return std::abs(slope) > largest_stride || mentions(index - each.variable * integer(slope), each.variable);
    });
    if (linear.empty()) return solve_quotient(index, target);
    const Coordinate longest = *std::ranges::max_element(linear, {}, length_of);
    const int64_t slope = sum.coefficient_of(longest.variable);
    E multiple = (target - index + longest.variable * integer(slope)) * integer(slope < 0 ? -1 : 1);
    if (std::abs(slope) == 1) return settle(longest, multiple), true;

    // `multiple` must be one of the stride.
    const E stride = integer(std::abs(slope));
    const auto partner = std::ranges::find_if(
        linear, [&](const Coordinate& each) { return std::abs(sum.coefficient_of(each.variable)) == 1; });
    if (partner != linear.end()) {
      const E sign = integer(Affine(multiple).coefficient_of(partner->variable));
      const E at_first = substituted(multiple, {{partner->variable, partner->range.lo}});
      const E skipped = (-(at_first * sign)) % stride;
      const E tap = add_axis((partner->range.extent() + stride - 1) / stride);
      const E quotient = constant_of(sign) < 0 ? at_first / stride : (at_first + stride - 1) / stride;
      settle(*partner, partner->range.lo + skipped + tap * stride);
      return settle(longest, quotient + tap * sign), true;
    }
    // Taps of one phase share a condition.
    const E offset = integer(-Affine(multiple).constant);
    multiple = multiple + offset;
    solution_.phases.push_back(equal(multiple % stride, offset % stride));
    return settle(longest, multiple / stride - offset / stride), true;
  }

  bool solve_quotient(const E& index, const E& target) {
    for (const auto& [atom, sign] : Affine(index).terms) {
      const auto quotient = std::abs(sign) == 1 ? as_quotient(atom) : std::nullopt;
      const E rest = index - atom * integer(sign);
      if (!quotient || free_in(atom).empty() ||
          std::ranges::any_of(free_in(atom), [&](const Coordinate& each) { return mentions(rest, each.variable); }))
        continue;
      const auto& [dividend, divisor] = *quotient;
      const E tap = add_axis(integer(divisor));
      if (solve_for(dividend, (target - rest) * integer(sign * divisor) + tap)) return true;
      solution_.free.pop_back();
    }
    return false;
  }

  void find_guards(const Context& context) {
    Es uses = term_.share.conditions;
    uses.push_back(term_.share.value);
    append(uses, solution_.matches);
    std::ranges::copy_if(solution_.scattered, std::back_inserter(uses),
                         [](const E& index) { return index != nullptr; });
    for (const Coordinate& each : solution_.free) uses.insert(uses.end(), {each.range.lo, each.range.hi});
    for (Solved& each : solution_.solved) each.needs_guard = needs_guard(context, each.coordinate, uses);
    const std::vector<Coordinate>& all = term_.frame.coordinates;
    const bool has_pure = std::ranges::count(all, Kind::pure, &Coordinate::kind) != 0;
    const auto runs_along_rows = [&](const Coordinate& each) {
      return each.kind == Kind::pure || (!has_pure && each == all[0]);
    };
    solution_.reads_along_rows = !solution_.free.empty() && runs_along_rows(solution_.free[0]);
  }

  const Term& term_;
  const Es& point_;
  Solution solution_;
};

}  // namespace

Solution solve(const Context& context, const Term& term, const Es& point) { return Solver(term, point).run(context); }

}  // namespace weft::ir::calculus
