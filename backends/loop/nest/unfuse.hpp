// Shows a fused loop to a sliding window as the two loops that it stands for, since each moves one dimension:
//
//   for u in range(w * h):               for outer in range(h):
//       f[u % w, u / w]          ->          for inner in range(w):
//                                                f[inner, outer]
#pragma once

#include "loop/nest/writer.hpp"

namespace weft::ir::loop {

class Unfuser {
 public:
  /// Replaces each loop whose remainder is in `ends` by two, and restates the enclosures, `ends` and `when` for that.
  void run(std::vector<Enclosure>& enclosures, std::span<Expr* const> ends, Expr& when);

  bool has_unfused() const { return !originals_.empty(); }
  /// In terms of the real loops again.
  Expr restored(const Expr& e) const { return originals_.empty() ? e : substitute(e, originals_); }

 private:
  ExprMap<Expr> originals_;  // of the variables that it has made
};

}  // namespace weft::ir::loop
