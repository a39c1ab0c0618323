#include "gradient/ranges.hpp"

namespace weft::ir::calculus {
namespace {

constexpr int max_depth = 200;
constexpr int max_funcs_followed = 4;
constexpr int64_t largest_coefficient = 1 << 20;  // a larger one makes a hash

using Ends = E (*)(const E&, const E&);

E of_both(Ends combine, const E& a, const E& b) { return a && b ? combine(a, b) : nullptr; }
E of_either(Ends combine, const E& a, const E& b) { return a && b ? combine(a, b) : a ? a : b; }
E plus(const E& a, const E& b) { return a + b; }
E minus(const E& a, const E& b) { return a - b; }

Interval hull(const Interval& a, const Interval& b) {
  return {of_both(lesser, a.lo, b.lo), of_both(greater, a.hi, b.hi)};
}
Interval common(const Interval& a, const Interval& b) {
  return {of_either(greater, a.lo, b.lo), of_either(lesser, a.hi, b.hi)};
}
Interval mapped(const Interval& a, const std::function<E(const E&)>& change, bool falls = false) {
  const Interval ends{a.lo ? change(a.lo) : nullptr, a.hi ? change(a.hi) : nullptr};
  return falls ? Interval{ends.hi, ends.lo} : ends;
}
Interval chosen(const E& condition, const Interval& a, const Interval& b) {
  return {a.lo && b.lo ? pick(condition, a.lo, b.lo) : nullptr, a.hi && b.hi ? pick(condition, a.hi, b.hi) : nullptr};
}

bool is_narrow(Type type) { return !is_float(type) && size_of(type) < 4; }
Interval limits_of(Type type) {
  if (type == Type::boolean) return {integer(0), integer(1)};
  if (!is_narrow(type)) return {};
  return {integer(static_cast<int64_t>(scalar::lowest(type))), integer(static_cast<int64_t>(scalar::highest(type)))};
}

std::optional<bool> is_negative(const E& e) {
  if (e->op == Op::buffer_extent) return false;
  if (e->op != Op::constant) return std::nullopt;
  return is_float(e->type) ? scalar::to_double(e->type, e->bits) < 0 : constant_of(e) < 0;
}

/// An integer's interval is in i32, and a float's in its own type.
class Ranges {
 public:
  std::unordered_map<E, Interval> known;
  Es when;

  void assume(const E& condition, bool holds) {
    const Es& x = condition->operands;
    if (is_uniform(condition)) return add_condition(when, holds ? condition : negated(condition));
    if (condition->op == Op::bit_not) return assume(x[0], !holds);
    if (condition->op == (holds ? Op::bit_and : Op::bit_or)) return assume(x[0], holds), assume(x[1], holds);
    if (!is_comparison(condition->op) || x[0]->type != Type::i32 || reads(condition)) return;
    if (condition->op == Op::lt || condition->op == Op::le) {
      const int is_strict = (condition->op == Op::lt) == holds ? 1 : 0;
      assume_not_positive(x[holds ? 0 : 1] - x[holds ? 1 : 0] + is_strict);
    } else if ((condition->op == Op::eq) == holds) {
      assume_not_positive(x[0] - x[1]);
      assume_not_positive(x[1] - x[0]);
    } else {
      assume_not_zero(x[0] - x[1]);
    }
  }

  Interval of_index(const E& index) {
    Interval values = of(index);
    const auto moving = [](const E& e) {
      return std::ranges::count_if(Affine(e).terms, varies, &std::pair<E, int64_t>::first);
    };
    for (const E& form : constraints_) {
      if (moving(index - form) < moving(index)) values = common(values, {nullptr, of(index - form).hi});
      if (moving(index + form) < moving(index)) values = common(values, {of(index + form).lo, nullptr});
    }
    return values;
  }

  Interval of(const E& e) {
    if (const auto found = known.find(e); found != known.end()) return found->second;
    if (const auto found = found_.find(e); found != found_.end()) return found->second;
    if (depth_ > max_depth || e->type == Type::pointer || is_half(e->type)) return {};
    ++depth_;
    Interval values = is_uniform(e) ? of_uniform(e) : e->type == Type::i32 ? of_sum(e) : of_operation(e);
    --depth_;
    if (is_narrow(e->type)) values = unless_it_wraps(values, e->type);
    return found_[e] = values;
  }

