#include "loop/automatic/motion.hpp"

#include <cmath>
#include <map>

namespace weft::ir::loop::automatic {
namespace {

constexpr double far = 1e18;            // stands for infinity, and keeps products finite
constexpr double longest_shuffle = 16;  // a longer period is a wrap

Span finite(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return {-far, far};
  return {std::clamp(std::min(a, b), -far, far), std::clamp(std::max(a, b), -far, far)};
}

Span product(const Span& a, const Span& b) {
  return hull(finite(a.lo * b.lo, a.lo * b.hi), finite(a.hi * b.lo, a.hi * b.hi));
}

Motion within(const Span& span) { return {{}, finite(span.lo, span.hi), finite(span.lo, span.hi)}; }

bool is_number(const Motion& a) { return a.variables() == 0 && a.whole.lo == a.whole.hi; }

Motion scaled(Motion a, double factor) {
  if (factor == 0 || !std::isfinite(factor)) return within({});
  for (auto& [variable, slope] : a.slopes) slope = std::clamp(slope * factor, -far, far);
  a.offset = product(a.offset, {factor, factor});
  a.whole = product(a.whole, {factor, factor});
  return a;
}

Motion sum(const Motion& a, const Motion& b) {
  std::map<size_t, double> slopes(a.slopes.begin(), a.slopes.end());
  for (const auto& [variable, slope] : b.slopes) slopes[variable] += slope;
  std::erase_if(slopes, [](const auto& each) { return each.second == 0; });
  return {{slopes.begin(), slopes.end()},
          finite(a.offset.lo + b.offset.lo, a.offset.hi + b.offset.hi),
          finite(a.whole.lo + b.whole.lo, a.whole.hi + b.whole.hi),
          a.shuffled | b.shuffled,
          a.gathered | b.gathered,
          a.wraps || b.wraps,
          a.jumps_back || b.jumps_back};
}

Motion product(const Motion& a, const Motion& b) {
  if (is_number(a) || is_number(b)) return is_number(b) ? scaled(a, b.whole.lo) : scaled(b, a.whole.lo);
  Motion result = within(product(a.whole, b.whole));
  result.gathered = a.variables() | b.variables();
  return result;
}

Motion rounded_down(Motion a) {
  a.whole = {std::floor(a.whole.lo), std::floor(a.whole.hi)};
  if (a.slopes.empty()) a.offset = a.whole;
  return a;
}

Motion remainder(Motion a, double period) {
  a.jumps_back |= period > 2 && a.variables() != 0;
  if (period <= longest_shuffle) {
    a.shuffled = a.variables() & ~a.gathered;
    a.slopes.clear();
  }
  a.wraps = !a.slopes.empty();
  a.whole = {0, std::max(period - 1, 0.0)};
  if (!a.wraps) a.offset = a.whole;
  return a;
}

/// One of the two, by a choice that mostly falls the same way for a whole vector.
Motion either_of(const Motion& a, const Motion& b) {
  Motion result = a.slopes.empty() || (a.wraps && !b.slopes.empty()) ? b : a;
  if (a.slopes == b.slopes && a.wraps == b.wraps) result.offset = hull(a.offset, b.offset);
  result.whole = hull(a.whole, b.whole);
  result.shuffled = a.shuffled | b.shuffled;
  result.gathered = a.gathered | b.gathered;
  result.wraps = a.wraps || b.wraps || a.slopes != b.slopes;
  return result;
}

}  // namespace

double Motion::slope(size_t variable) const {
  const auto found = std::ranges::find(slopes, variable, &std::pair<size_t, double>::first);
  return found == slopes.end() ? 0 : found->second;
}

Variables Motion::variables() const {
  Variables all = shuffled | gathered;
  for (const auto& each : slopes) all |= only(each.first);
  return all;
}

Span Motion::over(const Spans& variables) const {
  if (slopes.empty()) return whole;
  Span span = offset;
  for (const auto& [variable, slope] : slopes) {
    const Span& values = variables[variable];
    span.lo += slope * (slope > 0 ? values.lo : values.hi);
    span.hi += slope * (slope > 0 ? values.hi : values.lo);
  }
  return {std::clamp(std::floor(span.lo), whole.lo, whole.hi), std::clamp(std::floor(span.hi), whole.lo, whole.hi)};
}

void Motions::bind(const Expr& variable, size_t number, const Span& span) {
  found_[variable] = {{{number, 1.0}}, {}, span};
}

const Motion& Motions::of(const Expr& e) {
  if (const auto found = found_.find(e); found != found_.end()) return found->second;
  Motion motion = find(e);
  return found_[e] = std::move(motion);
}

Motion Motions::find(const Expr& e) {
  if (const auto number = sizes_.value(e)) return within({*number, *number});
  const bool is_by_number = (e->op == Op::div || e->op == Op::mod) && is_number(of(e[1]));
  if (is_by_number && e->op == Op::mod) return remainder(of(e[0]), std::abs(of(e[1]).whole.lo));
  if (is_by_number) {
    Motion quotient = scaled(of(e[0]), 1 / of(e[1]).whole.lo);
    return is_float(e->type) ? quotient : rounded_down(std::move(quotient));
  }
  if (is_sum(e->op)) return sum(of(e[0]), scaled(of(e[1]), e->op == Op::add ? 1 : -1));
  if (e->op == Op::neg) return scaled(of(e[0]), -1);
  if (e->op == Op::mul) return product(of(e[0]), of(e[1]));
  if (e->op == Op::fma) return sum(product(of(e[0]), of(e[1])), of(e[2]));
  if (e->op == Op::require) return of(e[1]);
  if (is_extreme(e->op)) return of_limit(e);
  if (e->op == Op::select) {
    Motion chosen = either_of(of(e[1]), of(e[2]));
    if (e[0]->reads_memory) chosen.gathered |= of(e[0]).variables();
    if (chosen.slopes.empty()) chosen.shuffled |= of(e[0]).variables() & ~chosen.gathered;
    return chosen;
  }
  const bool rounds = e->op == Op::floor || e->op == Op::ceil || e->op == Op::round || e->op == Op::trunc;
  const bool converts = e->op == Op::saturating_cast || e->op == Op::cast;
  if (!rounds && !(converts && size_of(e->type) >= 4)) return of_anything(e);
  Motion same = of(e[0]);
  if (!is_float(e[0]->type) || (converts && is_float(e->type))) return same;
  same.shuffled |= same.variables() & ~same.gathered;
  return rounded_down(std::move(same));
}

Motion Motions::of_limit(const Expr& e) {
  const auto side = [&](size_t i) {
    const auto limit = sizes_.value(e[i], Sizes::Role::limit);
    return limit ? within({*limit, *limit}) : of(e[i]);
  };
  const Motion a = side(0);
  const Motion b = side(1);
  Motion result = is_number(a) ? b : is_number(b) ? a : either_of(a, b);
  const auto pick = [&](double p, double q) { return e->op == Op::min ? std::min(p, q) : std::max(p, q); };
  result.whole = {pick(a.whole.lo, b.whole.lo), pick(a.whole.hi, b.whole.hi)};
  if (result.slopes.empty()) result.offset = result.whole;
  return result;
}

Motion Motions::of_anything(const Expr& e) {
  const Range range = plan_.facts.range(e);
  Motion result = within(e->op == Op::load ? sizes_.contents(e)
                                           : Span{static_cast<double>(range.lo), static_cast<double>(range.hi)});
  for (const Expr& operand : e->operands) result.gathered |= of(operand).variables();
  return result;
}

}  // namespace weft::ir::loop::automatic
