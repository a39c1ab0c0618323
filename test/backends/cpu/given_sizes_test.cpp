// align_bounds, bound_extent, bound_storage and specialize_fail.
#include <weft/cpu.hpp>

#include "backends/cpu/meters.hpp"

namespace weft::test {
namespace {

struct Stencil {
  const Var x{"x"}, y{"y"}, xo{"xo"}, xi{"xi"};
  const Input<int32_t, 2> src{"src"};
  const Param<int32_t> n{"n"};
  const Func<int32_t, 2> g{"g"}, out{"out"};
  const Buffer<int32_t, 2> data = numbered<int32_t>(64, 64).translated(0, -16).translated(1, -16);

  Stencil() {
    g(x, y) = counted(src(x, y));
    out(x, y) = g(x, y) + g(x + 1, y + 1);
  }

  auto pipeline() const { return Pipeline{"p", inputs(src, n), outputs(out)}; }
  void compile() const { jit<Cpu>(pipeline()); }

  /// Computes `width` x 4 points from (first, 0) with each access checked, and returns how many of g that took.
  int run(int first, int width, int param = 0) const {
    const auto result = Buffer<int32_t, 2>(width, 4).translated(0, first);
    const int count = evaluations_in([&] { jit<Cpu>(pipeline(), {.checked = true})(data, param, result); });
    CHECK(all_of(result, [&](int i, int j) { return data(i, j) + data(i + 1, j + 1); }));
    return count;
  }

