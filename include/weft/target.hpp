// The kinds of CPU that Weft compiles for.
#pragma once

#include <weft/error.hpp>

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

  /// This machine: its best Isa, with the extensions it has beyond that.
  Target() = default;
  Target(Isa isa) : isa_(isa), is_host_(false) {}
  /// Throws bad_argument for an unknown name.
  Target(std::string_view name) : Target(parse(name)) {}
  Target(const std::string& name) : Target(parse(name)) {}
  Target(const char* name) : Target(parse(name)) {}

  static Target host() { return {}; }

  Isa isa() const { return isa_; }
  bool is_host() const { return is_host_; }
  bool is_x86() const { return isa_ != Isa::neon; }
  /// Whether FloatMode::contract fuses products.
  bool has_fma() const { return isa_ != Isa::sse42; }
  int vector_bytes() const {
    if (isa_ == Isa::avx512) return 64;
    return isa_ == Isa::avx2 ? 32 : 16;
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

  Isa isa_ = host_isa();
  bool is_host_ = true;
};

/// How many values of T fill one vector register.
template <class T>
int natural_lanes(const Target& target = {}) {
  return target.vector_bytes() / static_cast<int>(sizeof(T));
}

}  // namespace weft
