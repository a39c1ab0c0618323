#include <weft/io.hpp>

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <functional>

namespace {

namespace fs = std::filesystem;
using namespace weft;
using detail::io::Bytes;

struct Folder {
  fs::path path = fs::temp_directory_path() / ("weft-io-test-" + std::to_string(getpid()));
  Folder() { fs::create_directory(path); }
  ~Folder() { fs::remove_all(path); }

  fs::path file(const Bytes& bytes, const char* name = "picture") const {
    std::ofstream(path / name, std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    return path / name;
  }
};

Bytes contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void expect_error(Errc code, const fs::path& path, const std::string& words, const std::function<void()>& action) {
  try {
    action();
    FAIL_CHECK("no error for ", words);
  } catch (const Error& error) {
    const std::string message = error.what();
    CAPTURE(message);
    CHECK(error.code() == code);
    for (const std::string& part : {std::string("io_test.cpp:"), path.string(), words}) {
      CHECK(message.find(part) != std::string::npos);
    }
  }
}

template <class T, class Value>
Buffer<T, 3> drawn(int width, int height, int channels, Value value) {
  Buffer<T, 3> picture(width, height, channels);
  for (int c = 0; c < channels; ++c) {
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) picture(x, y, c) = static_cast<T>(value(x, y, c));
    }
  }
  return picture;
}

/// The largest difference between two dense pictures, which must have one shape.
template <class T>
double distance(const Buffer<T, 3>& a, const Buffer<T, 3>& b) {
  for (int d = 0; d < 3; ++d) REQUIRE(a.extent(d) == b.extent(d));
  double largest = 0;
  for (size_t i = 0; i < static_cast<size_t>(a.size()); ++i) {
    largest = std::max(largest, std::abs(static_cast<double>(a.data()[i]) - b.data()[i]));
  }
  return largest;
}

constexpr int width = 19, height = 11;
int smooth(int x, int y, int c) { return 5 * x + 9 * y + 20 * c; }
int rough(int x, int y, int c) { return (x * 7919 + y * 104729 + c * 1299709) % 65536; }

Bytes exif_block(uint8_t orientation, bool little_endian) {
  if (little_endian) return {'I', 'I', 42, 0, 8, 0, 0, 0, 1, 0, 0x12, 1, 3, 0, 1, 0, 0, 0, orientation, 0, 0, 0};
  return {'M', 'M', 0, 42, 0, 0, 0, 8, 0, 1, 1, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0};
}

png_structp png_writer(Bytes& file) {
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  const auto write = [](png_structp writer, png_bytep data, size_t size) {
    detail::io::append(*static_cast<Bytes*>(png_get_io_ptr(writer)), data, size);
  };
  png_set_write_fn(png, &file, write, [](png_structp) {});
  return png;
}

