// Sharpens a picture with an unsharp mask.
#include "program.hpp"

using namespace weft;

namespace {

auto sharpen_pipeline() {
  Var x{"x"}, y{"y"}, c{"c"};
  Input<uint8_t, 3> picture{"picture"};
  Param<float> amount{"amount"};
  Func<uint8_t, 3> edge = repeat_edge(picture), sharp{"sharp"};
  Func<uint16_t, 3> down{"down"};

  // Blur with the weights 1 4 6 4 1 each way, and push each pixel away from its blur.
  const auto weighted = [](auto at) { return at(-2) + at(2) + (at(-1) + at(1)) * 4 + at(0) * 6; };
  down(x, y, c) = weighted([&](int k) { return cast<uint16_t>(edge(x, y + k, c)); });
  const Expr blur = weighted([&](int k) { return down(x + k, y, c); }) * (1.0f / 256);
  const Expr value = picture(x, y, c);
  const Expr is_alpha = picture.extent(2) % 2 == 0 && c == picture.extent(2) - 1;
  sharp(x, y, c) = select(is_alpha, value, saturating_cast<uint8_t>(value + amount * (value - blur) + 0.5f));

  // There is no schedule, so Weft writes one.
  return Pipeline{"sharpen", inputs(picture, amount), outputs(sharp)};
}

Picture sharpen(const Picture& picture, float amount) {
  return run_timed(sharpen_pipeline(), picture, amount, picture.copy());
}

/// The contrast of the rings must grow.
bool is_right(const Picture& picture, const Picture& result) {
  const Picture grey = picture.copy().fill(128);
  return distance(result, grey) > 1.2 * distance(picture, grey);
}

}  // namespace

int main(int argc, char** argv) {
  return Program{"sharpened.png", "the amount", 1.5F, 0, 10, sharpen, [] { return chart(); }, is_right}.main(argc, argv);
}
