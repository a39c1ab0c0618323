// GPU schedules.
#include <weft/script.hpp>

#include "support.hpp"

#include <cmath>
#include <thread>

using namespace weft;
using namespace weft::test;
using namespace weft::test::gpu;

namespace {

Bundle through_object(const AnyPipeline& pipeline) {
  const TemporaryDirectory folder;
  aot::write<Gpu>(pipeline, {.directory = folder.path()});
  const std::string command = "cc -shared " + (folder / "p.o").string() + " -o " + (folder / "p.so").string();
  REQUIRE(std::system(command.c_str()) == 0);
  return Bundle::open(folder / "p.so");
}

void check_refused(Errc code, const std::string& words, const Grid& out) {
  check_error(code, words, [&] { jit<Gpu>(pipeline_of(out)); });
}

struct Blur {
  Blur() {
    const Grid edge = repeat_edge(src);
    across(x, y) = edge(x - 1, y) + 2 * edge(x, y) + edge(x + 1, y);
    out(x, y) = across(x, y - 1) + 3 * across(x, y) + across(x, y + 1);
  }
  Grid across{"across"}, out{"out"};
};

/// Tiles of both operands in shared memory, and accumulators in registers across the barriers.
Grid staged_product(bool unrolls) {
  const RDom r(0, 19);
  const RVar ro{"ro"}, ri{"ri"};
  Grid a{"a"}, b{"b"}, dot{"dot"}, out{"out"};
  a(x, y) = src(x, y);
  b(x, y) = src(x, y) + 1;
  dot(x, y) = 0;
  dot(x, y) += a(r, y) * b(x, r);
  out(x, y) = dot(x, y);
  out.tile(x, y, bx, by, x, y, 16, 8, Tail::guard).tile(x, y, xi, yi, 4, 2, Tail::guard);
  out.gpu_blocks(bx, by).gpu_threads(x, y).vectorize(xi).unroll(yi);
  dot.compute_at(out, bx).store_in(Memory::registers);
  dot.tile(x, y, xi, yi, 4, 2, Tail::guard).gpu_threads(x, y).unroll(xi).unroll(yi);
  dot.update().split(r, ro, ri, 8).tile(x, y, xi, yi, 4, 2).reorder(xi, yi, ri, x, y, ro).gpu_threads(x, y);
  if (unrolls) dot.update().unroll(xi).unroll(yi);
  for (const Grid& tile : {a, b})
    tile.compute_at(dot, ro).split(x, x, xi, 4, Tail::guard).vectorize(xi).gpu_threads(x, y);
  return out;
}

}  // namespace

TEST_CASE("a producer in shared memory is right under every tail, with one barrier outside the guards") {
  for (const Tail tail : {Tail::guard, Tail::shift_inwards}) {
    const Blur blur;
    blur.out.gpu_tile(x, y, xi, yi, 8, 4, tail).never_partition(x);
    blur.across.compute_at(blur.out, x).gpu_threads(x, y);
    check_against_interp(blur.out);
    const std::string mlir = to_mlir<Gpu>(pipeline_of(blur.out));
    CHECK(occurrences(mlir, "gpu.barrier") == 1);
    CHECK(holds(mlir, "memref<48xi32, #gpu.address_space<workgroup>>"));
    CHECK(holds(mlir, "known_block_size = array<i32: 48, 1, 1>"));
  }
}

TEST_CASE("a producer runs in thread 0, in each thread, or as a sliding window") {
  const Blur serial, own, sliding;
  serial.out.gpu_tile(x, y, xi, yi, 8, 4);
  serial.across.compute_at(serial.out, x);
  own.out.gpu_tile(x, y, xi, yi, 8, 4);
  own.across.compute_at(own.out, xi).unroll(y);
  sliding.out.tile(x, y, xi, yi, 8, 6, Tail::guard).gpu_blocks(x, y).gpu_threads(xi);
  sliding.across.store_at(sliding.out, x).compute_at(sliding.out, yi).gpu_threads(x);
  for (const Blur* blur : {&serial, &own, &sliding}) check_against_interp(blur->out);
  check_against_interp(sliding.out, {.checked = true});
}