/// A file of `rough` samples. `extend` adds chunks, or changes the header.
Bytes make_png(int color_type, int bits, int interlace,
               const std::function<void(png_structp, png_infop)>& extend = nullptr) {
  Bytes file;
  png_structp png = png_writer(file);
  png_infop info = png_create_info_struct(png);
  png_set_IHDR(png, info, width, height, bits, color_type, interlace, 0, 0);
  if (extend) extend(png, info);
  png_write_info(png, info);
  png_set_packing(png);
  for (int pass = png_set_interlace_handling(png); pass > 0; --pass) {
    for (int y = 0; y < height; ++y) {
      Bytes row;
      for (int x = 0; x < width; ++x) {
        for (int c = 0; c < png_get_channels(png, info); ++c) {
          if (bits == 16) row.push_back(rough(x, y, c) >> 8);
          row.push_back(rough(x, y, c) % (1 << bits));
        }
      }
      png_write_row(png, row.data());
    }
  }
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

/// The start of a PNG file that states a size and holds no pixels.
Bytes png_stating(uint32_t side) {
  Bytes file;
  png_structp png = png_writer(file);
  png_byte header[13] = {0, 0, 0, 0, 0, 0, 0, 0, 8, PNG_COLOR_TYPE_RGB};
  png_save_uint_32(header, side);
  png_save_uint_32(header + 4, side);
  png_write_sig(png);
  png_write_chunk(png, reinterpret_cast<png_const_bytep>("IHDR"), header, sizeof header);
  png_write_chunk(png, reinterpret_cast<png_const_bytep>("IDAT"), header, sizeof header);
  png_destroy_write_struct(&png, nullptr);
  return file;
}

/// A file of `smooth` samples.
Bytes make_jpeg(J_COLOR_SPACE space, int channels, bool progressive, Bytes exif = {}) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct state{};
  detail::io::JpegSink sink;
  state.err = jpeg_std_error(&errors);
  jpeg_create_compress(&state);
  state.dest = &sink;
  state.image_width = width;
  state.image_height = height;
  state.input_components = channels;
  state.in_color_space = space;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, 100, TRUE);
  if (progressive) jpeg_simple_progression(&state);
  jpeg_start_compress(&state, TRUE);
  if (!exif.empty()) {
    exif.insert(exif.begin(), {'E', 'x', 'i', 'f', 0, 0});
    jpeg_write_marker(&state, JPEG_APP0 + 1, exif.data(), exif.size());
  }
  for (int y = 0; y < height; ++y) {
    Bytes row;
    for (int i = 0; i < width * channels; ++i) row.push_back(smooth(i / channels, y, i % channels));
    JSAMPROW rows = row.data();
    jpeg_write_scanlines(&state, &rows, 1);
  }
  jpeg_finish_compress(&state);
  jpeg_destroy_compress(&state);
  return sink.file;
}

TEST_CASE_FIXTURE(Folder, "every PNG colour type and depth loads, interlaced or not") {
  struct Kind {
    int color_type, channels, least_bits;
  };
  for (const Kind kind : {Kind{PNG_COLOR_TYPE_GRAY, 1, 1}, Kind{PNG_COLOR_TYPE_GRAY_ALPHA, 2, 8},
                          Kind{PNG_COLOR_TYPE_RGB, 3, 8}, Kind{PNG_COLOR_TYPE_RGB_ALPHA, 4, 8}}) {
    for (int bits = kind.least_bits; bits <= 16; bits *= 2) {
      for (const int interlace : {PNG_INTERLACE_NONE, PNG_INTERLACE_ADAM7}) {
        CAPTURE(kind.channels);
        CAPTURE(bits);
        const fs::path name = file(make_png(kind.color_type, bits, interlace));
        const auto scaled = [&](double white, bool whole) {
          return [=](int x, int y, int c) {
            const double value = rough(x, y, c) % (1 << bits) * white / ((1 << bits) - 1);
            return whole ? std::round(value) : value;
          };
        };
        CHECK(distance(load_image(name), drawn<uint8_t>(width, height, kind.channels, scaled(255, true))) == 0);
        CHECK(distance(load_image<uint16_t>(name),
                       drawn<uint16_t>(width, height, kind.channels, scaled(65535, true))) == 0);
        CHECK(distance(load_image<float>(name), drawn<float>(width, height, kind.channels, scaled(1, false))) == 0);
      }
    }
  }
}

TEST_CASE_FIXTURE(Folder, "a palette becomes RGB, and a transparent colour becomes alpha") {
  const png_color palette[4] = {{1, 2, 3}, {11, 12, 13}, {21, 22, 23}, {31, 32, 33}};
  const png_byte opacity[4] = {4, 14, 24, 34};
  for (const int channels : {3, 4}) {
    const Bytes bytes = make_png(PNG_COLOR_TYPE_PALETTE, 2, PNG_INTERLACE_NONE, [&](png_structp png, png_infop info) {
      png_set_PLTE(png, info, palette, 4);
      if (channels == 4) png_set_tRNS(png, info, opacity, 4, nullptr);
    });
    const auto expected = [](int x, int y, int c) { return rough(x, y, 0) % 4 * 10 + c + 1; };
    CHECK(distance(load_image(file(bytes)), drawn<uint8_t>(width, height, channels, expected)) == 0);
  }
  const png_color_16 black{};
  const Bytes keyed = make_png(PNG_COLOR_TYPE_GRAY, 1, PNG_INTERLACE_NONE,
                               [&](png_structp png, png_infop info) { png_set_tRNS(png, info, nullptr, 0, &black); });
  const auto expected = [](int x, int y, int) { return rough(x, y, 0) % 2 * 255; };
  CHECK(distance(load_image(file(keyed)), drawn<uint8_t>(width, height, 2, expected)) == 0);
}

