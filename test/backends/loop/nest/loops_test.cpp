// Loop directives, regions, and what is refused.
#include "backends/loop/nest/support.hpp"
#include "sanitizers.hpp"

#include <climits>
#include <cmath>

using namespace weft;
using namespace weft::test;

namespace {

std::pair<int, int> span_of(const Dim& dim) { return {dim.min, dim.extent}; }

template <class Call, class... Arguments>
std::pair<int, int> first_region(const Call& call, const Arguments&... arguments) {
  return span_of(call.required(arguments...)[0].dims[0]);
}

}  // namespace

TEST_CASE("every tail but round_up works at every size, and reads no further") {
  for (const Tail tail : {Tail::automatic, Tail::guard, Tail::shift_inwards}) {
    const Input<int32_t, 1> in{"in"};
    const Row g{"g"}, f{"f"};
    g(x) = in(x) * 2;
    f(x) = g(x) + g(x + 1);
    f.split(x, xo, xi, 8, tail).vectorize(xi, 3, tail);
    g.compute_at(f, xo).vectorize(x, 4, tail);
    const auto call = jit<Cpu>(Pipeline{"tails", inputs(in), outputs(f)}, {.checked = true});
    for (int n = 0; n < 20; ++n) {
      const auto source = noise<int32_t>(n + 1).translated(0, -3);
      const auto out = Buffer<int32_t, 1>(n).translated(0, -3);
      call(source, out);
      for (int i = -3; i < n - 3; ++i) CHECK(out(i) == 2 * (source(i) + source(i + 1)));
    }
  }
}

TEST_CASE("round_up enlarges a root Func and what it reads, and an output must fit it") {
  const Input<int32_t, 1> in{"in"};
  const Row g{"g"}, f{"f"};
  g(x) = in(x);
  f(x) = g(x);
  g.compute_root().vectorize(x, 8, Tail::round_up);
  f.split(x, xo, xi, 2, Tail::round_up);
  const auto call = jit<Cpu>(Pipeline{"rounded", inputs(in), outputs(f)});
  CHECK(first_region(call, Buffer<int32_t, 1>(1), Buffer<int32_t, 1>(10)) == std::pair(0, 16));
  check_error(Errc::out_of_bounds, "round_up", [&] { call(Buffer<int32_t, 1>(16), Buffer<int32_t, 1>(9)); });
}

TEST_CASE("a split factor can be a Param, which must be positive") {
  const Param<int32_t> factor{"factor"};
  const Row f{"f"};
  f(x) = x * x;
  f.split(x, xo, xi, factor).parallel(xo);
  const Pipeline pipeline{"sized", inputs(factor), outputs(f)};
  for (const int n : {1, 7, 100}) check_agrees(pipeline, n, Buffer<int32_t, 1>(30));
  check_error(Errc::bad_schedule, "at least 1, but is 0", [&] { jit<Cpu>(pipeline)(0, Buffer<int32_t, 1>(4)); });
}

TEST_CASE("a predicate narrows what a reduction reads, and an empty domain reads nothing") {
  const Input<int32_t, 1> in{"in"};
  const Param<int32_t> taps{"taps"};
  RDom r(-2, taps);
  r.where(x + r >= 0 && x + r < in.extent(0));
  const Row f{"f"};
  f(x) = 0;
  f(x) += in(x + r);
  const Pipeline pipeline{"clipped", inputs(in, taps), outputs(f)};
  check_agrees(pipeline, noise<int32_t>(9), 5, Buffer<int32_t, 1>(9));
  check_agrees(pipeline, Buffer<int32_t, 1>(0), 5, Buffer<int32_t, 1>(9));
  CHECK(first_region(jit<Cpu>(pipeline), Buffer<int32_t, 1>(9), 0, Buffer<int32_t, 1>(9)).second == 0);
}

TEST_CASE("out_of_bounds gives both regions and the chain of readers") {
  const Input<int32_t, 1> in{"samples"};
  const Row near{"near"}, far{"far"};
  near(x) = in(x - 1);
  far(x) = near(x + 5);
  const auto call = jit<Cpu>(Pipeline{"short", inputs(in), outputs(far)});
  for (const char* words : {"samples", "[4, 13]", "[0, 9]", "near (", "for far"}) {
    check_error(Errc::out_of_bounds, words, [&] { call(Buffer<int32_t, 1>(10), Buffer<int32_t, 1>(10)); });
  }
}

