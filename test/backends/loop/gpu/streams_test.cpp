// Calls on the user's CUDA streams. The emulator runs a stream only as far as something waits for it.
#include "support.hpp"

#include <dlfcn.h>

namespace weft::test::gpu {
namespace {

template <class... Arguments>
int cu(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...);
}

/// A stream that does not take turns with the default one.
struct Lane {
  void* stream = nullptr;
  Context context;

  Lane() {
    void* primary = nullptr;
    REQUIRE(weft_device_open(weft_cuda()) == WEFT_OK);
    cu("cuDevicePrimaryCtxRetain", &primary, 0);
    cu("cuCtxPushCurrent_v2", primary);
    REQUIRE(cu("cuStreamCreate", &stream, 1U) == 0);
    context.set_cuda_stream(stream);
  }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() {
    cu("cuStreamDestroy_v2", stream);
    cu("cuCtxPopCurrent_v2", static_cast<void**>(nullptr));
  }

  bool is_idle() const { return cu("cuStreamQuery", stream) == 0; }
};

struct WithoutDefaultStream {
  WithoutDefaultStream() { setenv("CUDA_EMULATOR_NO_DEFAULT_STREAM", "1", 1); }
  ~WithoutDefaultStream() { unsetenv("CUDA_EMULATOR_NO_DEFAULT_STREAM"); }
};

/// Adds 3, through scratch memory on the device.
auto adder() {
  const Grid first{"first"}, out{"out"};
  first(x, y) = src(x, y) + 1;
  out(x, y) = first(x, y) + 2;
  first.compute_root().gpu_tile(x, y, xi, yi, 8, 4, Tail::guard);
  out.gpu_tile(x, y, xi, yi, 8, 4, Tail::guard);
  return jit<Cuda>(pipeline_of(out));
}

Plane filled(int32_t value) { return Plane(20, 9).fill(value).to<Cuda>(); }
int32_t corner_of(const Plane& plane) { return plane.to<Cpu>()(19, 8); }

TEST_SUITE("streams" * doctest::skip(!on_cuda)) {
  TEST_CASE("a call on a stream neither waits nor touches the default stream") {
    const auto add = adder();
    const Plane a = filled(10), b = filled(0), c = filled(0), on_host(20, 9);
    Lane lane, other;
    {
      const WithoutDefaultStream forbidden;
      add(other.context, a, c);
      add(lane.context, a, b);
      add(lane.context, b.cropped(0, 1, 19), b.cropped(0, 1, 19));  // in place, so it is copied row by row
      CHECK(!lane.is_idle());
      lane.context.sync();
      CHECK(lane.is_idle());
      add(lane.context, b, on_host);
      CHECK(!other.is_idle());
    }
    CHECK(on_host(19, 8) == 19);
    CHECK(corner_of(c) == 13);
  }

  TEST_CASE("the stream that differs from thread to thread is refused") {
    Context context;
    context.set_cuda_stream(reinterpret_cast<void*>(2));
    check_error(Errc::bad_argument, "cudaStreamPerThread", [&] { adder()(context, filled(1), filled(0)); });
  }

  TEST_CASE("streams that share a Buffer keep the order of the calls") {
    const auto add = adder();
    const Plane a = filled(10), b = filled(0), c = filled(0), d = filled(0);
    Lane first, second, third;
    add(a, b);
    add(first.context, b, c);
    add(second.context, c, d);  // reads what the first writes
    add(third.context, a, c);   // overwrites what the second reads
    add(d, a);                  // overwrites what the third reads
    third.context.sync();
    CHECK(corner_of(d) == 19);
    CHECK(corner_of(c) == 13);
    CHECK(corner_of(a) == 22);
  }

  TEST_CASE("a writer follows any number of readers, whose streams may be gone") {
    const auto add = adder();
    const Plane shared = filled(1), source = filled(100);
    const std::array results{filled(0), filled(0), filled(0), filled(0), filled(0), filled(0), filled(0)};
    for (const Plane& result : results) {
      Lane reader;
      add(reader.context, shared, result);
    }
    Lane writer;
    add(writer.context, source, shared);
    writer.context.sync();
    for (const Plane& result : results) CHECK(corner_of(result) == 4);
  }

  TEST_CASE("freed memory is reused at once by its own stream, and by no other before its work is done") {
    const auto add = adder();
    const Plane a = filled(10), b = filled(0), c = filled(0);
    Plane dropped = filled(50);
    Lane lane;
    weft_device_set_pool_limit(weft_cuda(), 0);
    weft_device_set_pool_limit(weft_cuda(), size_t{1} << 30);
    add(lane.context, a, b);
    const uint64_t before = counted(WEFT_DRIVER_ALLOCATIONS);
    add(lane.context, dropped, c);
    CHECK(counted(WEFT_DRIVER_ALLOCATIONS) == before);
    dropped = {};
    Lane other;
    add(other.context, Plane(20, 9).fill(0), Plane(20, 9));
    CHECK(!lane.is_idle());
    CHECK(corner_of(c) == 53);
  }

  TEST_CASE("no load passes the end of borrowed memory") {
    const Lane lane;
    const Grid out{"out"};
    out(x, y) = src(4 * x, 0) + src(4 * x + 1, 0) + src(4 * x + 2, 0);
    out.bound(x, 0, 2).gpu_tile(x, xi, 2);
    uint64_t address = 0;
    REQUIRE(cu("cuMemAlloc_v2", &address, 7 * sizeof(int32_t)) == 0);
    const Plane borrowed = Plane::on<Cuda>(address, {Dim{0, 7, 1}, Dim{0, 1, 7}}), got(2, 1);
    borrowed.copy_from(Plane(7, 1).fill(5));
    jit<Cuda>(pipeline_of(out))(borrowed, got);
    CHECK(got(1, 0) == 15);
    cu("cuMemFree_v2", address);
  }
}

}  // namespace
}  // namespace weft::test::gpu
