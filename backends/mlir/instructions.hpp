// What the files that choose fixed-point instructions share.
#pragma once

#include "mlir/options.hpp"

#include <algorithm>
#include <bit>

namespace weft::ir::emit {

/// The lanes of the smallest register that holds `lanes` values, or of the largest that there is.
inline int register_lanes(int lanes, int lane_bytes, const Target& target) {
  const auto enough = static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes)));
  return std::clamp(enough, 16 / lane_bytes, target.vector_bytes() / lane_bytes);
}

/// Such as llvm.x86.avx2.pmadd.wd. AVX-512 spells some operations differently.
inline std::string x86_name(int bytes, const char* sse, const char* operation, const char* avx512_operation) {
  if (bytes == 64) return std::string("llvm.x86.avx512.") + avx512_operation + ".512";
  return std::string("llvm.x86.") + (bytes == 32 ? "avx2" : sse) + "." + operation;
}

}  // namespace weft::ir::emit
