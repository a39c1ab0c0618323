// What the picture codecs have in common: decoded samples, size limits and EXIF orientation.
#pragma once

#include <weft/error.hpp>

#include <csetjmp>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft::detail::io {

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

/// Interleaved samples, top row first. A 16-bit sample has its high byte first.
struct Raster {
  int width = 0;
  int height = 0;
  int channels = 0;
  int sample_bytes = 1;
  int orientation = 1;  // as in EXIF
  std::unique_ptr<uint8_t[]> samples = {};

  size_t row_bytes() const { return static_cast<size_t>(width) * channels * sample_bytes; }
  uint8_t* row(int y) { return samples.get() + y * row_bytes(); }
  const uint8_t* row(int y) const { return samples.get() + y * row_bytes(); }
  /// The memory is not touched, so a file that states a false size costs only the rows that it really has.
  void allocate() { samples = std::make_unique_for_overwrite<uint8_t[]>(row_bytes() * height); }
};

/// Refuses a stated size before anything is allocated for it. `least_bytes` is what its format needs to hold that size.
inline void check_size(int64_t width, int64_t height, int64_t max_pixels, double least_bytes, size_t file_bytes) {
  const std::string claim = "it states a size of " + std::to_string(width) + " x " + std::to_string(height);
  if (least_bytes > static_cast<double>(file_bytes)) {
    throw Error(Errc::bad_argument,
                claim + ", which its " + std::to_string(file_bytes) + " bytes cannot hold: it is cut off or damaged");
  }
  if (width * height > max_pixels) {
    throw Error(Errc::limit, claim + ", over the limit of " + std::to_string(max_pixels) +
                                 " pixels; raise LoadOptions::max_pixels if that is right");
  }
}

/// The orientation tag of an EXIF block that starts at its TIFF header: 1 (upright) if it is absent or unreadable.
inline int exif_orientation(ByteView tiff) {
  const bool little_endian = !tiff.empty() && tiff[0] == 'I';
  const auto number = [&](uint64_t at, size_t size) {
    uint64_t value = 0;
    if (at + size > tiff.size()) return value;
    for (size_t i = 0; i < size; ++i) value = value << 8 | tiff[at + (little_endian ? size - 1 - i : i)];
    return value;
  };
  constexpr uint64_t tiff_magic = 42, orientation_tag = 0x112, entry_bytes = 12;
  if (number(2, 2) != tiff_magic) return 1;
  const uint64_t directory = number(4, 4);
  for (uint64_t i = 0, count = number(directory, 2); i < count; ++i) {
    const uint64_t entry = directory + 2 + i * entry_bytes;
    if (number(entry, 2) != orientation_tag) continue;
    const uint64_t value = number(entry + 8, 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

/// libpng and libjpeg report a failure by a callback that must not return, and C frames cannot pass an exception.
class Escape {
 public:
  /// Nothing in `steps` may need a destructor, since `fail` jumps over it.
  template <class Steps>
  void guard(const Steps& steps) {
    if (setjmp(target_) != 0) throw Error(code_, message_);
    steps();
  }

  [[noreturn]] void fail(Errc code, const char* message) {
    code_ = code;
    message_[std::string_view(message).copy(message_, sizeof message_ - 1)] = '\0';
    std::longjmp(target_, 1);
  }

 private:
  std::jmp_buf target_{};
  Errc code_ = Errc::bad_argument;
  char message_[256]{};
};

/// For callbacks from C, which must not throw. Returns false if there is no memory.
inline bool append(Bytes& bytes, const uint8_t* data, size_t size) noexcept {
  try {
    bytes.insert(bytes.end(), data, data + size);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace weft::detail::io
