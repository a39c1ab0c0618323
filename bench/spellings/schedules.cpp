// Schedules that should make no difference, and sizes that should make little.
#include "spelling.hpp"

namespace bench {
namespace {

using namespace weft;

const Sources<float> floats;
const Var xi{"xi"};
const Var yi{"yi"};

/// A blur in two stages.
template <class Schedule>
Spelling blur(const char* name, const Schedule& schedule, int width = columns) {
  Func<float, 2> down{"down"};
  Func<float, 2> out{"out"};
  down(x, y) = floats.a(x, y) + floats.a(x, y + 1) + floats.a(x, y + 2);
  out(x, y) = down(x, y) + down(x + 1, y) + down(x + 2, y);
  schedule(down, out, lanes<float>());
  return floats.finish(name, out, width);
}

using Image = const Func<float, 2>&;

void by_rows(Image down, Image out, int n) {
  out.vectorize(x, n);
  down.compute_at(out, y).vectorize(x, n);
}

Group redundant() {
  return {"redundant",
          {blur("plain", by_rows),
           blur("a split by 1", [](Image down, Image out, int n) { by_rows(down, out.split(y, y, yi, 1), n); }),
           blur("a reorder", [](Image down, Image out, int n) { by_rows(down, out.reorder(x, y), n); }),
           blur("a vector of one row",
                [](Image down, Image out, int n) {
                  by_rows(down, out, n);
                  down.vectorize(y);
                }),
           blur("store_at", [](Image down, Image out, int n) { by_rows(down.store_at(out, y), out, n); }),
           blur("hoist_storage", [](Image down, Image out, int n) { by_rows(down.hoist_storage_root(), out, n); })}};
}

Group known_size() {
  return {"known_size",
          {blur("at run time", by_rows),
           blur("bound",
                [](Image down, Image out, int n) { by_rows(down, out.bound(x, 0, columns).bound(y, 0, rows), n); }),
           blur("specialize", [](Image down, Image out, int n) {
             by_rows(down, out, n);
             out.specialize(out.width() % n == 0);
           })}};
}

Group tails() {
  const auto with = [](const char* name, Tail tail) {
    return blur(name, [=](Image down, Image out, int n) {
      out.vectorize(x, n, tail);
      down.compute_at(out, y).vectorize(x, n, tail);
    });
  };
  return {"tails",
          {with("shift_inwards", Tail::shift_inwards), with("guard", Tail::guard), with("round_up", Tail::round_up)}};
}

Group widths() {
  return {"widths", {blur("1024", by_rows), blur("1023", by_rows, 1023), blur("1025", by_rows, 1025)}, false};
}

Group vector_widths() {
  const auto times = [](const char* name, int factor) {
    return blur(name, [=](Image down, Image out, int n) { by_rows(down, out, factor * n); });
  };
  return {"vector_widths",
          {times("one register", 1), times("two", 2), times("four", 4),
           blur("two, unrolled", [](Image down, Image out, int n) {
             by_rows(down, out, n);
             out.unroll(x, 2);
             down.unroll(x, 2);
           })}};
}

Group inner_func() {
  const auto placed = [](const char* name, const auto& schedule) {
    Func<float, 2> inner{"inner"};
    Func<float, 2> out{"out"};
    inner(x, y) = floats.a(x, y) * floats.b(x, y);
    out(x, y) = inner(x, y) * (inner(x, y) + 1);
    schedule(inner, out.split(x, x, xi, lanes<float>()).vectorize(xi));
    return floats.finish(name, out);
  };
  return {
      "inner_func",
      {placed("inlined", [](Image, Image) {}),
       placed("for each vector", [](Image inner, Image out) { inner.compute_at(out, x).vectorize(x); }),
       placed("for each lane", [](Image inner, Image out) { inner.compute_at(out, xi); }),
       placed("for each lane, vectorized", [](Image inner, Image out) { inner.compute_at(out, xi).vectorize(x); })}};
}

Group flag() {
  const auto flagged = [](const char* name, const auto& schedule) {
    const Expr<bool> is_on = floats.three > 5;
    Func<float, 2> costly{"costly"};
    costly(x, y) = exp(floats.a(x, y)) + log(floats.b(x, y) + 2);
    Func<float, 2> out = floats.vectorized(select(is_on, costly(x, y), floats.a(x, y)) * 2);
    schedule(costly, out, is_on);
    return floats.finish(name, out);
  };
  using Flag = const Expr<bool>&;
  return {"flag",
          {flagged("specialize", [](Image, Image out, Flag is_on) { out.specialize(is_on); }),
           flagged("inlined", [](Image, Image, Flag) {}),
           flagged("stored", [](Image costly, Image, Flag) { costly.compute_root().vectorize(x, lanes<float>()); })}};
}

Group channels() {
  const auto with = [](int count) -> Spelling {
    const Input<float, 2> src{"src"};
    Func<float, 2> out{"out"};
    const RDom r(0, 9);
    out(c, x) = sum(src(c, x + r));
    out.vectorize(c, lanes<float>());
    return {std::to_string(count),
            {Pipeline{"spelling", inputs(src), outputs(out)},
             {noise<float>(4, count, 4096 + 8), Buffer<float, 2>(count, 4096)}}};
  };
  return {"channels", {with(16), with(15)}, false};
}

Group transpose() {
  const auto turned = [](const char* name, bool is_unrolled) {
    const Sources<float> tall{.source_width = rows, .source_height = columns};
    Func<float, 2> out{"out"};
    out(x, y) = tall.a(y, x);
    out.tile(x, y, xi, yi, 8, 8).vectorize(xi);
    if (is_unrolled) out.unroll(yi);
    return tall.finish(name, out);
  };
  return {"transpose", {turned("unrolled", true), turned("rolled", false)}};
}

Group partial_tiles() {
  const auto product = [](const char* name, int width, int height, Tail tail) -> Spelling {
    constexpr int depth = 128;
    const Input<float, 2> a{"a"};
    const Input<float, 2> b{"b"};
    Func<float, 2> dot{"dot"};
    Func<float, 2> out{"out"};
    const RDom k(0, a.width());
    dot(x, y) = 0.0F;
    dot(x, y) += a(k, y) * b(x, k);
    out(x, y) = dot(x, y);
    const int n = lanes<float>();
    out.tile(x, y, xi, yi, 2 * n, tile_rows, tail).vectorize(xi, n).unroll(xi).unroll(yi);
    dot.compute_at(out, x)
        .vectorize(x, n)
        .unroll(x)
        .unroll(y)
        .update()
        .reorder(x, y, k)
        .vectorize(x, n)
        .unroll(x)
        .unroll(y);
    return {name,
            {Pipeline{"spelling", inputs(a, b), outputs(out)},
             {noise<float>(5, depth, height), noise<float>(6, width, depth), Buffer<float, 2>(width, height)}}};
  };
  return {"partial_tiles",
          {product("whole", 256, 96, Tail::guard), product("guard", 251, 95, Tail::guard),
           product("shift_inwards", 251, 95, Tail::shift_inwards)},
          false};
}

}  // namespace

std::vector<Group> schedule_groups() {
  return {redundant(),  known_size(), tails(),    widths(),    vector_widths(),
          inner_func(), flag(),       channels(), transpose(), partial_tiles()};
}

}  // namespace bench
