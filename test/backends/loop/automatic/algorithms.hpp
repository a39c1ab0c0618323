// Algorithms whose schedules are written out, pasted back and compared. Only their outputs have the names of their
// labels.
#pragma once

#include <weft/cpu.hpp>

namespace weft::test {

/// With a target and sizes of its own, so that the machine decides little.
inline const Options for_avx2{.target = "avx2"};

/// Anonymous Funcs, labels that repeat or are no identifiers, a tuple, and channels.
struct Filters {
  Input<float, 2> src{"src"};
  Func<uint8_t, 3> out{"out"};

  Filters() {
    const Var x{"x"}, y{"y"}, c{"x"};
    const RDom r(-3, 7);
    Func<float, 2> last = repeat_edge(src);
    for (const char* label : {"step", "step", "class", "a \"b\" \\ ?\?/\n*/ \xC3\xA9", "3d"}) {
      Func<float, 2> next{label};
      next(x, y) = sum(exp(last(x + r, y))) + last(x, y - 1) * last(x, y + 1);
      last = next;
    }
    Func<std::tuple<float, int16_t>, 2> pair{"pair"};
    pair(x, y) = {log(last(x, y)), cast<int16_t>(sin(last(x, y)) * 99)};
    const Expr<float> both = get<0>(pair(x - 1, y - 1)) + get<1>(pair(x + 1, y + 1)) + get<0>(pair(x, y + 2));
    out(x, y, c) = cast<uint8_t>(mux(c, both, both * 2, both * 3));
  }
  auto pipeline() const { return Pipeline{"filters", inputs(src), outputs(out)}; }
};

/// Register tiles, packed Inputs, and a reduction that is stored through a copy.
struct Product {
  Input<float, 2> a{"a"}, b{"b"};
  Func<float, 2> out{"out"};

  Product() {
    const Var j{"j"}, i{"i"};
    const RDom k(0, a.width());
    Func<float, 2> first{"first"};
    first(j, i) = sum(a(k, i) * b(j, k));
    out(j, i) = sum(first(k, i) * b(k, j));
  }
  auto pipeline() const { return Pipeline{"product", inputs(a, b), outputs(out)}; }
};

/// Strips through rfactor, lanes along a reduction, and two outputs.
struct Histogram {
  Input<uint8_t, 2> src{"src"};
  Func<int32_t, 1> counts{"counts"};
  Func<int32_t, 0> total{"total"};

  Histogram() {
    const Var level{"level"};
    const RDom r(src);
    counts(level) = 0;
    counts(src(r.x, r.y)) += 1;
    total() = sum(cast<int32_t>(src(r.x, r.y)));
  }
  auto pipeline() const { return Pipeline{"histogram", inputs(src), outputs(counts, total)}; }
};

struct ByHand {
  Var x{"x"}, y{"y"};
  Input<int32_t, 2> src{"src"};
  Param<int32_t> rows{"rows"};
  Param<float> gain{"gain"};
  RDom r{0, 8, 0, 8};
  Func<int32_t, 2> left{"left"}, right{"right"}, rolling{"rolling"}, folded{"folded"}, box{"box"}, out{"out"};

  ByHand() {
    left(x, y) = src(x, y) * 2;
    right(x, y) = cast<int32_t>(src(x, y) * gain);
    rolling(x, y) = left(x, y) + right(x + 1, y);
    folded(x, y) = rolling(x, y) - x;
    box(x, y) = 0;
    box(x, y) += left(x + r.x, y + r.y);
    out(x, y) = folded(x, y) + folded(x, y + 1) + box(x, y) + src(x, y);
  }
  auto pipeline() const { return Pipeline{"by_hand", inputs(src, rows, gain), outputs(out)}; }

  /// Every directive of a CPU.
  void schedule() const {
    const Var xo{"xo"}, yo{"yo"}, xi{"xi"}, both{"both"}, u{"u"}, v{"v"};
    out.bound(x, 0, src.width() - 8)
        .split(y, yo, y, max(rows, 1) * 2, Tail::guard)
        .parallel(yo)
        .vectorize(x, 8)
        .never_partition(y);
    out.prefetch(src, y, 2);
    out.specialize(gain > 0.1F && !(src.stride(1) == -4 || cast<uint8_t>(rows) >= 7)).unroll(x, 2);
    right.compute_root().reorder_storage(y, x).align_storage(y, 4).store_in(Memory::heap);
    left.compute_root().compute_with(right, y);
    left.in(rolling)
        .compute_root()
        .tile(x, y, xo, yo, xi, y, 4, 4, Tail::shift_inwards)
        .fuse(xo, yo, both)
        .serial(both);
    src.in({left, right}).compute_root().never_partition_all();
    rolling.compute_at(out, y).hoist_storage(out, yo).ring_buffer(2).async();
    rolling.clone_in(folded).compute_inline();
    folded.store_at(out, yo).compute_at(LoopLevel(out, y, 0)).fold_storage(y, 2);
    const auto partial = box.compute_root().update().rfactor({{r.x, u}, {r.y, v}});
    partial.compute_root().update().vectorize(u);
    box.update().atomic().vectorize(r.x);
  }
};

}  // namespace weft::test
