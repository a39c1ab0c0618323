// Schedules of updates whose one right answer takes some finding.
#include <weft/cpu.hpp>

#include "backends/cpu/meters.hpp"

namespace weft::test {
namespace {

struct Updates {
  const Var x{"x"}, y{"y"}, u{"u"};
  const RVar ro{"ro"}, ri{"ri"};
  const Input<int32_t, 1> data{"data"};
  const Param<bool> on{"on"};
  const Func<std::tuple<int32_t, int32_t>, 1> pair{"pair"};
  const Func<int32_t, 2> out{"out"};

  void check_against_interp() const {
    const Pipeline pipeline{"p", inputs(data, on), outputs(out)};
    const auto values = numbered<int32_t>(1000);
    for (const bool flag : {false, true}) {
      const Buffer<int32_t, 2> got(64, 2), expected(64, 2);
      jit<Interp>(pipeline)(values, flag, expected);
      jit<Cpu>(pipeline)(values, flag, got);
      CHECK(are_equal(got, expected));
    }
  }
  void unpack() const { out(x, y) = select(y == 0, get<0>(pair(x)), get<1>(pair(x))); }
};

TEST_CASE_FIXTURE(Updates, "a double buffer runs across space at once, and not across time") {
  const RDom r(1, 62, 0, 9);
  out(x, y) = x * x;
  const auto step = [&](const Expr<int32_t>& next, const Expr<int32_t>& now) {
    out(r.x, next) = out(r.x - 1, now) + out(r.x + 1, now);
    out.update().vectorize(r.x, 8).parallel(r.x);
  };
  SUBCASE("by remainders") { step((r.y + 1) % 2, r.y % 2), check_against_interp(); }
  SUBCASE("by bits") { step(1 - (r.y & 1), r.y & 1), check_against_interp(); }
  SUBCASE("in one buffer") {
    step((r.y + 2) % 2, r.y % 2);
    CHECK_THROWS_WITH(check_against_interp(), doctest::Contains("cannot run at once"));
  }
}

TEST_CASE_FIXTURE(Updates, "rfactor takes a complex product") {
  const RDom r(0, 50);
  const Expr<int32_t> re = data(x + r) * 2 + 1, im = data(r) * 2;
  pair(x) = {1, x};
  pair(x) = {get<0>(pair(x)) * re - get<1>(pair(x)) * im, get<0>(pair(x)) * im + get<1>(pair(x)) * re};
  pair.compute_root().update().split(r, ro, ri, 8).rfactor(ri, u).compute_root().update().vectorize(u);
  unpack();
  check_against_interp();
}

TEST_CASE_FIXTURE(Updates, "an atomic argmax keeps the first of equals") {
  const RDom r(0, 900);
  const Expr<int32_t> value = data(x + r) % 17;
  pair(x) = {-1, -1};
  pair(x) = {max(value, get<0>(pair(x))), select(value > get<0>(pair(x)), r, get<1>(pair(x)))};
  pair.compute_root().update().atomic().split(r, ro, ri, 64).parallel(ro).vectorize(ri, 8);
  unpack();
  check_against_interp();
}

TEST_CASE_FIXTURE(Updates, "rfactor applies to one branch of a specialized update") {
  const RDom r(0, 100);
  out(x, y) = y;
  out(x, y) += data(x + r);
  auto branch = out.update().specialize(on);
  SUBCASE("the special one") { branch.split(r, ro, ri, 8).rfactor(ri, u).compute_at(out, x); }
  SUBCASE("the general one") { out.update().split(r, ro, ri, 8).rfactor(ro, u).compute_root(); }
  SUBCASE("both") {
    branch.rfactor(r, u).compute_root();
    out.update().split(r, ro, ri, 8).rfactor(ro, u).compute_root();
  }
  branch.vectorize(x, 4);
  check_against_interp();
}

TEST_CASE_FIXTURE(Updates, "specialized stages share a loop") {
  const Func<int32_t, 2> first{"first"}, second{"second"};
  first(x, y) = data(x + y);
  second(x, y) = data(x) * y;
  out(x, y) = first(x, y) + second(x, y + 1);
  auto branch = first.compute_root().specialize(on);
  branch.vectorize(x, 8);
  second.compute_root().compute_with(first, y);
  SUBCASE("with inner loops of their own") { second.specialize(data.width() > 9).unroll(x, 2), check_against_interp(); }
  SUBCASE("that both run in parallel") {
    branch.parallel(y);
    second.specialize(on).parallel(y);
    check_against_interp();
  }
  SUBCASE("that only one runs in parallel") {
    branch.parallel(y);
    CHECK_THROWS_WITH(check_against_interp(), doctest::Contains("runs it in another way"));
  }
}

}  // namespace
}  // namespace weft::test