 private:
  /// The one variable in a sum, and its coefficient, if all else is fixed.
  std::optional<std::pair<E, int64_t>> only_variable(const E& form) const {
    Affine moving(form);
    std::erase_if(moving.terms, [](const auto& term) { return !varies(term.first); });
    return moving.terms.size() == 1 && known.contains(moving.terms[0].first) ? std::optional(moving.terms[0])
                                                                             : std::nullopt;
  }

  void narrow(const E& variable, const Interval& narrower) {
    known[variable] = narrower;
    if (narrower.is_bounded()) add_condition(when, is_not_empty(narrower));
    found_.clear();
  }

  void assume_not_positive(const E& form) {
    const auto only = only_variable(form);
    if (!only) return constraints_.push_back(form);
    const auto& [variable, slope] = *only;
    const E rest = form - variable * integer(slope);
    const Interval allowed = slope > 0 ? Interval{nullptr, -rest / integer(slope)}
                                       : Interval{(rest + integer(-slope - 1)) / integer(-slope), nullptr};
    narrow(variable, common(known[variable], allowed));
  }

  /// A range can lose only a value at one of its ends.
  void assume_not_zero(const E& form) {
    const auto only = only_variable(form);
    if (!only || std::abs(only->second) != 1 || !known[only->first].is_bounded()) return;
    const E hole = only->first - form * integer(only->second);
    const auto [lo, hi] = known[only->first];
    narrow(only->first, {pick(equal(lo, hole), lo + 1, lo), pick(equal(hi, hole), hi - 1, hi)});
  }

  static Interval of_uniform(const E& e) {
    if (is_float(e->type)) return {e, e};
    const bool fits =
        e->type == Type::i32 || is_narrow(e->type) || std::abs(constant_of(e).value_or(INT64_MAX) / 2) < (1 << 30);
    return fits ? Interval{converted(Type::i32, e), converted(Type::i32, e)} : Interval{};
  }

  static Interval unless_it_wraps(const Interval& values, Type type) {
    Interval limits = limits_of(type);
    if (!values.is_bounded()) return limits;
    return chosen(both(at_most(limits.lo, values.lo), at_most(values.hi, limits.hi)), values, limits);
  }

  Interval of_sum(const E& e) {
    const Affine sum(e);
    if (sum.terms.size() == 1 && sum.terms[0].first == e) return of_operation(e);
    Interval all{integer(sum.constant), integer(sum.constant)};
    for (const auto& [atom, scale] : sum.terms) {
      if (std::abs(scale) > largest_coefficient) return {};
      const Interval part =
          mapped(of(atom), [factor = integer(scale)](const E& end) { return end * factor; }, scale < 0);
      // A sum with something unknown may wrap, and then has neither end.
      if (!part.is_bounded()) return {};
      all = {all.lo + part.lo, all.hi + part.hi};
    }
    return all;
  }

  /// Of a product or a quotient.
  static Interval of_corners(Op op, const Interval& a, const Interval& b) {
    if (!a.is_bounded() || !b.is_bounded() || (op == Op::div && b.lo != b.hi)) return {};
    if (op == Op::mul && a.lo == a.hi && b.lo != b.hi) return of_corners(op, b, a);
    const auto with = [&](const E& factor) {
      const Interval ends =
          mapped(a, [&](const E& end) { return binary(op, end, factor); }, is_negative(factor).value_or(false));
      return is_negative(factor) ? ends : Interval{lesser(ends.lo, ends.hi), greater(ends.lo, ends.hi)};
    };
    return hull(with(b.lo), with(b.hi));
  }

