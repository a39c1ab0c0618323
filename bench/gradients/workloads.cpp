#include "workloads.hpp"

#include <weft/gradient.hpp>

namespace bench {
namespace {

using namespace weft;

const Var x{"x"}, y{"y"}, z{"z"}, n{"n"};

template <class... Extents>
auto noise(Extents... extents) {
  const Buffer<float, sizeof...(Extents)> buffer(extents...);
  for (int64_t i = 0; i < buffer.size(); ++i) buffer.data()[i] = static_cast<float>(i * 2654435761 % 1009) / 1009;
  return buffer;
}

/// The backward pass gives the gradient of every Input. `make` gives a Buffer for each, and then one for `out`.
template <int N, class Make, int... Rank>
Passes passes(const Func<float, N>& out, Make make, const Input<float, Rank>&... sources) {
  const Input<float, N> adjoint{"adjoint"};
  std::vector<Range> box;
  box.reserve(N);
  for (int d = 0; d < N; ++d) box.emplace_back(adjoint.min(d), adjoint.extent(d));
  const Gradient d = gradient(out, adjoint, box);
  const auto arguments = [make](int scale) {
    std::vector<AnyArgument> forward, backward;
    std::apply([&](const auto&... each) { forward = {each...}; }, make(scale));
    std::apply([&](const auto&... each) { backward = {each...}; }, make(scale));
    std::apply([&](const auto&... each) { (backward.emplace_back(each), ...); }, make(scale));
    backward.pop_back();
    return Passes::Arguments{forward, backward};
  };
  return {Pipeline{"forward", inputs(sources...), outputs(out)},
          Pipeline{"backward", inputs(sources..., adjoint), outputs(d(sources)...)}, arguments};
}

Passes convolution() {
  constexpr int channels = 64;
  const Input<float, 4> in{"in"}, filter{"filter"};
  const Input<float, 1> bias{"bias"};
  const Func<float, 4> out{"out"};
  const RDom r(0, channels, 0, 3, 0, 3);
  out(z, x, y, n) = max(bias(z) + sum(filter(z, r.y, r.z, r.x) * in(r.x, x + r.y, y + r.z, n)), 0.0F);
  const auto make = [=](int scale) {
    return std::tuple(noise(channels, 58, 58, 2 * scale), noise(channels, 3, 3, channels), noise(channels),
                      noise(channels, 56, 56, 2 * scale));
  };
  return passes(out, make, in, filter, bias);
}

Passes attention() {
  constexpr int depth = 64, tokens = 512;
  const Input<float, 3> q{"q"}, k{"k"}, v{"v"};
  const Func<float, 3> score{"score"}, weight{"weight"}, out{"out"};
  const Func<float, 2> top{"top"}, total{"total"};
  const RDom feature(0, depth), token(0, k.height());
  score(x, y, n) = sum(q(feature, y, n) * k(feature, x, n)) / 8;
  top(y, n) = stop_gradient(maximum(score(token, y, n)));
  weight(x, y, n) = exp(score(x, y, n) - top(y, n));
  total(y, n) = sum(weight(token, y, n));
  out(z, y, n) = sum(weight(token, y, n) * v(z, token, n)) / total(y, n);
  const auto make = [=](int scale) {
    const auto heads = [=] { return noise(depth, tokens, 4 * scale); };
    return std::tuple(heads(), heads(), heads(), heads());
  };
  return passes(out, make, q, k, v);
}

auto picture(int scale) { return noise(1536, 1024 * scale); }
auto two_pictures(int scale) { return std::tuple(picture(scale), picture(scale)); }

Passes warp() {
  const Input<float, 2> in{"in"}, across{"across"}, down{"down"};
  const Func<float, 2> out{"out"};
  const auto edge = [&](const Expr<int32_t>& i, const Expr<int32_t>& j) {
    return in(clamp(i, 0, in.width() - 1), clamp(j, 0, in.height() - 1));
  };
  const Expr<float> u = x + 4 * across(x, y), v = y + 4 * down(x, y);
  const Expr<int32_t> left = cast<int32_t>(floor(u)), top = cast<int32_t>(floor(v));
  const auto row = [&](const Expr<int32_t>& j) { return lerp(edge(left, j), edge(left + 1, j), u - floor(u)); };
  out(x, y) = lerp(row(top), row(top + 1), v - floor(v));
  return passes(
      out, [](int scale) { return std::tuple_cat(two_pictures(scale), two_pictures(scale)); }, in, across, down);
}

Passes recursive_filter() {
  const Input<float, 2> in{"in"};
  const auto smoothed = [](const auto& source, const Expr<int32_t>& length) {
    Func<float, 2> scan{"scan"}, turned{"turned"};
    const RDom r(1, length - 1);
    scan(x, y) = source(x, y);
    scan(x, r) = 0.8F * scan(x, r - 1) + 0.2F * scan(x, r);
    scan(x, length - 1 - r) = 0.8F * scan(x, length - r) + 0.2F * scan(x, length - 1 - r);
    turned(x, y) = scan(y, x);
    return turned;
  };
  return passes(smoothed(smoothed(in, in.height()), in.width()), two_pictures, in);
}

Passes pyramid() {
  const Input<float, 2> in{"in"};
  std::vector<Func<float, 2>> levels{repeat_edge(in)};
  while (levels.size() < 4) {
    const Func<float, 2> fine = levels.back(), rows{"rows"}, coarse{"coarse"};
    rows(x, y) = (fine(x, 2 * y - 1) + 3 * (fine(x, 2 * y) + fine(x, 2 * y + 1)) + fine(x, 2 * y + 2)) / 8;
    coarse(x, y) = (rows(2 * x - 1, y) + 3 * (rows(2 * x, y) + rows(2 * x + 1, y)) + rows(2 * x + 2, y)) / 8;
    levels.push_back(coarse);
  }
  Func<float, 2> result = levels.back();
  for (size_t level = levels.size() - 1; level-- > 0;) {
    const Func<float, 2> wide{"wide"}, merged{"merged"};
    wide(x, y) = 0.5F * (result(x / 2, y) + result((x + 1) / 2, y));
    const Expr<float> smooth = 0.5F * (wide(x, y / 2) + wide(x, (y + 1) / 2));
    merged(x, y) = smooth + tanh(2 * (levels[level](x, y) - smooth));
    result = merged;
  }
  return passes(result, two_pictures, in);
}

Passes bilateral_grid() {
  constexpr int cell = 8;
  const Input<float, 2> in{"in"};
  const Func<float, 2> edge = repeat_edge(in), out{"out"};
  const RDom r(0, cell, 0, cell);
  const Expr<float> sample = clamp(edge(x * cell + r.x - cell / 2, y * cell + r.y - cell / 2), 0.0F, 1.0F);
  Func<float, 4> grid{"grid"};
  grid(x, y, z, n) = 0.0F;
  grid(x, y, cast<int32_t>(sample * 10 + 0.5F), n) += select(n == 0, sample, 1.0F);
  for (const int d : {2, 0, 1}) {
    const Func<float, 4> blurred{"blurred"};
    const auto tap = [&](int by) {
      return grid(x + (d == 0 ? by : 0), y + (d == 1 ? by : 0), z + (d == 2 ? by : 0), n);
    };
    blurred(x, y, z, n) = tap(-2) + 4 * tap(-1) + 6 * tap(0) + 4 * tap(1) + tap(2);
    grid = blurred;
  }
  const Expr<float> height = clamp(in(x, y), 0.0F, 1.0F) * 10;
  const Expr<int32_t> below = cast<int32_t>(height);
  const auto sliced = [&](int channel) {
    const auto row = [&](int j, int k) {
      return lerp(grid(x / cell, y / cell + j, below + k, channel),
                  grid(x / cell + 1, y / cell + j, below + k, channel), cast<float>(x % cell) / cell);
    };
    const auto plane = [&](int k) { return lerp(row(0, k), row(1, k), cast<float>(y % cell) / cell); };
    return lerp(plane(0), plane(1), height - below);
  };
  out(x, y) = sliced(0) / sliced(1);
  return passes(out, two_pictures, in);
}

}  // namespace

std::vector<std::pair<std::string, Passes (*)()>> differentiated_workloads() {
  return {{"convolution", convolution},           {"attention", attention}, {"warp", warp},
          {"recursive_filter", recursive_filter}, {"pyramid", pyramid},     {"bilateral_grid", bilateral_grid}};
}

}  // namespace bench
