// Choices that hold for one compilation.
#pragma once

#include <cstdint>
#include <string>

namespace weft {

enum class FloatMode : uint8_t {
  strict,    ///< IEEE arithmetic in the written order
  contract,  ///< may also fuse a multiply and an add
  fast,      ///< may also reassociate
};

struct Options {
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
};

}  // namespace weft
