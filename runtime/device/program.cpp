#include "runtime/device/program.hpp"

#include "runtime/failure.hpp"

#include <bit>
#include <cinttypes>
#include <cstdlib>
#include <new>

namespace weft::runtime {
namespace {

bool check_limits(const weft_gpu_kernel& kernel, const DeviceLimits& limits, Problem& problem) {
  const char* const device = limits.name.data();
  if (const auto missing = static_cast<uint32_t>(kernel.needs & ~(limits.features | WEFT_CHECKS_ONLY_LOOPS));
      missing != 0) {
    static constexpr std::array features{"8-bit integers",
                                         "16-bit integers",
                                         "64-bit integers",
                                         "64-bit floats",
                                         "8-bit buffers",
                                         "16-bit buffers",
                                         "64-bit atomics",
                                         "64-bit atomics in shared memory",
                                         "atomic addition of floats",
                                         "subgroup arithmetic",
                                         "bf16 conversions",
                                         "a newer feature"};
    const size_t first = std::min<size_t>(std::countr_zero(missing), features.size() - 1);
    return problem.set(WEFT_DEVICE, "it needs %s, which %s lacks. Use other types, or compute it on the host",
                       features[first], device);
  }
  if (kernel.threads > limits.threads) {
    return problem.set(WEFT_LIMIT, "it has %d threads in a block, but %s allows %" PRId64 ". Use a smaller tile",
                       kernel.threads, device, limits.threads);
  }
  if (kernel.shared_bytes > limits.shared_bytes) {
    return problem.set(WEFT_LIMIT, "it needs %d bytes of shared memory, but %s has %" PRId64 ". Use a smaller tile",
                       kernel.shared_bytes, device, limits.shared_bytes);
  }
  return true;
}

bool load_kernels(Device& device, const weft_gpu_program& program, LoadedProgram& loaded, Problem& problem) {
  for (const weft_gpu_kernel& kernel : std::span(program.kernels, static_cast<size_t>(program.kernel_count))) {
    void* const one = check_limits(kernel, device.limits(), problem) ? device.driver().load(kernel, problem) : nullptr;
    if (one == nullptr) return problem.explain("cannot load the kernel of %s: ", kernel.label);
    loaded.kernels[loaded.kernel_count++] = one;
    device.count(WEFT_KERNELS_LOADED, 1);
  }
  return true;
}

/// Every stream reads them, so they are waited for.
bool load_constants(Device& device, const weft_gpu_program& program, LoadedProgram& loaded, Stream stream,
                    Problem& problem) {
  for (const weft_gpu_constant& constant : std::span(program.constants, static_cast<size_t>(program.constant_count))) {
    auto* const mirror =
        new (&loaded.constants[loaded.constant_count++]) weft_mirror(device, stream, "a constant Buffer");
    mirror->latest = weft_mirror::on_host;
    if (!mirror->describe_flat(const_cast<void*>(constant.data), constant.element_size, constant.count, problem) ||
        !mirror->bring_to_device(problem)) {
      return false;
    }
    mirror->stream = nullptr;  // the user's may be gone by the time that it is freed
  }
  return program.constant_count == 0 || device.wait(stream, problem);
}

void discard(Device& device, LoadedProgram* loaded) {
  if (loaded == nullptr) return;
  for (void* const kernel : std::span(loaded->kernels, static_cast<size_t>(loaded->kernel_count))) {
    device.can_free() ? device.driver().unload(kernel) : std::free(kernel);
  }
  for (int32_t i = 0; i < loaded->constant_count; ++i) loaded->constants[i].~weft_mirror();
  std::free(loaded);
}

/// With room for its arrays behind it.
LoadedProgram* allocate_for(const weft_gpu_program& program) {
  const size_t kernel_bytes = static_cast<size_t>(program.kernel_count) * sizeof(void*);
  const size_t constant_bytes = static_cast<size_t>(program.constant_count) * sizeof(weft_mirror);
  auto* const loaded = static_cast<LoadedProgram*>(std::malloc(sizeof(LoadedProgram) + kernel_bytes + constant_bytes));
  if (loaded == nullptr) return nullptr;
  auto* const kernels = reinterpret_cast<void**>(loaded + 1);
  return new (loaded) LoadedProgram{kernels, reinterpret_cast<weft_mirror*>(kernels + program.kernel_count), 0, 0};
}

}  // namespace

bool load(const weft_gpu_program& program, Stream stream, Problem& problem) {
  Device& device = *program.device()->state;
  if (!device.open(problem)) return false;
  if (loaded_of(program) != nullptr) return true;
  const Lock lock(device.loading);
  if (loaded_of(program) != nullptr) return true;
  LoadedProgram* const loaded = allocate_for(program);
  if (loaded == nullptr) return problem.set(WEFT_OUT_OF_MEMORY, "the host has no memory to load kernels in");
  if (!load_kernels(device, program, *loaded, problem) || !load_constants(device, program, *loaded, stream, problem)) {
    discard(device, loaded);
    return false;
  }
  __atomic_store_n(program.loaded, loaded, __ATOMIC_RELEASE);
  return true;
}

}  // namespace weft::runtime

int32_t weft_rt_load(const weft_pipeline_info* pipeline) {
  using namespace weft::runtime;
  Problem problem;
  if (pipeline->gpu == nullptr || load(*pipeline->gpu, nullptr, problem)) return WEFT_OK;
  return report(problem.code(), Text(*pipeline).add("%s", problem.message()).release());
}

void weft_rt_unload(const weft_pipeline_info* pipeline) {
  using namespace weft::runtime;
  if (pipeline->gpu == nullptr) return;
  void* const loaded = __atomic_exchange_n(pipeline->gpu->loaded, nullptr, __ATOMIC_ACQ_REL);
  discard(*pipeline->gpu->device()->state, static_cast<LoadedProgram*>(loaded));
}

weft_mirror* weft_rt_constant_mirror(weft_frame* frame, int32_t constant) {
  const weft::runtime::Call& call = *frame->call;
  return call.is_query ? nullptr : &weft::runtime::loaded_of(*call.pipeline->gpu)->constants[constant];
}