TEST_CASE_FIXTURE(Folder, "grey, colour and CMYK JPEG load, progressive or not, whatever the name") {
  for (const bool progressive : {false, true}) {
    const auto load = [&](J_COLOR_SPACE space, int channels) {
      return load_image(file(make_jpeg(space, channels, progressive), "misnamed.png"));
    };
    const auto inked = [](int x, int y, int c) { return smooth(x, y, c) * smooth(x, y, 3) / 255; };
    CHECK(distance(load(JCS_GRAYSCALE, 1), drawn<uint8_t>(width, height, 1, smooth)) <= 1);
    CHECK(distance(load(JCS_RGB, 3), drawn<uint8_t>(width, height, 3, smooth)) <= 2);
    CHECK(distance(load(JCS_CMYK, 4), drawn<uint8_t>(width, height, 3, inked)) <= 3);
  }
}

TEST_CASE_FIXTURE(Folder, "each EXIF orientation is applied") {
  constexpr int right = width - 1, bottom = height - 1;
  // For each orientation from 0, the stored pixel that is shown at (x, y). 0 and 9 are invalid, and ignored.
  const auto stored_at = [](int orientation, int x, int y) {
    return std::array<std::pair<int, int>, 10>{{{x, y},
                                                {x, y},
                                                {right - x, y},
                                                {right - x, bottom - y},
                                                {x, bottom - y},
                                                {y, x},
                                                {y, bottom - x},
                                                {right - y, bottom - x},
                                                {right - y, x},
                                                {x, y}}}[orientation];
  };
  for (uint8_t orientation = 0; orientation <= 9; ++orientation) {
    CAPTURE(+orientation);
    const bool transposed = orientation >= 5 && orientation <= 8;
    const auto upright = [&](auto value) {
      return drawn<uint8_t>(transposed ? height : width, transposed ? width : height, 1, [&](int x, int y, int c) {
        return value(stored_at(orientation, x, y).first, stored_at(orientation, x, y).second, c);
      });
    };
    for (const bool little_endian : {false, true}) {
      Bytes exif = exif_block(orientation, little_endian);
      CHECK(distance(load_image(file(make_jpeg(JCS_GRAYSCALE, 1, false, exif))), upright(smooth)) <= 1);
      const Bytes png_file = make_png(PNG_COLOR_TYPE_GRAY, 8, PNG_INTERLACE_NONE, [&](png_structp png, png_infop info) {
        png_set_eXIf_1(png, info, exif.size(), exif.data());
      });
      CHECK(distance(load_image(file(png_file)), upright(rough)) == 0);
    }
  }
  for (Bytes cut = exif_block(6, false); cut.size() > 1; cut.pop_back()) {
    CHECK(load_image(file(make_jpeg(JCS_GRAYSCALE, 1, false, cut))).extent(0) == (cut.size() < 20 ? width : height));
  }
}

TEST_CASE_FIXTURE(Folder, "a file that lacks only its end mark loads, and one that is cut off earlier is an error") {
  constexpr int png_end = 12, jpeg_end = 2;
  for (auto [bytes, end_mark] : {std::pair{make_png(PNG_COLOR_TYPE_RGB, 8, PNG_INTERLACE_ADAM7), png_end},
                                 {make_jpeg(JCS_RGB, 3, false), jpeg_end},
                                 {make_jpeg(JCS_RGB, 3, true), jpeg_end}}) {
    const Buffer<uint8_t, 3> whole = load_image(file(bytes));
    for (; end_mark > 0; --end_mark) {
      bytes.pop_back();
      CHECK(distance(load_image(file(bytes)), whole) == 0);
    }
    for (bytes.pop_back(); bytes.size() >= 4; bytes.pop_back()) {
      CAPTURE(bytes.size());
      expect_error(Errc::bad_argument, path, "cut off", [&] { load_image(file(bytes)); });
    }
  }
}

