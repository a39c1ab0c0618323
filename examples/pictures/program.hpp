// What the picture programs share: their command line, their timing, and a chart to check themselves on.
#pragma once

#ifdef WITHOUT_LLVM
#include <weft/portable.hpp>
using Backend = weft::Portable;
#else
#include <weft/cpu.hpp>
using Backend = weft::Cpu;
#endif
#include <weft/io.hpp>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>

/// (x, y, channel). Of two or four channels, the last is alpha.
using Picture = weft::Buffer<uint8_t, 3>;

inline int colours_of(const Picture& picture) { return picture.channels() < 3 ? 1 : 3; }

/// Soft rings that get finer outwards, in a different phase for each colour. Any size shows the same rings.
/// `change(x, level)` may spoil them.
template <class Change>
Picture chart(int width, int height, Change change) {
  const weft::Var x{"x"}, y{"y"}, c{"c"};
  const weft::Expr right = (x + 0.5F) * (1920.0F / width) - 960, down = (y + 0.5F) * (1080.0F / height) - 540;
  const weft::Func<uint8_t, 3> rings{"rings"};
  const weft::Expr level = 128 + 50 * sin((right * right + down * down) / 2000 + 0.6F * c);
  rings(x, y, c) = weft::saturating_cast<uint8_t>(change(x, level) + 0.5F);
  rings.vectorize(x, 16);
  return weft::realize<Backend>(rings, {width, height, 3});
}

inline Picture chart(int width = 1920, int height = 1080) {
  return chart(width, height, [](const weft::Var&, const weft::Expr<float>& level) { return level; });
}

/// The root of the mean square difference, over all of `a`.
inline double distance(const Picture& a, const Picture& b) {
  const weft::Input<uint8_t, 3> first{"first"}, second{"second"};
  const weft::RDom r(first);
  const weft::Expr difference = weft::cast<double>(absd(first(r.x, r.y, r.z), second(r.x, r.y, r.z)));
  const weft::Func<double, 0> squares{"squares"};
  squares() = sum(difference * difference);
  const auto total = weft::Buffer<double, 0>::scalar();
  weft::jit<Backend>(weft::Pipeline{"distance", inputs(first, second), outputs(squares)})(a, b, total);
  return std::sqrt(total() / static_cast<double>(a.size()));
}

template <class Work>
double milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// Compiles and calls a pipeline, and prints the time of each. The last argument is the result.
template <class Signature, class... Arguments>
Picture run_timed(const weft::Pipeline<Signature>& pipeline, const Arguments&... arguments) {
  const Picture result = std::get<sizeof...(Arguments) - 1>(std::tie(arguments...));
  weft::Callable<Signature> call;
  std::printf("JIT: %.1f ms\n", milliseconds([&] { call = weft::jit<Backend>(pipeline); }));
  double best = INFINITY;
  for (int i = 0; i < 10; ++i) best = std::min(best, milliseconds([&] { call(arguments...); }));
  std::printf("Run: %.2f ms (best of 10, %d x %d x %d)\n", best, result.width(), result.height(), result.channels());
  return result;
}

/// A program with the command line `NAME [PICTURE [RESULT [NUMBER]]]`.
struct Program {
  const char* result;
  /// What the number means, its default and its range.
  const char* meaning;
  float number, lowest, highest;
  Picture (*process)(const Picture& picture, float number);
  /// With no picture, the program processes this one and judges the result.
  Picture (*test_picture)();
  bool (*is_right)(const Picture& picture, const Picture& result);

  int main(int argc, char** argv) try {
    if (argc > 4 || (argc > 1 && argv[1][0] == '-') || (argc > 3 && !read_number(argv[3]))) {
      std::fprintf(stderr, "usage: %s [PICTURE [RESULT [NUMBER]]]\nNUMBER is %s, from %g to %g.\n", argv[0], meaning,
                   lowest, highest);
      return 2;
    }
    if (argc > 2) result = argv[2];
    const Picture picture = argc > 1 ? weft::load_image(argv[1]) : test_picture();
    const Picture processed = process(picture, number);
    weft::save_image(processed, result);
    std::printf("Wrote %s\n", result);
    if (argc > 1 || is_right(picture, processed)) return 0;
    std::fputs("The result is wrong\n", stderr);
    return 1;
  } catch (const weft::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }

  bool read_number(std::string_view text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc() && end == text.data() + text.size() && number >= lowest && number <= highest;
  }
};
