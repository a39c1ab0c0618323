// Devices that are missing, small, full or lost.
#include "harness.hpp"

#include <weft/context.hpp>

#include "runtime/device/device.hpp"
#if WEFT_HAS_VULKAN
#include "runtime/device/vulkan_gpu.hpp"
#endif

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <optional>

namespace weft::test {
namespace {

/// Gives something another value for a while.
template <class T>
class Changed {
 public:
  Changed(T& place, const std::type_identity_t<T>& value) : place_(place), before_(std::exchange(place, value)) {}
  Changed(const Changed&) = delete;
  Changed& operator=(const Changed&) = delete;
  ~Changed() { place_ = before_; }

 private:
  T& place_;
  T before_;
};

/// Sets an environment variable for a while.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value, 1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

runtime::DeviceLimits& limits() {
  REQUIRE(weft_device_open(device()) == WEFT_OK);
  return const_cast<runtime::DeviceLimits&>(device()->state->limits());
}

int32_t run_once(const GpuPipeline& pipeline) { return pipeline.run(Cube(4, 4, 4), Cube(4, 4, 4)); }

TEST_CASE("a kernel that asks too much of the device is refused, and nothing stays loaded") {
  GpuPipeline pipeline;
  weft_gpu_kernel& kernel = pipeline.kernels[1];
  const Counters counted;
  {
    const Changed threads(kernel.threads, 4096);
    check_failure(run_once(pipeline), WEFT_LIMIT, "user.cpp:9: last: it has 4096 threads in a block");
  }
  {
    const Changed shared(kernel.shared_bytes, 1 << 20);
    check_failure(run_once(pipeline), WEFT_LIMIT, "1048576 bytes of shared memory");
  }
  {
    const Changed needs(kernel.needs, WEFT_NEEDS_INT8 | WEFT_NEEDS_FLOAT64);
    const Changed features(limits().features, WEFT_NEEDS_INT8);
    check_failure(run_once(pipeline), WEFT_DEVICE, "it needs 64-bit floats");
  }
  if (is_vulkan()) {
    const Changed buffers(kernel.buffer_count, 2'000'000);
    check_failure(run_once(pipeline), WEFT_LIMIT, "it uses 2000002 buffers");
  } else {
    const Changed code(kernel.code, ".version 7.0\n.target sm_80\n.visible .entry last_word() { nonsense; }");
    check_failure(run_once(pipeline), WEFT_DEVICE, "nonsense");
  }
  CHECK(counted[WEFT_BYTES_IN_USE] == 0);
  CHECK(run_once(pipeline) == WEFT_OK);
  const Changed range(limits().binding_bytes, 128);
  check_failure(run_once(pipeline), WEFT_LIMIT, "\"in\" spans 256 bytes");
}

TEST_CASE("a device with a small grid and a coarse alignment gives the same values") {
  const Changed grid(limits().grid, {3, 2, 2});
  const Changed alignment(limits().binding_alignment, 256);
  const Cube in = numbered(40, 9, 3);
  const Cube out = to_device(Cube(40, 9, 3)).cropped(0, 31, 7).cropped(1, 4, 5);
  const Counters counted;
  REQUIRE(GpuPipeline().run(to_device(in).cropped(0, 31, 7).cropped(1, 4, 5), out) == WEFT_OK);
  CHECK(counted[WEFT_KERNELS_LAUNCHED] == 3 * 3 * 2);
  CHECK(values_of(out) == values_of(in.cropped(0, 31, 7).cropped(1, 4, 5), 1));
}

TEST_CASE("a full device gives up its idle memory before it fails") {
  limits();
  weft_device_set_pool_limit(device(), 0);
  weft_device_set_pool_limit(device(), size_t{1} << 30);
  // Room for one Buffer of 3 or 4 MB.
  const Variable memory("CUDA_EMULATOR_MEMORY", "5000000");
#if WEFT_HAS_VULKAN
  const Changed allocations(runtime::vulkan::gpu.limits.maxMemoryAllocationCount, 2);  // with the staging memory
#endif
  to_device(Cube(750'000, 1, 1));
  const Cube held = to_device(Cube(1'000'000, 1, 1));
  CHECK(weft_device_count(device(), WEFT_BYTES_POOLED) == 0);
  check_error(Errc::out_of_memory, "cannot allocate 3000000 bytes", [] { to_device(Cube(750'000, 1, 1)); });
  check_failure(GpuPipeline().run(Cube(750'000, 1, 1), held), WEFT_OUT_OF_MEMORY, "cannot allocate");
}

TEST_CASE("a child process is refused the device that its parent opened") {
  Cube resident = to_device(Cube(1, 1, 1));
  const pid_t child = fork();
  if (child == 0) {
    resident = {};
    const bool is_refused = weft_device_sync(device()) == WEFT_DEVICE && std::strstr(weft_last_error(), "forked");
    _exit(is_refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

void check_missing_device(const GpuPipeline& pipeline) {
  const Cube out = numbered(2, 1, 1);
  {
    const Variable drivers("VK_ICD_FILENAMES", "/nonexistent.json");
    const Variable gpus("CUDA_EMULATOR_NO_DEVICE", "1");
    const char* const cause = is_vulkan() ? "no Vulkan 1.2 driver" : "CUDA_ERROR_NO_DEVICE";
    check_failure(pipeline.run(out.copy(), out), WEFT_DEVICE, cause);
    check_error(Errc::device, cause, [&] { to_device(out); });
  }
  if (dlopen("libcuda.so.1", RTLD_NOW) == nullptr) CHECK(weft_device_open(weft_cuda()) == WEFT_DEVICE);
  // A failed open unloads the driver, whose static data would then count as leaked.
  if (is_vulkan()) dlopen("libvulkan_lvp.so", RTLD_NOW);
  const Variable choice(is_vulkan() ? "WEFT_VULKAN_DEVICE" : "WEFT_CUDA_DEVICE", "17");
  check_failure(pipeline.run(out.copy(), out), WEFT_DEVICE, "_DEVICE is \"17\"");
  CHECK(values_of(out) == std::vector{1, 2});
  CHECK(std::string(weft_device_name(device())).empty());
  CHECK(weft_device_sync(device()) == WEFT_OK);
}

void check_lost_device(const GpuPipeline& pipeline) {
  const Cube in = to_device(Cube(2, 1, 1));
  const Cube out = in.copy();
  Context context;
  {
    const Variable launches("CUDA_EMULATOR_LOST_AFTER", "0");
#if WEFT_HAS_VULKAN
    static const auto real_wait = runtime::vulkan::vk.WaitForFences;
    const Changed waits(runtime::vulkan::vk.WaitForFences, [](auto... arguments) {
      real_wait(arguments...);
      return VK_ERROR_DEVICE_LOST;
    });
#endif
    // So this call did not wait.
    CHECK(pipeline.run(in, out, increment, context.native()) == WEFT_OK);
    // A Context that serves both devices waits for both.
    (is_vulkan() ? weft_cuda() : weft_vulkan())->state->leave_work_for(*context.native());
    check_error(Errc::device, is_vulkan() ? "lost" : "CUDA_ERROR_UNKNOWN", [&] { context.sync(); });
  }
  CHECK(weft_device_sync(device()) == WEFT_DEVICE);
  CHECK(run_once(pipeline) == WEFT_DEVICE);
  check_error(Errc::device, "", [&] { out.to<Cpu>(); });
}

// It needs a process of its own.
TEST_CASE("a device is missing, then found, then lost" * doctest::test_suite("lifetime")) {
  const GpuPipeline pipeline;
  check_missing_device(pipeline);
  REQUIRE(run_once(pipeline) == WEFT_OK);
  CHECK(!std::string(weft_device_name(device())).empty());
  // The loader passes over a layer that is not installed.
  if (is_vulkan()) CHECK(dlopen("libVkLayer_khronos_validation.so", RTLD_NOW | RTLD_NOLOAD) != nullptr);
  check_lost_device(pipeline);
}

}  // namespace
}  // namespace weft::test
