// Local tone mapping: lifts a picture's shadows and keeps the contrast of the detail in them.
//
// A guided filter splits the log of the brightness into lighting and detail. It fits a line, in each neighbourhood,
// from the brightness to the lighting: flat where there is only texture, and following the brightness across strong
// edges, so that those get little halo. The lines vary slowly, so they are fitted on a coarse grid.
#include "program.hpp"

using namespace weft;

namespace {

const Var x{"x"}, y{"y"}, c{"c"};
constexpr int cell = 8;  // pixels across a point of the grid

/// Blurs two planes of the grid, with a tent that reaches four cells each way.
Func<float, 3> blurred(const Func<float, 3>& grid) {
  const RDom r(-3, 7);
  const Expr weight = (4 - abs(r)) / 16.0F;
  const Func<float, 3> down{"down"}, across{"across"};
  down(x, y, c) = sum(weight * grid(x, y + r, c));
  across(x, y, c) = sum(weight * down(x + r, y, c));
  across.compute_root().parallel(y, 16).vectorize(x, natural_lanes<float>());
  down.compute_at(across, y).vectorize(x, natural_lanes<float>());
  return across;
}

auto tone_map_pipeline(int colours) {
  const Input<uint8_t, 3> picture{"picture"};
  const Param<float> strength{"strength"};
  const Func<uint8_t, 3> edge = repeat_edge(picture), mapped{"mapped"};
  const Func<float, 2> brightness{"brightness"}, level{"level"}, gain{"gain"};
  const Func<float, 3> columns{"columns"}, moments{"moments"}, line{"line"}, between_rows{"between_rows"};

  // The largest channel is the brightness, so that no colour clips. The offset limits the gain on black.
  brightness(x, y) = max(edge(x, y, 0), edge(x, y, colours / 2), edge(x, y, colours - 1)) * (1 / 255.0F);
  level(x, y) = log(brightness(x, y) * 0.97F + 0.03F);

  // Plane 0 is the mean level of each cell, and plane 1 its mean square.
  const RDom r(0, cell);
  const Expr sample = level(x, y * cell + r);
  columns(x, y, c) = 0.0F;
  columns(x, y, c) += select(c == 0, sample, sample * sample);
  moments(x, y, c) = sum(columns(x * cell + r, y, c)) / (cell * cell);

  // Plane 0 is the slope of the line, and plane 1 its offset. A variance well below `texture` counts as detail.
  constexpr float texture = 0.1F;
  const Func<float, 3> around = blurred(moments);
  const Expr mean = around(x, y, 0);
  const Expr variance = max(around(x, y, 1) - mean * mean, 0);
  const Expr slope = variance / (variance + texture);
  line(x, y, c) = select(c == 0, slope, mean * (1 - slope));

  // Back to pixels, by linear interpolation between the centres of the cells.
  const Func<float, 3> smooth = blurred(line);
  const auto before = [](const Var& v) { return (v - cell / 2) / cell; };
  const auto past = [](const Var& v) { return ((v - cell / 2) % cell + 0.5F) / cell; };
  between_rows(x, y, c) = lerp(smooth(x, before(y), c), smooth(x, before(y) + 1, c), past(y));
  const auto at_pixel = [&](int plane) {
    return lerp(between_rows(before(x), y, plane), between_rows(before(x) + 1, y, plane), past(x));
  };
  const Expr lighting = at_pixel(0) * level(x, y) + at_pixel(1);

  // Take back a share of the lighting, through a shoulder that leaves white as white.
  const Expr lift = exp(-strength * lighting);
  gain(x, y) = lift / (1 + brightness(x, y) * (lift - 1));
  mapped(x, y, c) =
      select(c < colours, saturating_cast<uint8_t>(picture(x, y, c) * gain(x, y) + 0.5F), picture(x, y, c));

  // The grid is small, so it is stored whole. Nothing of full size is: the pixels are read twice, a row at a time.
  const Var strip{"strip"};
  const int lanes = natural_lanes<float>();
  moments.compute_root().bound(c, 0, 2).reorder(x, c, y).parallel(y).vectorize(x, lanes);
  columns.compute_at(moments, y).bound(c, 0, 2).vectorize(x, lanes);
  columns.update().reorder(c, r, x).unroll(c).vectorize(x, lanes);
  line.compute_root().bound(c, 0, 2).reorder(c, x, y).unroll(c).vectorize(x, lanes);
  mapped.split(y, strip, y, 16).reorder(x, c, y, strip).parallel(strip).vectorize(x, 2 * lanes);
  gain.compute_at(mapped, y).vectorize(x, lanes);
  between_rows.compute_at(mapped, y).vectorize(x, lanes);

  return Pipeline{"tone_map", inputs(picture, strength), outputs(mapped)};
}

Picture tone_map(const Picture& picture, float strength) {
  return run_timed(tone_map_pipeline(colours_of(picture)), picture, strength, picture.copy());
}

Picture half_in_shadow() {
  return chart(1920, 1080,
               [](const Var& column, const Expr<float>& level) { return select(column < 960, level / 6, level); });
}

/// The shadow must gain far more than the rest, and the rings in it must gain as much as their surroundings do.
bool is_right(const Picture& picture, const Picture& result) {
  const Picture black(1920, 1080, 3);
  const auto gain_at = [&](int left) {
    return distance(result.cropped(0, left, 800), black) / distance(picture.cropped(0, left, 800), black);
  };
  const auto contrast = [](const Picture& p) {
    const Picture shadow = p.cropped(0, 0, 800), dark = shadow.copy().fill(0);
    return distance(shadow, p.translated(0, -2)) / distance(shadow, dark);
  };
  return gain_at(0) > 1.5 * gain_at(1120) && gain_at(1120) > 1 && contrast(result) > 0.8 * contrast(picture);
}

}  // namespace

int main(int argc, char** argv) {
  return Program{"tone_mapped.png", "the strength", 0.5F, 0, 1, tone_map, half_in_shadow, is_right}.main(argc, argv);
}
