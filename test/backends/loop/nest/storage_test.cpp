// The effects of placement, sliding and folding: how often values are computed, and how much memory they take.
#include "backends/loop/nest/support.hpp"

using namespace weft;
using namespace weft::test;

namespace {

/// `out` reads three rows of `rows`.
struct Stencil {
  Plane rows{"rows"}, out{"out"};

  Stencil() {
    rows(x, y) = counted(x + y * y);
    out(x, y) = rows(x, y - 1) + rows(x, y) + rows(x, y + 1);
  }

  /// For rows of 4000 bytes.
  size_t peak_rows(size_t* allocations = nullptr) const {
    rows.store_in(Memory::heap);
    MeteredContext meter;
    jit<Cpu>(pipeline_of(out))(meter.context, Buffer<int32_t, 2>(1000, 50));
    CHECK(meter.live == 0);
    if (allocations != nullptr) *allocations = meter.allocations;
    return meter.peak / 4000;
  }
};

}  // namespace

TEST_CASE_FIXTURE(Stencil, "placement trades memory for evaluations") {
  SUBCASE("inlined") { CHECK(evaluations_in(out, 10, 10) == 300); }
  SUBCASE("at the root") {
    rows.compute_root();
    CHECK(evaluations_in(out, 10, 10) == 120);
    CHECK(peak_rows() == 52);
  }
  SUBCASE("per row") {
    rows.compute_at(out, y);
    CHECK(evaluations_in(out, 10, 10) == 300);
    CHECK(peak_rows() == 3);
  }
  SUBCASE("sliding, folded to a power of two") {
    rows.store_root().compute_at(out, y);
    CHECK(evaluations_in(out, 10, 10) == 120);
    CHECK(peak_rows() == 4);
  }
  SUBCASE("sliding, folded by hand") {
    rows.store_root().compute_at(out, y).fold_storage(y, 3);
    CHECK(evaluations_in(out, 10, 10) == 120);
    CHECK(peak_rows() == 3);
  }
  SUBCASE("hoisted, which allocates once and does not slide") {
    rows.compute_at(out, y).hoist_storage_root();
    CHECK(evaluations_in(out, 10, 10) == 300);
    size_t allocations = 0;
    CHECK(peak_rows(&allocations) == 3);
    CHECK(allocations == 1);
  }
}

TEST_CASE_FIXTURE(Stencil, "a window slides under any split") {
  rows.store_root();
  SUBCASE("guarded") {
    out.split(y, yo, yi, 4, Tail::guard);
    rows.compute_at(out, yi);
  }
  SUBCASE("split twice") {
    out.split(y, yo, yi, 6, Tail::guard).split(yi, u, yi, 4, Tail::guard);
    rows.compute_at(out, yi);
  }
  SUBCASE("shifted, by strips") {
    out.split(y, yo, yi, 4);
    rows.compute_at(out, yo);
  }
  SUBCASE("unrolled") {
    out.split(y, yo, yi, 2, Tail::guard).unroll(yi);
    rows.compute_at(out, yi);
  }
  SUBCASE("computed per vector") {
    out.vectorize(x, 5);
    rows.compute_at(out, x);
  }
  CHECK(evaluations_in(out, 10, 11) == 130);
}

