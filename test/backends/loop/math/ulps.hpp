#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <string>

/// Whether WEFT_MATH_FUNCTIONS lists this function, or is not set.
inline bool is_chosen(const std::string& name) {
  const char* const list = std::getenv("WEFT_MATH_FUNCTIONS");
  return list == nullptr || ("," + std::string(list) + ",").find("," + name + ",") != std::string::npos;
}

/// How far `got` is from a value held in a wider type. A wrong NaN, infinity, zero or sign is infinitely far off.
template <class Float, class Wider>
double ulps(Float got, Wider exact) {
  using Limits = std::numeric_limits<Float>;
  const Wider overflow = std::ldexp(Wider{1}, Limits::max_exponent);
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) && std::isnan(got) ? 0 : INFINITY;
  if (std::signbit(got) != std::signbit(exact)) return INFINITY;
  if (exact == 0 || std::abs(exact) >= overflow) return std::abs(got) == (exact == 0 ? 0 : INFINITY) ? 0 : INFINITY;
  const Wider size = std::isinf(got) ? overflow : std::abs(got);
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(size - std::abs(exact)), Limits::digits - 1 - exponent));
}
