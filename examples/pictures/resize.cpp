// Resizes a picture by any factor, with a Lanczos filter of three lobes. Each channel is filtered alone, alpha too.
#include "program.hpp"

#include <numbers>

using namespace weft;

namespace {

const Var x{"x"}, y{"y"}, c{"c"};

Expr<float> lanczos(const Expr<float>& t) {
  const Expr angle = t * std::numbers::pi_v<float>;
  return select(abs(t) < 1e-4F, 1.0F, abs(t) < 3, 3 * sin(angle) * sin(angle / 3) / (angle * angle), 0.0F);
}

/// The filter along one axis: output sample i adds up `weight(i, tap) * input(first(i) + tap)`.
struct Filter {
  RDom tap;
  Func<int32_t, 1> first{"first"};
  Func<float, 2> weight{"weight"};
};

Filter filter_for(int from, int to) {
  // To shrink without aliasing, the filter must widen by the same factor.
  const float step = static_cast<float>(from) / static_cast<float>(to), stretch = std::max(step, 1.0F);
  const Filter filter{RDom(0, static_cast<int>(std::ceil(6 * stretch)))};
  const Var i{"i"}, k{"k"};
  const Expr centre = (i + 0.5F) * step - 0.5F;
  const Func<float, 2> raw{"raw"};
  const Func<float, 1> total{"total"};
  filter.first(i) = cast<int32_t>(floor(centre - 3 * stretch)) + 1;
  raw(i, k) = lanczos((filter.first(i) + k - centre) / stretch);
  total(i) = sum(raw(i, filter.tap));
  filter.weight(i, k) = raw(i, k) / total(i);

  // Every row or column uses the same weights, so they are a table.
  filter.weight.compute_root().vectorize(i, natural_lanes<float>());
  raw.compute_root().vectorize(i, natural_lanes<float>());
  total.compute_root().vectorize(i, natural_lanes<float>());
  return filter;
}

/// Compiling takes little time, so the pipeline is made for one pair of sizes.
auto resize_pipeline(const Picture& from, const Picture& to) {
  const Input<uint8_t, 3> picture{"picture"};
  const Func<uint8_t, 3> edge = repeat_edge(picture), resized{"resized"};
  const Func<float, 3> down{"down"}, across{"across"};
  const Filter rows = filter_for(from.height(), to.height()), columns = filter_for(from.width(), to.width());

  down(x, y, c) = sum(rows.weight(y, rows.tap) * edge(x, rows.first(y) + rows.tap, c));
  across(x, y, c) = sum(columns.weight(x, columns.tap) * down(columns.first(x) + columns.tap, y, c));
  resized(x, y, c) = saturating_cast<uint8_t>(across(x, y, c) + 0.5F);

  // Neighbouring outputs of `across` read scattered columns, so vectors along x would need gathers. Along y they are
  // dense, if it reads a transposed copy. So take a strip of rows that is one vector high, and transpose it twice.
  const Var strip{"strip"}, lane{"lane"};
  const int lanes = natural_lanes<float>();
  const Func<float, 3> transposed = down.in(across);
  resized.split(y, strip, y, lanes).reorder(x, y, c, strip).parallel(strip);
  down.compute_at(resized, c).vectorize(x, 4 * lanes);
  transposed.compute_at(resized, c).reorder_storage(y, x);
  across.compute_at(resized, c).reorder_storage(y, x).reorder(y, x).vectorize(y);
  // Each transpose goes a square at a time.
  for (const Stage& stage : {Stage(transposed), Stage(resized)}) {
    stage.split(x, x, lane, lanes).reorder(lane, y, x).vectorize(lane).unroll(y);
  }

  return Pipeline{"resize", inputs(picture), outputs(resized)};
}

Picture resize(const Picture& picture, float factor) {
  const auto scaled = [&](int extent) { return std::max(std::lround(extent * double{factor}), 1L); };
  const Picture result(scaled(picture.width()), scaled(picture.height()), picture.channels());
  return run_timed(resize_pipeline(picture, result), picture, result);
}

/// The result must be within a level of the chart that is drawn at the new size.
bool is_right(const Picture& /*picture*/, const Picture& result) {
  return distance(result, chart(result.width(), result.height())) < 1;
}

}  // namespace

int main(int argc, char** argv) {
  return Program{"resized.png", "the factor", 0.7F, 0.001F, 16, resize, [] { return chart(); }, is_right}.main(argc, argv);
}
