#include "runtime/cpu_features.hpp"

#include "runtime/failure.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace weft::runtime {
namespace {

#if defined(__x86_64__)
struct Leaf {
  uint32_t number = 0;
  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
};

Leaf read_leaf(uint32_t number) {
  Leaf leaf{number};
  __get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);  // leaves zeros if there is no such leaf
  return leaf;
}

/// The highest level whose registers the operating system saves.
int usable_level(const Leaf& first) {
  if ((first.ecx & bit_OSXSAVE) == 0) return 2;
  uint32_t saved = 0;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  constexpr uint32_t ymm_state = 0x06;
  constexpr uint32_t zmm_state = 0xE6;
  if ((saved & zmm_state) == zmm_state) return 4;
  return (saved & ymm_state) == ymm_state ? 3 : 2;
}

uint64_t detect_features() {
  const std::array leaves{read_leaf(1), read_leaf(7),
                          read_leaf(0x80000001)};  // once each: CPUID traps under a hypervisor
  const int level = usable_level(leaves[0]);
  uint64_t found = 0;
  for (size_t i = 0; i < cpu_features.size(); ++i) {
    const CpuFeature& feature = cpu_features[i];
    if ((feature.level == 0 ? 4 : feature.level) > level) continue;
    for (const Leaf& leaf : leaves) {
      const uint32_t word = feature.place == CpuFeature::ebx ? leaf.ebx : leaf.ecx;
      if (leaf.number == feature.leaf) found |= uint64_t{word >> feature.bit & 1U} << i;
    }
  }
  return found;
}
#else
uint64_t detect_features() { return 0; }
#endif

[[gnu::cold, gnu::noinline]] void report_missing(const weft_variant& variant) {
  Text text(*variant.pipeline);
  text.add("this CPU lacks features that the code needs:");
  const uint64_t missing = variant.features & ~weft_rt_cpu_features();
  for (size_t i = 0; i < cpu_features.size(); ++i) {
    if ((missing >> i & 1U) != 0) text.add(" %s", cpu_features[i].name);
  }
  report(WEFT_UNSUPPORTED,
         text.add(". Compile it for a lower target, or for several, as in \"avx512,avx2,sse4.2\"").release());
}

}  // namespace
}  // namespace weft::runtime

uint64_t weft_rt_cpu_features() {
  constexpr uint64_t unknown = ~uint64_t{0};
  static constinit std::atomic<uint64_t> cached{unknown};
  uint64_t features = cached.load(std::memory_order_relaxed);
  if (features == unknown) {
    features = weft::runtime::detect_features();
    cached.store(features, std::memory_order_relaxed);
  }
  return features;
}

const weft_pipeline_info* weft_rt_choose(const weft_variant* variants, int32_t count) {
  const uint64_t features = weft_rt_cpu_features();
  for (int32_t i = 0; i < count; ++i) {
    if ((variants[i].features & ~features) == 0) return variants[i].pipeline;
  }
  weft::runtime::report_missing(variants[count - 1]);
  return nullptr;
}
