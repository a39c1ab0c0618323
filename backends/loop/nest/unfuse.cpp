#include "loop/nest/unfuse.hpp"

namespace weft::ir::loop {
namespace {

/// `(variable + base) % width`, where nothing else in it changes from the loop at `position` inwards.
Expr remainder_of_loop(std::span<const Enclosure> enclosures, size_t position, std::span<Expr* const> ends) {
  const Expr& variable = enclosures[position].variable;
  ExprSet all;
  ExprSet inwards;
  for (size_t i = 0; i < enclosures.size(); ++i) {
    if (enclosures[i].is_loop()) all.insert(enclosures[i].variable);
    if (enclosures[i].is_loop() && i >= position) inwards.insert(enclosures[i].variable);
  }
  Expr found;
  bool has_quotient = false;
  for (const Expr* end : ends) {
    for_each_node(*end, [&](const Expr& e) {
      if (found || e->op != Op::mod || e->type != Type::index || !is_pure(e) || contains_any(e[1], all)) return;
      const Linear dividend(e[0]);
      if (dividend.coefficient_of(variable) == 1 && !contains_any(dividend.without(variable).to_expr(), inwards))
        found = e;
    });
  }
  // Without the quotient it is the user's own remainder, and the window comes back to where it was.
  for (const Expr* end : ends) has_quotient = has_quotient || (found && contains(*end, found[0] / found[1]));
  return has_quotient ? found : Expr();
}

}  // namespace

void Unfuser::run(std::vector<Enclosure>& enclosures, std::span<Expr* const> ends, Expr& when) {
  for (size_t i = 0; i < enclosures.size(); ++i) {
    const Enclosure fused = enclosures[i];
    const Expr remainder = fused.is_loop() ? remainder_of_loop(enclosures, i, ends) : Expr();
    if (!remainder) continue;
    const Expr& width = remainder[1];
    const Expr quotient = remainder[0] / width;
    const Expr base = Linear(remainder[0]).without(fused.variable).to_expr();
    const Expr outer = fresh_variable(fused.variable->variable->name);
    const Expr inner = fresh_variable(fused.variable->variable->name);
    originals_[outer] = restored(quotient);
    originals_[inner] = restored(remainder);
    const Expr place = Linear(outer * width + inner - base).to_expr();
    // The variable is replaced last, since a rewrite goes from the leaves up.
    Rewriter by_parts([&](const Expr& e) { return e == remainder ? inner : e == quotient ? outer : e; });
    const auto restate = [&](Expr& e) { e = e ? substitute(by_parts(e), {{fused.variable, place}}) : e; };
    for (Expr* end : ends) restate(*end);
    restate(when);
    for (Enclosure& within : std::span(enclosures).subspan(i + 1)) {
      for (Expr* part : {&within.condition, &within.begin, &within.end}) restate(*part);
    }
    enclosures[i] = {{}, outer, (fused.begin + base) / width, (fused.end + base - 1) / width + 1, fused.kind};
    const Expr is_real = both(lt(index(0), width), both(le(fused.begin, place), lt(place, fused.end)));
    enclosures.insert(enclosures.begin() + static_cast<ptrdiff_t>(i) + 1,
                      {{{}, inner, index(0), width, fused.kind}, {is_real}});
    --i;  // three loops may have been fused
  }
}

}  // namespace weft::ir::loop
