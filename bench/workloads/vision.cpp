// Vision and inference. Their schedules were tuned on Halide alone.
#include "workload.hpp"

namespace bench {
namespace {

using namespace weft;

Func<uint32_t, 2> census_of(const Input<uint8_t, 2>& src) {
  const Func<uint8_t, 2> edge = repeat_edge(src);
  Func<uint32_t, 2> census{"census"};
  Expr<uint32_t> bits = cast<uint32_t>(0);
  for (int i = 0; i < 25; ++i)
    bits = bits * 2 + select<uint32_t>(edge(x + i % 5 - 2, y + i / 5 - 2) < edge(x, y), 1, 0);
  census(x, y) = bits;
  return census;
}

Workload stereo() {
  const Input<uint8_t, 2> left{"left"};
  const Input<uint8_t, 2> right{"right"};
  const std::array census{census_of(left), census_of(right)};
  Func<uint8_t, 2> out{"out"};
  const RDom shift(0, 32);
  out(x, y) = cast<uint8_t>(get<0>(argmin(popcount(census[0](x, y) ^ census[1](x - shift, y)))));

  out.parallel(y, 8).vectorize(x, lanes<uint32_t>());
  for (const Func<uint32_t, 2>& each : census) each.compute_at(out, y).vectorize(x, lanes<uint32_t>());
  return {Pipeline{"stereo", inputs(left, right), outputs(out)},
          {noise<uint8_t>(30, 1280, 720), noise<uint8_t>(31, 1280, 720), Buffer<uint8_t, 2>(1280, 720)}};
}

Workload optical_flow() {
  const Input<float, 2> first{"first"};
  const Input<float, 2> second{"second"};
  const Func<float, 2> a = mirror_interior(first);
  const Func<float, 2> b = mirror_interior(second);
  Func<float, 3> moments{"moments"};
  Func<float, 3> tall{"tall"};
  Func<float, 3> out{"out"};
  const RDom r(-2, 5);
  const Expr<float> dx = (a(x + 1, y) - a(x - 1, y)) / 2;
  const Expr<float> dy = (a(x, y + 1) - a(x, y - 1)) / 2;
  const Expr<float> dt = b(x, y) - a(x, y);
  moments(x, y, c) = mux(c, dx * dx, dx * dy, dy * dy, dx * dt, dy * dt);
  tall(x, y, c) = sum(moments(x, y + r, c));
  const auto m = [&](int i) { return sum(tall(x + r, y, i)); };
  const std::array<Expr<float>, 5> s{m(0), m(1), m(2), m(3), m(4)};
  out(x, y, c) =
      select(c == 0, s[1] * s[4] - s[2] * s[3], s[1] * s[3] - s[0] * s[4]) / (s[0] * s[2] - s[1] * s[1] + 1.0F);

  const int width = lanes<float>();
  out.bound(c, 0, 2).reorder(c, x, y).unroll(c).split(y, strip, y, 24).parallel(strip).vectorize(x, width);
  moments.store_at(out, strip).compute_at(out, y).reorder(c, x, y).unroll(c).vectorize(x, width);
  tall.compute_at(out, y).vectorize(x, width);
  return {.pipeline = Pipeline{"optical_flow", inputs(first, second), outputs(out)},
          .arguments = {noise<float>(32, 1280, 720), noise<float>(33, 1280, 720), Buffer<float, 3>(1280, 720, 2)},
          .tolerance = 1e-4};
}

Workload rotate() {
  const Input<float, 2> src{"src"};
  const Param<float> angle{"angle"};
  const Func<float, 2> edge = repeat_edge(src);
  Func<float, 2> out{"out"};
  const Expr<float> u = cast<float>(x - 640) * cos(angle) - cast<float>(y - 360) * sin(angle) + 640.0F;
  const Expr<float> v = cast<float>(x - 640) * sin(angle) + cast<float>(y - 360) * cos(angle) + 360.0F;
  const Expr<int32_t> i = cast<int32_t>(floor(u));
  const Expr<int32_t> j = cast<int32_t>(floor(v));
  const auto along = [&](int down) { return lerp(edge(i, j + down), edge(i + 1, j + down), u - floor(u)); };
  out(x, y) = lerp(along(0), along(1), v - floor(v));

  out.tile(x, y, xo, yo, x, y, 64, 16).parallel(yo).vectorize(x, lanes<float>());
  return {.pipeline = Pipeline{"rotate", inputs(src, angle), outputs(out)},
          .arguments = {noise<float>(34, 1280, 720), 0.2F, Buffer<float, 2>(1280, 720)},
          .tolerance = 1e-3};
}

Workload depthwise() {
  constexpr int channels = 128;
  constexpr int side = 112;
  const Input<int8_t, 3> src{"src"};
  const Input<int8_t, 3> weights{"weights"};
  const Input<int16_t, 1> bias{"bias"};
  const Func<int8_t, 3> padded = constant_exterior(src, cast<int8_t>(0), {{}, {0, side}, {0, side}});
  Func<int32_t, 3> total{"total"};
  Func<int8_t, 3> out{"out"};
  const RDom r(0, 3, 0, 3);
  total(c, x, y) = cast<int32_t>(bias(c));
  total(c, x, y) += cast<int32_t>(weights(c, r.x, r.y)) * cast<int32_t>(padded(c, x + r.x - 1, y + r.y - 1));
  out(c, x, y) = saturating_cast<int8_t>(rounding_mul_shift_right(total(c, x, y), 3'000'000, 31));

  out.bound(c, 0, channels).parallel(y).vectorize(c, lanes<int32_t>());
  total.compute_at(out, c).vectorize(c).update().reorder(c, r.x, r.y).vectorize(c);
  total.update().unroll(r.x).unroll(r.y);
  return {Pipeline{"depthwise", inputs(src, weights, bias), outputs(out)},
          {noise<int8_t>(35, channels, side, side), noise<int8_t>(36, channels, 3, 3), noise<int16_t>(37, channels),
           Buffer<int8_t, 3>(channels, side, side)}};
}

Workload gelu_pool() {
  constexpr int side = 128;
  constexpr int channels = 64;
  const Input<float, 3> src{"src"};
  Func<float, 3> active{"active"};
  Func<float, 3> out{"out"};
  const RDom r(0, 3, 0, 3);
  const Expr<float> e = src(x, y, c) * 3.0F;
  active(x, y, c) = 0.5F * e * (1.0F + erf(e * 0.70710678F));
  out(x, y, c) = maximum(active(2 * x + r.x, 2 * y + r.y, c));

  out.parallel(c).vectorize(x, 2 * lanes<float>());
  active.store_at(out, c).compute_at(out, c).vectorize(x, 2 * lanes<float>());
  return {.pipeline = Pipeline{"gelu_pool", inputs(src), outputs(out)},
          .arguments = {noise<float>(38, side + 1, side + 1, channels), Buffer<float, 3>(side / 2, side / 2, channels)},
          .tolerance = 1e-5};
}

}  // namespace

std::vector<Entry> vision_workloads() {
  return {{"stereo", stereo},
          {"optical_flow", optical_flow},
          {"rotate", rotate},
          {"depthwise", depthwise},
          {"gelu_pool", gelu_pool}};
}

}  // namespace bench
