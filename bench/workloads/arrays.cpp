// Reductions, recurrences and a convolution.
#include "workload.hpp"

#include <limits>

namespace bench {
namespace {

using namespace weft;

/// Filters each column down and then up with two poles, and gives the transpose.
Func<float, 2> smooth_and_transpose(const Func<float, 2>& src, int rows) {
  Func<float, 2> smooth{"smooth"};
  Func<float, 2> turned{"turned"};
  const RDom step(2, rows - 2);
  const auto advance = [&](const Expr<int32_t>& row, int back) {
    smooth(x, row) = smooth(x, row) * 0.16F + smooth(x, row + back) * 1.2F - smooth(x, row + 2 * back) * 0.36F;
  };
  smooth(x, y) = src(x, y);
  advance(step, -1);
  advance(rows - 1 - step, 1);
  turned(x, y) = smooth(y, x);

  const int lanes = bench::lanes<float>();
  turned.compute_root().tile(x, y, xo, yo, x, y, lanes, 4 * lanes).vectorize(x).parallel(yo);
  smooth.compute_at(turned, yo).vectorize(x, lanes);
  for (const int pass : {0, 1}) smooth.update(pass).reorder(x, step).vectorize(x, lanes).unroll(x);
  return turned;
}

/// Two running hashes along each row, the second of the first. Neither can use vectors, and they cost the same.
Workload scans(bool overlap) {
  constexpr int columns = 2048;
  constexpr int rows = 1024;
  constexpr int batch = 16;
  const Input<uint32_t, 2> src{"src"};
  const RDom along(1, columns - 1);
  const auto scan = [&](const char* name, const auto& of, int multiplier) {
    Func<uint32_t, 2> hash{name};
    hash(x, y) = of(x, y);
    const Expr<uint32_t> stirred = hash(along - 1, y) * multiplier;
    hash(along, y) = (stirred ^ (stirred >> 13)) * multiplier + hash(along, y);
    return hash;
  };
  const Func<uint32_t, 2> first = scan("first", src, 0x2C1B3C6D);
  const Func<uint32_t, 2> second = scan("second", first, 0x297A2D39);
  Func<uint32_t, 2> out{"out"};
  out(x, y) = second(x, y);

  const int lanes = bench::lanes<uint32_t>();
  out.bound(x, 0, columns).bound(y, 0, rows).split(y, yo, y, batch).vectorize(x, lanes);
  second.compute_at(out, y).vectorize(x, lanes);
  first.store_root().compute_at(out, yo).fold_storage(y, 4 * batch).vectorize(x, lanes);
  if (overlap) first.async();
  return {Pipeline{"scans", inputs(src), outputs(out)},
          {noise<uint32_t>(8, columns, rows), Buffer<uint32_t, 2>(columns, rows)}};
}

Workload log_softmax() {
  constexpr int classes = 3200;
  constexpr int rows = 768;
  const Input<float, 2> scores{"scores"};
  const Param<float> sharpness{"sharpness"};
  Func<float, 1> peak{"peak"};
  Func<float, 1> total{"total"};
  Func<float, 1> offset{"offset"};
  Func<float, 2> out{"out"};
  const RDom r(0, classes);
  peak(y) = std::numeric_limits<float>::lowest();
  peak(y) = max(peak(y), scores(r, y));
  total(y) = 0.0F;
  total(y) += exp((scores(r, y) - peak(y)) * sharpness);
  offset(y) = peak(y) * sharpness + log(total(y));
  out(x, y) = scores(x, y) * sharpness - offset(y);

  const int lanes = bench::lanes<float>();
  const RVar group{"group"};
  const RVar member{"member"};
  const Var lane{"lane"};
  out.split(y, yo, y, 16).parallel(yo).vectorize(x, lanes);
  offset.compute_at(out, y);
  for (const Func<float, 1>& reduction : {peak, total}) {
    const Func<float, 2> partial = reduction.update().split(r, group, member, 2 * lanes).rfactor(member, lane);
    reduction.compute_at(out, y);
    partial.compute_at(out, y).reorder_storage(lane, y).vectorize(lane).update().vectorize(lane);
  }
  return {.pipeline = Pipeline{"log_softmax", inputs(scores, sharpness), outputs(out)},
          .arguments = {noise<float>(9, classes, rows), 6.0F, Buffer<float, 2>(classes, rows)},
          .tolerance = 1e-5};
}

Workload two_pole() {
  constexpr int columns = 1920;
  constexpr int rows = 1200;
  const Input<float, 2> src{"src"};
  const Func<float, 2> out = smooth_and_transpose(smooth_and_transpose(src, rows), columns);
  return {.pipeline = Pipeline{"two_pole", inputs(src), outputs(out)},
          .arguments = {noise<float>(10, columns, rows), Buffer<float, 2>(columns, rows)},
          .tolerance = 1e-4};
}

Workload convolution() {
  constexpr int side = 72;
  constexpr int taps = 5;
  constexpr int depth = 32;
  constexpr int filters = 128;
  const Input<float, 3> src{"src"};
  const Input<float, 4> weights{"weights"};
  const Input<float, 1> bias{"bias"};
  Func<float, 3> response{"response"};
  Func<float, 3> out{"out"};
  const RDom r(0, depth, 0, taps, 0, taps);
  response(c, x, y) = bias(c);
  response(c, x, y) += weights(c, r.x, r.y, r.z) * src(r.x, x + r.y, y + r.z);
  out(c, x, y) = max(response(c, x, y), response(c, x, y) * 0.125F);

  const int lanes = bench::lanes<float>();
  const Var co{"co"};
  out.bound(c, 0, filters).bound(x, 0, side).bound(y, 0, side);
  out.tile(c, x, co, xo, c, x, tile_vectors() * lanes, tile_rows).reorder(c, x, xo, y, co);
  out.vectorize(c, lanes).unroll(c).unroll(x).parallel(y);
  response.compute_at(out, xo).vectorize(c, lanes).unroll(c).unroll(x);
  response.update().reorder(c, x, r.x, r.y, r.z).vectorize(c, lanes).unroll(c).unroll(x);
  return {.pipeline = Pipeline{"convolution", inputs(src, weights, bias), outputs(out)},
          .arguments = {noise<float>(11, depth, side + taps - 1, side + taps - 1),
                        noise<float>(12, filters, depth, taps, taps), noise<float>(13, filters),
                        Buffer<float, 3>(filters, side, side)},
          .tolerance = 1e-5,
          .flops = 2.0 * side * side * filters * depth * taps * taps};
}

Workload scans_async() { return scans(true); }
Workload scans_serial() { return scans(false); }

}  // namespace

std::vector<Entry> array_workloads() {
  return {{"log_softmax", log_softmax},
          {"two_pole", two_pole},
          {"convolution", convolution},
          {"scans_async", scans_async},
          {"scans_serial", scans_serial}};
}

AnyPipeline tiny_pipeline() {
  const Input<int32_t, 1> in{"in"};
  const Param<int32_t> offset{"offset"};
  Func<int32_t, 1> out{"out"};
  out(x) = in(x) + offset;
  return Pipeline{"tiny", inputs(in, offset), outputs(out)};
}

}  // namespace bench
