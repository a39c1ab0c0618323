// Loads and saves PNG and JPEG pictures. Link with weft-io. See docs/pictures.md.
#pragma once

#include <weft/buffer.hpp>
#include <weft/io/file.hpp>
#include <weft/io/jpeg.hpp>
#include <weft/io/png.hpp>

#include <cctype>
#include <limits>
#include <type_traits>

namespace weft {

struct LoadOptions {
  /// A larger picture is refused with Errc::limit, before any memory is taken for it.
  int64_t max_pixels = int64_t{1} << 28;
};

struct SaveOptions {
  /// From 1 to 100.
  int jpeg_quality = 92;
};

namespace detail::io {

template <class T>
concept IsSample = std::is_same_v<T, uint8_t> || std::is_same_v<T, uint16_t> || std::is_same_v<T, float>;

/// Maps the full range of one sample type to that of another, rounding to nearest. Floats span 0 to 1, and NaN is 0.
template <class To, class From>
To rescale(From value) {
  constexpr double from_white = std::is_integral_v<From> ? std::numeric_limits<From>::max() : 1;
  constexpr double to_white = std::is_integral_v<To> ? std::numeric_limits<To>::max() : 1;
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_floating_point_v<To>) {
    return static_cast<To>(value / from_white);
  } else {
    const double scaled = value * (to_white / from_white) + 0.5;
    return static_cast<To>(scaled > 0 ? std::min(scaled, to_white) : 0);
  }
}

/// Makes the picture planar and upright.
template <class T>
Buffer<T, 3> to_buffer(const Raster& raster) {
  const int turn = raster.orientation;
  const bool transposed = turn >= 5;
  const bool columns_reversed = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const bool rows_reversed = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  Buffer<T, 3> picture(transposed ? raster.height : raster.width, transposed ? raster.width : raster.height,
                       raster.channels);
  const int64_t column_stride = picture.stride(transposed ? 1 : 0);
  const int64_t row_stride = picture.stride(transposed ? 0 : 1);
  const int64_t channel_stride = picture.stride(2);
  for (int y = 0; y < raster.height; ++y) {
    const uint8_t* from = raster.row(y);
    T* const line = picture.data() + (rows_reversed ? raster.height - 1 - y : y) * row_stride;
    for (int x = 0; x < raster.width; ++x) {
      T* const pixel = line + (columns_reversed ? raster.width - 1 - x : x) * column_stride;
      for (int c = 0; c < raster.channels; ++c, from += raster.sample_bytes) {
        pixel[c * channel_stride] =
            raster.sample_bytes == 1 ? rescale<T>(*from) : rescale<T>(static_cast<uint16_t>(from[0] << 8 | from[1]));
      }
    }
  }
  return picture;
}

template <class Sample, class T, int N>
Raster to_raster(const Buffer<T, N>& picture) {
  Raster raster{picture.extent(0), picture.extent(1), N == 3 ? picture.extent(N - 1) : 1, sizeof(Sample)};
  raster.allocate();
  const int64_t column_stride = picture.stride(0);
  const int64_t channel_stride = picture.stride(N - 1);
  uint8_t* to = raster.samples.get();
  for (int y = 0; y < raster.height; ++y) {
    const T* const line = picture.data() + y * picture.stride(1);
    for (int x = 0; x < raster.width; ++x) {
      for (int c = 0; c < raster.channels; ++c) {
        const auto sample = rescale<Sample>(line[x * column_stride + c * channel_stride]);
        if constexpr (sizeof(Sample) == 2) *to++ = static_cast<uint8_t>(sample >> 8);
        *to++ = static_cast<uint8_t>(sample);
      }
    }
  }
  return raster;
}

inline Raster read_picture(const std::filesystem::path& path, const LoadOptions& options) {
  const File file = open_file(path, "rbe");
  Bytes bytes;
  bool more = read_more(file, bytes);
  if (bytes.empty()) throw Error(Errc::bad_argument, "the file is empty");
  if (!is_png(bytes) && !is_jpeg(bytes)) throw Error(Errc::bad_argument, "it is neither a PNG nor a JPEG file");
  while (more) more = read_more(file, bytes);
  return is_png(bytes) ? decode_png(bytes, options.max_pixels) : decode_jpeg(bytes, options.max_pixels);
}

template <class T, int N>
Bytes encode(const Buffer<T, N>& picture, std::string extension, const SaveOptions& options) {
  const auto require = [](bool holds, const std::string& otherwise) {
    if (!holds) throw Error(Errc::bad_argument, otherwise);
  };
  require(static_cast<bool>(picture), "the Buffer is a default one, which holds nothing");
  require(picture.size() > 0, "the picture has no pixels");
  const int channels = N == 3 ? picture.extent(N - 1) : 1;
  require(channels <= 4, "a picture has 1 to 4 channels in dimension 2, not " + std::to_string(channels));

  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (extension == ".png") return encode_png(to_raster<std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>>(picture));
  require(extension == ".jpg" || extension == ".jpeg", "the name must end in .png, .jpg or .jpeg");
  require(channels == 1 || channels == 3, "JPEG cannot hold alpha: save a PNG, or crop dimension 2 to 1 or 3 channels");
  require(options.jpeg_quality >= 1 && options.jpeg_quality <= 100,
          "jpeg_quality must be from 1 to 100, not " + std::to_string(options.jpeg_quality));
  return encode_jpeg(to_raster<uint8_t>(picture), options.jpeg_quality);
}

/// Runs `work`, and adds the caller's line and the file's name to any failure.
template <class Work>
auto naming_file(const ir::Location& where, const char* verb, const std::filesystem::path& path, const Work& work) {
  const std::string prefix = std::string("cannot ") + verb + " \"" + path.string() + "\": ";
  try {
    return work();
  } catch (const Error& error) {
    ir::fail(error.code(), where, prefix + error.what());
  } catch (const std::bad_alloc&) {
    ir::fail(Errc::out_of_memory, where, prefix + "out of memory");
  }
}

}  // namespace detail::io

/// Reads a PNG or JPEG file, whatever its name, into a dense Buffer indexed by (x, y, channel), turned as its EXIF data
/// says. The channels are grey, grey and alpha, RGB, or RGBA. Samples span the range of T, or 0 to 1 for float.
template <class T = uint8_t>
Buffer<T, 3> load_image(const std::filesystem::path& path, const LoadOptions& options = {},
                        ir::Location where = ir::Location::current()) {
  static_assert(detail::io::IsSample<T>, "load_image: the sample type must be uint8_t, uint16_t or float");
  return detail::io::naming_file(where, "load", path,
                                 [&] { return detail::io::to_buffer<T>(detail::io::read_picture(path, options)); });
}

/// Writes a PNG or JPEG file, as the name's extension says. A failure leaves any old file as it was.
/// A two-dimensional Buffer is grey. uint16_t and float samples make a 16-bit PNG.
template <class T, int N>
void save_image(const Buffer<T, N>& picture, const std::filesystem::path& path, const SaveOptions& options = {},
                ir::Location where = ir::Location::current()) {
  static_assert(detail::io::IsSample<std::remove_const_t<T>>,
                "save_image: the sample type must be uint8_t, uint16_t or float");
  static_assert(N == 2 || N == 3, "save_image: the dimensions must be (x, y) or (x, y, channel)");
  detail::io::naming_file(where, "save", path, [&] {
    detail::io::replace_file(path, detail::io::encode(picture, path.extension().string(), options));
  });
}

}  // namespace weft