  static Interval of_remainder(const Interval& a, const Interval& b) {
    if (!b.is_bounded()) return {};
    Interval any{integer(0), greater(greater(b.hi, -b.lo), integer(1)) - 1};
    if (!a.is_bounded() || b.lo != b.hi || !constant_of(a.hi - a.lo) || constant_of(a.extent() - b.lo) >= 0) return any;
    return chosen(equal(a.lo / b.lo, a.hi / b.lo), {a.lo % b.lo, a.hi % b.lo}, any);
  }

  Interval of_conversion(const E& e) {
    const E& given = e->operands[0];
    const Interval values = of(given);
    if (is_float(e->type)) return mapped(values, [&](const E& end) { return converted(e->type, end); });
    if (e->type == Type::boolean) return {};
    if (is_float(given->type))
      return values.is_bounded() ? mapped(values, [](const E& end) { return converted(Type::i32, end); }) : Interval{};
    if (e->op == Op::saturating_cast && is_narrow(e->type)) return common(values, limits_of(e->type));
    const bool keeps_value = is_signed(e->type) || is_narrow(e->type) || constant_of(values.lo) >= 0;
    const bool may_wrap = size_of(given->type) > size_of(e->type) || given->type == Type::u32;
    return keeps_value && (values.is_bounded() || !may_wrap) ? values : Interval{};
  }

  /// From the definition of a Func that has no update.
  Interval of_read(const E& e) {
    if (e->op != Op::load || e->image->definitions.size() != 1 || funcs_followed_ == max_funcs_followed) return {};
    const Step step = step_of(e->image->definitions[0], true);
    Ranges inside;
    inside.funcs_followed_ = funcs_followed_ + 1;
    for (size_t d = 0; d < step.indices.size(); ++d) inside.known[step.indices[d]] = of(e->operands[d]);
    return inside.of(step.values[e->bits]);
  }

  Interval of_arithmetic(const E& e) {
    const Interval a = of(e->operands[0]);
    const Interval b = of(e->operands.back());
    const bool is_real = is_float(e->type);
    const auto by = constant_of(e->operands.back());
    switch (e->op) {
      case Op::min: return {of_both(lesser, a.lo, b.lo), of_either(lesser, a.hi, b.hi)};
      case Op::max: return {of_either(greater, a.lo, b.lo), of_both(greater, a.hi, b.hi)};
      case Op::mod: return is_real ? Interval{} : of_remainder(a, b);
      case Op::bit_and: return by >= 0 && by <= INT32_MAX ? of_remainder({}, {b.lo + 1, b.lo + 1}) : Interval{};
      case Op::shift_right:
        return by >= 0 && by < 31 ? of_corners(Op::div, a, {integer(int64_t{1} << *by), integer(int64_t{1} << *by)})
                                  : Interval{};
      case Op::div: return of_corners(Op::div, a, b);
      default: break;
    }
    if (e->type == Type::u32 || e->type == Type::u64 || (!is_real && !(a.is_bounded() && b.is_bounded()))) return {};
    switch (e->op) {
      case Op::add: return {of_both(plus, a.lo, b.lo), of_both(plus, a.hi, b.hi)};
      case Op::sub: return {of_both(minus, a.lo, b.hi), of_both(minus, a.hi, b.lo)};
      case Op::mul: return of_corners(Op::mul, a, b);
      case Op::neg: return mapped(a, [](const E& end) { return -end; }, true);
      case Op::abs: {
        const E nothing = zero(is_real ? e->type : Type::i32);
        return a.is_bounded() ? Interval{greater(greater(a.lo, -a.hi), nothing), greater(-a.lo, a.hi)}
                              : Interval{nothing, nullptr};
      }
      case Op::sqrt:
        return mapped(common(a, {zero(e->type), nullptr}), [](const E& end) { return unary(Op::sqrt, end); });
      default: break;
    }
    const Operation::Shape shape = operation(e->op).shape;
    if (shape == Operation::Shape::sigmoid || shape == Operation::Shape::wave)
      return {real(e->type, -1), real(e->type, 1)};
    if (shape != Operation::Shape::rises || is_transcendental(e->op)) return {};
    return mapped(a, [&](const E& end) { return unary(e->op, end); });
  }

