// More sound, pictures and codecs. Their schedules were tuned on Halide alone.
#include "workload.hpp"

namespace bench {
namespace {

using namespace weft;

Workload pitch_shift() {
  constexpr int samples = 1 << 18;
  const Input<float, 1> src{"src"};
  const Param<float> rate{"rate"};
  const Func<float, 1> edge = repeat_edge(src);
  Func<float, 1> out{"out"};
  const Expr<float> position = cast<float>(x) * rate;
  const Expr<int32_t> i = cast<int32_t>(position);
  const Expr<float> t = position - cast<float>(i);
  const Expr<float> slope = edge(i + 1) - edge(i);
  out(x) = edge(i) + t * (slope + (1.0F - t) * (slope * 2.0F - (edge(i + 2) - edge(i - 1))) * 0.25F);

  out.split(x, xo, x, 8192).parallel(xo).vectorize(x, lanes<float>());
  return {.pipeline = Pipeline{"pitch_shift", inputs(src, rate), outputs(out)},
          .arguments = {noise<float>(50, 2 * samples), 1.125F, Buffer<float, 1>(samples)},
          .tolerance = 1e-4};
}

Workload comb_filter() {
  constexpr int delay = 1116;
  constexpr int blocks = 200;
  const Input<float, 2> src{"src"};
  Func<float, 2> out{"out"};
  const RDom t(0, delay, 1, blocks - 1);
  const Expr<int32_t> now = t.x + t.y * delay;
  out(x, c) = src(x, c);
  out(now, c) += clamp(out(now - delay, c) * 0.84F, -1.0F, 1.0F);

  out.parallel(c).vectorize(x, 2 * lanes<float>()).update().parallel(c).unroll(t.x, 4);
  return {.pipeline = Pipeline{"comb_filter", inputs(src), outputs(out)},
          .arguments = {noise<float>(51, delay * blocks, 2), Buffer<float, 2>(delay * blocks, 2)},
          .tolerance = 1e-4};
}

Workload adaptive_threshold() {
  constexpr int width = 1920;
  constexpr int height = 1080;
  const Input<uint8_t, 2> src{"src"};
  Func<uint32_t, 2> area{"area"};
  Func<uint8_t, 2> out{"out"};
  const RDom across(1, width - 1);
  const RDom down(1, height - 1);
  area(x, y) = cast<uint32_t>(src(x, y));
  area(across, y) += area(across - 1, y);
  area(x, down) += area(x, down - 1);
  const auto at = [&](int i, int j) { return area(clamp(x + i, 0, width - 1), clamp(y + j, 0, height - 1)); };
  out(x, y) = select<uint8_t>(cast<uint32_t>(src(x, y)) * 225 > at(7, 7) - at(-8, 7) - at(7, -8) + at(-8, -8), 255, 0);

  const int n = lanes<uint32_t>();
  out.bound(x, 0, width).bound(y, 0, height).parallel(y, 24).vectorize(x, n);
  area.compute_root().parallel(y, 24).vectorize(x, n);
  area.update(0).parallel(y, 24);
  area.update(1).split(x, xo, x, 960).reorder(x, down, xo).parallel(xo).vectorize(x, n);
  return {Pipeline{"adaptive_threshold", inputs(src), outputs(out)},
          {noise<uint8_t>(52, width, height), Buffer<uint8_t, 2>(width, height)}};
}

Workload hue() {
  const Input<uint8_t, 3> rgb{"rgb"};
  Func<float, 3> out{"out"};
  const auto channel = [&](int i) { return cast<float>(rgb(x, y, i)) / 255.0F; };
  const Expr<float> high = max(channel(0), channel(1), channel(2));
  const Expr<float> range = high - min(channel(0), channel(1), channel(2)) + 1e-6F;
  const Expr<float> sector = select(rgb(x, y, 0) >= max(rgb(x, y, 1), rgb(x, y, 2)),
                                    (channel(1) - channel(2)) / range + 1.0F, rgb(x, y, 1) >= rgb(x, y, 2),
                                    (channel(2) - channel(0)) / range + 3.0F, (channel(0) - channel(1)) / range + 5.0F);
  out(x, y, c) = mux(c, sector / 6.0F, range / (high + 1e-6F), high);

  rgb.interleaved(3);
  out.bound(c, 0, 3).reorder(c, x, y).unroll(c).parallel(y, 16).vectorize(x, 4 * lanes<float>());
  return {.pipeline = Pipeline{"hue", inputs(rgb), outputs(out)},
          .arguments = {interleaved(noise<uint8_t>(53, 3, 1280, 720)), Buffer<float, 3>(1280, 720, 3)},
          .tolerance = 1e-4};
}

Workload lanczos() {
  const Input<float, 2> src{"src"};
  const Param<float> scale{"scale"};
  const Func<float, 2> edge = repeat_edge(src);
  Func<float, 2> kernel{"kernel"};
  Func<float, 2> tall{"tall"};
  Func<float, 2> out{"out"};
  const RDom r(0, 6);
  const auto first = [&](const Var& i) { return cast<int32_t>(floor(cast<float>(i) * scale)) - 2; };
  const Expr<float> angle = (cast<float>(first(x) + c) - cast<float>(x) * scale + 1e-4F) * 3.1415927F;
  kernel(x, c) = 3.0F * sin(angle) * sin(angle / 3.0F) / (angle * angle);
  tall(x, y) = sum(kernel(y, r) * edge(x, first(y) + r));
  out(x, y) = sum(kernel(x, r) * tall(first(x) + r, y));

  const int n = lanes<float>();
  kernel.compute_root().vectorize(x, lanes<float>());
  out.split(y, strip, y, 8).parallel(strip).vectorize(x, n);
  tall.compute_at(out, strip).vectorize(x, 2 * lanes<float>());
  return {.pipeline = Pipeline{"lanczos", inputs(src, scale), outputs(out)},
          .arguments = {noise<float>(54, 1600, 900), 1.25F, Buffer<float, 2>(1280, 720)},
          .tolerance = 1e-3};
}

Workload paeth() {
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> edge = constant_exterior(src, cast<uint8_t>(0));
  Func<uint8_t, 2> out{"out"};
  const Expr<int16_t> left = cast<int16_t>(edge(x - 3, y));
  const Expr<int16_t> up = cast<int16_t>(edge(x, y - 1));
  const Expr<int16_t> corner = cast<int16_t>(edge(x - 3, y - 1));
  const auto miss = [&](const Expr<int16_t>& e) { return abs(left + up - corner - e); };
  out(x, y) = src(x, y) - cast<uint8_t>(select(miss(left) <= min(miss(up), miss(corner)), left,
                                               miss(up) <= miss(corner), up, corner));

  out.parallel(y, 24).vectorize(x, lanes<int16_t>());
  return {Pipeline{"paeth", inputs(src), outputs(out)},
          {noise<uint8_t>(55, 5760, 1080), Buffer<uint8_t, 2>(5760, 1080)}};
}

/// Four 10-bit samples lie in five bytes, whose last holds their low bits.
Workload unpack_raw() {
  constexpr int width = 4096;
  const Input<uint8_t, 2> src{"src"};
  Func<uint16_t, 2> out{"out"};
  const auto sample = [&](int i) {
    return cast<uint16_t>(src(x / 4 * 5 + i, y)) << 2 | (cast<uint16_t>(src(x / 4 * 5 + 4, y)) >> 2 * i & 3);
  };
  out(x, y) = mux(x % 4, sample(0), sample(1), sample(2), sample(3));

  out.bound(x, 0, width).parallel(y, 16).split(x, x, c, 4).unroll(c).vectorize(x, 2 * lanes<int32_t>());
  return {Pipeline{"unpack_raw", inputs(src), outputs(out)},
          {noise<uint8_t>(56, width / 4 * 5, 768), Buffer<uint16_t, 2>(width, 768)}};
}

}  // namespace

std::vector<Entry> media_workloads() {
  return {{"pitch_shift", pitch_shift},
          {"comb_filter", comb_filter},
          {"adaptive_threshold", adaptive_threshold},
          {"hue", hue},
          {"lanczos", lanczos},
          {"paeth", paeth},
          {"unpack_raw", unpack_raw}};
}

}  // namespace bench
