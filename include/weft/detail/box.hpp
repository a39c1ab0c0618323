// The coordinates of a weft_buffer: visiting them, and writing them in messages.
#pragma once

#include <weft/runtime.h>
#include <weft/ir/type.hpp>

#include <array>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <span>
#include <string>

namespace weft::detail {

using Point = std::array<int32_t, WEFT_MAX_RANK>;
using Dims = std::span<const weft_dim>;

inline Dims dims_of(const weft_buffer& buffer) { return {buffer.dims, static_cast<size_t>(buffer.rank)}; }
inline ir::Type element_type(const weft_buffer& buffer) { return static_cast<ir::Type>(buffer.type); }
inline int64_t last_of(const weft_dim& dim) { return int64_t{dim.min} + dim.extent - 1; }
inline bool covers(const weft_dim& dim, int64_t coordinate) {
  return coordinate >= dim.min && coordinate <= last_of(dim);
}

/// Whether the extent is not negative, and every coordinate has 32 bits.
inline bool is_valid(const weft_dim& dim) { return dim.extent >= 0 && last_of(dim) <= INT32_MAX; }

/// The number of points, or -1 if that is more than int64_t holds.
inline int64_t count_points(Dims dims) {
  int64_t count = 1;
  bool overflowed = false;
  for (const weft_dim& dim : dims) {
    if (dim.extent <= 0) return 0;
    overflowed |= __builtin_mul_overflow(count, int64_t{dim.extent}, &count);
  }
  return overflowed ? -1 : count;
}

/// Gives the dimensions the strides of a dense array, and returns `count_points`.
inline int64_t make_dense(std::span<weft_dim> dims) {
  int64_t stride = 1;
  for (weft_dim& dim : dims) {
    dim.stride = stride;
    if (__builtin_mul_overflow(stride, int64_t{dim.extent}, &stride)) stride = 0;
  }
  return count_points(dims);
}

inline Point first_point(Dims dims) {
  Point point{};
  for (size_t d = 0; d < dims.size(); ++d) point[d] = dims[d].min;
  return point;
}

/// Steps to the next point, dimension 0 fastest. False after the last one.
inline bool advance(Point& point, Dims dims) {
  for (size_t d = 0; d < dims.size(); ++d) {
    if (point[d] < last_of(dims[d])) {
      ++point[d];
      return true;
    }
    point[d] = dims[d].min;
  }
  return false;
}

template <class Visit>
void for_each_point(Dims dims, Visit visit) {
  Point point = first_point(dims);
  for (bool more = count_points(dims) != 0; more; more = advance(point, dims)) visit(point);
}

inline char* address_of(const weft_buffer& buffer, const Point& point) {
  int64_t offset = 0;
  for (int d = 0; d < buffer.rank; ++d) offset += (int64_t{point[d]} - buffer.dims[d].min) * buffer.dims[d].stride;
  return static_cast<char*>(buffer.data) + offset * ir::size_of(element_type(buffer));
}

/// `snprintf`, for a short piece of a message. It compiles to far less than joining strings does.
[[gnu::cold, gnu::format(printf, 1, 2)]] inline std::string printed(const char* format, ...) {
  std::array<char, 1024> text{};
  va_list arguments;
  va_start(arguments, format);
  static_cast<void>(std::vsnprintf(text.data(), text.size(), format, arguments));
  va_end(arguments);
  return text.data();
}

/// "(3, 4)"
[[gnu::cold]] inline std::string describe(const Point& point, int rank) {
  std::string text = "(";
  for (int d = 0; d < rank; ++d) text += printed("%s%d", d == 0 ? "" : ", ", point[d]);
  return text += ")";
}

/// "[0, 639] x [0, 479]"
[[gnu::cold]] inline std::string describe(Dims dims) {
  std::string text = dims.empty() ? "one value" : "";
  for (const weft_dim& dim : dims)
    text += printed("%s[%d, %" PRId64 "]", text.empty() ? "" : " x ", dim.min, last_of(dim));
  return text;
}

}  // namespace weft::detail
