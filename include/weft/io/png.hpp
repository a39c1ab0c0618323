// PNG files in memory, through libpng.
#pragma once

#include <weft/io/raster.hpp>

#include <png.h>

#include <algorithm>

namespace weft::detail::io {

inline bool is_png(ByteView file) { return file.size() >= 4 && png_sig_cmp(file.data(), 0, 4) == 0; }

/// Owns libpng's state for one file.
struct PngCodec {
  Escape escape;
  png_structp png = nullptr;
  png_infop info = nullptr;
  const bool reading;

  explicit PngCodec(bool reading) : reading(reading) {
    const auto on_error = [](png_structp failed, const char* message) {
      static_cast<Escape*>(png_get_error_ptr(failed))->fail(Errc::bad_argument, message);
    };
    const auto on_warning = [](png_structp, const char*) {};
    const auto create = reading ? png_create_read_struct : png_create_write_struct;
    escape.guard([&] { png = create(PNG_LIBPNG_VER_STRING, &escape, on_error, on_warning); });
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

/// libpng allocates and clears the stated length of some chunks before it reads them.
inline void check_chunk_lengths(ByteView file) {
  constexpr size_t signature = 8, length_and_type = 8, checksum = 4;
  for (size_t at = signature; at + length_and_type <= file.size();) {
    const size_t length = png_get_uint_32(file.data() + at);
    if (std::equal(file.data() + at + 4, file.data() + at + length_and_type, "IEND")) return;
    at += length_and_type;
    if (length > file.size() - at) {
      throw Error(Errc::bad_argument, "a chunk states " + std::to_string(length) + " bytes, but " +
                                          std::to_string(file.size() - at) + " remain: it is cut off or damaged");
    }
    at += length + checksum;
  }
}

inline Raster decode_png(ByteView file, int64_t max_pixels) {
  check_chunk_lengths(file);
  PngCodec codec(true);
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
      static_cast<Escape*>(png_get_error_ptr(writer))->fail(Errc::out_of_memory, "out of memory");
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