TEST_CASE("a window slides at any rate, either way, and in two dimensions") {
  const Plane g{"g"}, out{"out"};
  g(x, y) = counted(x * 3 + y * y);
  g.store_root();
  const auto per_row = [&] {
    g.compute_at(out, y);
    return evaluations_in(out, 1, 12);
  };
  SUBCASE("up") {
    out(x, y) = g(x, y / 2) + g(x, y / 2 + 1);
    CHECK_EQ(per_row(), 7);
  }
  SUBCASE("down") {
    out(x, y) = g(x, 2 * y) + g(x, 2 * y + 2);
    CHECK_EQ(per_row(), 25);
  }
  SUBCASE("mixed") {
    out(x, y) = g(x, y / 2) + g(x, 2 * y);
    CHECK_EQ(per_row(), 23);
  }
  SUBCASE("backwards") {
    out(x, y) = g(x, 20 - y) + g(x, 22 - y);
    CHECK_EQ(per_row(), 14);
  }
  SUBCASE("not at all") {
    out(x, y) = g(x, 0) + y;
    CHECK_EQ(per_row(), 1);
  }
  SUBCASE("there and back") {
    out(x, y) = g(x, abs(y - 5)) + g(x, abs(y - 5) + 1);
    CHECK_LE(per_row(), 24);
  }
  SUBCASE("both dimensions") {
    out(x, y) = g(x - 1, y - 1) + g(x + 1, y + 1);
    g.compute_at(out, x);
    CHECK(evaluations_in(out, 8, 8) == 100);
  }
}

TEST_CASE_FIXTURE(Stencil, "a producer of a sliding Func computes only what the new rows need") {
  const Plane middle{"middle"}, last{"last"};
  middle(x, y) = rows(x, y) * 2;
  last(x, y) = middle(x, y - 1) + middle(x, y + 1);
  middle.store_root().compute_at(last, y);
  rows.compute_at(last, y);
  CHECK(evaluations_in(last, 10, 10) == 120);
}

TEST_CASE("windows nested twelve deep compile") {
  Plane last{"first"};
  last(x, y) = x + y;
  for (int i = 0; i < 12; ++i) {
    const Plane next{"next"};
    next(x, y) = last(x, y - 1) + last(x, y + 1);
    last.store_root().compute_at(next, y);
    last = next;
  }
  check_agrees(pipeline_of(last), Buffer<int32_t, 2>(3, 5));
}

TEST_CASE("two productions of one storage do not reuse what the other overwrites") {
  const Plane rows{"rows"}, sums{"sums"}, out{"out"};
  rows(x, y) = x + y * y;
  sums(x, y) = rows(x, y) + rows(x, y + 1);
  sums(x, y) += rows(x, y + 10) * rows(x, y + 11);
  out(x, y) = sums(x, y);
  sums.compute_at(out, y);
  rows.store_root().compute_at(sums, y);
  check_agrees(pipeline_of(out), Buffer<int32_t, 2>(3, 9));
}

TEST_CASE_FIXTURE(Stencil, "a ring that fits the steady state grows to fit a sliding reader's first window") {
  const Plane last{"last"};
  last(x, y) = out(x, y - 1) + out(x, y + 1);
  out.store_root().compute_at(last, y).fold_storage(y, 4);
  rows.store_root().compute_at(last, y).fold_storage(y, 4);
  CHECK(evaluations_in(last, 10, 10) == 140);
  rows.fold_storage(y, 2);
  check_refused(pipeline_of(last), "rows is folded to 2");
}

TEST_CASE("a fold that turns out too small fails when it runs") {
  const Param<int32_t> reach{"reach"};
  const Plane rows{"rows"}, out{"out"};
  rows(x, y) = x + y;
  out(x, y) = rows(x, y) + rows(x, y + reach);
  rows.store_root().compute_at(out, y).fold_storage(y, 4);
  const Pipeline pipeline{"reach", inputs(reach), outputs(out)};
  check_agrees(pipeline, 3, Buffer<int32_t, 2>(5, 9));
  check_error(Errc::bad_schedule, "rows is folded to 4 in y, but one iteration needs 5",
              [&] { jit<Cpu>(pipeline)(4, Buffer<int32_t, 2>(5, 9)); });
}

TEST_CASE("a chain of root stages holds two at a time") {
  Row last{"first"};
  last(x) = x;
  for (int i = 0; i < 12; ++i) {
    const Row next{"next"};
    next(x) = last(x) + 1;
    last.compute_root();
    last = next;
  }
  MeteredContext meter;
  jit<Cpu>(pipeline_of(last))(meter.context, Buffer<int32_t, 1>(10000));
  CHECK(meter.peak / 40000 == 2);
}
