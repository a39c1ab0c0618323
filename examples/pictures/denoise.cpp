// Removes noise by non-local means: a pixel becomes the mean of those near it whose surroundings look like its own.
#include "program.hpp"

using namespace weft;

namespace {

constexpr int reach = 4;  // how far to look for similar pixels
constexpr int patch = 5;  // the width of the surroundings that are compared

auto denoise_pipeline(int colours) {
  const Var x{"x"}, y{"y"}, c{"c"}, dx{"dx"}, dy{"dy"};
  const Input<uint8_t, 3> picture{"picture"};
  const Param<float> noise{"noise"};
  const Func<float, 3> value{"value"}, total{"total"};
  const Func<float, 4> unlike{"unlike"}, unlike_across{"unlike_across"};
  const Func<uint8_t, 3> clean{"clean"};

  // A C++ loop runs while the pipeline is built, so this gives a sum with its terms written out.
  const auto add_up = [](int first, int count, auto term) {
    Expr<float> terms = term(first);
    for (int i = first + 1; i < first + count; ++i) terms = terms + term(i);
    return terms;
  };

  // How unlike the patches at (x, y) and (x + dx, y + dy) are: their mean square difference.
  value(x, y, c) = cast<float>(mirror_image(picture)(x, y, c));
  unlike(x, y, dx, dy) = add_up(0, colours, [&](int colour) {
    const Expr difference = value(x, y, colour) - value(x + dx, y + dy, colour);
    return difference * difference;
  });
  unlike_across(x, y, dx, dy) = add_up(-patch / 2, patch, [&](int i) { return unlike(x + i, y, dx, dy); });
  const RDom to(-reach, 2 * reach + 1, -reach, 2 * reach + 1);
  const Expr mean_square = add_up(-patch / 2, patch, [&](int i) { return unlike_across(x, y + i, to.x, to.y); }) *
                           (1.0F / static_cast<float>(patch * patch * colours));

  // Noise alone makes a difference of twice its variance. The plane after the colours adds up the weights.
  const Expr weight = exp(max(mean_square * (1 / (noise * noise)) - 2, 0) * -4);
  total(x, y, c) = 0.0F;
  total(x, y, c) += weight * select(c < colours, value(x + to.x, y + to.y, min(c, colours - 1)), 1.0F);
  const Expr mean = total(x, y, min(c, colours - 1)) / total(x, y, colours);
  clean(x, y, c) = select(c < colours, saturating_cast<uint8_t>(mean + 0.5F), picture(x, y, c));

  // A tile stays in the cache while all the offsets pass over it. For each offset, neighbours share the patches' sums;
  // and the planes are unrolled, so they share one weight.
  const Var column{"column"}, row{"row"}, tile{"tile"};
  const int lanes = natural_lanes<float>();
  clean.tile(x, y, column, row, x, y, 64, 32).reorder(x, y, c, column, row).fuse(column, row, tile);
  clean.parallel(tile).vectorize(x, lanes);
  value.compute_at(clean, tile).vectorize(x, lanes);
  total.compute_at(clean, tile).bound(c, 0, colours + 1).vectorize(x, lanes);
  total.update().reorder(c, x, y, to.x, to.y).unroll(c).vectorize(x, lanes);
  unlike_across.compute_at(total, to.x).vectorize(x, lanes);
  unlike.compute_at(total, to.x).vectorize(x, lanes);

  return Pipeline{"denoise", inputs(picture, noise), outputs(clean)};
}

Picture denoise(const Picture& picture, float noise) {
  return run_timed(denoise_pipeline(colours_of(picture)), picture, noise, picture.copy());
}

/// The middle of the chart, with noise whose standard deviation is 10 levels.
Picture noisy_chart() {
  const auto add_noise = [](const Var&, const Expr<float>& level) {
    return level + 20 * (random_float() + random_float() + random_float() - 1.5F);
  };
  return chart(1920, 1080, add_noise).cropped(0, 640, 640).cropped(1, 360, 360);
}

bool is_right(const Picture& picture, const Picture& result) {
  const Picture truth = chart();
  return distance(result, truth) < distance(picture, truth) / 2;
}

}  // namespace

int main(int argc, char** argv) {
  const char* const meaning = "the standard deviation of the noise, in levels";
  return Program{"denoised.png", meaning, 10, 0.1F, 100, denoise, noisy_chart, is_right}.main(argc, argv);
}
