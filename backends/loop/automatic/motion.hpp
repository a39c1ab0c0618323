// An index in numbers: how it moves with the variables of a loop nest. It steers choices, and proves nothing.
#pragma once

#include "loop/automatic/sizes.hpp"

namespace weft::ir::loop::automatic {

/// A set of a Body's variables, by number. The last bit stands for all that have none of their own.
using Variables = uint64_t;
constexpr Variables only(size_t variable) { return Variables{1} << std::min<size_t>(variable, 63); }

/// The index is the sum of each variable times its slope, plus something in `offset`. It stays within `whole`.
struct Motion {
  std::vector<std::pair<size_t, double>> slopes;  // in order, and none is 0
  Span offset, whole;
  Variables shuffled = 0;  // along these, neighbouring lanes lie close together, but not in order
  Variables gathered = 0;  // along these, they lie anywhere
  bool wraps = false;      // the slopes hold for lanes, but any part of the nest may need the whole

  bool jumps_back = false;  // by more than a step, as its variables rise

  double slope(size_t variable) const;
  Variables variables() const;
  /// The values that it takes while each variable runs over its span, away from any wrap.
  Span over(const Spans& variables) const;
  /// The same, as a region must cover them.
  Span region_over(const Spans& variables) const { return wraps ? whole : over(variables); }
};

class Motions {
 public:
  Motions(Plan& plan, Sizes& sizes) : plan_(plan), sizes_(sizes) {}

  void bind(const Expr& variable, size_t number, const Span& span);
  const Motion& of(const Expr& e);

 private:
  Motion find(const Expr& e);
  Motion of_limit(const Expr& e);
  Motion of_anything(const Expr& e);

  Plan& plan_;
  Sizes& sizes_;
  ExprMap<Motion> found_;
};

}  // namespace weft::ir::loop::automatic
