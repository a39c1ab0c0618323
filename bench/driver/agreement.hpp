// Whether two outputs, as bytes, are the same result.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

namespace bench {

inline bool floats_agree(const std::string& ours, const std::string& theirs, double tolerance) {
  double largest = 0;
  double worst = 0;
  for (size_t at = 0; at < ours.size(); at += sizeof(float)) {
    float our = 0;
    float their = 0;
    std::memcpy(&our, &ours[at], sizeof our);
    std::memcpy(&their, &theirs[at], sizeof their);
    if (!std::isfinite(our) || !std::isfinite(their)) return false;
    largest = std::max<double>(largest, std::abs(their));
    worst = std::max<double>(worst, std::abs(our - their));
  }
  return worst <= tolerance * largest;
}

/// `tolerance` is for floats, as a fraction of the largest. At 0, every byte must agree.
inline bool agree(const std::string& ours, const std::string& theirs, double tolerance) {
  return ours == theirs || (tolerance > 0 && ours.size() == theirs.size() && floats_agree(ours, theirs, tolerance));
}

inline bool is_blank(const std::string& output) {
  return std::ranges::all_of(output, [&](char byte) { return byte == output[0]; });
}

}  // namespace bench
