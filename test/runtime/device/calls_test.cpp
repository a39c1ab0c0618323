// Calls of GPU pipelines: what is copied when, and that the answer is right wherever the arguments live.
#include "harness.hpp"

#include <weft/context.hpp>

#include <atomic>
#include <thread>

namespace weft::test {
namespace {

constexpr uint8_t by_both = WEFT_USED_BY_HOST | WEFT_USED_BY_DEVICE;

TEST_CASE("host Buffers are copied once each way, and only their elements") {
  const Cube in = numbered(6, 5, 1).cropped(0, 1, 3);
  const Cube whole = numbered(6, 5, 1, 100);
  const Cube expected = whole.copy();
  for_each(in, [&](int x, int y, int z) { expected(x, y, z) = in(x, y, z) + 1; });
  const GpuPipeline pipeline;
  REQUIRE(pipeline.run(in, whole.cropped(0, 1, 3)) == WEFT_OK);
  CHECK(values_of(whole) == values_of(expected));

  const Counters counted;
  REQUIRE(pipeline.run(in, whole.cropped(0, 1, 3)) == WEFT_OK);
  CHECK(counted[WEFT_BYTES_TO_DEVICE] == 60);
  CHECK(counted[WEFT_BYTES_TO_HOST] == 60);
  CHECK(counted[WEFT_KERNELS_LAUNCHED] == 1);
  CHECK(counted[WEFT_KERNELS_LOADED] == 0);
  CHECK(counted[WEFT_DRIVER_ALLOCATIONS] == 0);
  CHECK(counted[WEFT_BYTES_IN_USE] == 0);
}

TEST_CASE("an output that is not overwritten keeps the values that no kernel writes") {
  const Cube out = numbered(3, 1, 1, 100);
  const auto first_only = [](weft_frame* frame, void* const*) {
    return launch_add(frame, {1, 1, 1}, argument(frame, 0), argument(frame, 1), 1);
  };
  REQUIRE(GpuPipeline(WEFT_USED_BY_DEVICE, WEFT_USED_BY_DEVICE).run(numbered(3, 1, 1), out, first_only) == WEFT_OK);
  CHECK(values_of(out) == std::vector{2, 101, 102});
}

TEST_CASE("chained calls on device Buffers copy nothing") {
  const Cube start = numbered(9, 4, 2);
  Cube from = to_device(start).cropped(0, 1, 7);
  Cube to = to_device(start).cropped(0, 1, 7);
  const GpuPipeline pipeline;
  REQUIRE(pipeline.run(from, to) == WEFT_OK);
  Context context;
  const Counters counted;
  for (int call = 0; call < 200; ++call) {  // more than a queue holds
    REQUIRE(pipeline.run(from, to, increment, context.native()) == WEFT_OK);
    std::swap(from, to);
  }
  context.sync();
  CHECK(counted[WEFT_BYTES_TO_DEVICE] + counted[WEFT_BYTES_TO_HOST] + counted[WEFT_BYTES_WITHIN_DEVICE] == 0);
  CHECK(counted[WEFT_DRIVER_ALLOCATIONS] == 0);
  CHECK(values_of(from) == values_of(start.cropped(0, 1, 7), 200));
}

/// out = 2 * in + 1, by way of the host, or of the device and then the host.
int32_t double_on_host(weft_frame* frame, void* const* arguments, bool starts_on_device) {
  const Cube in = on_host(arguments[0]);
  const Cube out = on_host(arguments[1]);
  if (starts_on_device) {
    REQUIRE(increment(frame, arguments) == WEFT_OK);
    for (const int32_t i : {0, 1}) REQUIRE(weft_rt_to_host(frame, weft_rt_argument_mirror(frame, i)) == WEFT_OK);
  }
  for_each(out, [&](int x, int y, int z) {
    out(x, y, z) = in(x, y, z) + (starts_on_device ? out(x, y, z) : in(x, y, z) + 1);
  });
  if (starts_on_device) weft_rt_host_wrote(weft_rt_argument_mirror(frame, 1));
  return WEFT_OK;
}

TEST_CASE("any layout and any overlap give the right answer, on either side, whoever uses the arguments") {
  std::mt19937 random(2);
  for (const uint8_t uses : {uint8_t{WEFT_USED_BY_DEVICE}, uint8_t{WEFT_USED_BY_HOST}, by_both}) {
    for (const int overwritten : {0, int{WEFT_OVERWRITTEN}}) {
      GpuPipeline pipeline(uses, uses | overwritten);
      const auto kernel = [&](weft_frame* frame, void* const* arguments) {
        for (const int i : {0, 1}) {
          const weft_dim& row = static_cast<const weft_buffer*>(arguments[i])->dims[0];
          if (pipeline.pipeline.declared[i].any_stride == 0) CHECK((row.stride == 1 || row.extent == 1));
        }
        return uses == WEFT_USED_BY_DEVICE ? increment(frame, arguments)
                                           : double_on_host(frame, arguments, uses == by_both);
      };
      for (int round = 0; round < 48; ++round) {
        INFO("uses ", uses | overwritten, ", round ", round);
        for (weft_argument_info& declared : pipeline.pipeline.declared) declared.any_stride = random() % 3 == 0 ? 7 : 0;
        const std::array<int, 3> extents = random_extents(random);
        const View in(random, extents, true);
        const View out(random, extents, false);
        const Cube expected = numbered(View::room, 1, 1, -9000);
        const bool overlaps = round % 3 == 0;
        const Cube source = overlaps ? expected.copy() : numbered(View::room, 1, 1);
        const Cube target = random() % 3 == 0 ? expected.copy() : to_device(expected);
        const Cube given = overlaps ? target : random() % 3 == 0 ? source : to_device(source);
        REQUIRE(pipeline.run(in.of(given), out.of(target), kernel) == WEFT_OK);
        const Cube read = in.of(source);
        const Cube written = out.of(expected);
        const int factor = uses == WEFT_USED_BY_DEVICE ? 1 : 2;
        for_each(read, [&](int x, int y, int z) { written(x, y, z) = factor * read(x, y, z) + 1; });
        REQUIRE(values_of(target) == values_of(expected));
      }
    }
  }
}

TEST_CASE("a host Buffer has its declared layout on the device") {
  GpuPipeline pipeline;
  pipeline.pipeline.declared[0].interleaved = 3;
  const Cube in = numbered(5, 4, 3);
  const Cube out(5, 4, 3);
  REQUIRE(pipeline.run(in, out, [](weft_frame* frame, void* const* arguments) {
    CHECK(argument(frame, 0).offset_and_strides == std::array<int64_t, 4>{0, 3, 15, 1});
    return increment(frame, arguments);
  }) == WEFT_OK);
  CHECK(values_of(out) == values_of(in, 1));
}

TEST_CASE("the rules for arguments hold on a device too") {
  GpuPipeline pipeline;
  const Cube resident = to_device(numbered(4, 4, 1));
  weft_buffer view = resident.native();
  view.device = is_vulkan() ? weft_cuda() : weft_vulkan();
  check_failure(pipeline.run(detail::BufferAccess::adopt<int32_t, 3>(view, {}), resident), WEFT_BAD_ARGUMENT,
                "input \"in\" is on another device");
  std::array<Dim, 3> dims{{{0, 4, 1}, {0, 400, 4}, {0, 1, 0}}};
  view = resident.native();
  view.dims = dims.data();
  check_failure(pipeline.run(detail::BufferAccess::adopt<int32_t, 3>(view, {}), Cube(4, 4, 1)), WEFT_BAD_ARGUMENT,
                "input \"in\" reaches outside");
  dims[1].stride = 0;
  check_failure(pipeline.run(Cube(4, 400, 1), detail::BufferAccess::adopt<int32_t, 3>(view, {})), WEFT_BAD_ARGUMENT,
                "shares elements with itself");
  pipeline.pipeline.strict_layout = true;
  check_failure(pipeline.run(resident.transposed(0, 1), Cube(4, 4, 1)), WEFT_BAD_ARGUMENT, "strict_layout");
}

TEST_CASE("empty arguments and storages can be bound, and an empty grid launches nothing") {
  const GpuPipeline pipeline;
  for (const Cube& empty : {Cube(0, 2, 1), to_device(Cube(2, 0, 1))}) {
    const Counters counted;
    CHECK(pipeline.run(empty, empty.copy()) == WEFT_OK);
    CHECK(counted[WEFT_KERNELS_LAUNCHED] == 0);
    CHECK(pipeline.run(empty, Cube(0, 0, 0), [](weft_frame* frame, void* const*) {
      const std::array<int64_t, 3> extents{INT64_MAX, INT64_MAX, -1};
      const Operand storage{weft_rt_mirror(frame, nullptr, 4, 3, extents.data(), "none"), {}};
      return launch_add(frame, {1, 1, 1}, argument(frame, 0), storage, 1);
    }) == WEFT_OK);
    CHECK(counted[WEFT_KERNELS_LAUNCHED] == 1);
  }
}

TEST_CASE("a storage is copied only when the other side asks, and a constant never") {
  const GpuPipeline pipeline(0);
  const Cube out(3, 1, 1);
  const auto kernel = [](weft_frame* frame, void* const*) {
    const Counters counted;
    const std::array<int64_t, 3> grid{3, 1, 1};
    std::array<int32_t, 3> host{};
    const Operand table{weft_rt_constant_mirror(frame, 0), {0, 1}};
    const Operand shared{weft_rt_mirror(frame, host.data(), 4, 1, grid.data(), "shared"), {0, 1}};
    const Operand hidden{weft_rt_mirror(frame, nullptr, 4, 1, grid.data(), "hidden"), {0, 1}};
    launch_add(frame, grid, table, shared, 1);
    for (int i = 0; i < 2; ++i) weft_rt_to_host(frame, shared.mirror);
    CHECK(host == std::array{11, 21, 31});
    host[1] = 50;
    weft_rt_host_wrote(shared.mirror);
    for (int i = 0; i < 2; ++i) launch_add(frame, grid, shared, hidden, 1);
    const int64_t in_use = counted[WEFT_BYTES_IN_USE];
    weft_rt_release_mirror(frame, shared.mirror);
    CHECK(counted[WEFT_BYTES_IN_USE] < in_use);
    CHECK(counted[WEFT_BYTES_TO_HOST] == 12);
    CHECK(counted[WEFT_BYTES_TO_DEVICE] == 12);
    return launch_add(frame, grid, hidden, argument(frame, 1), 1);
  };
  REQUIRE(pipeline.run(Cube(1, 1, 1), out, kernel) == WEFT_OK);
  CHECK(values_of(out) == std::vector{13, 52, 33});
}

TEST_CASE("a grid that is too large for the device is launched in parts") {
  const Cube in = numbered(1, 66'000, 1);
  const Cube out(1, 66'000, 1);
  const Counters counted;
  REQUIRE(GpuPipeline().run(in, out) == WEFT_OK);
  CHECK(counted[WEFT_KERNELS_LAUNCHED] == 2);
  CHECK((values_of(out) == values_of(in, 1)));
}

TEST_CASE("many words reach a kernel, and its failed check fails the call and writes no host output") {
  const Counters counted;
  const Cube out(1, 1, 1);
  {
    const GpuPipeline pipeline;
    const auto run_with = [&](int32_t last) {
      return pipeline.run(Cube(1, 1, 1), out, [&](weft_frame* frame, void* const*) {
        const std::array<int64_t, 3> grid{1, 1, 1};
        const Operand leftover{weft_rt_mirror(frame, nullptr, 4, 1, grid.data(), "leftover"), {}};
        launch_add(frame, grid, argument(frame, 0), leftover, 0);
        std::array<uint32_t, 37> words{};
        words.back() = static_cast<uint32_t>(last);
        weft_mirror* const buffer = weft_rt_argument_mirror(frame, 1);
        const uint8_t written = 1;
        return weft_rt_launch(frame, 1, grid.data(), &buffer, &written, words.data());
      });
    };
    CHECK(run_with(42) == WEFT_OK);
    check_failure(run_with(-5), WEFT_REQUIREMENT_FAILED, "-5 is negative");
    CHECK(out(0, 0, 0) == 42);
    CHECK(run_with(43) == WEFT_OK);
  }
  CHECK(out(0, 0, 0) == 43);
  CHECK(counted[WEFT_BYTES_IN_USE] == 0);
}

TEST_CASE("what 32 bits cannot index is refused") {
  const GpuPipeline pipeline;
  std::array<int32_t, 1> never_read{};
  const Cube vast(never_read.data(), {{0, 65'536, 1}, {0, 32'768, 1}, {0, 1, 0}});
  check_failure(pipeline.run(vast, Cube(1, 1, 1)), WEFT_LIMIT, "\"in\" spans more than 2147483647 elements");
  const auto vast_storage = [](weft_frame* frame, void* const*) {
    const std::array<int64_t, 2> extents{INT64_MAX, 2};
    CHECK(weft_rt_mirror(frame, nullptr, 1, 2, extents.data(), "f") == nullptr);
    return weft_rt_unwind(frame);
  };
  check_failure(pipeline.run(Cube(1, 1, 1), Cube(1, 1, 1), vast_storage), WEFT_LIMIT, "\"f\" spans more");
  const auto vast_grid = [](weft_frame* frame, void* const*) {
    return launch_add(frame, {1, int64_t{1} << 31, 1}, argument(frame, 0), argument(frame, 1), 0);
  };
  check_failure(pipeline.run(Cube(1, 1, 1), Cube(1, 1, 1), vast_grid), WEFT_LIMIT,
                "user.cpp:8: add: it has 2147483648 blocks");
}

TEST_CASE("a query has no mirrors, and loads nothing") {
  const Cube cube(1, 1, 1);
  weft_buffer view = cube.native();
  const Counters counted;
  const auto kernel = [](weft_frame* frame, void* const*) {
    CHECK(argument(frame, 0).offset_and_strides == std::array<int64_t, 4>{});
    CHECK(weft_rt_constant_mirror(frame, 0) == nullptr);
    return 0;
  };
  CHECK(GpuPipeline().pipeline.required(kernel, {&view, &view}, {nullptr, nullptr}) == WEFT_OK);
  CHECK(counted[WEFT_KERNELS_LOADED] == 0);
}

TEST_CASE("threads share a pipeline, a Context and the pool") {
  const GpuPipeline pipeline;
  Context context;
  const Counters counted;
  std::atomic<int> right{0};
  {
    std::vector<std::jthread> threads;
    for (int t = 0; t < 4; ++t) {
      threads.emplace_back([&, t] {
        for (int round = 0; round < 20; ++round) {
          const Cube in = numbered(5 + round, 3, 2, 1000 * t);
          const Cube middle = to_device(Cube(5 + round, 3, 2));
          const Cube out(5 + round, 3, 2);
          const bool ran =
              pipeline.run(in, middle, increment, context.native()) == WEFT_OK && pipeline.run(middle, out) == WEFT_OK;
          if (round == 10) weft_device_set_pool_limit(device(), t % 2 == 0 ? 0 : 1 << 20);
          right += ran && values_of(out) == values_of(in, 2);
        }
      });
    }
  }
  context.sync();
  weft_device_set_pool_limit(device(), size_t{1} << 30);
  CHECK(right == 80);
  CHECK(counted[WEFT_KERNELS_LOADED] == 2);
}

TEST_CASE("the threads of one call share its mirrors") {
  const Cube in = numbered(8, 40, 1);
  const Cube out(8, 40, 1);
  const auto by_rows = [](weft_frame* frame, void* const*) {
    return parallel_for(frame, 0, 40, [](weft_frame* inner, int64_t y) {
      Operand from = argument(inner, 0);
      Operand to = argument(inner, 1);
      from.offset_and_strides[0] = to.offset_and_strides[0] = 8 * y;
      return launch_add(inner, {8, 1, 1}, from, to, 1);
    });
  };
  const GpuPipeline pipeline;
  const Counters counted;
  REQUIRE(pipeline.run(in, out, by_rows) == WEFT_OK);
  CHECK(values_of(out) == values_of(in, 1));
  CHECK(counted[WEFT_BYTES_TO_DEVICE] == 4 * in.size() + static_cast<int64_t>(sizeof GpuPipeline::table));
}

}  // namespace
}  // namespace weft::test
