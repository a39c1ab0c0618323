// Audio and codecs. Their schedules were tuned on Halide alone.
#include "workload.hpp"

#include <cmath>
#include <numbers>

namespace bench {
namespace {

using namespace weft;

Workload fir() {
  constexpr int samples = 1 << 17;
  constexpr int length = 63;
  const Input<float, 2> src{"src"};
  const Input<float, 1> taps{"taps"};
  Func<float, 2> out{"out"};
  const RDom k(0, taps.width());
  out(x, c) = sum(taps(k) * src(x + k, c));

  out.split(x, xo, x, 8192).reorder(x, c, xo).parallel(xo).vectorize(x, 8 * lanes<float>());
  return {.pipeline = Pipeline{"fir", inputs(src, taps), outputs(out)},
          .arguments = {noise<float>(20, samples + length, 2), noise<float>(21, length), Buffer<float, 2>(samples, 2)},
          .tolerance = 1e-5};
}

Workload biquads() {
  constexpr int channels = 128;
  constexpr int samples = 4096;
  const Input<float, 2> src{"src"};
  Func<float, 2> out{"out"};
  const RDom t(2, samples - 2);
  std::vector<Func<float, 2>> sections{src};
  for (int i = 0; i < 3; ++i) {
    const Func<float, 2> in = sections.back();
    Func<float, 2> section{"section"};
    section(c, x) = 0.0F;
    section(c, t) =
        (in(c, t) + in(c, t - 2)) * 0.2F + in(c, t - 1) * 0.4F + section(c, t - 1) * 0.37F - section(c, t - 2) * 0.19F;
    sections.push_back(section);
  }
  out(c, x) = sections.back()(c, x);

  const Var group{"group"};
  out.bound(c, 0, channels).split(c, group, c, lanes<float>()).reorder(c, x, group).parallel(group).vectorize(c);
  for (Func<float, 2>& section : std::span(sections).subspan(1)) {
    section.compute_at(out, group).vectorize(c).update().reorder(c, t).vectorize(c);
  }
  return {.pipeline = Pipeline{"biquads", inputs(src), outputs(out)},
          .arguments = {noise<float>(22, channels, samples), Buffer<float, 2>(channels, samples)},
          .tolerance = 1e-4};
}

Workload compressor() {
  constexpr int samples = 1 << 19;
  const Input<int16_t, 1> src{"src"};
  const Param<float> ratio{"ratio"};
  Func<float, 1> signal{"signal"};
  Func<float, 1> out{"out"};
  const RDom k(-8, 17);
  signal(x) = cast<float>(mirror_image(src)(x)) / 32768.0F;
  const Expr<float> level = sqrt(sum(signal(x + k) * signal(x + k)) / 17.0F) + 1e-3F;
  out(x) = signal(x) * min(pow(level * 4.0F, ratio), 1.0F);

  out.split(x, xo, x, 16384).parallel(xo).vectorize(x, 4 * lanes<float>());
  signal.compute_at(out, xo).vectorize(x, lanes<int16_t>());
  return {.pipeline = Pipeline{"compressor", inputs(src, ratio), outputs(out)},
          .arguments = {noise<int16_t>(23, samples), -0.75F, Buffer<float, 1>(samples)},
          .tolerance = 1e-4};
}

Workload dct() {
  const Input<uint8_t, 2> src{"src"};
  const Input<float, 2> steps{"steps"};
  Buffer<float, 2> basis(8, 8);
  for (int u = 0; u < 8; ++u) {
    for (int i = 0; i < 8; ++i) basis(u, i) = static_cast<float>(std::cos((2 * i + 1) * u * std::numbers::pi / 16) / 2);
  }
  const Var u{"u"};
  const Var v{"v"};
  Func<float, 3> down{"down"};
  Func<float, 4> out{"out"};
  const RDom r(0, 8);
  down(x, v, y) = sum(basis(v, r) * cast<float>(cast<int32_t>(src(x, 8 * y + r)) - 128));
  out(u, v, x, y) = sum(basis(u, r) * down(8 * x + r, v, y)) * steps(u, v);

  out.bound(u, 0, 8).bound(v, 0, 8).parallel(y).vectorize(u);
  down.compute_at(out, y).reorder(v, x).vectorize(x, 2 * lanes<float>());
  out.unroll(v);
  down.unroll(v);
  return {.pipeline = Pipeline{"dct", inputs(src, steps), outputs(out)},
          .arguments = {noise<uint8_t>(24, 1280, 720), noise<float>(25, 8, 8), Buffer<float, 4>(8, 8, 160, 90)},
          .tolerance = 1e-5};
}

Workload yuv420() {
  constexpr int width = 1920;
  constexpr int height = 1080;
  const Input<uint8_t, 2> luma{"luma"};
  const Input<uint8_t, 3> chroma{"chroma"};
  Func<uint8_t, 3> out{"out"};
  const Expr<int32_t> l = (cast<int32_t>(luma(x, y)) - 16) * 298 + 128;
  const Expr<int32_t> u = cast<int32_t>(chroma(x / 2, y / 2, 0)) - 128;
  const Expr<int32_t> v = cast<int32_t>(chroma(x / 2, y / 2, 1)) - 128;
  out(c, x, y) = cast<uint8_t>(clamp(mux(c, l + 409 * v, l - 100 * u - 208 * v, l + 516 * u) >> 8, 0, 255));

  out.bound(c, 0, 3).bound(x, 0, width).unroll(c).vectorize(x, 8 * lanes<int32_t>()).parallel(y, 24);
  Pipeline pipeline{"yuv420", inputs(luma, chroma), outputs(out)};
  pipeline.require(out.stride(1) == 3, "packed pixels");
  return {pipeline,
          {noise<uint8_t>(26, width, height), noise<uint8_t>(27, width / 2, height / 2, 2),
           Buffer<uint8_t, 3>(3, width, height)}};
}

Workload motion_search() {
  constexpr int reach = 4;
  const Input<uint8_t, 2> now{"now"};
  const Input<uint8_t, 2> before{"before"};
  const Var u{"u"};
  const Var v{"v"};
  Func<uint16_t, 4> cost{"cost"};
  Func<int32_t, 2> out{"out"};
  const RDom block(0, 16, 0, 16);
  const RDom step(0, 2 * reach + 1, 0, 2 * reach + 1);
  cost(u, v, x, y) = 0;
  cost(u, v, x, y) +=
      cast<uint16_t>(absd(now(16 * x + block.x, 16 * y + block.y), before(16 * x + block.x + u, 16 * y + block.y + v)));
  out(x, y) = minimum(cast<int32_t>(cost(step.x, step.y, x, y)) * 256 + step.y * 16 + step.x);

  out.parallel(y);
  cost.compute_at(out, x).update().atomic().vectorize(block.x);
  cost.update().unroll(block.y);
  return {
      Pipeline{"motion_search", inputs(now, before), outputs(out)},
      {noise<uint8_t>(28, 640, 352), noise<uint8_t>(29, 640 + 2 * reach, 352 + 2 * reach), Buffer<int32_t, 2>(40, 22)}};
}

}  // namespace

std::vector<Entry> signal_workloads() {
  return {{"fir", fir}, {"biquads", biquads}, {"compressor", compressor},
          {"dct", dct}, {"yuv420", yuv420},   {"motion_search", motion_search}};
}

}  // namespace bench
