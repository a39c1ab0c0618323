// The x86 features that generated code may need. AArch64 code needs only what every such CPU has.
#pragma once

#include <array>
#include <cstdint>

namespace weft::runtime {

struct CpuFeature {
  const char* name;  // LLVM's
  /// The lowest x86-64 level that has it, or 0 for an extension of level 4 that only the host target uses.
  int level;
  // Where CPUID reports it.
  enum Register : uint8_t { ebx, ecx };
  uint32_t leaf;
  Register place;
  int bit;
};

/// Objects name features by position, so the list only grows.
inline constexpr auto cpu_features = std::to_array<CpuFeature>({
    {"sse3", 2, 1, CpuFeature::ecx, 0},
    {"ssse3", 2, 1, CpuFeature::ecx, 9},
    {"sse4.1", 2, 1, CpuFeature::ecx, 19},
    {"sse4.2", 2, 1, CpuFeature::ecx, 20},
    {"popcnt", 2, 1, CpuFeature::ecx, 23},
    {"avx", 3, 1, CpuFeature::ecx, 28},
    {"avx2", 3, 7, CpuFeature::ebx, 5},
    {"fma", 3, 1, CpuFeature::ecx, 12},
    {"f16c", 3, 1, CpuFeature::ecx, 29},
    {"bmi", 3, 7, CpuFeature::ebx, 3},
    {"bmi2", 3, 7, CpuFeature::ebx, 8},
    {"lzcnt", 3, 0x80000001, CpuFeature::ecx, 5},
    {"avx512f", 4, 7, CpuFeature::ebx, 16},
    {"avx512dq", 4, 7, CpuFeature::ebx, 17},
    {"avx512cd", 4, 7, CpuFeature::ebx, 28},
    {"avx512bw", 4, 7, CpuFeature::ebx, 30},
    {"avx512vl", 4, 7, CpuFeature::ebx, 31},
    {"avx512vbmi", 0, 7, CpuFeature::ecx, 1},
    {"avx512vbmi2", 0, 7, CpuFeature::ecx, 6},
    {"gfni", 0, 7, CpuFeature::ecx, 8},
    {"avx512vnni", 0, 7, CpuFeature::ecx, 11},
    {"avx512bitalg", 0, 7, CpuFeature::ecx, 12},
    {"avx512vpopcntdq", 0, 7, CpuFeature::ecx, 14},
});

}  // namespace weft::runtime
