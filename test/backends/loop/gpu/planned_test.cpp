// Kernels for pipelines that have no schedule.
#include "support.hpp"

namespace weft::test::gpu {
namespace {

/// Returns its MLIR. Sizes that no tile divides must give Cpu's values.
std::string check_planned(const Grid& out, uint64_t launches) {
  const auto on_gpu = jit<Gpu>(pipeline_of(out));
  const auto oracle = jit<Cpu>(pipeline_of(out));
  for (const auto& [width, height] : {std::pair{1, 1}, {131, 70}}) {
    CAPTURE(width);
    const Plane input = noise(140, 140), got(width, height), wanted(width, height);
    const uint64_t before = counted(WEFT_KERNELS_LAUNCHED);
    on_gpu(input, got);
    CHECK(counted(WEFT_KERNELS_LAUNCHED) - before == launches);
    oracle(input, wanted);
    CHECK(same(got, wanted));
  }
  return to_mlir<Gpu>(pipeline_of(out));
}

int32_t twice(int32_t value) { return 2 * value; }

TEST_CASE("a chain of stencils is one kernel, whose stages share memory") {
  Grid step = repeat_edge(src);
  for (int i = 0; i < 3; ++i) {
    const Grid next{"step"};
    next(x, y) = (step(x - 1, y) + step(x + 1, y) * step(x, y - 1) + step(x, y + 1)) / 3 % 101 / (step(x, y) % 7 + 1);
    step = next;
  }
  check_contains(check_planned(step, 1), "gpu.barrier");
  CHECK(!holds(to_mlir<Gpu>(pipeline_of(step), {.schedule = Schedule::as_written}), "gpu.func"));
}

TEST_CASE("a product stages both operands, and a transpose goes through shared memory") {
  const Grid product{"product"}, turned{"turned"};
  const RDom k(0, src.width() - 100);
  product(x, y) = sum(src(k, y) * repeat_edge(src)(x, k));
  CHECK(occurrences(check_planned(product, 1), "gpu.barrier") >= 2);
  turned(x, y) = src(y, x);
  check_contains(check_planned(turned, 1), "gpu.barrier");
}

TEST_CASE("a product whose operands cannot be staged still keeps its sums in registers") {
  const Grid gram{"gram"};
  const RDom k(0, src.width() - 100);
  gram(x, y) = sum(src(k, y) * src(k, x));
  check_planned(gram, 1);
  if (on_cuda) CHECK(!holds(to_assembly<Cuda>(pipeline_of(gram)), ".local"));
}

TEST_CASE("a histogram is atomic, and a short scan of it stays on the device") {
  const Func<int32_t, 1> count{"count"}, below{"below"};
  const RDom all(src), level(1, 255);
  count(x) = 0;
  count(src(all.x, all.y) & 255) += 1;
  below(x) = count(x);
  below(level) += below(level - 1);
  below.bound(x, 0, 256);
  const Grid out{"out"};
  out(x, y) = below(src(x, y) & 255);
  const uint64_t before = counted(WEFT_BYTES_TO_HOST);
  check_contains(check_planned(out, 5), "atomic_rmw");
  CHECK(counted(WEFT_BYTES_TO_HOST) - before == sizeof(int32_t) * (1 + 131 * 70));
}

TEST_CASE("a stage with an Extern stays on the host, between kernels") {
  const Grid called{"called"}, out{"out"};
  called(x, y) = Extern{"twice", &twice}(src(x, y));
  out(x, y) = called(x, y) + called(x + 1, y + 1) + called(x + 1, y) + called(x, y + 1);
  check_planned(out, 1);
}

TEST_CASE("a pipeline that requires a stride of an Input gets kernels") {
  const Grid out{"out"};
  out(x, y) = src(0, x) + y;
  const Plane column = noise(1, 9), got(9, 2);
  jit<Gpu>(pipeline_of(out).require(src.stride(1) == 1, "one column"))(column, got);
  CHECK(got(8, 1) == column(0, 8) + 1);
}

}  // namespace
}  // namespace weft::test::gpu
