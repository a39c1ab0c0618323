#include <weft/loop/analysis.hpp>

#include "loop/gpu/expansions.hpp"
#include "loop/math/math.hpp"
#include "loop/vector/expand.hpp"
#include "loop/vector/narrow.hpp"
#include "loop/vector/polling.hpp"
#include "loop/vector/rows.hpp"

namespace weft::ir::loop {

struct Analysis::State {
  Target target;
  StructuralFacts facts = {};
  Indices indices{facts};
  Narrower narrower{facts, indices, target};
};

Analysis::Analysis(const Module& module, const Target& target) : state_(new State{target}) {
  state_->facts.learn(module.body);
}
Analysis::~Analysis() = default;

Analysis::Limits Analysis::limits(const Expr& e) {
  const auto [low, high] = state_->facts.range(e);
  return {low, high};
}
std::optional<int64_t> Analysis::constant(const Expr& e) { return state_->facts.constant(e); }
std::span<const int64_t> Analysis::lane_values(const Expr& e) { return state_->facts.lane_values(e); }
bool Analysis::may_wrap(const Expr& e) { return state_->facts.may_wrap(e); }

Analysis::Parts Analysis::split(const Expr& index) {
  const auto& [uniform, varying] = state_->indices.split(index);
  return {uniform.without_constant().to_expr(), varying.to_expr(), uniform.constant()};
}

std::optional<Analysis::Ramp> Analysis::as_ramp(const Expr& index) {
  const std::optional<ConditionalRamp> ramp = state_->indices.as_ramp(index, index->lanes);
  return ramp ? std::optional(Ramp{ramp->first, ramp->condition}) : std::nullopt;
}

bool Analysis::are_disjoint(std::span<const Expr> a, std::span<const Expr> b) {
  return state_->indices.are_disjoint(a, b);
}

Expr Analysis::narrowed(const Expr& e) { return state_->narrower(e); }

Expr Analysis::expanded(const Expr& e) {
  if (is_transcendental(e->op)) return expand_math(e, state_->target.has_fma());
  switch (e->op) {
    case Op::rounding_mul_shift_right:
      if (const Expr widened = widen_rounding_multiply(e, state_->facts)) return narrowed(widened);
      if (bits_of(e->type) == 64) return {};
      [[fallthrough]];
    // No GPU has these either.
    case Op::saturating_add:
    case Op::saturating_sub:
    case Op::count_leading_zeros:
    case Op::count_trailing_zeros: return expand_for_device(e, {.rounds_as_ieee = true}, false);
    default: return expand(e, state_->facts, state_->target);
  }
}

Analysis::Shortcut Analysis::shortcut(const Expr& call) {
  if (!state_->target.has_fma()) return {};
  const auto [applies, value] = shortcut_for(call);
  return {applies, value};
}

Expr Analysis::padded_row(const Expr& extent, Type element) {
  return loop::padded_row(extent, size_of(element), state_->facts, state_->indices);
}

Expr Analysis::when_to_poll(const For& loop, int depth, bool is_in_closure) {
  return loop::when_to_poll(loop, depth, is_in_closure, state_->facts, state_->indices);
}

}  // namespace weft::ir::loop
