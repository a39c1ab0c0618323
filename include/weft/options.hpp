// Choices that hold for one compilation.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weft {

enum class FloatMode : uint8_t {
  strict,    ///< IEEE arithmetic in the written order
  contract,  ///< the same, but a product that a definition adds or subtracts is fused, if the target has FMA
  fast,      ///< may also reassociate, so values may depend on the schedule
};

/// What becomes of a pipeline that has no directive.
enum class Schedule : uint8_t {
  automatic,   ///< a compiled backend schedules it
  as_written,  ///< every Func is inlined, and the loops are scalar and serial
};

namespace detail {
inline std::optional<FloatMode> find_float_mode(std::string_view name) {
  if (name == "strict") return FloatMode::strict;
  if (name == "contract") return FloatMode::contract;
  return name == "fast" ? std::optional(FloatMode::fast) : std::nullopt;
}
}  // namespace detail

struct Options {
  /// Of each Func that has no mode of its own.
  FloatMode float_mode = FloatMode::contract;
  /// Checks every load and store as it runs, and fills fresh storage with a poison pattern.
  bool checked = false;
  /// Refuses an argument that does not have its declared layout, instead of repacking it.
  bool strict_layout = false;
  /// Runs a parsed script without checking its accesses.
  bool trusted = false;
  /// The machine to compile for.
  std::string target = "host";
  /// Compiles in the probes that a Profile listens to.
  bool profile = false;
  Schedule schedule = Schedule::automatic;
};

}  // namespace weft
