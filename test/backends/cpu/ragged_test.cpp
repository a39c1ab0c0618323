// Domains that differ from point to point, and `until`.
#include <weft/cpu.hpp>
#include <weft/script.hpp>

#include "backends/cpu/meters.hpp"

#include <numeric>

namespace weft::test {
namespace {

struct Ragged {
  const Var x{"x"}, y{"y"};
  const Input<int32_t, 1> start{"start"}, data{"data"};
  const Func<int32_t, 1> out{"out"};
};

/// Row i has i % 7 entries, but for one long row.
struct SparseRows : Ragged {
  static constexpr int rows = 37;
  const RDom entry{start(x), start(x + 1) - start(x)};
  const Buffer<int32_t, 1> starts{rows + 1}, values = numbered<int32_t>(400);

  SparseRows() {
    for (int i = 0; i < rows; ++i) starts(i + 1) = starts(i) + (i == 20 ? 200 : i % 7);
    out(x) = 0;
    out(x) += counted(data(entry));
  }

  template <class Backend = Cpu>
  void check() const {
    const auto call = jit<Backend>(Pipeline{"p", inputs(start, data), outputs(out)});
    const Buffer<int32_t, 1> sums(rows);
    CHECK(evaluations_in([&] { call(starts, values, sums); }) == starts(rows));
    CHECK(all_of(sums,
                 [&](int i) { return std::accumulate(values.data() + starts(i), values.data() + starts(i + 1), 0); }));
    starts(rows) = 401;
    CHECK(call.try_call(starts, values, sums).code() == Errc::out_of_bounds);
  }
};

TEST_CASE_FIXTURE(SparseRows, "each row takes its own steps, and none past the data") {
  const RVar ro{"ro"}, ri{"ri"};
  SUBCASE("with no schedule") {}
  SUBCASE("across rows") { out.update().vectorize(x, 8).parallel(x); }
  SUBCASE("with the domain written outside") { out.update().reorder(x, entry); }
  SUBCASE("along a row") { out.update().atomic().vectorize(entry, 8); }
  SUBCASE("factored") { out.update().split(entry, ro, ri, 4).rfactor(ri, y).compute_at(out, x).update().vectorize(y); }
  check();
}

TEST_CASE_FIXTURE(SparseRows, "Interp takes the same steps") { check<Interp>(); }

TEST_CASE_FIXTURE(Ragged, "float rows that run side by side each keep their order") {
  const Func<float, 1> total{"total"};
  const RDom entry(start(x), start(x + 1) - start(x));
  const Expr<float> term = 1.0F / cast<float>(data(entry) + x + 1);
  SUBCASE("of an inline sum") { total(x) = sum(term) * x; }
  SUBCASE("of an update") {
    total(x) = cast<float>(x);
    total(x) += term;
  }
  total.compute_root();
  const Pipeline pipeline{"p", inputs(start, data), outputs(total)};
  CHECK(script::emit(script::lower<Cpu>(pipeline, "interleave")).find("held_") != std::string::npos);
  const Buffer<int32_t, 1> starts(41), values = numbered<int32_t>(4000);
  for (int i = 0; i < 40; ++i) starts(i + 1) = starts(i) + std::array{40, 0, 300, 33, 3, 33, -2, 70}[i % 8];
  const auto call = jit<Cpu>(pipeline, {.checked = true});
  for (const int rows : {1, 2, 3, 6, 40}) {
    const Buffer<float, 1> got(rows), expected(rows);
    call(starts, values, got);
    jit<Interp>(pipeline)(starts, values, expected);
    CHECK(are_equal(got, expected));
  }
  CHECK(call.try_call(starts, Buffer<int32_t, 1>(700), Buffer<float, 1>(40)).code() == Errc::out_of_bounds);
}

TEST_CASE_TEMPLATE("a triangle needs only its own part of an Input", Backend, Cpu, Interp) {
  const Ragged t;
  const RDom r(0, t.x + 1);
  t.out(t.x) = sum(t.data(t.x - r));
  const auto values = numbered<int32_t>(19);
  const Buffer<int32_t, 1> sums(19);
  jit<Backend>(Pipeline{"p", inputs(t.data), outputs(t.out)})(values, sums);
  CHECK(all_of(sums, [](int i) { return 7 * i * (i + 1) / 2; }));
}

TEST_CASE_FIXTURE(Ragged, "a bound may read a Func, which must be ready before the first step") {
  const Func<int32_t, 1> length{"length"};
  length(x) = x % 5;
  const RDom r(1, length(x));
  out(x) = 0;
  out(x) += r;
  SUBCASE("outside the domain") {
    length.compute_at(out, x);
    CHECK(all_of(realize<Cpu>(out, {12}), [](int i) { return i % 5 * (i % 5 + 1) / 2; }));
  }
  SUBCASE("inside it") {
    length.compute_at(out, r);
    CHECK_THROWS_WITH(realize<Cpu>(out, {12}), doctest::Contains("before its first step"));
  }
}

TEST_CASE_FIXTURE(Ragged, "`required` reads a bound from an Input of any layout") {
  const RDom r(0, start(1));
  out(x) = sum(data(r));
  const Buffer<int32_t, 2> pairs(2, 3);
  pairs(1, 0) = 99;
  pairs(0, 1) = 7;
  const auto call = jit<Cpu>(Pipeline{"p", inputs(start, data), outputs(out)});
  CHECK(call.required(pairs.sliced(0, 0), Buffer<int32_t, 1>(), Buffer<int32_t, 1>(1))[1].extent(0) == 7);
}

TEST_CASE_FIXTURE(Ragged, "a bound cannot use a Var that the update lacks") {
  const RDom r(0, y);
  out(x) = 0;
  CHECK_THROWS_WITH(out(x) += r, doctest::Contains("y"));
}

TEST_CASE_TEMPLATE("steps that `until` leaves out cost nothing and cannot fail", Backend, Cpu, Interp) {
  for (const int lanes : {0, 1, 8}) {
    const Ragged t;
    const RDom r(0, 1 << 30);
    r.until(t.data(t.x + r) == 0);
    t.out(t.x) = 0;
    t.out(t.x) += counted(r + t.x) - r - t.x + 1;
    if (lanes != 0) t.out.update().vectorize(t.x, lanes).parallel(t.x);
    const auto call = jit<Backend>(Pipeline{"p", inputs(t.data), outputs(t.out)});
    const Buffer<int32_t, 1> text(30), lengths(30);
    for (int i = 0; i < 30; ++i) text(i) = 9 - i % 10;
    CHECK(evaluations_in([&] { call(text, lengths); }) == 3 * 45);
    CHECK(all_of(lengths, text));
    text(29) = 1;
    CHECK(call.try_call(text, lengths).code() == Errc::out_of_bounds);
  }
}

TEST_CASE_TEMPLATE("`until` ends every axis, sees the Func, and skips the steps that `where` does", Backend, Cpu,
                   Interp) {
  const Ragged t;
  const RDom r(0, 4, 0, 100);
  r.where(r.x != 1).until(t.out(t.x) >= t.x || r.x == 1);
  t.out(t.x) = 0;
  t.out(t.x) += r.x;
  t.out.update().vectorize(t.x, 4);
  CHECK(all_of(realize<Backend>(t.out, {11}), [](int i) { return i % 5 == 0 ? i : i / 5 * 5 + (i % 5 <= 2 ? 2 : 5); }));
}

TEST_CASE_FIXTURE(Ragged, "the steps of a domain that may end keep their order") {
  const RDom r(0, 16);
  r.until(r > x);
  out(x) = 0;
  out(x) += r;
  SUBCASE("atomic") { out.update().atomic().vectorize(r, 4); }
  SUBCASE("rfactor") { out.update().rfactor(r, y); }
  CHECK_THROWS_WITH(realize<Cpu>(out, {4}), doctest::Contains("`until`"));
}

}  // namespace
}  // namespace weft::test
