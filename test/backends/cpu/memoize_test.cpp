#include <weft/cpu.hpp>
#include <weft/script.hpp>

#include "backends/cpu/meters.hpp"
#include "backends/cpu/support.hpp"

#include <thread>

namespace weft::test {
namespace {

constexpr size_t default_limit = size_t{64} << 20;

/// A table that depends on a Param and on 16 elements of an Input, and an output that also depends on others.
struct Table {
  const Var x{"x"}, xo{"xo"}, xi{"xi"};
  const Input<int32_t, 1> curve{"curve"}, src{"src"};
  const Param<int32_t> gain{"gain"}, offset{"offset"};
  const Func<int32_t, 1> scaled{"scaled"}, table{"table"}, out{"out"};
  const Buffer<int32_t, 1> points = numbered<int32_t>(40), data = numbered<int32_t>(40);

  Table() {
    scaled(x) = counted(curve(x) * gain);
    table(x) = scaled(x) + 1;
    out(x) = table(src(x) & 15) + offset;
  }
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() { weft_set_memoize_limit(default_limit); }

  AnyPipeline pipeline() const { return Pipeline{"p", inputs(curve, src, gain, offset), outputs(out)}; }

  bool is_right(const AnyCallable& call, int by, int plus = 0, int size = 40) const {
    const Buffer<int32_t, 1> result(size);
    call(points, data, by, plus, result);
    return all_of(result, [&](int i) { return points(data(i) & 15) * by + 1 + plus; });
  }