TEST_CASE("an index with no bounds is checked as it runs, or refused") {
  const Input<int32_t, 1> where{"where"}, table{"table"};
  const Row f{"f"}, stored{"stored"}, g{"g"};
  f(x) = table(where(x));
  f.vectorize(x, 4);
  const Pipeline lookup{"lookup", inputs(where, table), outputs(f)};
  check_agrees(lookup, noise<int32_t>(9), noise<int32_t>(97), Buffer<int32_t, 1>(9));
  check_error(Errc::out_of_bounds, "indexes table",
              [&] { jit<Cpu>(lookup)(noise<int32_t>(9), noise<int32_t>(5), Buffer<int32_t, 1>(9)); });

  stored(x) = x;
  g(x) = stored(where(x));
  stored.compute_root();
  const Pipeline indirect{"indirect", inputs(where), outputs(g)};
  check_refused(indirect, "clamp the index");
  stored.bound(x, 0, 97);
  check_agrees(indirect, noise<int32_t>(9), Buffer<int32_t, 1>(9));
}

TEST_CASE("an inline reduction can be read anywhere") {
  const Input<int32_t, 1> where{"where"};
  const RDom r(0, 3);
  const Row window{"window"}, f{"f"};
  window(x) = sum(x * r);
  f(x) = window(where(x) * 1000000);
  f.vectorize(x, 4);
  check_agrees(Pipeline{"anywhere", inputs(where), outputs(f)}, noise<int32_t>(9), Buffer<int32_t, 1>(9));
}

TEST_CASE("an index computed in floats has a region, and stays inside it") {
  const Input<int32_t, 1> in{"in"};
  const Param<float> scale{"scale"};
  const Row edge = repeat_edge(in), rows{"rows"}, f{"f"};
  rows(x) = edge(x) * 3;
  f(x) = rows(cast<int32_t>(floor((x + 0.5F) * scale)));
  f.split(x, xo, xi, 4);
  rows.compute_at(f, xo);
  const Pipeline pipeline{"resample", inputs(in, scale), outputs(f)};
  for (const float by : {0.3F, 2.5F, -1.25F}) check_agrees(pipeline, noise<int32_t>(40), by, Buffer<int32_t, 1>(17));
  check_error(Errc::out_of_bounds, "rows",
              [&] { jit<Cpu>(pipeline)(noise<int32_t>(40), NAN, Buffer<int32_t, 1>(17)); });
}

TEST_CASE("the region of a float index holds every value") {
  const Row table{"table"}, f{"f"};
  const Expr<float> centred = cast<float>(x) - 8.0F;
  table(x) = x * 7;
  table.compute_root();
  SUBCASE("a root of a square") { f(x) = table(cast<int32_t>(16.0F - sqrt(centred * centred + 1.0F))); }
  SUBCASE("a root of a product") { f(x) = table(cast<int32_t>(-sqrt(centred * (centred + 0.5F) + 1.0F))); }
  SUBCASE("fixed point in 64 bits") { f(x) = table(cast<int32_t>(cast<int64_t>(cast<double>(x) * 0x1p30) >> 30)); }
  check_agrees(pipeline_of(f), Buffer<int32_t, 1>(17));
}

TEST_CASE("a predicate guards an inline reduction") {
  const Input<int32_t, 1> where{"where"}, in{"in"};
  RDom r(0, 20);
  const RDom taps(0, 2);
  r.where(where(r) < 8);
  const Row window{"window"}, f{"f"};
  window(x) = sum(in(x + taps));
  f(x) = 0;
  f(r) += window(where(r));
  check_agrees(Pipeline{"guarded", inputs(where, in), outputs(f)}, noise<int32_t>(20), noise<int32_t>(9),
               Buffer<int32_t, 1>(20));
}

TEST_CASE("the tail of an rfactor reads no further through a quotient") {
  const Input<int32_t, 1> in{"in"};
  const RDom r(0, 10);
  const RVar outer{"outer"}, inner{"inner"};
  const Row f{"f"};
  f(x) = 0;
  f(x) += in(r / 2);
  f.update().split(r.x, outer, inner, 4).rfactor(outer, u).compute_root();
  check_agrees(Pipeline{"halved", inputs(in), outputs(f)}, noise<int32_t>(5), Buffer<int32_t, 1>(1));
}

TEST_CASE("two readers can each wrap what they read through one helper") {
  const Row source{"source"}, helper{"helper"}, a{"a"}, f{"f"};
  source(x) = counted(x);
  helper(x) = source(x) * 2;
  a(x) = helper(x);
  f(x) = a(x) + helper(x);
  a.compute_root();
  source.in(a).compute_at(a, x);
  source.in(f).compute_at(f, x);
  CHECK(evaluations_in(f, 10) == 20);
}

