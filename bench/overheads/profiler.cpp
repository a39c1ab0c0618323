// What the profiler costs, from stages that run once to stages that run for each vector.
#include <weft/cpu.hpp>

#include "../timing.hpp"

#include <cstdio>

using namespace weft;

namespace {

using Across = Func<uint16_t, 2>;
using Out = Func<uint8_t, 2>;

const Var x{"x"};
const Var y{"y"};
const Var xi{"xi"};
const Var yi{"yi"};

void compare(const char* name, int width, int height, void (*schedule)(const Across&, const Out&)) {
  const Input<uint8_t, 2> src{"src"};
  Across across{"across"};
  Out out{"out"};
  across(x, y) = cast<uint16_t>(src(x, y)) + src(x + 1, y) + src(x + 2, y);
  out(x, y) = cast<uint8_t>((across(x, y) + across(x, y + 1) + across(x, y + 2)) / 9);
  schedule(across, out);
  across.vectorize(x, 32);
  const Pipeline pipeline{"blur", inputs(src), outputs(out)};
  const auto plain = jit<Cpu>(pipeline);
  const auto probed = jit<Cpu>(pipeline, {.profile = true});
  const Buffer<uint8_t, 2> from(width + 2, height + 2);
  const Buffer<uint8_t, 2> to(width, height);
  Profile profile;
  Context context;
  context.set_profile(&profile);
  // In turns, so that a busy machine slows all three alike.
  std::array<double, 3> best{1e30, 1e30, 1e30};
  for (int turn = 0; turn < 200; ++turn) {
    best[0] = std::min(best[0], bench::best_seconds(3, 0, [&] { plain(from, to); }));
    best[1] = std::min(best[1], bench::best_seconds(3, 0, [&] { probed(from, to); }));
    best[2] = std::min(best[2], bench::best_seconds(3, 0, [&] { probed(context, from, to); }));
  }
  std::printf("%-22s %10.2f %12.2f %10.2f\n", name, 1e6 * best[0], 1e6 * best[1], 1e6 * best[2]);
}

}  // namespace

int main() {
  const auto at_root = [](const Across& across, const Out& out) {
    across.compute_root();
    out.vectorize(x, 32);
  };
  std::printf("%-22s %10s %12s %10s  (microseconds a call)\n", "producer", "no probes", "no Profile", "profiled");
  compare("once, 32 x 1 pixels", 32, 1, at_root);
  compare("once", 1920, 1080, at_root);
  compare("for each row", 1920, 1080,
          [](const Across& across, const Out& out) { across.store_root().compute_at(out.vectorize(x, 32), y); });
  compare("for each 128 x 32 tile", 1920, 1080, [](const Across& across, const Out& out) {
    across.compute_at(out.tile(x, y, xi, yi, 128, 32).vectorize(xi, 32), x);
  });
  compare("for each vector", 1920, 1080,
          [](const Across& across, const Out& out) { across.compute_at(out.vectorize(x, 32), x); });
}
