// The two devices: opening them, and waiting for them.
#include "runtime/device/device.hpp"

#include "runtime/device/run.hpp"
#include "runtime/failure.hpp"
#include "runtime/unloading.hpp"

#include <cstdlib>
#include <cstring>

namespace weft::runtime {
namespace {

#if WEFT_HAS_VULKAN
constexpr const Driver* built_vulkan_driver = &vulkan_driver;
#else
constexpr const Driver* built_vulkan_driver = nullptr;
#endif
#if WEFT_HAS_CUDA
constexpr const Driver* built_cuda_driver = &cuda_driver;
#else
constexpr const Driver* built_cuda_driver = nullptr;
#endif

struct DescribedDevice {
  constexpr DescribedDevice(const char* name, const Driver* driver)
      : descriptor{{weft_device_allocate, weft_device_free, weft_device_borrow, weft_device_copy, weft_last_error},
                   name,
                   run_with_device,
                   &state},
        state(descriptor, driver) {}
  weft_device descriptor;
  Device state;
};

constinit DescribedDevice vulkan("Vulkan", built_vulkan_driver);
constinit DescribedDevice cuda("Cuda", built_cuda_driver);

template <DescribedDevice&... Devices>
int32_t sync_context(weft_context* context, const char** message) {
  Problem problem;
  if ((Devices.state.wait(Devices.state.stream_of(*context), problem) && ...)) return WEFT_OK;
  report(problem);
  if (message != nullptr) *message = weft_last_error();
  return problem.code();
}

}  // namespace

// A driver's threads must not be at work while its static objects are destroyed.
void Device::finish_all_at_exit() {
  for (Device* device : {&vulkan.state, &cuda.state}) {
    Problem ignored;
    if (device->can_free()) device->wait(ignored);
    device->is_exiting_.store(true, std::memory_order_relaxed);
  }
}

// The child has none of a driver's threads, so it would wait for ever.
void Device::disown_all_after_fork() {
  for (Device* device : {&vulkan.state, &cuda.state}) {
    if (device->is_open()) device->phase_.store(Phase::forked, std::memory_order_relaxed);
  }
}

bool Device::open(Problem& problem) {
  if (is_open()) return true;
  if (driver_ == nullptr) {
    return problem.set(WEFT_DEVICE, "this weft-runtime was built without %s: turn its Meson option on",
                       descriptor_.name);
  }
  if (phase_.load(std::memory_order_relaxed) == Phase::forked) {
    return problem.set(WEFT_DEVICE, "%s was opened before this process forked, and a driver does not survive that",
                       descriptor_.name);
  }
  stay_loaded();  // a driver is never closed again
  const Lock lock(opening_);
  if (is_open()) return true;
  if (!driver_->open(limits_, problem)) return problem.explain("cannot open a %s device: ", descriptor_.name);
  // After the driver has loaded, so that this runs before its own handlers do.
  std::atexit(finish_all_at_exit);
  pthread_atfork(nullptr, nullptr, disown_all_after_fork);
  phase_.store(Phase::open, std::memory_order_release);
  return true;
}

bool Device::wait(Problem& problem) {
  if (phase_.load(std::memory_order_acquire) == Phase::closed) return true;
  const uint64_t number = ++waits_begun_;
  if (!open(problem) || !driver_->wait(problem)) return false;
  waits_finished_.store(number, std::memory_order_relaxed);  // a late store of a smaller number only costs an event
  return true;
}

void Device::leave_work_for(weft_context& context) const {
  const auto own = this == &vulkan.state ? sync_context<vulkan> : sync_context<cuda>;
  decltype(context.sync) earlier = nullptr;
  if (!__atomic_compare_exchange_n(&context.sync, &earlier, own, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED) &&
      earlier != own) {
    __atomic_store_n(&context.sync, &sync_context<vulkan, cuda>, __ATOMIC_RELAXED);
  }
}

int32_t report(const Problem& problem) { return report(problem.code(), strdup(problem.message())); }

int32_t fail(Call& call, const Problem& problem) {
  return fail(call, problem.code(), Text(*call.pipeline).add("%s", problem.message()));
}

}  // namespace weft::runtime

int32_t weft_rt_device_features(const weft_device* device) { return device->state->limits().features; }

const weft_device* weft_vulkan() { return &weft::runtime::vulkan.descriptor; }
const weft_device* weft_cuda() { return &weft::runtime::cuda.descriptor; }
