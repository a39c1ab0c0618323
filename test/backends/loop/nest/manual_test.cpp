// The loop nests in the manual are the ones that the directives make.
#include "backends/loop/nest/support.hpp"

#include <map>
#include <regex>

using namespace weft;
using namespace weft::test;

namespace {

struct Example {
  Param<int32_t> k{"k"};
  RDom r{0, 64};
  Plane g{"g"}, h{"h"}, out{"out"}, pair{"pair"};
  Row total{"total"};

  Example() {
    g(x, y) = x * y;
    h(x, y) = x + y;
    out(x, y) = g(x, y) + g(x, y + 1);
    pair(x, y) = g(x, y) + h(x, y);
    total(x) = 0;
    total(x) += g(r, x);
    out.bound(x, 0, 10).bound(y, 0, 8);
    pair.bound(x, 0, 10).bound(y, 0, 8);
    total.bound(x, 0, 8);
  }

  /// The lines that follow the entry checks, without their common indent.
  template <int N>
  std::string nest(const Func<int32_t, N>& output) const {
    const std::string text = loop_nest(Pipeline{"example", inputs(k), outputs(output)});
    std::smatch start;
    REQUIRE(std::regex_search(text, start, std::regex("\n        (\\w+ = allocate|with produce)")));
    return std::regex_replace(text.substr(static_cast<size_t>(start.position())), std::regex("\n        "), "\n");
  }

  void check(const std::string& schedule, const std::string& nest) const {
    static const std::string manual = contents_of(WEFT_DOCS "/scheduling.md");
    const std::string shown = "```cpp\n" + schedule + ";\n```\n```python" + nest + "```\n";
    CHECK_MESSAGE(holds(manual, shown), "docs/scheduling.md should hold:\n", shown, "<end>");
  }
};

}  // namespace

// A macro, so that the text in the manual is the code that ran.
#define SHOWN(output, ...)             \
  SUBCASE(#__VA_ARGS__) {              \
    __VA_ARGS__;                       \
    check(#__VA_ARGS__, nest(output)); \
  }

TEST_CASE_FIXTURE(Example, "each directive makes the loop nest that the manual shows") {
  const RVar ro{"ro"}, ri{"ri"};
  // clang-format off
  SHOWN(out, out.split(x, xo, xi, 4))
  SHOWN(out, out.split(x, xo, xi, 4, Tail::guard))
  SHOWN(out, g.compute_root().split(x, xo, xi, 4, Tail::round_up))
  SHOWN(out, out.reorder(y, x))
  SHOWN(out, out.fuse(x, y, u))
  SHOWN(out, out.tile(x, y, xo, yo, xi, yi, 5, 2))
  SHOWN(out, out.parallel(y, 4).vectorize(x, 5).unroll(x))
  SHOWN(out, out.never_partition(x))
  SHOWN(out, out.specialize(k > 0).vectorize(x))
  SHOWN(out, g.compute_root().bound(y, 0, 16))
  SHOWN(out, g.compute_at(out, y))
  SHOWN(out, g.store_root().compute_at(out, y))
  SHOWN(out, g.store_root().compute_at(out, y).fold_storage(y, 3))
  SHOWN(out, g.compute_at(out, y).hoist_storage_root())
  SHOWN(out, g.compute_root().reorder_storage(y, x).align_storage(y, 16).store_in(Memory::heap))
  SHOWN(out, g.compute_root().in(out).compute_at(out, y))
  SHOWN(out, g.clone_in(out).compute_at(out, y))
  SHOWN(out, out.prefetch(g.compute_root(), y, 2))
  SHOWN(out, g.compute_at(out, y).hoist_storage_root().ring_buffer(2).async())
  SHOWN(pair, h.compute_root().compute_with(g.compute_root(), y))
  SHOWN(total, total.update().reorder(x, r).vectorize(x))
  SHOWN(total, total.update().atomic().parallel(r))
  SHOWN(total, total.update().split(r, ro, ri, 16).rfactor(ro, u).compute_root().update().parallel(u))
  // clang-format on
}