TEST_CASE("Funcs whose lives do not overlap use the same shared memory") {
  std::vector<Grid> stages{repeat_edge(src)};
  for (int i = 0; i < 6; ++i) {
    const Grid next{"next"};
    next(x, y) = stages.back()(x, y) + 3 * stages.back()(x + 1, y);
    stages.push_back(next);
  }
  const Grid out = stages.back();
  out.tile(x, y, xi, yi, 8, 4, Tail::guard).gpu_blocks(y).gpu_threads(xi, yi);
  for (int i = 1; i < 6; ++i) stages[i].compute_at(out, x).gpu_threads(x, y);
  check_against_interp(out);
  const std::string mlir = to_mlir<Gpu>(pipeline_of(out));
  const size_t signature = mlir.find("gpu.func");
  CHECK(occurrences(mlir.substr(signature, mlir.find('\n', signature) - signature), "<workgroup>") == 2);
}

TEST_CASE("a Func is private in one specialization and shared in another") {
  const Blur blur;
  Grid out{"out"};
  out(x, y) = blur.out(x, y) + blur.out(x, y + 1);
  out.gpu_tile(x, y, xi, yi, 8, 4, Tail::guard);
  blur.out.compute_at(out, x).specialize(src.extent(0) > 0).gpu_threads(y);
  blur.out.gpu_threads(x);
  blur.across.compute_at(blur.out, y);
  check_against_interp(out);
}

TEST_CASE("a widened load stays inside a shared array of three elements") {
  Grid f{"f"}, out{"out"};
  f(x, y) = src(x, y) * 3;
  out(x, y) = f(x, y) + f(x + 1, y) * f(x + 2, y);
  out.gpu_blocks(x, y);
  f.compute_at(out, x).store_in(Memory::gpu_shared);
  check_against_interp(out);
}

TEST_CASE("Funcs over different regions share their thread loops") {
  Grid f{"f"}, g{"g"}, out{"out"};
  f(x, y) = src(x, y) + 1;
  g(x, y) = x * y;
  out(x, y) = f(x, y) + g(x + 1, y + 2);
  out.gpu_tile(x, y, xi, yi, 8, 4);
  for (const Grid& each : {f, g}) each.compute_at(out, x).gpu_threads(x, y);
  g.compute_with(f, x);
  check_against_interp(out);
}

TEST_CASE("the lanes of a vector reduction take turns") {
  const RDom r(0, 18);
  Grid out{"out"};
  out(x, y) = 0;
  out(x, y) += src(r, y);
  out.update().atomic().vectorize(r, 4).gpu_tile(x, y, xi, yi, 8, 4);
  check_against_interp(out);
}

