// Calling compiled pipelines, on any backend.
#include "include/lang/support.hpp"

#include <thread>

namespace weft::test {
namespace {

using Row = Buffer<int32_t, 1>;
using Filter = void(Buffer<const int32_t, 1>, int32_t, Row);

/// out(x) = src(x - 1) + src(x + 1) + bias
Pipeline<Filter> neighbours() {
  const Input<int32_t, 1> src{"src"};
  const Param<int32_t> bias{"bias"};
  const Line pair{"pair"};
  const Line out{"out"};
  pair(x) = src(x - 1) + src(x + 1);
  out(x) = pair(x) + bias;
  return Pipeline{"neighbours", inputs(src, bias), outputs(out)};
}

Row from_minus_one(const Ints& values) { return buffer_of(values).translated(0, -1); }

TEST_CASE("a Callable is a snapshot") {
  const Row table = buffer_of<int32_t>({1, 2});
  const Line inner{"inner"};
  const Line f{"f"};
  inner(x) = table(x);
  f(x) = inner(x);
  const auto call = jit<Backend>(Pipeline{"p", inputs(), outputs(f)});
  table(0) = 50;
  inner(x) += 100;
  const Row out(2);
  call(out);
  CHECK(values_of(out) == Ints{1, 2});
  CHECK(values_of(realize<Backend>(f, {2})) == Ints{150, 102});
}

TEST_CASE("any strides work, and an output may overlap an input") {
  const auto call = jit<Backend>(neighbours());
  Ints store{1, 2, 4, 8, 16, 32};
  Ints result(4);
  call(Row(&store[5], {{-1, 4, -1}}), 0, Row(result.data(), {{0, 2, 2}}));
  CHECK(result == Ints{40, 0, 20, 0});
  call(Row(store.data(), {{-1, 4, 0}}), 0, Row(&result[1], {{0, 2, -1}}));
  CHECK(result == Ints{2, 2, 20, 0});
  const Row both(store.data(), {{-1, 6, 1}});
  call(both, 0, both.cropped(0, 0, 4));
  CHECK(store == Ints{1, 5, 10, 20, 40, 32});
}

TEST_CASE("an empty output needs nothing") {
  CHECK(jit<Backend>(neighbours()).try_call(Row(nullptr, {{0, 0, 1}}), 0, Row(0)).ok());
}

TEST_CASE("a short input is refused before anything is written") {
  const auto call = jit<Backend>(neighbours());
  const Row out = buffer_of<int32_t>({7, 7, 7});
  check_error(Errc::out_of_bounds, {"calls_test.cpp", "src", "[-1, 2]", "pair"},
              [&] { call(from_minus_one({1, 2, 3, 4}), 0, out); });
  CHECK(values_of(out) == Ints{7, 7, 7});
  const Status status = call.try_call(Row(1), 0, out);
  CHECK(!status);
  CHECK(status.code() == Errc::out_of_bounds);
}

TEST_CASE("an output must cover what its updates touch") {
  const RDom r(0, 5);
  const Line written{"written"};
  written(x) = 0;
  written(r) = 1;
  check_error(Errc::out_of_bounds, {"written", "[0, 3]"}, [&] { realize<Backend>(written, {4}); });
  const Line scanned{"scanned"};
  scanned(x) = 1;
  scanned(r) += scanned(r - 1);
  check_error(Errc::out_of_bounds, {"scanned"}, [&] { realize<Backend>(scanned, {5}); });
}

TEST_CASE("an index from data is checked as it runs") {
  const Input<int32_t, 1> index{"index"};
  const Input<int32_t, 1> table{"table"};
  const Line f{"f"};
  f(x) = table(index(x));
  const auto call = jit<Backend>(Pipeline{"p", inputs(index, table), outputs(f)});
  const Row out(2);
  call(buffer_of<int32_t>({1, 0}), buffer_of<int32_t>({5, 6}), out);
  CHECK(values_of(out) == Ints{6, 5});
  check_error(Errc::out_of_bounds, {"table"}, [&] { call(buffer_of<int32_t>({1, 2}), Row(2), out); });
}

TEST_CASE("outputs may not share elements") {
  const Line a{"rising"};
  const Line b{"falling"};
  a(x) = x;
  b(x) = -x;
  const auto call = jit<Backend>(Pipeline{"p", inputs(), outputs(a, b)});
  Ints store(6);
  call(Row(store.data(), {{1, 3, 2}}), Row(&store[1], {{1, 3, 2}}));
  CHECK(store == Ints{1, -1, 2, -2, 3, -3});
  check_error(Errc::bad_argument, {"shares elements", "rising", "falling"},
              [&] { call(Row(store.data(), {{0, 3, 2}}), Row(&store[4], {{0, 2, 1}})); });
  check_error(Errc::bad_argument, {"shares elements with itself"},
              [&] { call(Row(store.data(), {{0, 2, 0}}), Row(1)); });
}

TEST_CASE("the elements of a tuple output have one shape") {
  const Func<std::tuple<int32_t, int32_t>, 1> pair{"pair"};
  pair(x) = {x, x};
  check_error(Errc::bad_argument, {"pair"},
              [&] { jit<Backend>(Pipeline{"p", inputs(), outputs(pair)})(Row(3), Row(2)); });
}

TEST_CASE("strict_layout refuses what is not declared") {
  const Input<uint8_t, 2> pixels{"pixels"};
  const Func<uint8_t, 1> green{"green"};
  pixels.interleaved(3);
  green(x) = pixels(x, 1);
  green.any_stride(0);
  const auto call = jit<Backend>(Pipeline{"p", inputs(pixels), outputs(green)}, {.strict_layout = true});
  const std::vector<uint8_t> rgb{1, 2, 3, 4, 5, 6};
  std::vector<uint8_t> result(2);
  const Buffer<uint8_t, 1> backwards(&result[1], {{0, 2, -1}});
  call(Buffer<const uint8_t, 2>(rgb.data(), {{0, 2, 3}, {0, 3, 1}}), backwards);
  CHECK(result == std::vector<uint8_t>{5, 2});
  check_error(Errc::bad_argument, {"pixels", "strict_layout"}, [&] { call(Buffer<uint8_t, 2>(2, 3), backwards); });
  check_error(Errc::bad_argument, {"pixels", "interleaved(3)"}, [&] { call(Buffer<uint8_t, 2>(2, 4), backwards); });
}

TEST_CASE("default handles and device Buffers are refused") {
  const auto call = jit<Backend>(neighbours());
  check_error(Errc::bad_argument, {"src", "default Buffer"}, [&] { call(Row(), 0, Row(1)); });
  CHECK(!Callable<Filter>());
  check_error(Errc::bad_argument, {"default Callable"}, [] { Callable<Filter>()(Row(1), 0, Row(1)); });
  check_error(Errc::bad_argument, {"default Callable"}, [] { AnyCallable()(1); });
  const Row host(1);
  weft_buffer view = host.native();
  view.device = reinterpret_cast<const weft_device*>(&view);
  const Row on_device = detail::BufferAccess::adopt<int32_t, 1>(view, {});
  check_error(Errc::bad_argument, {"out", "device"}, [&] { call(from_minus_one({1, 2, 3}), 0, on_device); });
}

TEST_CASE("require fails with its message and its place") {
  const Param<float> limit{"limit"};
  const Line f{"f"};
  const std::string place = (f(x) = require(x < limit, x, "x {must} be under", limit, "but is", x), here());
  const auto call = jit<Backend>(Pipeline{"p", inputs(limit), outputs(f)});
  check_error(Errc::requirement_failed, {place, "x {must} be under 2.5 but is 3"}, [&] { call(2.5F, Row(4)); });
  CHECK(call.try_call(9, Row(4)).ok());
}

TEST_CASE("a pipeline's requirement is checked on entry") {
  const Line f{"f"};
  f(x) = 1;
  const auto call =
      jit<Backend>(Pipeline{"p", inputs(), outputs(f)}.require(f.extent(0) % 4 == 0, "whole {quads} only"));
  const Row out(6);
  check_error(Errc::requirement_failed, {"calls_test.cpp", "whole {quads} only"}, [&] { call(out); });
  CHECK(values_of(out) == Ints(6, 0));
  CHECK(call.try_call(Row(8)).ok());
}

TEST_CASE("a cancelled Context stops a call") {
  const auto call = jit<Backend>(neighbours());
  const Row out(1);
  Context context;
  context.cancel();
  CHECK(call.try_call(context, from_minus_one({1, 2, 3}), 0, out).code() == Errc::cancelled);
  context.reset();
  call(context, from_minus_one({1, 2, 3}), 0, out);
  CHECK(out(0) == 4);
}

TEST_CASE("required gives each input's region") {
  const Input<uint8_t, 2> src{"src"};
  const Input<int32_t, 1> table{"table"};
  const Input<float, 1> levels{"levels"};
  const Input<float, 1> unused{"unused"};
  const Param<int32_t> taps{"taps"};
  const RDom r(-1, taps);
  const Grid f{"f"};
  f(x, y) = sum(table(src(x * 2 + r, y / 2) >> 2)) + table(-cast<int32_t>(clamp(levels(x % 4), 0, 1) * 10));
  const auto call = jit<Backend>(Pipeline{"p", inputs(src, taps, table, levels, unused), outputs(f)});
  const std::vector<Region> regions = call.required(Buffer<uint8_t, 2>(), 3, Row(), Buffer<float, 1>(),
                                                    Buffer<float, 1>(), Buffer<int32_t, 2>(10, 4).translated(1, -3));
  REQUIRE(regions.size() == 4);
  CHECK(regions[0].name == "src");
  CHECK(Ints{regions[0].min(0), regions[0].extent(0), regions[0].min(1), regions[0].extent(1)} == Ints{-1, 21, -2, 3});
  CHECK(Ints{regions[1].min(0), regions[1].extent(0)} == Ints{-10, 74});
  CHECK(Ints{regions[2].min(0), regions[2].extent(0)} == Ints{0, 4});
  CHECK(regions[3].extent(0) == 0);
}

TEST_CASE("an AnyCallable checks types at the call") {
  const AnyPipeline erased = neighbours();
  const AnyCallable call = jit<Backend>(erased);
  const Row src = from_minus_one({1, 2, 3});
  const Row out(1);
  call(src, 5, out);
  CHECK(out(0) == 9);
  call(std::vector<AnyArgument>{Buffer<const int32_t, 1>(src), 6, out});
  CHECK(out(0) == 10);
  call.as<Filter>()(src, 7, out);
  CHECK(out(0) == 11);
  CHECK(call.required(src, 0, out)[0].extent(0) == 3);
  check_error(Errc::bad_argument, {"bias", "i32", "f32"}, [&] { call(src, 5.0F, out); });
  check_error(Errc::bad_argument, {"src", "Buffer<const i32, 1>", "Buffer<i32, 2>"},
              [&] { call(Buffer<int32_t, 2>(1, 1), 5, out); });
  check_error(Errc::bad_argument, {"argument out"}, [&] { call(src, 5, Buffer<const int32_t, 1>(out)); });
  check_error(Errc::bad_argument, {"takes 3 arguments", "not 2"}, [&] { call(src, out); });
  check_error(Errc::bad_argument, {"bias"}, [&] { call.as<void(Buffer<const int32_t, 1>, float, Row)>(); });
}

TEST_CASE("an AnyPipeline takes lists that are made at run time") {
  std::vector<AnyInput> terms;
  std::vector<AnyArgument> arguments;
  Expr<int32_t> total = x;
  for (int i = 1; i <= 3; ++i) {
    const Param<int16_t> term;
    total += term;
    terms.emplace_back(term);
    arguments.emplace_back(static_cast<int16_t>(-i));
  }
  const Line f{"f"};
  f(x) = total;
  const Row out(2);
  arguments.emplace_back(out);
  jit<Backend>(AnyPipeline("p", terms, {f}))(arguments);
  CHECK(values_of(out) == Ints{-6, -5});
}

TEST_CASE("threads share a Callable") {
  const auto call = jit<Backend>(neighbours());
  Ints totals(4);
  const auto work = [&](int thread) {
    const Row out(1);
    for (int round = 0; round < 50; ++round) {
      call(from_minus_one({round, 0, 0}), thread, out);
      totals[thread] += out(0);
    }
  };
  std::vector<std::thread> threads(4);
  for (int thread = 0; thread < 4; ++thread) threads[thread] = std::thread(work, thread);
  for (std::thread& thread : threads) thread.join();
  CHECK(totals == Ints{1225, 1275, 1325, 1375});
}

TEST_CASE("a stride is the caller's, also of an argument that is repacked or used in place") {
  const Input<int32_t, 2> in{"in"};
  const Grid out{"out"};
  out(x, y) = in(x, y) + cast<int32_t>(in.stride(0) * 1000 + in.stride(1) + out.stride(1) * 100);
  const auto call = jit<Backend>(Pipeline{"p", inputs(in), outputs(out)});
  const Buffer<int32_t, 2> wide(7, 4), result(3, 3);
  call(Buffer<int32_t, 2>(wide.data(), {Dim{0, 3, 7}, Dim{0, 3, 2}}), result);
  CHECK(result(2, 2) == 7302);
  call(wide.cropped(0, 0, 3), wide.cropped(0, 0, 3));
  CHECK(wide(2, 3) == 1707);
  CHECK(verify<Backend>(Pipeline{"p", inputs(in), outputs(out)}, wide, wide.cropped(0, 0, 3)));
}

TEST_CASE("a call in place that fails, or is cancelled, leaves its input as it was") {
  const Input<int32_t, 1> in{"in"};
  const Line out{"out"};
  out(x) = require(in(x) != 4, in(x) + 10, "no fours");
  const auto call = jit<Backend>(Pipeline{"p", inputs(in), outputs(out)});
  const Buffer<int32_t, 1> both = buffer_of<int32_t>({1, 2, 3, 4, 5});
  CHECK(call.try_call(both, both).code() == Errc::requirement_failed);
  CHECK(call.try_call(both, both.cropped(0, 0, 4)).code() == Errc::requirement_failed);
  Context context;
  context.cancel();
  CHECK(call.try_call(context, both, both).code() == Errc::cancelled);
  CHECK(values_of(both) == Ints{1, 2, 3, 4, 5});
}

int32_t throws_at(int32_t value, int32_t kind) {
  if (value != 37) return value;
  if (kind == 0) throw std::runtime_error("not thirty-seven");
  throw kind;
}

int32_t throwing_stage(weft_buffer* /*out*/) { throw std::logic_error("no stage today"); }

TEST_CASE("an extern that throws fails the call, from any thread or task, and the next call works") {
  for (int schedule = 0; schedule < 4; ++schedule) {
    const Param<int32_t> kind{"kind"};
    const Line risky{"risky"}, out{"out"};
    risky(x) = Extern{"throws_at", &throws_at}(x, kind);
    out(x) = risky(x) + 1;
    if (schedule == 1) out.parallel(x);
    if (schedule == 2) out.vectorize(x, 4);
    if (schedule == 3) risky.compute_root().async();
    const auto call = jit<Backend>(Pipeline{"p", inputs(kind), outputs(out)});
    check_error(Errc::extern_failed, {"throws_at", "not thirty-seven"}, [&] { call(0, Buffer<int32_t, 1>(64)); });
    check_error(Errc::extern_failed, {"not a std::exception"}, [&] { call(1, Buffer<int32_t, 1>(64)); });
    const Buffer<int32_t, 1> result(4);
    call(0, result);
    CHECK(values_of(result) == Ints{1, 2, 3, 4});
  }
}

TEST_CASE("an extern stage that throws fails the call") {
  const Line stage{"stage"};
  stage.define_extern(Extern{"throwing_stage", &throwing_stage}, {x});
  stage.compute_root().async();
  check_error(Errc::extern_failed, {"throwing_stage", "no stage today"}, [&] { first(3, stage(x)); });
}

TEST_CASE("verify agrees on a right backend, in place too") {
  const Row both = from_minus_one({1, 2, 4, 8});
  const Verdict verdict = verify<Backend>(neighbours(), both, 1, both.cropped(0, 0, 2));
  CHECK_MESSAGE(static_cast<bool>(verdict), verdict.message);
  CHECK(values_of(both) == Ints{1, 6, 11, 8});
}

}  // namespace
}  // namespace weft::test