TEST_CASE("Funcs that share loops may be read by different stages") {
  const Plane a{"a"}, b{"b"}, f{"f"};
  a(x, y) = x + y;
  b(x, y) = x * y;
  f(x, y) = a(x, y);
  f(x, y) += b(x, y);
  a.compute_at(f, y);
  b.compute_at(f, y).compute_with(a, x);
  check_agrees(pipeline_of(f), Buffer<int32_t, 2>(5, 4));
}

TEST_CASE("an index that overflows is refused, unless it is meant to wrap") {
  const Row table{"table"}, hashed{"hashed"}, shifted{"shifted"};
  table(x) = x;
  table.compute_root();
  hashed(x) = table((x * 1103515245 + 12345) % 251);
  check_agrees(pipeline_of(hashed), Buffer<int32_t, 1>(100));
  const Param<int32_t> huge{"huge"};
  const Row doubled{"doubled"};
  doubled(x) = table((huge * 2) % 7);
  check_agrees(Pipeline{"doubled", inputs(huge), outputs(doubled)}, INT_MAX, Buffer<int32_t, 1>(1));
  shifted(x) = table(x + 10);
  const auto at_the_end = Buffer<int32_t, 1>(8).translated(0, INT_MAX - 8);
  check_error(Errc::out_of_bounds, "overflows 32 bits", [&] { jit<Cpu>(pipeline_of(shifted))(at_the_end); });
}

TEST_CASE("any index in coordinates and Params has a tight region") {
  const Param<int32_t> n{"n"};
  const auto check = [&](const Expr<int32_t>& at, int first, int last) {
    const Input<int32_t, 1> in{"in"};
    const Row f{"f"};
    f(x) = in(at);
    const Pipeline pipeline{"indexed", inputs(in, n), outputs(f)};
    const Buffer<int32_t, 1> out(10);
    CHECK(first_region(jit<Cpu>(pipeline), Buffer<int32_t, 1>(1), 2, out) == std::pair(first, last - first + 1));
    check_agrees(pipeline, noise<int32_t>(last - first + 1).translated(0, first), 2, out);
  };
  check(abs(x - 2), 0, 7);
  check(cast<int32_t>(absd(x, 4)), 0, 5);
  check((x - 5) >> n, -2, 1);
  check(x << n, 0, 36);
  check(x >> -n, 0, 36);
  check(x ^ 1, 0, 9);
  check(x & ~3, 0, 8);
  check(halving_add(x, n), 1, 5);
  check(cast<int32_t>(cast<int64_t>(x + 1) * n / 4), 0, 5);
  check(cast<int32_t>(cast<uint32_t>(x) / 2U), 0, 4);
  check(cast<int32_t>(cast<uint8_t>(x)), 0, 9);
  check(cast<int32_t>(cast<float>(x + 1) * 0.5F), 0, 5);
}

TEST_CASE("a sum of 100,000 terms compiles") {
  Expr<int32_t> total = 0;
  for (int i = 0; i < long_chain; ++i) total = total + x * (i % 3);
  const Row f{"f"};
  f(x) = total;
  CHECK(realize<Cpu>(f, {3})(2) == 2 * (long_chain - 1));
}

TEST_CASE("bound must cover what is needed") {
  const Row g{"g"}, f{"f"};
  g(x) = x;
  f(x) = g(x + 1);
  g.compute_root().bound(x, 0, 8);
  check_agrees(pipeline_of(f), Buffer<int32_t, 1>(7));
  check_error(Errc::out_of_bounds, "g is bounded to [0, 7] in dimension 0, but [1, 8] is needed by f",
              [&] { realize<Cpu>(f, {8}); });
}

