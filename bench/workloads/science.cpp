// Numerics and simulation. Their schedules were tuned on Halide alone.
#include "workload.hpp"

namespace bench {
namespace {

using namespace weft;

Workload n_body() {
  constexpr int bodies = 2048;
  const Input<float, 2> state{"state"};
  Func<std::tuple<float, float, float>, 1> pull{"pull"};
  Func<float, 2> out{"out"};
  const RDom other(0, state.width());
  const auto apart = [&](int axis) { return state(other, axis) - state(x, axis); };
  const Expr<float> square = pow(apart(0), 2) + pow(apart(1), 2) + pow(apart(2), 2) + 0.01F;
  const Expr<float> scale = abs(state(other, 3)) / (square * sqrt(square));
  pull(x) = {0.0F, 0.0F, 0.0F};
  pull(x) = {get<0>(pull(x)) + apart(0) * scale, get<1>(pull(x)) + apart(1) * scale,
             get<2>(pull(x)) + apart(2) * scale};
  out(x, c) = mux(c, get<0>(pull(x)), get<1>(pull(x)), get<2>(pull(x)));

  out.bound(c, 0, 3).split(x, xo, x, 2 * lanes<float>()).reorder(x, c, xo).vectorize(x).unroll(c).parallel(xo);
  pull.compute_at(out, xo).vectorize(x).update().reorder(x, other).vectorize(x);
  return {.pipeline = Pipeline{"n_body", inputs(state), outputs(out)},
          .arguments = {noise<float>(40, bodies, 4), Buffer<float, 2>(bodies, 3)},
          .tolerance = 1e-3};
}

Workload life() {
  constexpr int side = 2048;
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> torus = repeat_image(src);
  std::vector<Func<uint8_t, 2>> generations(1);
  generations[0](x, y) = torus(x, y) & 1;
  const RDom r(-1, 3, -1, 3);
  for (int step = 0; step < 3; ++step) {
    const Func<uint8_t, 2> now = generations.back();
    const Expr<uint8_t> around = sum<uint8_t>(now(x + r.x, y + r.y));
    generations.emplace_back("next")(x, y) = select<uint8_t>(around == 3 || (around == 4 && now(x, y) == 1), 1, 0);
  }

  Func<uint8_t, 2> out = generations.back();
  const int width = 2 * lanes<uint8_t>();
  out.split(y, strip, y, 128).parallel(strip).vectorize(x, width);
  for (Func<uint8_t, 2>& each : std::span(generations).first(3))
    each.store_at(out, strip).compute_at(out, y).vectorize(x, width);
  return {Pipeline{"life", inputs(src), outputs(out)},
          {noise<uint8_t>(41, side, side), Buffer<uint8_t, 2>(side, side)}};
}

Workload sparse_product() {
  constexpr int rows = 1 << 15;
  constexpr int entries = 24;
  const Input<float, 2> values{"values"};
  const Input<uint16_t, 2> columns{"columns"};
  const Input<float, 1> vector{"vector"};
  Func<float, 1> out{"out"};
  const RDom k(0, values.height());
  out(x) = sum(values(x, k) * vector(clamp(cast<int32_t>(columns(x, k)), 0, vector.width() - 1)));

  out.split(x, xo, x, 2048).parallel(xo).vectorize(x, 4 * lanes<float>());
  return {.pipeline = Pipeline{"sparse_product", inputs(values, columns, vector), outputs(out)},
          .arguments = {noise<float>(42, rows, entries), noise<uint16_t>(43, rows, entries), noise<float>(44, 1 << 16),
                        Buffer<float, 1>(rows)},
          .tolerance = 1e-5};
}

/// Thomas's algorithm, for a system in each column.
Workload tridiagonal() {
  constexpr int systems = 1024;
  constexpr int size = 256;
  const Input<double, 2> diagonal{"diagonal"};
  const Input<double, 2> right{"right"};
  Func<std::tuple<double, double>, 2> swept{"swept"};
  Func<double, 2> solved{"solved"};
  Func<float, 2> out{"out"};
  const RDom r(1, size - 1);
  swept(x, y) = {diagonal(x, y) + 4.0, right(x, y)};
  const Expr<double> factor = 1.0 / get<0>(swept(x, r - 1));
  swept(x, r) = {get<0>(swept(x, r)) - factor, get<1>(swept(x, r)) - factor * get<1>(swept(x, r - 1))};
  solved(x, y) = get<1>(swept(x, y)) / get<0>(swept(x, y));
  solved(x, size - 1 - r) -= solved(x, size - r) / get<0>(swept(x, size - 1 - r));
  out(x, y) = cast<float>(solved(x, y));

  out.split(x, xo, x, 8 * lanes<double>()).reorder(x, y, xo).parallel(xo).vectorize(x);
  swept.compute_at(out, xo).vectorize(x).update().reorder(x, r).vectorize(x);
  solved.compute_at(out, xo).vectorize(x).update().reorder(x, r).vectorize(x);
  return {.pipeline = Pipeline{"tridiagonal", inputs(diagonal, right), outputs(out)},
          .arguments = {noise<double>(45, systems, size), noise<double>(46, systems, size),
                        Buffer<float, 2>(systems, size)},
          .tolerance = 1e-5};
}

/// Stockham's radix-2 transform, of a signal in each column.
Workload fft() {
  constexpr int size = 64;
  constexpr int signals = 4096;
  using Complex = Func<std::tuple<float, float>, 2>;
  const Input<float, 3> src{"src"};
  std::vector<Complex> passes(1);
  passes[0](x, y) = {src(x, y, 0), src(x, y, 1)};
  Func<float, 2> turn{"turn"};
  turn(y, c) = select(c == 0, cos(cast<float>(y) * (-6.2831853F / size)), sin(cast<float>(y) * (-6.2831853F / size)));
  for (int span = 1; span < size; span *= 2) {
    const Complex in = passes.back();
    const Expr<int32_t> from = y / (2 * span) * span + y % span;
    const Expr<int32_t> k = y % (2 * span) * (size / (2 * span));
    const Expr<float> re = get<0>(in(x, from + size / 2));
    const Expr<float> im = get<1>(in(x, from + size / 2));
    passes.emplace_back("pass")(x, y) = {get<0>(in(x, from)) + re * turn(k, 0) - im * turn(k, 1),
                                         get<1>(in(x, from)) + re * turn(k, 1) + im * turn(k, 0)};
  }
  Func<float, 2> out{"out"};
  out(x, y) = pow(get<0>(passes.back()(x, y)), 2) + pow(get<1>(passes.back()(x, y)), 2);

  out.bound(y, 0, size).split(x, xo, x, 2 * lanes<float>()).reorder(x, y, xo).parallel(xo).vectorize(x);
  turn.compute_root();
  for (Complex& pass : std::span(passes).subspan(1)) pass.compute_at(out, xo).vectorize(x).unroll(y, 2);
  return {.pipeline = Pipeline{"fft", inputs(src), outputs(out)},
          .arguments = {noise<float>(47, signals, size, 2), Buffer<float, 2>(signals, size)},
          .tolerance = 1e-4};
}

}  // namespace

std::vector<Entry> science_workloads() {
  return {{"n_body", n_body},
          {"life", life},
          {"sparse_product", sparse_product},
          {"tridiagonal", tridiagonal},
          {"fft", fft}};
}

}  // namespace bench
