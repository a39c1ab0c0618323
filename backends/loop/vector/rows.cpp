#include "loop/vector/rows.hpp"

namespace weft::ir::loop {

Expr padded_row(const Expr& extent, int element_bytes, StructuralFacts& facts, Indices& indices) {
  constexpr int64_t page = 4096;
  const int64_t line = cache_line / element_bytes;
  const Expr rounded = (extent + (line - 1)) / line * line;
  const Expr spread = rounded + select(eq(rounded % (page / element_bytes), index(0)), index(line), index(0));
  const Expr is_long = both(lt(index(4 * line), extent), lt(extent, index(int64_t{1} << 32)));
  const IntegerRange extents = facts.range(extent);
  if (extents.high <= Wide{4} * line) return extent;
  // A bounded extent gives a constant stride, which costs no register.
  if (extents.span() != 0 && extents.high * element_bytes <= page) {
    return padded_row(index(static_cast<int64_t>(extents.high)), element_bytes, facts, indices);
  }
  return indices.linear(select(is_long, spread, extent)).to_expr();
}

}  // namespace weft::ir::loop