TEST_CASE("a very long loop finishes, or is reported") {
  const RDom r(0, 70'000);
  Func<float, 1> total{"total"};
  total(x) = sum(cast<float>(r % 2 + x));
  total.gpu_threads(x);
  const Pipeline pipeline{"p", inputs(), outputs(total)};
  const auto stored = through_object(pipeline);
  for (const AnyCallable& call : {AnyCallable(jit<Gpu>(pipeline)), stored.get("p")}) {
    const Buffer<float, 1> result(1);
    const Status status = call.try_call(result);
    // Older releases of lavapipe cut it short.
    if (status || on_cuda) CHECK(result(0) == 35'000);
    if (!status) check_contains(status.message(), "lavapipe stops a thread's loops");
  }
}

TEST_CASE("an index that comes through an approximate division is kept inside its buffer") {
  const Input<uint8_t, 1> in{"in"};
  const Input<int32_t, 1> table{"table"};
  const auto is_clamped = [&](auto divisor, const Options& options) {
    Func<int32_t, 1> out{"out"};
    out(x) = table(cast<int32_t>(in(x) / divisor));
    out.gpu_threads(x);
    const Pipeline pipeline{"p", inputs(in, table), outputs(out)};
    const std::string text = script::emit(script::lower<Vulkan>(pipeline, "tidy", options));
    return holds(text, "table[clamp(");
  };
  CHECK(is_clamped(3.0F, {}));
  CHECK(!is_clamped(3.0F, {.float_mode = FloatMode::strict}));
  CHECK(is_clamped(3.0, {.float_mode = FloatMode::strict}));
}

TEST_CASE("the dump after every pass runs on the evaluator, and compiles for this device") {
  const Blur blur;
  blur.out.gpu_tile(x, y, bx, by, xi, yi, 8, 4);
  blur.across.compute_at(blur.out, bx).gpu_threads(x, y);
  const Plane input = noise(40, 24), wanted(21, 9);
  jit<Interp>(pipeline_of(blur.out))(input, wanted);
  using Signature = void(Buffer<const int32_t, 2>, Plane);
  for (const std::string& pass : script::passes()) {
    CAPTURE(pass);
    // It is lowered for the other device.
    const script::Module module =
        on_cuda ? script::lower<Vulkan>(pipeline_of(blur.out), pass) : script::lower<Cuda>(pipeline_of(blur.out), pass);
    const script::Module parsed = script::parse(script::emit(module));
    CHECK(parsed == module);
    const Plane evaluated(21, 9), compiled(21, 9);
    script::jit<script::Evaluator, Signature>(parsed)(input, evaluated);
    (on_cuda ? script::jit<Cuda, Signature>(parsed) : script::jit<Vulkan, Signature>(parsed))(input, compiled);
    CHECK(same(evaluated, wanted));
    CHECK(same(compiled, wanted));
  }
}

TEST_CASE("a launch whose loop turns out to be empty goes") {
  const auto module = script::parse("@pipeline\ndef f():\n  with launch('k'):\n    for i in gpu_blocks(4): pass\n");
  CHECK(!holds(script::emit(script::lower<Vulkan>(module)), "launch"));
}

TEST_CASE("threads stride over a loop that has no constant bound") {
  const Blur blur;
  blur.out.gpu_blocks(y).gpu_threads(x);
  check_against_interp(blur.out);
}

TEST_CASE("accumulators stay in registers across barriers") {
  const Grid product = staged_product(true);
  check_against_interp(product);
  CHECK(holds(to_mlir<Gpu>(pipeline_of(product)), "memref<8xi32, #gpu.address_space<private>>"));
  check_refused(Errc::bad_schedule, "dot cannot be kept in registers", staged_product(false));
}

TEST_CASE("PTX has wide accesses, 32-bit indices, and no calls or local memory" * doctest::skip(!on_cuda)) {
  const std::string ptx = to_assembly<Cuda>(pipeline_of(staged_product(true)));
  for (const std::string wanted : {"ld.global.nc.v4", "st.global.v4", "ld.shared.v4"})
    CHECK_MESSAGE(holds(ptx, wanted), wanted);
  for (const std::string unwanted : {"call", ".local", "mul.lo.s64"}) CHECK_MESSAGE(!holds(ptx, unwanted), unwanted);
}

TEST_CASE("mlir-opt reads the launches and the kernels") {
  const std::string mlir = to_mlir<Gpu>(pipeline_of(staged_product(true)));
  CHECK(holds(mlir, "gpu.launch_func"));
  const TemporaryDirectory folder;
  write_file(folder / "p.mlir", mlir);
  const std::string command = WEFT_MLIR_OPT " -o /dev/null " + (folder / "p.mlir").string();
  CHECK(std::system(command.c_str()) == 0);
}

TEST_CASE_TEMPLATE("atomics of every width", T, uint8_t, int16_t, int32_t, int64_t, float, double) {
  const RDom r(0, 40, 0, 24);
  const RVar block{"block"}, thread{"thread"};
  Func<T, 1> total{"total"};
  total(x) = cast<T>(x);
  total(src(r.x, r.y) % 7) += cast<T>(r.x % 3);
  total.compute_root().gpu_tile(x, xi, 4, Tail::guard);
  total.update().atomic().split(r.x, block, thread, 16).gpu_blocks(block, r.y).gpu_threads(thread);
  Grid out{"out"};
  out(x, y) = cast<int32_t>(total((x + y) % 7));
  check_against_interp(out);
}

TEST_CASE_TEMPLATE("the math library", T, float, double) {
  const Expr<T> v = cast<T>(x + 1) * T(0.37);
  const std::vector<Expr<T>> calls{exp(v), log(v), pow(v, v), sin(v), cos(v), tan(v), tanh(v), atan2(v, T(2)), erf(v)};
  Func<T, 2> out{"out"};
  Expr<T> value = sqrt(v);
  for (int i = 0; i < std::ssize(calls); ++i) value = select(y == i, calls[i], value);
  out(x, y) = value;
  out.gpu_tile(x, y, xi, yi, 8, 2, Tail::guard);
  const Buffer<T, 2> got = realize<Gpu>(out, {24, 10}), wanted = realize<Interp>(out, {24, 10});
  for (int i = 0; i < got.size(); ++i) {
    CAPTURE(i);
    CHECK(std::abs(got.data()[i] - wanted.data()[i]) <=
          8 * std::numeric_limits<T>::epsilon() * std::abs(wanted.data()[i]));
  }
}

TEST_CASE("operations that drivers have got wrong") {
  Grid out{"out"};
  const Expr<int32_t> is_negative = select(cast<int64_t>(src(x, y)) < 0, 1, 0);
  out(x, y) = is_negative + 2 * saturating_cast<int8_t>(cast<float>(src(x, y)) / 0.0F) + 512 * popcount(src(x, y));
  out.gpu_tile(x, y, xi, yi, 8, 4);
  check_against_interp(out);
}

TEST_CASE("a strict fma rounds once") {
  const Expr<float> near_one = 1.0F + cast<float>(src(x, y)) * 0x1p-20F;
  Grid out{"out"};
  out(x, y) = reinterpret<int32_t>(fma(near_one, near_one, -1.0F));
  out.gpu_tile(x, y, xi, yi, 8, 4);
  check_against_interp(out, {.float_mode = FloatMode::strict});
}

TEST_CASE("a copy is made only when the other side needs the values") {
  Grid first{"first"}, second{"second"}, third{"third"}, out{"out"};
  first(x, y) = src(x, y) + 1;
  second(x, y) = first(x, y) * 2;
  third(x, y) = second(x, y) - 3;
  out(x, y) = third(x, y) + first(x, y);
  for (const Grid& stage : {first, second}) stage.compute_root().gpu_tile(x, y, xi, yi, 8, 4);
  third.compute_root();
  out.gpu_tile(x, y, xi, yi, 8, 4);
  check_against_interp(out);

  const auto call = jit<Gpu>(pipeline_of(out));
  const Plane input = noise(16, 8), result(16, 8);
  const uint64_t sent = counted(WEFT_BYTES_TO_DEVICE), fetched = counted(WEFT_BYTES_TO_HOST);
  call(input, result);
  CHECK(counted(WEFT_BYTES_TO_DEVICE) - sent == 2 * 512);   // src and third
  CHECK(counted(WEFT_BYTES_TO_HOST) - fetched == 2 * 512);  // second and out
}

TEST_CASE("the host and a kernel both read an input that is on the device") {
  Grid on_host{"on_host"}, out{"out"};
  on_host(x, y) = src(x, y) + 1;
  out(x, y) = on_host(x, y) + src(x, y);
  on_host.compute_root();
  out.gpu_tile(x, y, xi, yi, 8, 4);
  const Plane input = noise(16, 8), result(16, 8);
  jit<Gpu>(pipeline_of(out))(on_device(input), result);
  CHECK(result(9, 5) == 2 * input(9, 5) + 1);
}

TEST_CASE("an async host producer feeds kernels through a ring") {
  const Blur blur;
  blur.out.split(y, by, y, 4, Tail::guard).gpu_tile(x, y, xi, yi, 8, 4, Tail::guard);
  blur.across.compute_at(blur.out, by).hoist_storage_root().ring_buffer(3).async();
  check_against_interp(blur.out);
  const std::string mlir = to_mlir<Gpu>(pipeline_of(blur.out));
  REQUIRE(mlir.find("gpu.launch_func") != std::string::npos);
  CHECK(mlir.find("async.execute") < mlir.find("gpu.launch_func"));
}

TEST_CASE("chained calls on device Buffers copy, load and allocate nothing, from any thread") {
  const Blur blur;
  blur.out.gpu_tile(x, y, xi, yi, 8, 4);
  const auto call = jit<Gpu>(pipeline_of(blur.out));
  const Plane input = noise(20, 12), once(20, 12), twice(20, 12);
  call(input, once);
  call(once, twice);

  const Plane source = on_device(input);
  std::vector<std::array<Plane, 2>> planes(4);
  for (auto& pair : planes) pair = {on_device(input), on_device(input)};
  const auto traffic = [] {
    return counted(WEFT_BYTES_TO_DEVICE) + counted(WEFT_BYTES_TO_HOST) + counted(WEFT_KERNELS_LOADED) +
           counted(WEFT_DRIVER_ALLOCATIONS);
  };
  const uint64_t before = traffic();
  std::vector<std::jthread> threads;
  for (const auto& pair : planes) {
    threads.emplace_back([&] {
      call(source, pair[0]);
      call(pair[0], pair[1]);
    });
  }
  threads.clear();
  CHECK(traffic() == before);
  for (const auto& pair : planes) CHECK(same(pair[1].to<Cpu>(), twice));
}

TEST_CASE("a check that fails in a kernel reaches the caller, and the next call works") {
  Grid looked_up{"looked_up"}, out{"out"};
  looked_up(x, y) = src(require(src(x, y) != 99, src(x, y), "not 99"), 0);
  out(x, y) = looked_up(x, y);
  out.gpu_tile(x, y, xi, yi, 4, 2);
  looked_up.compute_at(out, x).gpu_threads(x, y);
  const auto call = jit<Gpu>(pipeline_of(out));
  const Plane input(8, 4), result(8, 4);
  input(5, 3) = -1'000'000;
  check_error(Errc::out_of_bounds, "-1000000", [&] { call(input, result); });
  input(5, 3) = 99;
  check_error(Errc::requirement_failed, "not 99", [&] { call(input, result); });
  input(5, 3) = input(7, 0) = 7;
  call(input, result);
  CHECK(result(5, 3) == 7);
}

TEST_CASE("coordinates may be large, but an index past 32 bits is refused") {
  Grid out{"out"};
  out(x, y) = x / 3;
  out.gpu_tile(x, y, xi, yi, 8, 4, Tail::guard);
  const Plane far = Plane(10, 2).translated(0, INT32_MAX - 100);
  jit<Gpu>(pipeline_of(out))(noise(1, 1), far);
  CHECK(far(INT32_MAX - 95, 1) == (INT32_MAX - 95) / 3);

  const Param<int32_t> size{"size"};
  const RDom r(0, size, 0, size);
  const RVar both{"both"};
  Func<int32_t, 0> count{"count"};
  count() = 0;
  count() += r.x % 2;
  count.update().atomic().fuse(r.x, r.y, both).gpu_blocks(both);
  const auto call = jit<Gpu>(Pipeline{"count", inputs(size), outputs(count)});
  const auto total = Buffer<int32_t, 0>::scalar();
  call(6, total);
  CHECK(total() == 18);
  check_error(Errc::limit, "past 32 bits", [&] { call(70'000, total); });
}

TEST_CASE("what a GPU cannot do is refused by name") {
  const auto refused = [](Errc code, const std::string& words,
                          const std::function<void(const Grid&, const Grid&)>& schedule) {
    const Blur blur;
    schedule(blur.across, blur.out);
    check_refused(code, words, blur.out);
  };
  refused(Errc::limit, "64 x 32 threads", [](const Grid&, const Grid& out) { out.gpu_tile(x, y, xi, yi, 64, 32); });
  refused(Errc::limit, "bytes of shared memory (across: ", [](const Grid& across, const Grid& out) {
    out.tile(x, y, xi, yi, 256, 256).gpu_blocks(x, y).gpu_threads(xi).reorder(yi, xi);
    across.compute_at(out, x);
  });
  refused(Errc::bad_schedule, "no small constant size", [](const Grid& across, const Grid& out) {
    out.gpu_tile(y, yi, 4);
    across.compute_at(out, yi);
  });
  refused(Errc::bad_schedule, "inside a thread loop",
          [](const Grid&, const Grid& out) { out.gpu_blocks(x).gpu_threads(y); });
  refused(Errc::bad_schedule, "adjacent",
          [](const Grid&, const Grid& out) { out.split(y, y, yi, 4).gpu_blocks(x, y); });
  refused(Errc::bad_schedule, "cannot be parallel",
          [](const Grid&, const Grid& out) { out.gpu_blocks(y).parallel(x); });
  refused(Errc::bad_schedule, "do not form one nest", [](const Grid& across, const Grid& out) {
    out.gpu_tile(x, y, xi, yi, 8, 4);
    across.compute_at(out, yi).gpu_threads(x);
  });
  refused(Errc::bad_schedule, "stored outside the GPU loops",
          [](const Grid& across, const Grid&) { across.compute_root().store_in(Memory::gpu_shared); });

  Grid calls{"calls"};
  calls(x, y) = Extern<int(int)>{"abs"}(x);
  check_refused(Errc::bad_schedule, "the C function abs cannot run on a GPU", calls.gpu_tile(x, xi, 8));
}

TEST_CASE("a script's kernel may loop, keeps what it does not write, and stops at a bad access") {
  const script::Module module = script::parse(R"(
@pipeline
def first_negative(src: Input[i32, 2], out: Output[i32, 2]):
    for y in gpu_threads(4):
        x = 0
        while src[x, y] >= 0:
            x += 1
        out[0, y] = x
)");
  using Signature = void(Buffer<const int32_t, 2>, Plane);
  const auto call = on_cuda ? script::jit<Cuda, Signature>(module) : script::jit<Vulkan, Signature>(module);
  const Plane input(8, 4), result = Plane(2, 4).fill(9);
  for (int row = 0; row < 4; ++row) input(2 * row, row) = -1;
  call(input, result);
  CHECK(result(0, 3) == 6);
  CHECK(result(1, 3) == 9);
  check_error(Errc::out_of_bounds, "src[8, ", [&] { call(Plane(8, 4), result); });
}

TEST_CASE("an object holds its kernels") {
  const Blur blur;
  blur.out.gpu_tile(x, y, xi, yi, 8, 4);
  const Plane input = noise(20, 12), got(20, 12), wanted(20, 12);
  through_object(pipeline_of(blur.out)).get<void(Buffer<const int32_t, 2>, Plane)>("p")(input, got);
  jit<Interp>(pipeline_of(blur.out))(input, wanted);
  CHECK(same(got, wanted));
}

TEST_CASE("an integer that goes through a float is rounded") {
  const Grid out{"out"};
  out(x, y) = cast<int32_t>(cast<int64_t>(cast<float>(cast<int64_t>(src(x, y) * 1'000'003))));
  out.gpu_tile(x, y, xi, yi, 8, 4);
  check_against_interp(out);
}

TEST_CASE("each thread takes its own steps, and stops by itself") {
  const Grid steps{"steps"}, out{"out"};
  const RDom r(0, x % 5 + src(x, y) % 3);
  r.until(steps(x, y) % 7 == 3);
  steps(x, y) = y;
  steps(x, y) += r + 1;
  out(x, y) = select(x < 9, steps(x, y), src(x - 9, y));
  out.gpu_tile(x, y, bx, by, xi, yi, 8, 4);
  SUBCASE("in its reader") {}
  SUBCASE("alone in its block") { steps.compute_at(out, bx); }
  check_against_interp(out);
}

TEST_CASE("a kernel's Func may be memoized and given sizes, but is not traced") {
  const Grid f{"f"}, out{"out"};
  f(x, y) = src(x, y) * 3;
  out(x, y) = f(x, y) + f(x + 1, y);
  out.gpu_tile(x, y, bx, by, xi, yi, 8, 4);
  SUBCASE("memoized") {
    f.compute_root().memoize().gpu_tile(x, y, xi, yi, 8, 4);
    const auto call = jit<Gpu>(pipeline_of(out));
    const Plane input = noise(40, 24), got(37, 21);
    for (const int value : {1, 1, 2, 1}) {
      input(5, 5) = value;
      call(on_device(input), got);
      CHECK(got(5, 5) == (value + input(6, 5)) * 3);
    }
  }
  SUBCASE("sized") {
    f.compute_at(out, bx).align_bounds(y, 2).bound_extent(x, 10).bound_storage(x, 11).gpu_threads(x, y);
    out.specialize(src.width() > 1);
    out.specialize_fail("too narrow");
    check_against_interp(out);
  }
  SUBCASE("memoized in a kernel") {
    f.compute_at(out, bx).memoize();
    check_refused(Errc::bad_schedule, "memoize: f is computed inside a vector loop or a GPU loop", out);
  }
  SUBCASE("traced") {
    f.compute_root().trace_loads();
    check_refused(Errc::bad_schedule, "tracing f cannot run on a GPU", out);
  }
}