  /// How many points a call computes.
  int run(const AnyCallable& call, int by, int plus = 0, int size = 40) const {
    return evaluations_in([&] { CHECK(is_right(call, by, plus, size)); });
  }
};

TEST_CASE_FIXTURE(Table, "a memoized Func is computed again only when what it depends on has changed") {
  table.compute_root().memoize();
  SUBCASE("with its producer inlined") {}
  SUBCASE("with its producer at the root, which is skipped too") { scaled.compute_root(); }
  SUBCASE("with its producer inside it") { scaled.compute_at(table.parallel(x, 4), x); }
  SUBCASE("as a task") { table.async(); }
  SUBCASE("with a task for a producer") { scaled.compute_root().async(); }
  const AnyCallable call = jit<Cpu>(pipeline());
  CHECK(run(call, 2) == 16);
  CHECK(run(call, 2) == 0);
  data(3) += 1;
  points(16) += 1;
  CHECK(run(call, 2, 7, 25) == 0);
  CHECK(run(call, 3) == 16);
  CHECK(run(call, 2) == 0);
  points(15) += 1;
  CHECK(run(call, 2) == 16);
}

TEST_CASE_FIXTURE(Table, "an Input counts by its values, wherever they lie") {
  curve.any_stride(0);
  table.compute_root().memoize();
  const AnyCallable call = jit<Cpu>(pipeline());
  run(call, 2);
  const Buffer<int32_t, 2> columns(3, 40);
  columns.sliced(0, 1).copy_from(points);
  CHECK(evaluations_in([&] { call(columns.sliced(0, 1), data, 2, 0, Buffer<int32_t, 1>(40)); }) == 0);
}

TEST_CASE("the region, the shapes and the bits of a float are part of the key") {
  const Var x{"x"};
  const Input<int32_t, 1> src{"src"};
  const Param<float> sign{"sign"};
  const Func<std::tuple<int32_t, float>, 1> f{"f"};
  const Func<float, 1> out{"out"};
  f(x) = {counted(x + src.width()), 1 / sign};
  out(x) = select(get<1>(f(x)) > 0, 1.0F, -1.0F) * cast<float>(get<0>(f(x)));
  f.compute_root().memoize();
  const auto call = jit<Cpu>(Pipeline{"p", inputs(src, sign), outputs(out)});
  const auto run = [&](int width, float zero, int first, int count) {
    const auto result = Buffer<float, 1>(count).translated(0, first);
    const int computed = evaluations_in([&] { call(Buffer<int32_t, 1>(width), zero, result); });
    CHECK(all_of(result, [&](int i) { return std::copysign(static_cast<float>(i + width), zero); }));
    return computed;
  };
  for (const int times : {1, 0}) {
    CHECK(run(1, 0.0F, 0, 8) == 8 * times);
    CHECK(run(2, 0.0F, 0, 8) == 8 * times);
    CHECK(run(1, -0.0F, 0, 8) == 8 * times);
    CHECK(run(1, 0.0F, 1, 8) == 8 * times);
    CHECK(run(1, 0.0F, 0, 9) == 9 * times);
  }
}

TEST_CASE("inside a loop, only the tiles whose sources have changed are computed") {
  const Var x{"x"}, y{"y"};
  const Input<int32_t, 2> src{"src"};
  const Func<int32_t, 2> shared{"shared"}, f{"f"}, out{"out"};
  shared(x, y) = src(x, y) * 2;
  f(x, y) = counted(shared(x, y) + shared(x, y + 1));
  out(x, y) = f(x, y) - shared(x, y);
  f.compute_at(out, y).memoize();
  SUBCASE("from an Input") { out.parallel(y); }
  SUBCASE("from a stored Func that others read too") { shared.compute_root(); }
  SUBCASE("from a window, into hoisted storage") {
    shared.store_root().compute_at(out, y);
    f.hoist_storage_root();
  }
  const auto call = jit<Cpu>(Pipeline{"p", inputs(src), outputs(out)}, {.checked = true});
  const Buffer<int32_t, 2> data = numbered<int32_t>(10, 9), result(10, 8);
  for (const int rows : {8, 2, 2}) {
    data(3, 4) += 1;
    CHECK(evaluations_in([&] { call(data, result); }) == rows * 10);
    CHECK(all_of(result, [&](int i, int j) { return data(i, j + 1) * 2; }));
  }
}

TEST_CASE_FIXTURE(Table, "at the limit, the entry that was used longest ago goes") {
  table.compute_root().bound(x, 0, 16).memoize();
  const AnyCallable call = jit<Cpu>(pipeline());
  weft_set_memoize_limit(600);  // an entry has 128 bytes of elements, and about as many of its own
  CHECK(run(call, 1) + run(call, 2) == 32);
  CHECK(run(call, 1) == 0);
  CHECK(run(call, 3) == 16);
  CHECK(run(call, 1) + run(call, 3) == 0);
  CHECK(run(call, 2) == 16);
  weft_set_memoize_limit(0);
  CHECK(run(call, 2) + run(call, 2) == 32);
}

TEST_CASE_FIXTURE(Table, "a Callable's entries go with it") {
  table.compute_root().memoize();
  const AnyCallable lasting = jit<Cpu>(pipeline());
  weft_set_memoize_limit(600);
  run(lasting, 1);
  // An entry that stayed behind would push the older one out.
  for (int i = 0; i < 3; ++i) CHECK(run(jit<Cpu>(pipeline()), 1) == 16);
  CHECK(run(lasting, 1) == 0);
}

TEST_CASE_FIXTURE(Table, "threads share entries while others are evicted") {
  table.compute_root().memoize();
  const AnyCallable call = jit<Cpu>(pipeline());
  weft_set_memoize_limit(1000);
  std::atomic<int> wrong{0};
  const int computed = evaluations_in([&] {
    std::vector<std::jthread> threads;
    while (threads.size() < 4) {
      threads.emplace_back([&] {
        for (int i = 0; i < 500; ++i) wrong += is_right(call, i / 3 % 7) ? 0 : 1;
      });
    }
  });
  CHECK(wrong == 0);
  CHECK(computed < 4 * 500 * 16);
}

TEST_CASE("a production that fails is not kept") {
  const Var x{"x"};
  const Param<int32_t> n{"n"};
  const Func<int32_t, 1> f{"f"}, out{"out"};
  f(x) = require(x < n, x, "too far");
  out(x) = f(x);
  f.compute_root().parallel(x).memoize();
  const auto call = jit<Cpu>(Pipeline{"p", inputs(n), outputs(out)});
  for (int i = 0; i < 2; ++i) check_error(Errc::requirement_failed, "too far", [&] { call(4, Buffer<int32_t, 1>(8)); });
}

TEST_CASE_FIXTURE(Table, "memoize outlives a script and the disk cache") {
  const TemporaryDirectory directory;
  const ScopedVariable cache("WEFT_CACHE_DIR", directory.path());
  table.compute_root();
  jit<Cpu>(pipeline());
  table.memoize();
  const script::Module parsed =
      script::parse(script::emit(script::lower<Cpu>(pipeline()))).bind(Extern{"count_evaluation", &count_evaluation});
  for (const AnyCallable& call : {jit<Cpu>(pipeline()), jit<Cpu>(pipeline()), script::jit<Cpu>(parsed)}) {
    CHECK(run(call, 2) == 16);
    CHECK(run(call, 2) == 0);
  }
  CHECK(directory.names().size() == 2);
  CHECK(run(script::jit<script::Evaluator>(parsed), 2) == 16);
}

TEST_CASE("what cannot be memoized is refused at its line") {
  const Var x{"x"}, y{"y"};
  const Func<int32_t, 2> g{"g"}, f{"f"}, h{"h"}, out{"out"};
  g(x, y) = x * y;
  f(x, y) = g(x, y) + g(x, y + 1);
  h(x, y) = x - y;
  out(x, y) = f(x, y) + f(x, y + 1) + h(x, y);
  const auto refuses = [&](std::string_view words, const auto& func, ir::Location at = ir::Location::current()) {
    func.memoize(at);
    check_error(Errc::bad_schedule, {line_above(0, at) + "memoize: ", words},
                [&] { jit<Cpu>(Pipeline{"p", inputs(), outputs(out)}); });
  };
  SUBCASE("inlined") { refuses("f is inlined", f); }
  SUBCASE("an output") { refuses("out is an output", out); }
  SUBCASE("sliding") { refuses("f slides", f.store_root().compute_at(out, y)); }
  SUBCASE("folded") { refuses("f is folded", f.compute_at(out, y).fold_storage(y, 2)); }
  SUBCASE("fused") { refuses("compute_with", f.compute_root().compute_with(h.compute_root(), y)); }
  SUBCASE("in a vector") { refuses("vector loop", f.compute_at(out.bound(x, 0, 4).vectorize(x), x)); }
  SUBCASE("around a window") {
    g.store_root().compute_at(f, y);
    refuses("g is computed for f, but slides", f.compute_at(out, y));
  }
  SUBCASE("from a ring") {
    g.store_root().compute_at(out, y).fold_storage(y, 4);
    refuses("the values of g, which is folded", f.compute_at(out, y));
  }
}

TEST_CASE("a Func that depends on a pointer is not memoized") {
  const Var x{"x"};
  const Param<const int32_t*> palette{"palette"};
  const Func<int32_t, 1> f{"f"}, out{"out"};
  f(x) = Extern{"look_up", +[](const int32_t* values, int32_t i) { return values[i]; }}(palette, x);
  out(x) = f(x);
  f.compute_root().memoize();
  check_error(Errc::bad_schedule, {line_above(1), "f depends on a pointer, palette"},
              [&] { jit<Cpu>(Pipeline{"p", inputs(palette), outputs(out)}); });
}

}  // namespace
}  // namespace weft::test
