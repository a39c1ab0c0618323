// Stencils, resampling, colour and counting.
#include "workload.hpp"

namespace bench {
namespace {

using namespace weft;

constexpr int width = 3840;
constexpr int height = 2160;
constexpr int strip_rows = 72;

/// A filter whose weights total 64, rounded. `at(i)` is the byte at offset i.
template <class At>
Expr<uint8_t> gaussian_taps(const At& at) {
  const auto pair = [&](int i) { return cast<uint16_t>(at(-i)) + at(i); };
  return cast<uint8_t>(rounding_shift_right(cast<uint16_t>(at(0)) * 18 + pair(1) * 14 + pair(2) * 7 + pair(3) * 2, 6));
}

/// A cubic filter for halving, whose weights total 32. It is centred between offsets 0 and 1.
template <class At>
Expr<uint8_t> halving_taps(const At& at) {
  const auto pair = [&](int i) { return cast<int16_t>(at(-i)) + cast<int16_t>(at(1 + i)); };
  return saturating_cast<uint8_t>(rounding_shift_right(pair(0) * 14 + pair(1) * 3 - pair(2), 5));
}

/// The source coordinate that is second nearest to `i`, when doubling.
Expr<int32_t> second_nearest(const Var& i) { return i / 2 + i % 2 * 2 - 1; }

Workload gaussian() {
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> edge = repeat_edge(src);
  Func<uint8_t, 2> across{"across"};
  Func<uint8_t, 2> out{"out"};
  across(x, y) = gaussian_taps([&](int i) { return edge(x + i, y); });
  out(x, y) = gaussian_taps([&](int i) { return across(x, y + i); });

  const int lanes = bench::lanes<uint8_t>();
  out.split(y, strip, y, strip_rows).parallel(strip).vectorize(x, lanes);
  across.store_at(out, strip).compute_at(out, y).vectorize(x, lanes);
  return {Pipeline{"gaussian", inputs(src), outputs(out)},
          {noise<uint8_t>(1, width, height), Buffer<uint8_t, 2>(width, height)}};
}

Workload unsharp() {
  const Input<float, 2> src{"src"};
  const Param<float> amount{"amount"};
  const Param<float> threshold{"threshold"};
  const Func<float, 2> edge = repeat_edge(src);
  Func<float, 2> down{"down"};
  Func<float, 2> out{"out"};
  const auto blur = [](const auto& at) {
    return at(0) * 0.4026F + (at(-1) + at(1)) * 0.2442F + (at(-2) + at(2)) * 0.0545F;
  };
  down(x, y) = blur([&](int i) { return edge(x, y + i); });
  const Expr<float> detail = src(x, y) - blur([&](int i) { return down(x + i, y); });
  // Detail below the threshold is taken for noise, and left as it is.
  out(x, y) = src(x, y) + amount * (detail - clamp(detail, -threshold, threshold));

  const int lanes = bench::lanes<float>();
  out.split(y, strip, y, strip_rows).parallel(strip).vectorize(x, lanes);
  down.store_at(out, strip).compute_at(out, y).vectorize(x, lanes);
  return {.pipeline = Pipeline{"unsharp", inputs(src, amount, threshold), outputs(out)},
          .arguments = {noise<float>(2, 2560, 1440), 1.5F, 0.05F, Buffer<float, 2>(2560, 1440)},
          .tolerance = 1e-5};
}

Workload edges() {
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> framed = constant_exterior(src, cast<uint8_t>(0));
  Func<int16_t, 2> strength{"strength"};
  Func<uint8_t, 2> out{"out"};
  const auto at = [&](int i, int j) { return cast<int16_t>(framed(x + i, y + j)); };
  const auto scharr = [](const auto& slope) { return (slope(-1) + slope(1)) * 3 + slope(0) * 10; };
  strength(x, y) = abs(scharr([&](int j) { return at(1, j) - at(-1, j); })) +
                   abs(scharr([&](int i) { return at(i, 1) - at(i, -1); }));
  const Expr<int16_t> here = strength(x, y);
  const Expr<bool> is_ridge =
      here > max(strength(x - 1, y), strength(x + 1, y)) || here > max(strength(x, y - 1), strength(x, y + 1));
  out(x, y) = saturating_cast<uint8_t>(select(is_ridge, here >> 4, 0));

  out.split(y, strip, y, strip_rows).parallel(strip).vectorize(x, lanes<uint8_t>());
  strength.store_at(out, strip).compute_at(out, y).vectorize(x, lanes<int16_t>());
  return {Pipeline{"edges", inputs(src), outputs(out)},
          {noise<uint8_t>(3, width, height), Buffer<uint8_t, 2>(width, height)}};
}

Workload shrink() {
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> edge = repeat_edge(src);
  Func<uint8_t, 2> flat{"flat"};
  Func<uint8_t, 2> out{"out"};
  flat(x, y) = halving_taps([&](int i) { return edge(x, 2 * y + i); });
  out(x, y) = halving_taps([&](int i) { return flat(2 * x + i, y); });

  const int lanes = bench::lanes<uint8_t>();
  out.split(y, strip, y, strip_rows / 2).parallel(strip).vectorize(x, lanes);
  flat.store_at(out, strip).compute_at(out, y).vectorize(x, lanes);
  return {Pipeline{"shrink", inputs(src), outputs(out)},
          {noise<uint8_t>(4, width, height), Buffer<uint8_t, 2>(width / 2, height / 2)}};
}

Workload enlarge() {
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> edge = repeat_edge(src);
  Func<uint16_t, 2> tall{"tall"};
  Func<uint8_t, 2> out{"out"};
  tall(x, y) = cast<uint16_t>(edge(x, y / 2)) * 3 + edge(x, second_nearest(y));
  out(x, y) = cast<uint8_t>(rounding_shift_right(tall(x / 2, y) * 3 + tall(second_nearest(x), y), 4));

  // The bound tells that every vector starts at an even x.
  out.bound(x, 0, width).split(y, strip, y, strip_rows).parallel(strip).vectorize(x, lanes<uint8_t>());
  tall.store_at(out, strip).compute_at(out, y).vectorize(x, lanes<uint16_t>());
  return {Pipeline{"enlarge", inputs(src), outputs(out)},
          {noise<uint8_t>(5, width / 2, height / 2), Buffer<uint8_t, 2>(width, height)}};
}

Workload ycbcr() {
  const Input<uint8_t, 3> rgb{"rgb"};
  Func<uint8_t, 3> out{"out"};
  // The weights are BT.601's at full range, in 128ths.
  const auto mix = [&](int red, int green, int blue, int offset) {
    const auto channel = [&](int i) { return cast<int16_t>(rgb(x, y, i)); };
    return saturating_cast<uint8_t>(rounding_shift_right(channel(0) * red + channel(1) * green + channel(2) * blue, 7) +
                                    offset);
  };
  out(x, y, c) = mux(c, mix(38, 75, 15, 0), mix(-22, -42, 64, 128), mix(64, -54, -10, 128));

  rgb.interleaved(3);
  out.interleaved(3).bound(c, 0, 3).reorder(c, x, y).unroll(c);
  out.parallel(y, strip_rows).vectorize(x, lanes<uint8_t>());
  return {Pipeline{"ycbcr", inputs(rgb), outputs(out)},
          {interleaved(noise<uint8_t>(6, 3, width, height)), interleaved(Buffer<uint8_t, 3>(3, width, height))}};
}

Workload histogram() {
  constexpr int bins = 1024;
  const Input<uint16_t, 2> src{"src"};
  Func<int32_t, 1> counts{"counts"};
  const RDom pixel(0, width, 0, height);
  counts(x) = 0;
  counts(cast<int32_t>(src(pixel.x, pixel.y) >> 6)) += 1;

  const int lanes = bench::lanes<int32_t>();
  const RVar band{"band"};
  const RVar row{"row"};
  const Func<int32_t, 2> partial = counts.update().split(pixel.y, band, row, height / 16).rfactor(band, strip);
  partial.compute_root().vectorize(x, lanes).update().parallel(strip);
  counts.bound(x, 0, bins).vectorize(x, lanes).update().vectorize(x, lanes);
  return {Pipeline{"histogram", inputs(src), outputs(counts)},
          {noise<uint16_t>(7, width, height), Buffer<int32_t, 1>(bins)}};
}

}  // namespace

std::vector<Entry> picture_workloads() {
  return {{"gaussian", gaussian}, {"unsharp", unsharp}, {"edges", edges},        {"shrink", shrink},
          {"enlarge", enlarge},   {"ycbcr", ycbcr},     {"histogram", histogram}};
}

}  // namespace bench