  /// The min and extent in x of what is needed of the input.
  std::pair<int, int> needed(int first, int width) const {
    const Region region = jit<Cpu>(pipeline()).required(data, 0, Buffer<int32_t, 2>(width, 4).translated(0, first))[0];
    return {region.min(0), region.extent(0)};
  }
};

TEST_CASE_FIXTURE(Stencil, "align_bounds widens a region to multiples, and what it reads with it") {
  g.compute_root().align_bounds(x, 8, 3);
  CHECK(needed(4, 5) == std::pair(3, 8));
  CHECK(needed(-6, 10) == std::pair(-13, 24));
  CHECK(run(-6, 10) == 24 * 5);
}

TEST_CASE_FIXTURE(Stencil, "align_bounds works inside a loop, and with a window") {
  g.compute_at(out, y).align_bounds(x, 4);
  SUBCASE("afresh") { CHECK(run(1, 5) == 8 * 2 * 4); }
  SUBCASE("sliding") {
    g.store_root().align_bounds(y, 2);
    CHECK(run(1, 5) == 8 * 6);
  }
}

TEST_CASE_FIXTURE(Stencil, "bound_extent fixes an extent, and fails a call that needs more") {
  g.compute_root().bound_extent(x, 12).vectorize(x);
  const std::string place = line_above(1);
  CHECK(needed(3, 5) == std::pair(3, 12));
  CHECK(run(3, 11) == 12 * 5);
  check_error(Errc::out_of_bounds, {place + "bound_extent: g is given an extent of 12 in x, but 13 is needed"},
              [&] { run(3, 12); });
}

TEST_CASE_FIXTURE(Stencil, "inside a loop, bound_extent moves the last box back, so no more input is needed") {
  out.split(x, xo, xi, 4, Tail::guard);
  g.compute_at(out, xo);
  SUBCASE("a constant") {
    g.bound_extent(x, 8);
    CHECK(needed(0, 14) == std::pair(0, 15));
    CHECK(needed(0, 2) == std::pair(0, 8));
    CHECK(run(0, 14) == 8 * 2 * 4 * 4);
  }
  SUBCASE("a Param") {
    g.bound_extent(x, n).store_at(out, y);
    CHECK(run(0, 14, 6) > 0);
    check_error(Errc::out_of_bounds, "an extent of 4 in x, but 5 is needed", [&] { run(0, 14, 4); });
    check_error(Errc::out_of_bounds, "an extent of -1 in x", [&] { run(0, 14, -1); });
  }
}

TEST_CASE_FIXTURE(Stencil, "on an output, they say which Buffers a call takes, and leave the schedule automatic") {
  SUBCASE("align_bounds") {
    out.align_bounds(x, 4, 1);
    run(-3, 8);
    check_error(Errc::out_of_bounds, {line_above(2) + "align_bounds", "min of 1 modulo 4", "has min 0 and extent 8"},
                [&] { run(0, 8); });
    check_error(Errc::out_of_bounds, "has min 1 and extent 7", [&] { run(1, 7); });
  }
  SUBCASE("bound_extent") {
    out.bound_extent(x, 8);
    run(5, 8);
    check_error(Errc::out_of_bounds, {line_above(2) + "bound_extent", "an extent of 8", "extent 9"},
                [&] { run(5, 9); });
  }
  check_contains(schedule_source(autoschedule<Cpu>(pipeline())), ").compute_root()");
}

TEST_CASE_FIXTURE(Stencil, "an output's bound_extent is a constant bound for its loop") {
  out.bound_extent(x, 8).vectorize(x);
  g.compute_root();
  CHECK(run(5, 8) == 9 * 5);
}

TEST_CASE_FIXTURE(Stencil, "bound_storage sizes the allocation, and computes nothing more") {
  g.compute_at(out, y).bound_storage(x, 16).store_in(Memory::registers);
  const std::string place = line_above(1);
  SUBCASE("in place") {}
  SUBCASE("hoisted") { g.hoist_storage_root(); }
  check_contains(loop_nest(pipeline()), ", 16), (");
  CHECK(run(3, 5) == 6 * 2 * 4);
  check_error(Errc::bad_schedule, {place + "bound_storage: g is given an extent of 16 in x, but 17 is needed"},
              [&] { run(3, 16); });
}

TEST_CASE_FIXTURE(Stencil, "sizes that cannot take effect are refused at their line") {
  const auto refuses = [&](std::string_view words, const auto& /*directives*/,
                           ir::Location at = ir::Location::current()) {
    check_error(Errc::bad_schedule, {line_above(0, at), words}, [&] { compile(); });
  };
  SUBCASE("1") { refuses("g is inlined", g.align_bounds(x, 2)); }
  SUBCASE("2") { refuses("g is inlined", g.bound_extent(x, 20)); }
  SUBCASE("3") { refuses("g is inlined", g.bound_storage(x, 20)); }
  SUBCASE("4") { refuses("out is an output", out.bound_storage(x, 20)); }
  SUBCASE("5") { refuses("xo is not a dimension", g.compute_root().bound_extent(xo, 2)); }
  SUBCASE("6") { refuses("the modulus of g", g.compute_root().align_bounds(x, 0)); }
  SUBCASE("7") { refuses("the remainder of g", g.compute_root().align_bounds(x, 2, n)); }
  SUBCASE("8") { refuses("at least 1", g.compute_root().bound_storage(x, 0)); }
  SUBCASE("9") { refuses("but 2 is needed", g.compute_at(out, y).bound_extent(y, 1)); }
  SUBCASE("10") { refuses("but 2 is needed", g.compute_at(out, y).bound_storage(y, 1)); }
  SUBCASE("11") { refuses("fold_storage already", g.compute_at(out, y).fold_storage(y, 2).bound_storage(y, 2)); }
}

TEST_CASE_FIXTURE(Stencil, "specialize_fail fails the calls that take no branch, with the user's text") {
  out.specialize(n == 1).split(x, xo, xi, 2);
  out.specialize(n == 2).split(x, xo, xi, 4);
  out.specialize_fail("n must be {1, 2}: 100%s");
  const std::string place = line_above(1);
  g.compute_at(out, xo);  // which the loops that never run do not have
  CHECK(run(0, 8, 1) == 3 * 2 * 4 * 4);
  CHECK(run(0, 8, 2) == 5 * 2 * 2 * 4);
  check_error(Errc::requirement_failed, {place + "n must be {1, 2}: 100%s"}, [&] { run(0, 8, 3); });
  CHECK(run(0, 0, 3) == 0);
}

TEST_CASE_FIXTURE(Stencil, "specialize_fail on a branch fails the calls that take it") {
  out.specialize(n < 0).specialize_fail("negative");
  run(0, 8, 1);
  check_error(Errc::requirement_failed, "negative", [&] { run(0, 8, -1); });
}

TEST_CASE_FIXTURE(Stencil, "specialize_fail must come last, and leave something that runs") {
  SUBCASE("alone") {
    out.specialize_fail("never");
    check_error(Errc::bad_schedule, {line_above(1), "out would always fail"}, [&] { compile(); });
  }
  SUBCASE("before a specialization") {
    out.specialize_fail("never");
    out.specialize(n > 0);
    check_error(Errc::bad_schedule, {line_above(1), "already has a specialize_fail"}, [&] { compile(); });
  }
}

TEST_CASE_FIXTURE(Stencil, "autoschedule keeps these directives, and schedule_source writes them") {
  g.compute_root().align_bounds(x, 4, 1).bound_extent(y, n).bound_storage(x, 32).memoize().trace_stores();
  src.trace_loads();
  out.specialize(n > 0);
  out.specialize_fail("say \"no\"\n");
  out.vectorize(x, 4);
  const std::string source = schedule_source(autoschedule<Cpu>(pipeline()));
  for (const char* call : {".align_bounds(x, 4, 1)", ".bound_extent(y, n)", ".bound_storage(x, 32)", ".memoize()",
                           ".trace_stores()", "src.trace_loads();", R"(.specialize_fail("say \042no\042\012");)"}) {
    check_contains(source, call);
  }
}

}  // namespace
}  // namespace weft::test
