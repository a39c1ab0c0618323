// Figures and lists, as a report spells them.
#pragma once

#include "explain/census.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace weft::ir::explain {

/// "1,048,576"
inline std::string figure(double value) {
  std::array<char, 400> digits{};
  std::snprintf(digits.data(), digits.size(), "%.0f", value);
  std::string text = digits.data();
  for (auto end = std::ssize(text) - 3; end > (value < 0 ? 1 : 0); end -= 3)
    text.insert(static_cast<size_t>(end), 1, ',');
  return text;
}

/// "1.06", in any locale.
inline std::string with_hundredths(double value) {
  const double hundredths = std::round(value * 100);
  return figure(std::floor(hundredths / 100)) + "." + figure(100 + std::fmod(hundredths, 100)).substr(1);
}

inline std::string counted(double number, const std::string& noun) {
  return figure(number) + " " + noun + (std::round(number) == 1 ? "" : "s");
}

/// "about 1,000 points"
inline std::string counted(const Count& count, const std::string& noun) {
  if (!count.is_known()) return "an unknown number of " + noun + "s";
  const char* hedge = count.certainty == Certainty::exact     ? ""
                      : count.certainty == Certainty::sampled ? "about "
                                                              : "at most ";
  return hedge + counted(count.times, noun);
}

inline std::string byte_size(double bytes) {
  if (bytes < 0x1p10) return counted(bytes, "byte");
  if (bytes < 0x1p20) return with_hundredths(bytes / 0x1p10) + " KiB";
  return bytes < 0x1p30 ? with_hundredths(bytes / 0x1p20) + " MiB" : with_hundredths(bytes / 0x1p30) + " GiB";
}

/// Only none is 0%, and only all is 100%.
inline std::string percent(double share) {
  if (share > 0 && share < 0.01) return "under 1%";
  return share > 0.99 && share < 1 ? "over 99%" : figure(100 * share) + "%";
}

inline std::string joined(const std::vector<std::string>& parts, const std::string& separator = ", ") {
  std::string text;
  for (const std::string& part : parts) text += (&part == parts.data() ? "" : separator) + part;
  return text;
}

/// "1024 x 768"
inline std::string shape(const std::vector<int64_t>& extents) {
  std::vector<std::string> parts;
  for (const int64_t extent : extents) parts.push_back(std::to_string(extent));
  return parts.empty() ? "one" : joined(parts, " x ");
}

template <class T>
void add_once(std::vector<T>& items, const std::type_identity_t<T>& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

}  // namespace weft::ir::explain
