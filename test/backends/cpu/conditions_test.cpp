// Work and regions under the conditions of selects and specializations.
#include <weft/cpu.hpp>

#include "backends/cpu/meters.hpp"

namespace weft::test {
namespace {

struct Conditions {
  const Var x{"x"}, y{"y"}, xo{"xo"}, xi{"xi"}, yo{"yo"}, yi{"yi"};
  const Input<int32_t, 1> a{"a"}, b{"b"};
  const Param<bool> on{"on"};
  const Func<int32_t, 1> line{"line"}, table{"table"};
  const Func<int32_t, 2> fresh{"fresh"}, out{"out"};
  const Options checked{.checked = true};

  static Buffer<int32_t, 1> every_tenth(int size) {
    const Buffer<int32_t, 1> flags(size);
    for (int i = 0; i < size; i += 10) flags(i) = 1;
    return flags;
  }
};

TEST_CASE_FIXTURE(Conditions, "rows that data turns off are not computed, nor is what only they read") {
  const Func<int32_t, 2> first{"first"};
  first(x, y) = counted(x + y);
  fresh(x, y) = first(x, y) * 2;
  out(x, y) = select(a(y) != 0, fresh(x, y) + fresh(x + 1, y), -1);
  SUBCASE("with no schedule") {}
  SUBCASE("in the row") {
    first.compute_at(out, y);
    fresh.compute_at(out, y);
    out.vectorize(x, 8).parallel(y);
  }
  SUBCASE("in a ring") {
    first.compute_at(fresh, y);
    fresh.compute_at(out, y).hoist_storage_root().ring_buffer(2).async();
  }
  const Buffer<int32_t, 2> result(24, 30);
  const auto call = jit<Cpu>(Pipeline{"p", inputs(a), outputs(out)});
  CHECK(evaluations_in([&] { call(every_tenth(30), result); }) <= 3 * 25 * 2);
  CHECK(all_of(result, [](int i, int j) { return j % 10 != 0 ? -1 : 4 * (i + j) + 2; }));
}

TEST_CASE_FIXTURE(Conditions, "a condition that holds a reduction turns rows off") {
  const RDom r(0, 2);
  fresh(x, y) = counted(x + y);
  out(x, y) = select(sum(a(2 * y + r)) > 0, fresh(x, y), -1);
  fresh.compute_at(out, y);
  const Buffer<int32_t, 2> result(8, 30);
  const auto call = jit<Cpu>(Pipeline{"p", inputs(a), outputs(out)}, checked);
  CHECK(evaluations_in([&] { call(every_tenth(60), result); }) == 6 * 8);
  CHECK(all_of(result, [](int i, int j) { return j % 5 != 0 ? -1 : i + j; }));
}

TEST_CASE_FIXTURE(Conditions, "a limit of any type narrows a region") {
  const Param<int32_t> n{"n"};
  const auto check = [&](const Expr<bool>& is_inside) {
    const Func<int32_t, 1> padded{"padded"};
    padded(x) = select(is_inside, a(x - 3), -1);
    const auto data = numbered<int32_t>(5);
    const Buffer<int32_t, 1> result(20);
    jit<Cpu>(Pipeline{"p", inputs(a, n), outputs(padded)})(data, 5, result);
    CHECK(all_of(result, [&](int i) { return i >= 3 && i < 8 ? data(i - 3) : -1; }));
  };
  check(cast<uint32_t>(x - 3) < cast<uint32_t>(n));
  check(cast<uint64_t>(x - 3) < cast<uint64_t>(n));
  check(x >= 3 && cast<int64_t>(x) < cast<int64_t>(n) + 3);
  check(x > n * 0.5F && !(x >= n * 1.5F));
  check(x >= 3 && select(n > 0, x < 8, x < 12));
}

TEST_CASE_FIXTURE(Conditions, "tiles that a coarse mask turns off are not computed") {
  fresh(x, y) = counted(x + y);
  out(x, y) = select(a(x / 8) != 0, fresh(x, y), -1);
  out.tile(x, y, xo, yo, xi, yi, 8, 4, Tail::guard);
  fresh.compute_at(out, xo);
  const Buffer<int32_t, 2> result(160, 4);
  const auto call = jit<Cpu>(Pipeline{"p", inputs(a), outputs(out)}, checked);
  CHECK(evaluations_in([&] { call(every_tenth(20), result); }) == 2 * 8 * 4);
  CHECK(all_of(result, [](int i, int j) { return i / 8 % 10 != 0 ? -1 : i + j; }));
}

TEST_CASE_FIXTURE(Conditions, "a window picks up again after the rows that were turned off") {
  fresh(x, y) = counted(x + y);
  out(x, y) = select(a(y / 2) != 0, fresh(x, y) + fresh(x, y + 1), -1);
  fresh.store_root().compute_at(out, y);
  const Buffer<int32_t, 2> result(5, 60);
  const auto call = jit<Cpu>(Pipeline{"p", inputs(a), outputs(out)}, checked);
  CHECK(evaluations_in([&] { call(every_tenth(30), result); }) == 3 * 3 * 5);
  CHECK(all_of(result, [](int i, int j) { return j / 2 % 10 != 0 ? -1 : 2 * (i + j) + 1; }));
}

TEST_CASE_TEMPLATE("each side of a select needs only where it can be chosen", Backend, Cpu, Interp) {
  for (const int lanes : {0, 1, 8}) {
    const Conditions c;
    c.line(c.x) = select(c.x < c.a.width(), c.a(c.x), c.b(c.x - c.a.width()));
    if (lanes != 0) c.line.vectorize(c.x, lanes);
    const auto call = jit<Backend>(Pipeline{"p", inputs(c.a, c.b), outputs(c.line)});
    const auto left = numbered<int32_t>(13), right = numbered<int32_t>(29);
    const Buffer<int32_t, 1> result(42);
    call(left, right, result);
    CHECK(all_of(result, [&](int i) { return i < 13 ? left(i) : right(i - 13); }));
    CHECK(call.required(left, right, result)[1].extent(0) == 29);
    CHECK(call.required(left, right, Buffer<int32_t, 1>(9))[1].extent(0) == 0);
    CHECK(call.try_call(left, right, Buffer<int32_t, 1>(43)).code() == Errc::out_of_bounds);
  }
}

TEST_CASE_FIXTURE(Conditions, "a stored Func is computed only where its side is chosen") {
  table(x) = counted(x);
  line(x) = select(x >= 10 && x < 15, table(x), -1);
  table.compute_root();
  line.vectorize(x, 8);
  const Buffer<int32_t, 1> result(100);
  const auto call = jit<Cpu>(Pipeline{"p", inputs(), outputs(line)}, checked);
  CHECK(evaluations_in([&] { call(result); }) == 5);
  CHECK(all_of(result, [](int i) { return i >= 10 && i < 15 ? i : -1; }));
}

TEST_CASE_FIXTURE(Conditions, "an Input behind a flag may be empty while the flag is off") {
  table(x) = a(x) + a(x + 1);
  line(x) = select(on, table(x), x);
  SUBCASE("with no schedule") {}
  SUBCASE("stored") { table.compute_root(); }
  SUBCASE("specialized") { line.specialize(on).vectorize(x, 8); }
  const auto call = jit<Cpu>(Pipeline{"p", inputs(a, on), outputs(line)});
  const Buffer<int32_t, 1> result(50);
  call(Buffer<int32_t, 1>(0), false, result);
  CHECK(all_of(result, [](int i) { return i; }));
  CHECK(call.try_call(Buffer<int32_t, 1>(50), true, result).code() == Errc::out_of_bounds);
}

TEST_CASE_FIXTURE(Conditions, "an index whose range is plain needs no clamp") {
  table(x) = 3 * x;
  table.compute_root();
  const auto check = [&](const Expr<int32_t>& index, const auto& plain) {
    const Func<int32_t, 1> looked_up{"looked_up"};
    looked_up(x) = table(index);
    const auto data = numbered<int32_t>(40);
    data(3) = -77;
    const Buffer<int32_t, 1> result(40);
    jit<Cpu>(Pipeline{"p", inputs(a), outputs(looked_up)}, checked)(data, result);
    CHECK(all_of(result, [&](int i) { return 3 * plain(i, data(i)); }));
  };
  const auto remainder = [](int /*i*/, int v) { return (v % 6 + 6) % 6; };
  const auto clamped = [](int /*i*/, int v) { return std::clamp(v, 0, 9); };
  check(cast<int32_t>(sqrt(cast<float>(x * x + 9))), [](int i, int) { return static_cast<int>(std::sqrt(i * i + 9)); });
  check(a(x) - a(x) / 6 * 6, remainder);
  check(((a(x) & 15) ^ 5) | 16, [](int, int v) { return ((v & 15) ^ 5) | 16; });
  check(x ^ (x >> 1), [](int i, int) { return i ^ (i >> 1); });
  check(select(a(x) < 0, 0, select(a(x) > 9, 9, a(x))), clamped);
  check(select(a(x) >= 0 && a(x) <= 9, a(x), 0), [](int, int v) { return v >= 0 && v <= 9 ? v : 0; });
}

TEST_CASE_FIXTURE(Conditions, "a scatter by data into an output is checked as it runs") {
  const RDom r(0, a.width());
  line(x) = 0;
  line(a(r)) += 1;
  SUBCASE("with no schedule") {}
  SUBCASE("in lanes") { line.update().atomic().vectorize(r, 8); }
  SUBCASE("factored") {
    const RVar ro{"ro"}, ri{"ri"};
    line.update().split(r, ro, ri, 16).rfactor(ro, y).compute_root();
  }
  const auto call = jit<Cpu>(Pipeline{"p", inputs(a), outputs(line)});
  const Buffer<int32_t, 1> keys(90), counts(9);
  for (int i = 0; i < 90; ++i) keys(i) = i % 9;
  call(keys, counts);
  CHECK(all_of(counts, [](int) { return 10; }));
  for (const int stray : {-1, 9}) {
    keys(50) = stray;
    CHECK(call.try_call(keys, counts).code() == Errc::out_of_bounds);
  }
}

TEST_CASE_FIXTURE(Conditions, "a wrapper of an Input may be indexed by data") {
  line(x) = b(a(x));
  b.in().compute_root();
  const auto call = jit<Cpu>(Pipeline{"p", inputs(a, b), outputs(line)});
  const auto keys = numbered<int32_t>(20), values = numbered<int32_t>(134);
  const Buffer<int32_t, 1> result(20);
  call(keys, values, result);
  CHECK(all_of(result, [&](int i) { return values(keys(i)); }));
  CHECK(call.try_call(keys, Buffer<int32_t, 1>(133), result).code() == Errc::out_of_bounds);
}

}  // namespace
}  // namespace weft::test
