#include "native/machine.hpp"

#include <weft/kernel_abi.h>
#include "runtime/cpu_features.hpp"

#include <llvm/ADT/StringRef.h>
#include <llvm/TargetParser/Host.h>

namespace weft::ir::native {
namespace {

int x86_level(Target::Isa isa) {
  if (isa == Target::Isa::avx512) return 4;
  return isa == Target::Isa::avx2 ? 3 : 2;
}

const std::string& host_cpu() {
  static const std::string name = llvm::sys::getHostCPUName().str();
  return name;
}

}  // namespace

LlvmTarget::LlvmTarget(const Target& target, const Accelerator* accelerator)
    : target(target), accelerator(accelerator) {
  if (target.architecture() == Target::Architecture::aarch64) {
    triple = "aarch64-unknown-linux-gnu";
    base_cpu = "generic";
    tune_cpu = target.is_host() ? host_cpu() : base_cpu;
    features = "+neon";
    return;
  }
  const int level = x86_level(target.isa());
  triple = "x86_64-unknown-linux-gnu";
  base_cpu = "x86-64";
  tune_cpu = target.is_host() ? host_cpu() : "x86-64-v" + std::to_string(level);
  for (size_t i = 0; i < runtime::cpu_features.size(); ++i) {
    const runtime::CpuFeature& feature = runtime::cpu_features[i];
    const uint64_t bit = uint64_t{1} << i;
    const bool is_wanted = feature.level == 0 ? target.is_host() && level == 4 : feature.level <= level;
    if (!is_wanted || (target.is_host() && (weft_rt_cpu_features() & bit) == 0)) continue;
    feature_bits |= bit;
    features += (features.empty() ? "+" : ",+") + std::string(feature.name);
  }
}

bool LlvmTarget::is_at_hand() const {
  return target.architecture() == Target::host().architecture() && (feature_bits & ~weft_rt_cpu_features()) == 0;
}

}  // namespace weft::ir::native
