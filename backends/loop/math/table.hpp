// Which arithmetic stands for each math function.
#pragma once

#include "loop/math/exponentials.hpp"
#include "loop/math/inverses.hpp"
#include "loop/math/logarithms.hpp"

namespace weft::ir::loop::math {

template <class Expander, class Family, Expr (Family::*function)(const Expr&) const>
Expr in_family(const Expander& expander, const Expr& call) {
  return (Family(expander.uses_fma()).*function)(call[0]);
}

/// Has `expander` rewrite a call of a math function. Its own are those whose method differs between the types.
template <class Float, class Expander>
Expr expand_with(const Expander& expander, const Expr& call) {
  struct Expansion {
    Op op;
    Expr (*expand)(const Expander&, const Expr&);
  };
  constexpr auto circular = [](const Expander& with, const Expr& e) { return with.circular(e->op, e[0]); };
  constexpr auto expansions = std::to_array<Expansion>({
      {Op::exp, [](const Expander& with, const Expr& e) { return with.exp(e[0]); }},
      {Op::pow, [](const Expander& with, const Expr& e) { return with.pow(e[0], e[1]); }},
      {Op::sin, circular},
      {Op::cos, circular},
      {Op::tan, circular},
      {Op::tanh, [](const Expander& with, const Expr& e) { return with.tanh(e[0]); }},
      {Op::atan2, [](const Expander& with, const Expr& e) { return with.atan2(e[0], e[1]); }},
      {Op::erf, [](const Expander& with, const Expr& e) { return with.erf(e[0]); }},
      {Op::exp2, in_family<Expander, Exponentials<Float>, &Exponentials<Float>::exp2>},
      {Op::expm1, in_family<Expander, Exponentials<Float>, &Exponentials<Float>::expm1>},
      {Op::sinh, in_family<Expander, Exponentials<Float>, &Exponentials<Float>::sinh>},
      {Op::cosh, in_family<Expander, Exponentials<Float>, &Exponentials<Float>::cosh>},
      {Op::erfc, in_family<Expander, Exponentials<Float>, &Exponentials<Float>::erfc>},
      {Op::log, in_family<Expander, Logarithms<Float>, &Logarithms<Float>::log>},
      {Op::log2, in_family<Expander, Logarithms<Float>, &Logarithms<Float>::log2>},
      {Op::log1p, in_family<Expander, Logarithms<Float>, &Logarithms<Float>::log1p>},
      {Op::asinh, in_family<Expander, Logarithms<Float>, &Logarithms<Float>::asinh>},
      {Op::acosh, in_family<Expander, Logarithms<Float>, &Logarithms<Float>::acosh>},
      {Op::atanh, in_family<Expander, Logarithms<Float>, &Logarithms<Float>::atanh>},
      {Op::asin, in_family<Expander, Inverses<Float>, &Inverses<Float>::asin>},
      {Op::acos, in_family<Expander, Inverses<Float>, &Inverses<Float>::acos>},
      {Op::cbrt, in_family<Expander, Inverses<Float>, &Inverses<Float>::cbrt>},
  });
  static_assert(std::ranges::all_of(rows::all,
                                    [&](const Operation& row) {
                                      return !is_transcendental(row.op) ||
                                             std::ranges::count(expansions, row.op, &Expansion::op) == 1;
                                    }),
                "each math function needs an expansion");
  const auto found = std::ranges::find(expansions, call->op, &Expansion::op);
  return found == expansions.end() ? call : found->expand(expander, call);
}

}  // namespace weft::ir::loop::math
