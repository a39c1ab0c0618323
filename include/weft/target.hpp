// The kinds of CPU that Weft compiles for.
#pragma once

#include <weft/error.hpp>

#include <unistd.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft {

/// A Linux machine to compile for. Its name is "host", "sse4.2", "avx2", "avx512" or "neon".
class Target {
 public:
  /// The x86 sets are the levels x86-64-v2, v3 and v4. `neon` is AArch64.
  enum class Isa : uint8_t { sse42, avx2, avx512, neon };
  enum class Architecture : uint8_t { x86_64, aarch64 };
  /// What code may ask of a target.
  enum class Feature : uint8_t {
    fma,             ///< FloatMode::contract fuses products
    f16_conversion,  ///< to and from f32, in one instruction
    masks,           ///< masked loads and stores of every width cost about as much as plain ones, and it can gather
    // Sets of instructions.
    ssse3,
    avx2,
    avx512,  ///< its F, BW, CD, DQ and VL parts
    avx512_vbmi,
    avx512_vnni,
    neon,
  };

  /// This machine: its best Isa, with the extensions it has beyond that.
  Target() = default;
  Target(Isa isa) : isa_(isa), is_host_(false), features_(features_of(isa)) {}
  /// Throws bad_argument for an unknown name.
  Target(std::string_view name) : Target(parse(name)) {}
  Target(const std::string& name) : Target(parse(name)) {}
  Target(const char* name) : Target(parse(name)) {}

  static Target host() { return {}; }

  Isa isa() const { return isa_; }
  bool is_host() const { return is_host_; }
  Architecture architecture() const { return has(Feature::neon) ? Architecture::aarch64 : Architecture::x86_64; }
  bool is_x86() const { return architecture() == Architecture::x86_64; }

  bool has(Feature feature) const { return (features_ & bit(feature)) != 0; }
  bool has_fma() const { return has(Feature::fma); }
  int vector_bytes() const {
    if (has(Feature::avx512)) return 64;
    return has(Feature::avx2) ? 32 : 16;
  }
  int vector_registers() const { return has(Feature::avx512) || has(Feature::neon) ? 32 : 16; }
  /// The data cache at level 1, 2 or 3: the host's own where the system tells it, and else a size that is common.
  int64_t cache_bytes(int level) const {
    if (level < 1 || level > 3) throw Error(Errc::bad_argument, "a cache's level is 1, 2 or 3");
    const std::array names{_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE};
    const std::array<int64_t, 3> common{32 << 10, has(Feature::avx512) ? 1 << 20 : 512 << 10, 8 << 20};
    const auto which = static_cast<size_t>(level - 1);
    const int64_t own = is_host_ ? sysconf(names[which]) : 0;
    return own > 0 ? own : common[which];
  }
  /// What Options::target takes.
  std::string name() const { return std::string(is_host_ ? "host" : spellings[static_cast<size_t>(isa_)][0]); }

  bool operator==(const Target&) const = default;

 private:
  // One row per Isa. The first spelling is its name.
  static constexpr std::array<std::array<std::string_view, 4>, 4> spellings{{
      {"sse4.2", "sse42", "x86-64-v2", "x86-64-linux-sse42"},
      {"avx2", "x86-64-avx2", "x86-64-v3", "x86-64-linux-avx2"},
      {"avx512", "avx-512", "x86-64-v4", "x86-64-linux-avx512"},
      {"neon", "aarch64", "aarch64-linux-gnu", "arm-64-linux"},
  }};

  static Target parse(std::string_view name) {
    if (name == "host") return {};
    for (size_t isa = 0; isa < spellings.size(); ++isa) {
      for (const std::string_view spelling : spellings[isa]) {
        if (name == spelling) return static_cast<Isa>(isa);
      }
    }
    throw Error(Errc::bad_argument,
                "unknown target \"" + std::string(name) + "\": use host, sse4.2, avx2, avx512 or neon");
  }

  static Isa host_isa() {
#if defined(__x86_64__)
    __builtin_cpu_init();  // a Target may be made before main
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512cd")) {
      return Isa::avx512;
    }
    const bool has_v3 =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    return has_v3 ? Isa::avx2 : Isa::sse42;
#else
    return Isa::neon;
#endif
  }

  static constexpr uint32_t bit(Feature feature) { return uint32_t{1} << static_cast<int>(feature); }

  static constexpr uint32_t features_of(Isa isa) {
    const uint32_t floats = bit(Feature::fma) | bit(Feature::f16_conversion);
    if (isa == Isa::neon) return floats | bit(Feature::neon);
    if (isa == Isa::sse42) return bit(Feature::ssse3);
    const uint32_t avx2 = floats | bit(Feature::ssse3) | bit(Feature::avx2);
    return isa == Isa::avx2 ? avx2 : avx2 | bit(Feature::avx512) | bit(Feature::masks);
  }

  static uint32_t host_extensions([[maybe_unused]] Isa isa) {
    uint32_t found = 0;
#if defined(__x86_64__)
    if (isa == Isa::avx512 && __builtin_cpu_supports("avx512vbmi")) found |= bit(Feature::avx512_vbmi);
    if (isa == Isa::avx512 && __builtin_cpu_supports("avx512vnni")) found |= bit(Feature::avx512_vnni);
#endif
    return found;
  }

  Isa isa_ = host_isa();
  bool is_host_ = true;
  uint32_t features_ = features_of(isa_) | host_extensions(isa_);
};

/// How many values of T fill one vector register.
template <class T>
int natural_lanes(const Target& target = {}) {
  return target.vector_bytes() / static_cast<int>(sizeof(T));
}

}  // namespace weft
