// PNG files in memory, through libpng.
#pragma once

#include <weft/io/raster.hpp>

#include <png.h>

#include <algorithm>
#include <array>

namespace weft::detail::io {

inline bool is_png(ByteView file) { return file.size() >= 4 && png_sig_cmp(file.data(), 0, 4) == 0; }

/// Owns libpng's state for one file.
struct PngCodec {
  Escape escape;
  png_structp png = nullptr;
  png_infop info = nullptr;
  const bool reading;
  bool is_cut_off = false;  // which is then the cause of any error

  explicit PngCodec(bool reading) : reading(reading) {
    const auto on_error = [](png_structp failed, const char* message) {
      auto& self = *static_cast<PngCodec*>(png_get_error_ptr(failed));
      self.escape.fail(Errc::bad_argument, self.is_cut_off ? "the file is cut off" : message);
    };
    // A wrong checksum of the pixels is only a warning to libpng, if it finds that after the last row.
    const auto on_warning = [](png_structp warned, const char* message) {
      if (std::string_view(message).starts_with("IDAT: incorrect data check")) png_error(warned, message);
    };
    const auto create = reading ? png_create_read_struct : png_create_write_struct;
    escape.guard([&] { png = create(PNG_LIBPNG_VER_STRING, this, on_error, on_warning); });
    info = png_create_info_struct(png);
    if (info == nullptr) {
      destroy();
      throw std::bad_alloc();
    }
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // `check_size` explains a refusal better
  }
  PngCodec(const PngCodec&) = delete;
  PngCodec& operator=(const PngCodec&) = delete;
  ~PngCodec() { destroy(); }

 private:
  void destroy() { reading ? png_destroy_read_struct(&png, &info, nullptr) : png_destroy_write_struct(&png, &info); }
};

inline constexpr std::array<uint8_t, 12> png_end_chunk{0, 0, 0, 0, 'I', 'E', 'N', 'D', 0xAE, 0x42, 0x60, 0x82};

/// What the file lacks of its end chunk, if it stops after another whole chunk. If pixels are missing too, libpng says
/// so.
///
/// It also checks each chunk's length, since libpng allocates and clears that much for some before it reads them.
inline ByteView check_chunks(ByteView file) {
  constexpr size_t signature = 8, length_and_type = 8, checksum = 4;
  for (size_t at = signature; at <= file.size();) {
    const ByteView rest = file.subspan(at);
    if (rest.size() < png_end_chunk.size() && std::equal(rest.begin(), rest.end(), png_end_chunk.begin()))
      return ByteView(png_end_chunk).subspan(rest.size());
    if (rest.size() < length_and_type || std::equal(rest.data() + 4, rest.data() + length_and_type, "IEND")) break;
    const size_t length = png_get_uint_32(rest.data());
    if (length > rest.size() - length_and_type) {
      throw Error(Errc::bad_argument, "a chunk states " + std::to_string(length) + " bytes, but " +
                                          std::to_string(rest.size() - length_and_type) +
                                          " remain: it is cut off or damaged");
    }
    at += length_and_type + length + checksum;
  }
  return {};
}

inline Raster decode_png(ByteView file, int64_t max_pixels) {
  Bytes completed;
  if (const ByteView missing = check_chunks(file); !missing.empty()) {
    completed.assign(file.begin(), file.end());
    completed.insert(completed.end(), missing.begin(), missing.end());
    file = completed;
  }
  PngCodec codec(true);
  codec.is_cut_off = !completed.empty();
  png_structp png = codec.png;
  png_infop info = codec.info;
  ByteView unread = file;
  png_set_read_fn(png, &unread, [](png_structp reader, png_bytep to, size_t size) {
    ByteView& rest = *static_cast<ByteView*>(png_get_io_ptr(reader));
    if (size > rest.size()) png_error(reader, "the file is cut off");
    std::copy_n(rest.begin(), size, to);
    rest = rest.subspan(size);
  });
  codec.escape.guard([&] { png_read_info(png, info); });

  Raster raster{static_cast<int>(png_get_image_width(png, info)), static_cast<int>(png_get_image_height(png, info))};
  constexpr double best_deflate_ratio = 1032;
  const double packed_bytes = static_cast<double>(png_get_rowbytes(png, info)) * raster.height;
  check_size(raster.width, raster.height, max_pixels, packed_bytes / best_deflate_ratio, file.size());

  int passes = 1;
  codec.escape.guard([&] {
    png_set_expand(png);  // a palette to RGB, fewer than 8 bits to 8, and a transparent colour to alpha
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  raster.channels = png_get_channels(png, info);
  raster.sample_bytes = png_get_bit_depth(png, info) / 8;
  raster.allocate();
  codec.escape.guard([&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < raster.height; ++y) png_read_row(png, raster.row(y), nullptr);
    }
    png_read_end(png, info);
  });
#ifdef PNG_eXIf_SUPPORTED
  png_uint_32 exif_size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png, info, &exif_size, &exif) != 0) raster.orientation = exif_orientation({exif, exif_size});
#endif
  return raster;
}

inline Bytes encode_png(const Raster& raster) {
  constexpr int color_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                 PNG_COLOR_TYPE_RGB_ALPHA};
  PngCodec codec(false);
  Bytes file;
  const auto write = [](png_structp writer, png_bytep data, size_t size) {
    if (!append(*static_cast<Bytes*>(png_get_io_ptr(writer)), data, size)) {
      static_cast<PngCodec*>(png_get_error_ptr(writer))->escape.fail(Errc::out_of_memory, "out of memory");
    }
  };
  png_set_write_fn(codec.png, &file, write, [](png_structp) {});
  codec.escape.guard([&] {
    png_set_IHDR(codec.png, codec.info, raster.width, raster.height, 8 * raster.sample_bytes,
                 color_types[raster.channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(codec.png, codec.info);
    for (int y = 0; y < raster.height; ++y) png_write_row(codec.png, raster.row(y));
    png_write_end(codec.png, nullptr);
  });
  return file;
}

}  // namespace weft::detail::io
