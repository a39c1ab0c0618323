// Device Buffers, and the C API under them.
#include "harness.hpp"

#include <dlfcn.h>

namespace weft::test {
namespace {

TEST_CASE("a Buffer goes to the device and back, and the host cannot touch it there") {
  const Cube host = numbered(5, 4, 3).translated(1, -2);
  const Counters counted;
  const Cube resident = to_device(host);
  CHECK(resident.on_device());
  CHECK(resident.min(1) == -2);
  CHECK(counted[WEFT_BYTES_TO_DEVICE] == 240);
  const Cube twin = resident.copy();
  CHECK(twin.on_device());
  CHECK(counted[WEFT_BYTES_WITHIN_DEVICE] == 240);
  CHECK(counted[WEFT_BYTES_TO_HOST] == 0);
  resident.copy_from(Cube(5, 4, 3).translated(1, -2));
  CHECK(values_of(twin) == values_of(host));
  CHECK(counted[WEFT_BYTES_TO_HOST] == 240);
  CHECK(values_of(resident) == std::vector<int32_t>(60));
  check_error(Errc::bad_argument, "to<Cpu>()", [&] { return resident(0, 0, 0); });
  check_error(Errc::bad_argument, "to<Cpu>()", [&] { resident.fill(1); });
  check_error(Errc::bad_argument, "default Buffer", [] { to_device(Cube()); });
  check_error(Errc::out_of_bounds, "does not cover", [&] { resident.copy_from(Cube(5, 4, 3)); });
}

TEST_CASE("views of a device Buffer see the right elements") {
  const Cube host = numbered(7, 6, 5);
  const Cube resident = to_device(host);
  CHECK(values_of(resident.cropped(0, 2, 3).transposed(0, 2)) == values_of(host.cropped(0, 2, 3).transposed(0, 2)));
  CHECK(resident.sliced(1, 4).sliced(0, 3).sliced(0, 2).to<Cpu>()() == host(3, 4, 2));
  CHECK(to_device(Cube(3, 0, 2)).copy().to<Cpu>().extent(2) == 2);
}

TEST_CASE("an interleaved picture stays interleaved on the device, without its padding") {
  std::vector<uint8_t> bytes(64);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(i);
  const auto picture = to_device(Buffer<uint8_t, 3>(bytes.data(), {{0, 5, 3}, {0, 4, 16}, {0, 3, 1}}));
  CHECK(std::array{picture.stride(0), picture.stride(1), picture.stride(2)} == std::array<int64_t, 3>{3, 15, 1});
  CHECK(picture.copy().stride(0) == 1);
  CHECK(picture.copy().to<Cpu>()(4, 3, 1) == 61);
}

TEST_CASE("copies between any layouts, in any direction, write only their elements") {
  std::mt19937 random(1);
  for (int round = 0; round < 240; ++round) {
    CAPTURE(round);
    const std::array<int, 3> extents = random_extents(random);
    const View from(random, extents, true);
    const View to(random, extents, false);
    const Cube source = numbered(View::room, 1, 1);
    const Cube expected = numbered(View::room, 1, 1, -9000);
    const bool overlaps = round % 4 == 3;
    const Cube target = round % 4 == 0 ? expected.copy() : to_device(expected);
    to.of(target).copy_from(from.of(overlaps ? target : round % 4 == 1 ? source : to_device(source)));
    to.of(expected).copy_from(from.of(overlaps ? expected : source));
    REQUIRE(values_of(target) == values_of(expected));
  }
}

TEST_CASE("copies that are larger than the staging memory, or that have very many rows") {
  const Cube wide = numbered(2'300'000, 2, 1);
  CHECK((values_of(to_device(wide)) == values_of(wide)));
  const Cube tall = numbered(3, 20'000, 1);
  const Cube resident = to_device(tall);
  resident.cropped(0, 1, 1).copy_from(resident.cropped(0, 2, 1).translated(0, -1));
  tall.cropped(0, 1, 1).copy_from(tall.cropped(0, 2, 1).translated(0, -1));
  CHECK((values_of(resident) == values_of(tall)));
}

TEST_CASE("a large transpose on the device goes through the host") {
  const Cube host = numbered(300, 200, 1);
  const Cube resident = to_device(host);
  const Counters counted;
  const Cube transposed = resident.transposed(0, 1).copy();
  CHECK(counted[WEFT_BYTES_TO_HOST] == 240'000);
  CHECK((values_of(transposed) == values_of(host.transposed(0, 1))));
}

#if WEFT_HAS_VULKAN
TEST_CASE("a Buffer goes from one device to the other") {
  if (is_vulkan()) return;  // only the other run has both drivers
  const Cube host = numbered(7, 6, 5).cropped(1, 2, 3);
  CHECK(values_of(host.to<Cuda>().cropped(0, 1, 4).to<Vulkan>().transposed(0, 1).to<Cuda>()) ==
        values_of(host.cropped(0, 1, 4).transposed(0, 1)));
}
#endif

TEST_CASE("idle memory is used again, up to the pool's limit") {
  weft_device_set_pool_limit(device(), 0);
  weft_device_set_pool_limit(device(), 10'000);
  const Counters counted;
  for (const int size : {1000, 1010, 990}) to_device(Cube(size, 1, 1));
  CHECK(counted[WEFT_DRIVER_ALLOCATIONS] == 1);
  CHECK(counted[WEFT_BYTES_POOLED] == 4096);
  to_device(Cube(5000, 1, 1));
  CHECK(counted[WEFT_BYTES_POOLED] == 4096);
  to_device(Cube(2000, 1, 1));
  CHECK(counted[WEFT_BYTES_POOLED] == 8192);
  CHECK(counted[WEFT_BYTES_IN_USE] == 0);
  weft_device_set_pool_limit(device(), size_t{1} << 30);
}

TEST_CASE("the C API refuses what is malformed") {
  std::array<weft_dim, 2> dims{{{0, 8, 1}, {0, 8, 8}}};
  std::array<float, 64> values{};
  const weft_buffer host = weft_wrap(values.data(), WEFT_F32, 2, dims.data());
  weft_buffer resident = host;
  check_failure(weft_device_allocate(nullptr, &resident), WEFT_BAD_ARGUMENT, "device is null");
  check_failure(weft_device_allocate(device(), nullptr), WEFT_BAD_ARGUMENT, "is null");
  REQUIRE(weft_device_allocate(device(), &resident) == WEFT_OK);
  CHECK(weft_device_copy(&host, &resident) == WEFT_OK);

  weft_buffer other = resident;
  other.type = WEFT_I32;
  check_failure(weft_device_copy(&host, &other), WEFT_BAD_ARGUMENT, "differ in type");
  other.type = 99;
  check_failure(weft_device_copy(&other, &host), WEFT_BAD_ARGUMENT, "source of a copy cannot have type 99");
  std::array<weft_dim, 2> wrong{{{1, 8, 1}, {0, 8, 8}}};
  other = resident;
  other.dims = wrong.data();
  check_failure(weft_device_copy(&host, &other), WEFT_OUT_OF_BOUNDS, "dimension 0");
  wrong[1].stride = 9;
  check_failure(weft_device_copy(&host, &other), WEFT_BAD_ARGUMENT, "outside the device memory");
  wrong[1].stride = int64_t{1} << 40;
  check_failure(weft_device_allocate(device(), &other), WEFT_OUT_OF_MEMORY, "cannot allocate");
  wrong[1].stride = INT64_MAX;
  check_failure(weft_device_allocate(device(), &other), WEFT_OUT_OF_MEMORY, "larger than any");

  const Counters counted;
  weft_device_free(&resident);
  weft_device_free(&resident);
  CHECK(counted[WEFT_BYTES_IN_USE] == -256);
  check_failure(weft_device_copy(&resident, &host), WEFT_BAD_ARGUMENT, "data is null");
}

TEST_CASE("CUDA's memory can be borrowed, and Vulkan's cannot") {
  std::array<int32_t, 12> host{};
  if (is_vulkan()) {
    check_error(Errc::unsupported, "to<Vulkan>()", [&] { Buffer<int32_t, 1>::on<Vulkan>(host.data(), {{0, 12, 1}}); });
    return;
  }
  const Cube owner = numbered(12, 1, 1).to<Cuda>();
  const auto address = reinterpret_cast<unsigned long long>(owner.native().data);
  const Cube low = Cube::on<Cuda>(owner.native().data, {{0, 3, 1}, {0, 2, 3}, {0, 1, 0}});
  const Cube high = Cube::on<Cuda>(address + 5 * sizeof(int32_t), {{0, 3, 1}, {0, 2, 3}, {0, 1, 0}});
  CHECK(GpuPipeline().run(low, high) == WEFT_OK);
  CHECK(values_of(owner) == std::vector{1, 2, 3, 4, 5, 2, 3, 4, 5, 6, 7, 12});
  check_error(Errc::bad_argument, "not in CUDA's memory",
              [&] { Buffer<int32_t, 1>::on<Cuda>(host.data(), {{0, 12, 1}}); });
  check_error(Errc::bad_argument, "cannot borrow",
              [&] { Buffer<int32_t, 1>::on<Cuda>(address, {{0, 2, int64_t{1} << 46}}); });

  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* current = &current;
  CHECK(reinterpret_cast<int (*)(void**)>(dlsym(driver, "cuCtxGetCurrent"))(&current) == 0);
  CHECK(current == nullptr);
}

}  // namespace
}  // namespace weft::test
