// More numerics, simulation and inference. Their schedules were tuned on Halide alone.
#include "workload.hpp"

namespace bench {
namespace {

using namespace weft;

Workload k_means() {
  constexpr int points = 1 << 15;
  const Input<float, 2> data{"data"};
  const Input<float, 2> centres{"centres"};
  Func<float, 2> distance{"distance"};
  Func<float, 1> out{"out"};
  const RDom axis(0, data.height());
  const RDom centre(0, centres.height());
  distance(x, c) = sum(pow(data(x, axis) - centres(axis, c), 2));
  out(x) = minimum(distance(x, centre));

  out.split(x, xo, x, 1024).parallel(xo).vectorize(x, 4 * lanes<float>());
  return {.pipeline = Pipeline{"k_means", inputs(data, centres), outputs(out)},
          .arguments = {noise<float>(60, points, 12), noise<float>(61, 12, 24), Buffer<float, 1>(points)},
          .tolerance = 1e-5};
}

/// Paths of a price, from hashes and the Box-Muller transform.
Workload monte_carlo() {
  Func<float, 1> out{"out"};
  const RDom step(0, 16);
  const auto uniform = [&](int stream) {
    Expr<uint32_t> h = cast<uint32_t>(x) * 0x9E3779B1U + cast<uint32_t>(step * 2 + stream) * 0x85EBCA6BU;
    h = (h ^ (h >> 15)) * 0x2C1B3C6DU;
    return (cast<float>((h ^ (h >> 13)) >> 9) + 0.5F) / 8388608.0F;
  };
  out(x) = exp(0.05F * sum(sqrt(-2.0F * log(uniform(0))) * cos(6.2831853F * uniform(1))));

  out.split(x, xo, x, 512).parallel(xo).vectorize(x, 4 * lanes<float>());
  return {.pipeline = Pipeline{"monte_carlo", inputs(), outputs(out)},
          .arguments = {Buffer<float, 1>(1 << 14)},
          .tolerance = 1e-3};
}

Workload reaction_diffusion() {
  constexpr int side = 1024;
  using State = Func<std::tuple<float, float>, 2>;
  const Input<float, 3> src{"src"};
  const Func<float, 3> torus = repeat_image(src, {{0, side}, {0, side}});
  std::vector<State> states(1);
  states[0](x, y) = {torus(x, y, 0), torus(x, y, 1)};
  for (int step = 0; step < 2; ++step) {
    const State s = states.back();
    const auto spread = [&](const auto& at) { return at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4.0F * at(0, 0); };
    const auto u = [&](int i, int j) { return Expr<float>(get<0>(s(x + i, y + j))); };
    const auto v = [&](int i, int j) { return Expr<float>(get<1>(s(x + i, y + j))); };
    const Expr<float> reacted = u(0, 0) * pow(v(0, 0), 2);
    states.emplace_back("state")(x, y) = {u(0, 0) + 0.16F * spread(u) - reacted + 0.035F * (1.0F - u(0, 0)),
                                          v(0, 0) + 0.08F * spread(v) + reacted - 0.1F * v(0, 0)};
  }
  Func<float, 3> out{"out"};
  out(x, y, c) = select(c == 0, get<0>(states[2](x, y)), get<1>(states[2](x, y)));

  const int n = lanes<float>();
  out.bound(c, 0, 2).reorder(c, x, y).unroll(c).split(y, strip, y, 32).parallel(strip).vectorize(x, n);
  states[1].store_at(out, strip).compute_at(out, y).vectorize(x, n);
  return {.pipeline = Pipeline{"reaction_diffusion", inputs(src), outputs(out)},
          .arguments = {noise<float>(62, side, side, 2), Buffer<float, 3>(side, side, 2)},
          .tolerance = 1e-5};
}

/// One step of D2Q9: stream, and then relax towards the equilibrium.
Workload lattice_boltzmann() {
  const Input<float, 3> src{"src"};
  Func<float, 3> streamed{"streamed"};
  Func<float, 3> out{"out"};
  const RDom k(0, 9);
  const auto along = [](const Expr<int32_t>& i) { return i % 3 - 1; };
  const auto down = [](const Expr<int32_t>& i) { return i / 3 - 1; };
  streamed(x, y, c) = abs(src(x + 1 - along(c), y + 1 - down(c), c)) + 0.1F;
  const Expr<float> density = sum(streamed(x, y, k));
  const Expr<float> u = sum(streamed(x, y, k) * cast<float>(along(k))) / density;
  const Expr<float> v = sum(streamed(x, y, k) * cast<float>(down(k))) / density;
  const Expr<float> flow = 3.0F * (u * cast<float>(along(c)) + v * cast<float>(down(c)));
  const Expr<float> weight = select(c == 4, 4.0F / 9, c % 2 == 1, 1.0F / 9, 1.0F / 36);
  out(x, y, c) =
      lerp(streamed(x, y, c), weight * density * (1.0F + flow + flow * flow / 2 - 1.5F * (u * u + v * v)), 0.8F);

  out.bound(c, 0, 9).reorder(c, x, y).unroll(c).parallel(y, 8).vectorize(x, 2 * lanes<float>());
  streamed.compute_at(out, x).unroll(c).vectorize(x);
  return {.pipeline = Pipeline{"lattice_boltzmann", inputs(src), outputs(out)},
          .arguments = {noise<float>(63, 402, 202, 9), Buffer<float, 3>(400, 200, 9)},
          .tolerance = 1e-5};
}

Workload lstm_cell() {
  constexpr int hidden = 256;
  constexpr int batch = 64;
  const Input<float, 2> state{"state"};
  const Input<float, 3> weights{"weights"};
  const Input<float, 2> cell{"cell"};
  Func<float, 3> gate{"gate"};
  Func<float, 2> out{"out"};
  const RDom k(0, state.width());
  const auto sigmoid = [&](int i) { return 1.0F / (1.0F + exp(-gate(x, i, y))); };
  gate(x, c, y) = 0.0F;
  gate(x, c, y) += weights(x, c, k) * state(k, y);
  out(x, y) = sigmoid(0) * tanh(sigmoid(1) * cell(x, y) + sigmoid(2) * tanh(gate(x, 3, y)));

  out.tile(x, y, xo, yo, x, y, lanes<float>(), 2).reorder(x, y, yo, xo).parallel(xo).vectorize(x);
  gate.compute_at(out, yo)
      .vectorize(x)
      .unroll(c)
      .unroll(y)
      .update()
      .reorder(x, c, y, k)
      .vectorize(x)
      .unroll(c)
      .unroll(y);
  return {.pipeline = Pipeline{"lstm_cell", inputs(state, weights, cell), outputs(out)},
          .arguments = {noise<float>(64, 96, batch), noise<float>(65, hidden, 4, 96), noise<float>(66, hidden, batch),
                        Buffer<float, 2>(hidden, batch)},
          .tolerance = 1e-4};
}

/// A matrix of 4-bit weights, with a scale for each 32 of them, times a vector.
Workload nibble_product() {
  constexpr int size = 2048;
  const Input<uint8_t, 2> packed{"packed"};
  const Input<float, 2> scales{"scales"};
  const Input<float, 1> vector{"vector"};
  Func<float, 1> total{"total"};
  Func<float, 1> out{"out"};
  const RDom k(0, 16, 0, size / 32);
  const Expr<int32_t> pair = k.x + 16 * k.y;
  const Expr<float> low = cast<float>(cast<int32_t>(packed(x, pair) & 15) - 8);
  const Expr<float> high = cast<float>(cast<int32_t>(packed(x, pair) >> 4) - 8);
  total(x) = 0.0F;
  total(x) += (low * vector(2 * pair) + high * vector(2 * pair + 1)) * scales(x, k.y);
  out(x) = total(x);

  out.split(x, xo, x, 8 * lanes<float>()).parallel(xo).vectorize(x);
  total.compute_at(out, xo).vectorize(x).update().reorder(x, k.x, k.y).vectorize(x);
  return {.pipeline = Pipeline{"nibble_product", inputs(packed, scales, vector), outputs(out)},
          .arguments = {noise<uint8_t>(67, size, size / 2), noise<float>(68, size, size / 32), noise<float>(69, size),
                        Buffer<float, 1>(size)},
          .tolerance = 1e-4};
}

}  // namespace

std::vector<Entry> model_workloads() {
  return {{"k_means", k_means},
          {"monte_carlo", monte_carlo},
          {"reaction_diffusion", reaction_diffusion},
          {"lattice_boltzmann", lattice_boltzmann},
          {"lstm_cell", lstm_cell},
          {"nibble_product", nibble_product}};
}

}  // namespace bench
