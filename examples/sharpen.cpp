// Sharpens a picture with an unsharp mask.
//
// usage: sharpen [PICTURE [RESULT]]
#include <weft/cpu.hpp>
#include <weft/io.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

using namespace weft;

namespace {

auto sharpen_pipeline() {
  Var x{"x"}, y{"y"}, c{"c"}, strip{"strip"};
  Input<uint8_t, 3> picture{"picture"};
  Param<float> amount{"amount"};
  Func<uint8_t, 3> edge = repeat_edge(picture), sharp{"sharp"};
  Func<uint16_t, 3> down{"down"};

  // The algorithm: blur with the weights 1 4 6 4 1 each way, and push each pixel away from its blur.
  const auto weighted = [](auto at) { return at(-2) + at(2) + (at(-1) + at(1)) * 4 + at(0) * 6; };
  down(x, y, c) = weighted([&](int k) { return cast<uint16_t>(edge(x, y + k, c)); });
  const Expr blur = weighted([&](int k) { return down(x + k, y, c); }) * (1.0f / 256);
  const Expr value = picture(x, y, c);
  const Expr is_alpha = picture.extent(2) % 2 == 0 && c == picture.extent(2) - 1;
  sharp(x, y, c) = select(is_alpha, value, saturating_cast<uint8_t>(value + amount * (value - blur) + 0.5f));

  // The schedule: strips of rows on all cores, each row in vectors, and the first blur one row at a time.
  const int lanes = natural_lanes<uint16_t>();
  sharp.split(y, strip, y, 32).reorder(x, y, c, strip).parallel(strip).vectorize(x, lanes);
  down.compute_at(sharp, y).vectorize(x, lanes);

  return Pipeline{"sharpen", inputs(picture, amount), outputs(sharp)};
}

/// Soft rings that get finer outwards, in a different phase for each colour.
Buffer<uint8_t, 3> chart() {
  Buffer<uint8_t, 3> rings(1920, 1080, 3);
  for (int c = 0; c < 3; ++c) {
    for (int y = 0; y < 1080; ++y) {
      for (int x = 0; x < 1920; ++x) {
        const double phase = ((x - 960) * (x - 960) + (y - 540) * (y - 540)) / 2000.0 + 0.6 * c;
        rings(x, y, c) = static_cast<uint8_t>(128 + 50 * std::sin(phase));
      }
    }
  }
  return rings;
}

template <class Work>
double milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) try {
  const Buffer<uint8_t, 3> picture = argc > 1 ? load_image(argv[1]) : chart();
  const char* const result_name = argc > 2 ? argv[2] : "sharpened.png";
  const Buffer<uint8_t, 3> result(picture.extent(0), picture.extent(1), picture.extent(2));

  Callable<void(Buffer<const uint8_t, 3>, float, Buffer<uint8_t, 3>)> sharpen;
  const double jit_time = milliseconds([&] { sharpen = jit<Cpu>(sharpen_pipeline()); });
  double run_time = INFINITY;
  for (int i = 0; i < 10; ++i) run_time = std::min(run_time, milliseconds([&] { sharpen(picture, 1.5f, result); }));

  save_image(result, result_name);
  std::printf("JIT: %.1f ms\nRun: %.2f ms (best of 10, %d x %d x %d)\nWrote %s\n", jit_time, run_time, result.extent(0),
              result.extent(1), result.extent(2), result_name);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
