#include "loop/arith/structure.hpp"

#include "loop/ir/builders.hpp"

#include <numeric>

namespace weft::ir::loop {

void StructuralFacts::Info::confine(const IntegerRange& to) {
  integers = to;
  range = {static_cast<Number>(to.low), static_cast<Number>(to.high)};
}

void StructuralFacts::bind_let(const Expr& variable, const Expr& value) {
  Info info = of(value);
  info.wraps = false;
  known_.try_emplace(variable, std::move(info));
}

void StructuralFacts::bind_loop(const Expr& variable, const Expr& begin, const Expr& end) {
  const Wide first = range(begin).low;
  Info info;
  info.confine({first, std::max(first, range(end).high - 1)});
  known_.try_emplace(variable, std::move(info));
}

void StructuralFacts::learn(const Block& block) {
  for_each_stmt(block, [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) bind_let(let->variable, let->value);
    if (const auto* loop = stmt.as<For>()) bind_loop(loop->variable, loop->begin, loop->end);
  });
}

Expr StructuralFacts::stand_in(const Expr& value, std::string name) {
  Expr variable = variable_for(std::move(name), value);
  bind_let(variable, value);
  return variable;
}

std::optional<int64_t> StructuralFacts::constant(const Expr& e) {
  if (!is_integral(e->type)) return std::nullopt;
  const IntegerRange values = range(e);
  if (values.span() != 0 || !values.fits(Type::i64)) return std::nullopt;
  return static_cast<int64_t>(values.low);
}

std::span<const int64_t> StructuralFacts::lane_values(const Expr& e) {
  if (!varies(e) || !is_integral(e->type)) return {};
  return of(e).values;
}

const StructuralFacts::Info& StructuralFacts::of(const Expr& e) {
  if (const auto found = known_.find(e); found != known_.end()) return found->second;
  return known_.emplace(e, derive(e)).first->second;
}

StructuralFacts::Info StructuralFacts::derive(const Expr& e) {
  const Range exact = unwrapped_range(e, [this](const Expr& operand) { return of(operand).range; });
  Info info{.range = exact};
  if (is_float(e->type)) return info;

  info.wraps = !exact.within(range_of(e->type == Type::index ? Type::i64 : e->type));
  info.confine(info.wraps ? limits_of(e->type)
                          : IntegerRange{static_cast<Wide>(exact.lo), static_cast<Wide>(exact.hi)});
  if (const auto remainders = aligned_remainder(e)) info.confine(*remainders);
  if (info.integers.span() != 0) info.values = fold_each_lane(e);
  if (!info.values.empty()) {
    const auto [low, high] = std::ranges::minmax(info.values);
    info.confine({low, high});
  }
  if (info.integers.span() == 0) {
    info.values.clear();
    info.alignment = alignment_of(integer(e->type, static_cast<int64_t>(info.integers.low)), {});
  } else if (info.values.empty()) {
    info.alignment = wrapped(alignment_of(e, [this](const Expr& operand) { return of(operand).alignment; }), e->type);
  }
  return info;
}

/// Empty unless each operand is known in each lane.
std::vector<int64_t> StructuralFacts::fold_each_lane(const Expr& e) {
  std::vector<int64_t> values;
  if (e->op == Op::lane_id) {
    values.resize(e->bits);
    std::iota(values.begin(), values.end(), 0);
  }
  if (!is_foldable(e->op) || e->type == Type::u64 || !is_integral(e->type)) return values;
  std::array<const Info*, 3> operands{};
  for (size_t i = 0; i < e->operands.size(); ++i) {
    if (!is_integral(e[i]->type)) return {};
    operands[i] = &of(e[i]);
    if (operands[i]->values.empty() && operands[i]->integers.span() != 0) return {};
  }
  for (int lane = 0; lane < e->lanes; ++lane) {
    values.push_back(static_cast<int64_t>(fold(*e.get(), [&](size_t i) {
      return static_cast<uint64_t>(operands[i]->values.empty() ? operands[i]->integers.low : operands[i]->values[lane]);
    })));
  }
  return values;
}

/// A dividend that is aligned leaves only every so many remainders.
std::optional<IntegerRange> StructuralFacts::aligned_remainder(const Expr& e) {
  const int64_t divisor = e->op == Op::mod ? constant(e[1]).value_or(0) : 0;
  if (divisor <= 0 || range(e[0]).span() == 0) return std::nullopt;
  const Alignment alignment = of(e[0]).alignment;
  const int64_t step = std::gcd(alignment.modulus, divisor);
  if (step == 1) return std::nullopt;
  const int64_t first = alignment.remainder % step;
  return IntegerRange{first, divisor - step + first};
}

}  // namespace weft::ir::loop
