// What makes kernels fast or portable on real GPUs, as far as their code and their values show it.
#include <weft/script.hpp>

#include "support.hpp"

#include <numeric>

namespace weft::test::gpu {
namespace {

template <class T>
auto summing() {
  const Func<T, 1> total{"total"};
  const RDom r(0, src.width());
  const RVar block{"block"}, thread{"thread"};
  total(x) = T(0);
  total(x) += cast<T>(src(r, x));
  total.update().atomic().split(r, block, thread, 128).gpu_blocks(block, x).gpu_threads(thread);
  return Pipeline{"p", inputs(src), outputs(total)};
}

TEST_CASE_TEMPLATE("a block reduces its own values, and then makes one atomic", T, uint8_t, int32_t, int64_t, float,
                   double) {
  const Plane input = noise(300, 2);
  const Buffer<T, 1> got(2);
  jit<Gpu>(summing<T>())(input, got);
  CHECK(got(1) == static_cast<T>(std::accumulate(&input(0, 1), &input(0, 1) + 300, 0)));
  CHECK(holds(to_mlir<Gpu>(summing<T>()), "gpu.barrier") == (on_cuda || sizeof(T) <= 4));
  if (!on_cuda) return;
  const std::string ptx = to_assembly<Cuda>(summing<T>());
  check_contains(ptx, "shfl.sync.bfly");
  CHECK(holds(ptx, ".cas.") == (sizeof(T) < 4));
}

TEST_CASE("extremes and bit operations are reduced within a warp too") {
  const Func<std::tuple<float, int8_t, int32_t>, 1> all{"all"};
  const RDom r(0, src.width());
  const RVar block{"block"}, thread{"thread"};
  all(x) = {-1e9F, int8_t{127}, 0};
  all(x) = {max(cast<float>(src(r, x)), get<0>(all(x))), min(get<1>(all(x)), cast<int8_t>(src(r, x))),
            get<2>(all(x)) ^ src(r, x)};
  all.update().atomic().split(r, block, thread, 128).gpu_blocks(block, x).gpu_threads(thread);
  const Pipeline pipeline{"p", inputs(src), outputs(all)};
  CHECK(verify<Gpu>(pipeline, noise(300, 2), Buffer<float, 1>(2), Buffer<int8_t, 1>(2), Buffer<int32_t, 1>(2))
            .message.empty());
  if (on_cuda) CHECK(occurrences(to_mlir<Cuda>(pipeline), "gpu.subgroup_reduce") >= 3);
}

TEST_CASE_TEMPLATE("conversions of 16-bit floats are exact for every value and every tie", T, f16, bf16) {
  const Func<uint16_t, 2> out{"out"};
  const Expr<float> here = cast<float>(reinterpret<T>(cast<uint16_t>(x))),
                    next = cast<float>(reinterpret<T>(cast<uint16_t>(x + 1)));
  const Expr<float> value = select(y == 0, here, here * 0.5F + next * 0.5F);
  // A Vulkan driver may flush an f32 that is subnormal, and NaNs have no fixed bits.
  out(x, y) = select(abs(value) >= 0x1p-120F, reinterpret<uint16_t>(cast<T>(value)), uint16_t{0});
  const Pipeline pipeline{"p", inputs(), outputs(out)};
  const Buffer<uint16_t, 2> got(65536, 2), wanted(65536, 2);
  jit<Gpu>(pipeline)(got);
  jit<Cpu>(pipeline)(wanted);
  CHECK(std::equal(got.data(), got.data() + got.size(), wanted.data()));
  if (on_cuda && std::is_same_v<T, f16>) check_contains(to_assembly<Cuda>(pipeline), "cvt.rn.f16.f32");
}

TEST_CASE("the size of shared memory may depend on a Param") {
  const Param<int32_t> radius{"radius"};
  const Grid doubled{"doubled"}, out{"out"};
  doubled(x, y) = 2 * repeat_edge(src)(x, y);
  const RDom r(-radius, 2 * radius + 1);
  out(x, y) = sum(doubled(x + r, y));
  out.gpu_tile(x, y, xi, yi, 16, 4, Tail::guard);
  doubled.compute_at(out, x).gpu_threads(x, y);
  const Pipeline pipeline{"p", inputs(src, radius), outputs(out)};
  const auto on_gpu = jit<Gpu>(pipeline);
  const Plane input = noise(40, 24), got(37, 9), wanted(37, 9);
  for (const int32_t size : {0, 3, 100}) {
    on_gpu(input, size, got);
    jit<Interp>(pipeline)(input, size, wanted);
    CHECK(same(got, wanted));
  }
  check_error(Errc::limit, "doubled needs 80064 elements of shared memory", [&] { on_gpu(input, 10'000, got); });
}

TEST_CASE("CUDA gives a block more than 48 KiB, up to what the device has" * doctest::skip(!on_cuda)) {
  const auto with_rows = [](int rows) {
    const Grid wide{"wide"}, low{"low"}, out{"out"};
    wide(x, y) = repeat_edge(src)(x, y) + x;
    low(x, y) = cast<int32_t>(y);
    out(x, y) = wide(x, y) + wide(x + 255, y + rows - 1) + low(x, y + 1);
    out.gpu_tile(x, y, xi, yi, 1, 1);
    wide.compute_at(out, x).gpu_threads(x);
    low.compute_at(out, x);
    return out;
  };
  const Plane input = noise(40, 24), got(2, 2), wanted(2, 2);
  jit<Gpu>(pipeline_of(with_rows(70)))(input, got);
  jit<Interp>(pipeline_of(with_rows(70)))(input, wanted);
  CHECK(same(got, wanted));
  check_error(Errc::limit, "bytes of shared memory", [&] { jit<Gpu>(pipeline_of(with_rows(226))); });
}

TEST_CASE("a staged product loads its next tile ahead, and declares its sums once") {
  const Grid product{"product"};
  const RDom k(0, src.width());
  product(x, y) = sum(src(k, y) * repeat_edge(src)(x, k));
  const std::string text = script::emit(script::lower<Cuda>(autoschedule<Cuda>(pipeline_of(product)), "flatten"));
  check_contains(text, "ahead = allocate(");
  CHECK(occurrences(text, "memory=stack") == 2);
}

TEST_CASE("no operation on f32 needs Float64" * doctest::skip(on_cuda)) {
  const Input<float, 1> in{"in"};
  const Param<float> gain{"gain"};
  const Expr<float> a = in(x), b = in(x + 1) * gain;
  const Func<float, 1> out{"out"};
  out(x) = require(a != b,
                   a / b + a % b + sqrt(a) + fma(a, b, a) + hypot(a, b) + pow(a, b) + atan2(a, b) + exp(a) + exp2(a) +
                       expm1(a) + log(a) + log2(a) + log1p(a) + cbrt(a) + sin(a) + cos(a) + tan(a) + asin(a) + acos(a) +
                       atan(a) + sinh(a) + cosh(a) + tanh(a) + asinh(a) + acosh(a) + atanh(a) + erf(a) + erfc(a) +
                       round(a) + fract(a) + lerp(a, b, a) + random_float() + a * 0.1 + cast<float>(cast<uint32_t>(a)) +
                       cast<float>(cast<f16>(a)) + cast<float>(lerp(x, cast<int32_t>(b), a)) +
                       cast<float>(cast<f16>(x)) + cast<float>(cast<bf16>(x)) + in(clamp(cast<int32_t>(a / b), 0, 3)),
                   "equal:", a);
  const std::string listing = to_assembly<Vulkan>(Pipeline{"p", inputs(in, gain), outputs(out)});
  check_contains(listing, "spirv.func");
  CHECK(!holds(listing, "Float64"));
}

TEST_CASE("a message from a kernel shows its floats") {
  const Grid out{"out"};
  out(x, y) = require(src(x, y) != 5, 1, "it is", src(x, y) * -0.25F);
  check_error(Errc::requirement_failed, "it is -1.25",
              [&] { jit<Gpu>(pipeline_of(out))(Plane(1, 1).fill(5), Plane(1, 1)); });
}

TEST_CASE("only what is read of a large input is copied") {
  const Grid out{"out"};
  out(x, y) = src(x + 100, y + 50) + src(x + 101, y + 50);
  const Plane input = noise(400, 300), got(9, 4);
  const auto on_gpu = jit<Gpu>(pipeline_of(out));
  const uint64_t before = counted(WEFT_BYTES_TO_DEVICE);
  on_gpu(input, got);
  CHECK(counted(WEFT_BYTES_TO_DEVICE) - before == 10 * 4 * sizeof(int32_t));
  CHECK(got(8, 3) == input(108, 53) + input(109, 53));
}

TEST_CASE("the profiler gives each stage its time on the device") {
  const Grid out{"out"};
  out(x, y) = src(x, y) + 1;
  Profile profile;
  Context context;
  jit<Gpu>(pipeline_of(out), {.profile = true})(context.set_profile(&profile), noise(64, 64), Plane(64, 64));
  const Profile::Row stage = profile.rows().back();
  CHECK(stage.device_nanoseconds > 0);
  CHECK(stage.device_nanoseconds <= stage.nanoseconds);
  CHECK(profile.rows()[0].device_nanoseconds == stage.device_nanoseconds);
  check_contains(profile.report(), "ms on the GPU");
}

// Meson runs these by themselves, with WEFT_VULKAN_WITHOUT.
TEST_SUITE("masked" * doctest::skip()) {
  TEST_CASE("the planner leaves doubles on the host, and a schedule that needs them is refused") {
    const Grid out{"out"};
    out(x, y) = cast<int32_t>(cast<double>(src(x, y)) * 0.1);
    check_against_interp(out);
    out.gpu_tile(x, y, xi, yi, 8, 8);
    check_error(Errc::device, "64-bit floats", [&] { jit<Gpu>(pipeline_of(out)); });
  }

  TEST_CASE("the planner also leaves there what needs doubles only once it is compiled") {
    const Grid out{"out"};
    out(x, y) = cast<int32_t>(1e6F / cast<float>(src(x, y) | 1));
    out.float_mode(FloatMode::strict);
    check_against_interp(out);
  }

  TEST_CASE("a sum does without subgroups and float atomics, but not without shared atomics of its width") {
    const Buffer<float, 1> got(1);
    jit<Gpu>(summing<float>())(Plane(300, 1).fill(2), got);
    CHECK(got(0) == 600);
    const Func<int64_t, 1> count{"count"};
    const Grid out{"out"};
    const RDom r(0, 32);
    count(x) = int64_t{0};
    count(src(r, 0) & 3) += int64_t{1};
    out(x, y) = cast<int32_t>(count(x & 3));
    out.gpu_tile(x, y, xi, yi, 8, 4);
    count.compute_at(out, x).update().atomic().gpu_threads(r);
    check_error(Errc::device, "64-bit atomics in shared memory", [&] { jit<Gpu>(pipeline_of(out)); });
  }

  TEST_CASE("a sum of 64 bits needs no shared atomics that its schedule did not ask for") {
    const Buffer<int64_t, 1> got(1);
    jit<Gpu>(summing<int64_t>())(Plane(300, 1).fill(2), got);
    CHECK(got(0) == 600);
  }
}

}  // namespace
}  // namespace weft::test::gpu
