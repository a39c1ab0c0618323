// usage: weft-random-gradients [interp|cpu [COUNT [FIRST_SEED]]]
// Checks on random pipelines that <v, J u> = <J'v, u>, and that both agree with central differences.
#include <weft/gradient.hpp>

#include "pipelines.hpp"
#include "random/dice.hpp"

#include <cmath>
#include <cstdio>
#include <map>
#include <numeric>

namespace weft::test {
namespace {

using Plane = Buffer<double, 2>;

Plane noise(uint64_t seed) {
  random::Dice dice(seed);
  Plane plane(side, side);
  std::generate_n(plane.data(), plane.size(), [&] { return static_cast<double>(dice.bits() >> 11) * 0x1p-52 - 1; });
  return plane;
}

double dot(const Plane& a, const Plane& b) { return std::inner_product(a.data(), a.data() + a.size(), b.data(), 0.0); }
bool is_near(double a, double b, double tolerance) {
  return std::abs(a - b) <= tolerance * (1 + std::abs(a) + std::abs(b));
}

/// The outcome, in a few words. Those of a fault start with "fault".
template <class Backend>
std::string check(const RandomPipeline& p, uint64_t seed) {
  constexpr double gain = 0.6, gain_step = 0.3;
  const Plane at = noise(seed), u = noise(seed + 1), v = noise(seed + 2);
  const Plane d_in(side, side), result(side, side);
  const Pipeline plain{"plain", inputs(p.in, p.gain), outputs(p.out)};
  // Lowering asks for whole boxes of an Input, where Interp needs only the points.
  if (jit<Backend>(plain).try_call(at, gain, result).code() == Errc::out_of_bounds)
    return "needs a larger Input itself";
  const Input<double, 2> weights{"weights"};
  const Gradient d = gradient(p.out, weights, {{0, side}, {0, side}});
  const Field pushed{"pushed"};
  const Var x{"x"}, y{"y"};
  pushed(x, y) = derivative(p.out, p.in, u)(x, y) + derivative(p.out, p.gain, gain_step)(x, y);

  const auto d_gain = Buffer<double, 0>::scalar();
  jit<Backend>(Pipeline{"back", inputs(p.in, p.gain, weights), outputs(d(p.in), d(p.gain))})(at, gain, v, d_in, d_gain);
  const double reverse = dot(d_in, u) + d_gain() * gain_step;
  jit<Interp>(Pipeline{"forth", inputs(p.in, p.gain), outputs(pushed)})(at, gain, result);
  const double forward = dot(result, v);
  if (!is_near(reverse, forward, 1e-10))
    return "fault: the modes give " + std::to_string(reverse) + " and " + std::to_string(forward);

  const auto run = jit<Interp>(plain);
  const auto loss = [&](double step) {
    const Plane moved(side, side);
    std::transform(at.data(), at.data() + at.size(), u.data(), moved.data(),
                   [&](double a, double b) { return a + step * b; });
    run(moved, gain + step * gain_step, result);
    return dot(result, v);
  };
  constexpr double h = 1e-6;
  const double below = loss(-h), here = loss(0), above = loss(h);
  if (is_near((above - below) / (2 * h), reverse, 1e-5)) return dot(d_in, d_in) == 0 ? "all zero" : "agreed";
  if (!is_near((above - here) / h, (here - below) / h, 1e-5)) return "at a kink";
  return "fault: " + std::to_string(reverse) + ", but differences give " + std::to_string((above - below) / (2 * h));
}

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  using namespace weft;
  const bool compiles = argc > 1 && std::string_view(argv[1]) == "cpu";
  const uint64_t count = argc > 2 ? std::strtoull(argv[2], nullptr, 10) : 200;
  const uint64_t first = argc > 3 ? std::strtoull(argv[3], nullptr, 10) : 1;
  std::map<std::string, uint64_t> tally;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const test::RandomPipeline pipeline = test::random_pipeline(seed);
    std::string outcome;
    try {
      outcome = compiles ? test::check<Cpu>(pipeline, seed) : test::check<Interp>(pipeline, seed);
    } catch (const Error& error) {
      const bool is_refusal =
          error.code() == Errc::bad_definition && std::string_view(error.what()).find("clamp the") != std::string::npos;
      outcome = (is_refusal ? "refused: " : "fault: ") + std::string(error.what());
    }
    const size_t colon = outcome.find(':');
    if (colon != std::string::npos)
      std::printf("seed %ju (%s) %.600s\n", seed, pipeline.recipe.c_str(), outcome.c_str());
    std::fflush(stdout);
    ++tally[outcome.substr(0, colon)];
  }
  for (const auto& [outcome, times] : tally) std::printf("%6ju %s\n", times, outcome.c_str());
  return tally["fault"] == 0 && 20 * (tally["refused"] + tally["all zero"]) <= std::max<uint64_t>(count, 100) ? 0 : 1;
}