TEST_CASE_FIXTURE(Folder, "a JPEG with bytes put into its pixels is refused, but one that is padded loads") {
  const Bytes sound = make_jpeg(JCS_RGB, 3, false);
  const auto with_bytes = [&](ptrdiff_t from_end, uint8_t value) {
    Bytes bytes = sound;
    bytes.insert(bytes.end() - from_end, 60, value);
    return file(bytes);
  };
  for (const ptrdiff_t from_end : {10, 30, 50}) {
    expect_error(Errc::bad_argument, path, "", [&] { load_image(with_bytes(from_end, 0x35)); });
  }
  Bytes unfinished = sound;
  std::fill(unfinished.end() - 60, unfinished.end(), 0);
  unfinished.resize(unfinished.size() + 500);
  expect_error(Errc::bad_argument, path, "damaged", [&] { load_image(file(unfinished)); });
  const Buffer<uint8_t, 3> padded = load_image(with_bytes(2, 0));
  CHECK(distance(padded, load_image(file(sound))) == 0);
}

TEST_CASE_FIXTURE(Folder, "what is not a sound picture is an error that names the file") {
  const auto expect_refusal = [](const fs::path& name, const char* words) {
    expect_error(Errc::bad_argument, name, words, [&] { load_image(name); });
  };
  expect_refusal(path / "absent.png", "No such file");
  expect_refusal(path, "Is a directory");
  expect_refusal(file({}), "empty");
  expect_refusal(file({'G', 'I', 'F', '8', '9', 'a'}, "a.png"), "neither a PNG nor a JPEG");
  Bytes damaged = make_png(PNG_COLOR_TYPE_RGB, 8, PNG_INTERLACE_NONE);
  damaged[damaged.size() - 14] ^= 1;
  expect_refusal(file(damaged), "CRC");

  expect_refusal(file(png_stating(16000)), "16000 x 16000");
  expect_refusal(file(png_stating(2000000000)), "2000000000 x 2000000000");
  Bytes jpeg = make_jpeg(JCS_RGB, 3, true);
  const Bytes frame{0xff, 0xc2};
  std::fill_n(std::search(jpeg.begin(), jpeg.end(), frame.begin(), frame.end()) + 5, 4, 0x30);
  expect_refusal(file(jpeg), "12336 x 12336");

  const fs::path sound = file(make_jpeg(JCS_RGB, 3, false));
  expect_error(Errc::limit, sound, "max_pixels", [&] { load_image(sound, {.max_pixels = width * height - 1}); });
  CHECK(load_image(sound, {.max_pixels = width * height}).extent(0) == width);
}

TEST_CASE_FIXTURE(Folder, "a chunk that is longer than the file is refused before it is read") {
  Bytes bytes = make_png(PNG_COLOR_TYPE_RGB, 8, PNG_INTERLACE_NONE);
  const Bytes chunk{0x7f, 0xff, 0xff, 0xff, 't', 'E', 'X', 't', 'a', 0, 'b'};
  Bytes trailed = bytes;
  detail::io::append(trailed, chunk.data(), chunk.size());
  CHECK(load_image(file(trailed)).width() == width);

  bytes.resize(33);  // the signature and the header
  detail::io::append(bytes, chunk.data(), chunk.size());
  expect_error(Errc::bad_argument, path, "a chunk states 2147483647 bytes", [&] { load_image(file(bytes)); });
}