TEST_CASE("a directive that cannot take effect is refused") {
  const Plane g{"g"}, f{"f"};
  g(x, y) = x + y;
  f(x, y) = g(x, y);
  const auto refused = [&](const std::string& words) { check_refused(pipeline_of(f), words); };
  SUBCASE("no such loop") {
    f.parallel(u);
    refused("f has no loop over u. Its loops, innermost first, are x, y");
  }
  SUBCASE("a loop twice") {
    f.split(x, y, xi, 2);
    refused("already has a loop over y");
  }
  SUBCASE("no factor") {
    f.split(x, xo, xi, 0);
    refused("at least 1");
  }
  SUBCASE("no constant extent") {
    f.vectorize(x);
    refused("no constant bound");
  }
  SUBCASE("loops of an inlined Func") {
    g.vectorize(x, 4);
    refused("g is inlined");
  }
  SUBCASE("storage of an inlined Func") {
    g.store_root();
    refused("g is inlined");
  }
  SUBCASE("storage of an output") {
    f.fold_storage(y, 2);
    refused("is an output");
  }
  SUBCASE("threads in a vector") {
    f.vectorize(y, 2).parallel(x);
    refused("inside a vector loop");
  }
  SUBCASE("a GPU loop") {
    f.gpu_tile(x, xi, 8);
    refused("no GPU");
  }
  SUBCASE("registers") {
    g.compute_root().store_in(Memory::registers);
    refused("no small constant size");
  }
  SUBCASE("storage inside its computation") {
    g.compute_at(f, y).store_at(f, x);
    refused("computed in f, outside that loop");
  }
  SUBCASE("storage shared by threads") {
    f.parallel(y);
    g.store_root().compute_at(f, y);
    refused("run at once");
  }
  SUBCASE("a ring of one allocation") {
    g.compute_at(f, y).ring_buffer(2);
    refused("hoist_storage");
  }
  SUBCASE("a wrapper for a stranger") {
    f.in(g);
    refused("g does not read f");
  }
}

TEST_CASE("a bad placement lists the legal ones") {
  const Plane shared{"shared"}, left{"left"}, f{"f"};
  shared(x, y) = x + y;
  left(x, y) = shared(x, y);
  f(x, y) = left(x, y) + shared(x, y);
  f.split(y, yo, yi, 4);
  left.compute_at(f, yi);
  shared.compute_at(f, x);
  check_refused(pipeline_of(f), "it is read by left, outside that loop. It can go at: the root, (f, yo), (f, yi)");
}

TEST_CASE("an update's loops change only where no two iterations conflict") {
  RDom r(1, 8, 1, 8);
  const Plane f{"f"};
  f(x, y) = x - y;
  const auto agrees = [&] { check_agrees(pipeline_of(f), Buffer<int32_t, 2>(20, 20).translated(0, -1)); };
  const auto refused = [&](const std::string& words) { check_refused(pipeline_of(f), words); };
  SUBCASE("each point alone") {
    f(r.x, r.y) = f(r.x, r.y) * 3;
    f.update().reorder(r.y, r.x).parallel(r.x).vectorize(r.y, 4);
    agrees();
  }
  SUBCASE("a row from the row before") {
    f(r.x, r.y) = f(r.x - 1, r.y - 1) + f(r.x + 1, r.y - 1);
    SUBCASE("along the row") {
      f.update().vectorize(r.x, 4);
      agrees();
    }
    SUBCASE("across rows") {
      f.update().parallel(r.y);
      refused("where another may read f[r.x - 1, r.y - 1]");
    }
    SUBCASE("column by column") {
      f.update().reorder(r.y, r.x);
      refused("changes the order");
    }
    SUBCASE("fused backwards") {
      f.update().fuse(r.y, r.x, RVar{"both"});
      refused("changes the order");
    }
  }
  SUBCASE("even from odd") {
    f(2 * r.x, r.y) = f(2 * r.x - 1, r.y) + f(2 * r.x + 1, r.y);
    f.update().parallel(r.x);
    agrees();
  }
  SUBCASE("a predicate that reads a neighbour") {
    r.where(f(r.x - 1, r.y) < 0);
    f(r.x, r.y) = 5;
    f.update().vectorize(r.x, 4);
    refused("f[r.x - 1, r.y]");
  }
  SUBCASE("a scatter") {
    f(r.x / 2, r.y) = r.x;
    f.update().parallel(r.x);
    refused("may both write");
  }
  SUBCASE("atomic, but not a sum") {
    f(0, 0) = f(0, 0) * 3 + r.x;
    f.update().atomic().parallel(r.x);
    refused("keep this loop serial");
  }
  SUBCASE("tails that would change the result") {
    f(x, y) += r.x;
    SUBCASE("shifted") {
      f.update().split(x, xo, xi, 4, Tail::shift_inwards);
      refused("twice");
    }
    SUBCASE("rounded") {
      f.update().unroll(r.x, 3, Tail::round_up);
      refused("add points");
    }
  }
}