  Interval of_operation(const E& e) {
    const Es& x = e->operands;
    switch (operation(e->op).kind) {
      case Operation::Kind::load: return of_read(e);
      case Operation::Kind::conversion: return e->op == Op::reinterpret ? Interval{} : of_conversion(e);
      case Operation::Kind::choice:
        return is_uniform(x[0]) ? chosen(x[0], of(x[1]), of(x[2])) : hull(of(x[1]), of(x[2]));
      case Operation::Kind::arithmetic: return e->type == Type::boolean ? Interval{} : of_arithmetic(e);
      case Operation::Kind::effect: return e->op == Op::call_extern ? Interval{} : of(x[e->op == Op::require ? 1 : 0]);
      default: return {};
    }
  }

  std::unordered_map<E, Interval> found_;
  Es constraints_;  // each at most 0
  int depth_ = 0;
  int funcs_followed_ = 0;
};

}  // namespace

E is_not_empty(const Interval& interval) { return less(integer(0), interval.extent()); }

void add_condition(Es& conditions, const E& condition) {
  if (constant_of(condition) != 1 && !has(conditions, condition)) conditions.push_back(condition);
}

Region united(const Region& a, const Region& b) {
  Region all;
  Es only_a, only_b;
  for (const E& each : a.when) (has(b.when, each) ? all.when : only_a).push_back(each);
  std::ranges::copy_if(b.when, std::back_inserter(only_b), [&](const E& each) { return !has(a.when, each); });
  const E has_a = all_of(only_a);
  const E has_b = all_of(only_b);
  add_condition(all.when, either(has_a, has_b));
  for (size_t d = 0; d < a.box.size(); ++d)
    all.box.push_back(chosen(has_a, chosen(has_b, hull(a.box[d], b.box[d]), a.box[d]), b.box[d]));
  return all;
}

Frame frame_over(const Es& point, const Region& region, const ImagePtr& owner) {
  Frame frame{{}, region.when, owner, owner->definitions.empty() ? owner->where : owner->definitions[0].where};
  for (size_t d = 0; d < point.size(); ++d) frame.coordinates.push_back({point[d], region.box[d]});
  return frame;
}

Frame frame_of(const Step& step, const Region& region, const ImagePtr& owner, Es& conditions) {
  Frame frame{{}, region.when, owner, step.where};
  for (size_t d = 0; d < step.indices.size(); ++d) {
    if (step.pure(d)) frame.coordinates.push_back({step.indices[d], region.box[d]});
  }
  for (const StepAxis& axis : step.axes) {
    const Interval own{axis.min, axis.min + axis.extent - 1};
    const std::vector<Interval> ends = region_of(frame, {own.lo, own.hi}).box;
    const Interval widest{ends[0].lo, ends[1].hi};
    if (reads(own.lo) || reads(own.hi) || !widest.is_bounded()) {
      frame.coordinates.push_back({axis.variable, own, Coordinate::Kind::ragged});
      continue;
    }
    frame.coordinates.push_back({axis.variable, widest, Coordinate::Kind::axis});
    add_condition(frame.when, is_not_empty(widest));
    if (varies(own.lo)) conditions.push_back(at_most(own.lo, axis.variable));
    if (varies(own.hi)) conditions.push_back(at_most(axis.variable, own.hi));
  }
  return frame;
}

Region region_of(const Frame& frame, const Es& indices, const Es& conditions) {
  Ranges ranges;
  ranges.when = frame.when;
  for (const auto& [variable, range, kind] : frame.coordinates) {
    const bool is_ragged = kind == Coordinate::Kind::ragged;
    const Interval values = is_ragged ? Interval{ranges.of(range.lo).lo, ranges.of(range.hi).hi} : range;
    ranges.known[variable] = values;
    if (is_ragged && values.is_bounded()) add_condition(ranges.when, is_not_empty(values));
  }
  for (const E& condition : conditions) ranges.assume(condition, true);
  Region region;
  for (const E& index : indices) region.box.push_back(ranges.of_index(index));
  region.when = std::move(ranges.when);
  return region;
}

}  // namespace weft::ir::calculus