TEST_CASE("the memory for a stated size is not touched until it is written") {
  const auto peak_kilobytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const auto before = peak_kilobytes();
  detail::io::Raster raster{16000, 16000, 3};
  raster.allocate();
  CHECK(peak_kilobytes() - before < 300'000);
}

TEST_CASE_FIXTURE(Folder, "a saved PNG loads unchanged") {
  for (int channels = 1; channels <= 4; ++channels) {
    const auto narrow = drawn<uint8_t>(width, height, channels, rough);
    save_image(narrow, path / "a.png");
    CHECK(distance(load_image(path / "a.png"), narrow) == 0);
    const auto wide = drawn<uint16_t>(width, height, channels, rough);
    save_image(wide, path / "a.PNG");
    CHECK(distance(load_image<uint16_t>(path / "a.PNG"), wide) == 0);
  }
}

TEST_CASE_FIXTURE(Folder, "floats are clamped, and any layout is saved") {
  const float values[] = {-1, 9, 0.25f, 9, NAN, 9, 1, 9, INFINITY, 9, 0.5f};
  save_image(Buffer<const float, 2>(values + 6, {Dim{5, 3, 2}, Dim{-1, 2, -6}}), path / "a.png");
  const auto expected = [](int x, int y, int) { return std::array{65535, 65535, 32768, 0, 16384, 0}[3 * y + x]; };
  CHECK(distance(load_image<uint16_t>(path / "a.png"), drawn<uint16_t>(3, 2, 1, expected)) == 0);
}

TEST_CASE_FIXTURE(Folder, "a saved JPEG is as close as its quality") {
  for (const int channels : {1, 3}) {
    const auto picture = drawn<uint8_t>(300, 200, channels, rough);
    save_image(picture, path / "best.jpeg", {.jpeg_quality = 100});
    save_image(picture, path / "poor.jpg", {.jpeg_quality = 10});
    CHECK(distance(load_image(path / "best.jpeg"), picture) <= 4);
    CHECK(fs::file_size(path / "poor.jpg") < fs::file_size(path / "best.jpeg") / 4);
  }
}

TEST_CASE_FIXTURE(Folder, "a failed save leaves the old file, and nothing else") {
  const Bytes old{1, 2, 3};
  const fs::path name = file(old, "a.jpg");
  const auto picture = drawn<uint8_t>(width, height, 3, rough);
  const auto expect_refusal = [](const Buffer<uint8_t, 3>& what, const fs::path& to, const char* words,
                                 int quality = 90) {
    expect_error(Errc::bad_argument, to, words, [&] { save_image(what, to, {.jpeg_quality = quality}); });
  };
  expect_refusal({}, name, "default");
  expect_refusal(Buffer<uint8_t, 3>(0, 4, 3), name, "no pixels");
  expect_refusal(Buffer<uint8_t, 3>(4, 4, 5), name, "1 to 4 channels");
  expect_refusal(Buffer<uint8_t, 3>(4, 4, 4), name, "alpha");
  expect_refusal(Buffer<uint8_t, 3>(70000, 1, 1), name, "65500");
  expect_refusal(picture, name, "jpeg_quality", 101);
  expect_refusal(picture, path / "a.bmp", ".png, .jpg or .jpeg");
  expect_refusal(picture, path / "absent" / "a.png", "No such file");

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full_disk{100, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  expect_error(Errc::bad_argument, name, "File too large", [&] {
    const std::shared_ptr<void> restore(nullptr, [&](void*) { setrlimit(RLIMIT_FSIZE, &usual); });
    setrlimit(RLIMIT_FSIZE, &full_disk);
    save_image(picture, name);
  });
  CHECK(contents(name) == old);
  CHECK(std::distance(fs::directory_iterator(path), {}) == 1);
}

TEST_CASE_FIXTURE(Folder, "saving keeps a link and the permissions") {
  const fs::path target = file({1}, "target.png");
  fs::permissions(target, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("target.png", path / "link.png");
  save_image(drawn<uint8_t>(width, height, 1, rough), path / "link.png");
  CHECK(fs::is_symlink(path / "link.png"));
  CHECK(load_image(target).extent(0) == width);
  CHECK(fs::status(target).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

}  // namespace
