// Stands before the runtime's weft_rt_load, and shows every kernel that the JIT makes to the vendor's own checker:
// SPIR-V to spirv-val, and PTX to ptxas, if WEFT_TEST_PTXAS names it. A complaint ends the process.
#include "runtime/device_abi.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

void show_to(const std::string& command, const weft_gpu_kernel& kernel) {
  FILE* const tool = popen(command.c_str(), "w");
  if (tool != nullptr) std::fwrite(kernel.code, 1, static_cast<size_t>(kernel.code_size), tool);
  if (tool != nullptr && pclose(tool) == 0) return;
  std::fprintf(stderr, "%s: refused by: %s\n", kernel.label, command.c_str());
  std::abort();
}

void check(const weft_gpu_kernel& kernel) {
  constexpr uint32_t spirv_magic = 0x07230203;
  if (std::memcmp(kernel.code, &spirv_magic, sizeof spirv_magic) == 0) {
    show_to("spirv-val --target-env vulkan1.2 -", kernel);
  } else if (std::getenv("WEFT_TEST_PTXAS") != nullptr) {
    for (const std::string architecture : {"sm_80", "sm_90"}) {
      show_to("env -u CUDA_HOME \"$WEFT_TEST_PTXAS\" -o /dev/null /dev/stdin -arch " + architecture, kernel);
    }
  }
}

}  // namespace

int32_t weft_rt_load(const weft_pipeline_info* pipeline) {
  for (int32_t i = 0; i < pipeline->gpu->kernel_count; ++i) check(pipeline->gpu->kernels[i]);
  return reinterpret_cast<decltype(&weft_rt_load)>(dlsym(RTLD_NEXT, "weft_rt_load"))(pipeline);
}