TEST_CASE("a float sum keeps its order under strict floats") {
  const RDom r(0, 3, 0, 3);
  const Func<float, 1> f{"f"};
  f(x) = 0.0F;
  f(x) += cast<float>(x + r.x * r.y);
  f.update().reorder(r.y, r.x);
  check_refused(pipeline_of(f), "FloatMode::strict");
  CHECK(realize<Cpu>(f, {2})(1) == 18.0F);
}

TEST_CASE("rfactor of an argmax keeps the winner of a tie") {
  for (const bool keeps_inner : {false, true}) {
    const Input<int32_t, 1> in{"in"};
    const RDom r(0, in.extent(0));
    const RVar outer{"outer"}, inner{"inner"};
    const Func<std::tuple<int32_t, int32_t>, 0> best{"best"};
    const Expr<int32_t> value = in(r) % 7;
    best() = {-1, -1};
    best() = {select(value > best().get<1>(), r, best().get<0>()), max(best().get<1>(), value)};
    best.update()
        .split(r.x, outer, inner, 8)
        .rfactor(keeps_inner ? inner : outer, u)
        .compute_root()
        .update()
        .parallel(u);
    const Pipeline pipeline{"argmax", inputs(in), outputs(best)};
    for (const int n : {0, 5, 100})
      check_agrees(pipeline, noise<int32_t>(n), Buffer<int32_t, 0>::scalar(), Buffer<int32_t, 0>::scalar());
  }
}

TEST_CASE("rfactor refuses an update that cannot be regrouped") {
  const RDom r(0, 9);
  const Row f{"f"};
  f(x) = x;
  f(x) = f(x) * 2 + r;
  f.update().rfactor(r.x, u);
  check_refused(pipeline_of(f), "cannot be regrouped");
}

TEST_CASE("in and clone_in give a reader its own copy") {
  const Row source{"source"}, a{"a"}, b{"b"}, f{"f"};
  source(x) = counted(x);
  a(x) = source(x);
  b(x) = source(x) * 2;
  f(x) = a(x) + b(x);
  source.compute_root();
  SUBCASE("a wrapper reads the original") {
    source.in(a).compute_at(f, x);
    CHECK_EQ(evaluations_in(f, 10), 10);
  }
  SUBCASE("a clone computes again") {
    source.clone_in(a).compute_at(f, x);
    CHECK_EQ(evaluations_in(f, 10), 20);
  }
}

TEST_CASE("compute_with shares a loop, and refuses Funcs that depend on each other") {
  const Plane source{"source"}, a{"a"}, b{"b"}, f{"f"};
  source(x, y) = counted(x + y);
  a(x, y) = source(x, y);
  SUBCASE("independent") {
    b(x, y) = source(x, y) + 1;
    f(x, y) = a(x, y) + b(x, y);
    a.compute_root();
    b.compute_root().compute_with(a, y);
    source.compute_at(a, y);
    CHECK(evaluations_in(f, 6, 5) == 30);
  }
  SUBCASE("dependent") {
    b(x, y) = a(x, y + 1);
    f(x, y) = b(x, y);
    a.compute_root();
    b.compute_root().compute_with(a, y);
    check_refused(pipeline_of(f), "must not depend on each other");
  }
}

TEST_CASE("sizes past the limits are refused at once") {
  const Plane f{"f"};
  f(x, y) = x + y;
  SUBCASE("vector width") {
    f.vectorize(x, 2048);
    check_refused(pipeline_of(f), "the limit is 1024", Errc::limit);
  }
  SUBCASE("one unrolled loop") {
    f.unroll(x, 100000);
    check_refused(pipeline_of(f), "the limit is 4096", Errc::limit);
  }
  SUBCASE("nested unrolling") {
    f.bound(x, 0, 1000).bound(y, 0, 1000).unroll(x).unroll(y);
    check_refused(pipeline_of(f), "unrolled statements", Errc::limit);
  }
  SUBCASE("nesting") {
    Plane last = f;
    for (int i = 0; i < 200; ++i) {
      const Plane next{"next"};
      next(x, y) = last(x, y) + 1;
      last.compute_at(next, x);
      last = next;
    }
    check_refused(pipeline_of(last), "64 loops deep", Errc::limit);
  }
  SUBCASE("allocation") {
    const Plane g{"g"};
    g(x, y) = f(x * 100000000, y * 100000000);
    f.compute_root();
    MeteredContext meter;
    CHECK(jit<Cpu>(pipeline_of(g)).try_call(meter.context, Buffer<int32_t, 2>(9, 9)).code() == Errc::out_of_memory);
    CHECK(meter.live == 0);
  }
}
