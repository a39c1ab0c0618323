// Lesson 2: taking control, with a schedule of your own. A schedule changes the time, and never the values.
// schedules.svg, which ../README.md explains, has a picture of each.
#include <weft/cpu.hpp>

#include <algorithm>
#include <chrono>
#include <iostream>

using namespace weft;

namespace {

const Var x{"x"}, y{"y"}, strip{"strip"};

/// A 3 x 3 box blur in two stages.
struct Blur {
  Input<uint16_t, 2> src{"src"};
  Func<uint16_t, 2> across{"across"}, out{"out"};

  Blur() {
    across(x, y) = (src(x, y) + src(x + 1, y) + src(x + 2, y)) / 3;
    out(x, y) = (across(x, y) + across(x, y + 1) + across(x, y + 2)) / 3;
  }
};

/// Prints the time of a schedule, and tells whether it gives the algorithm's values.
bool try_out(const char* title, const Blur& blur) {
  const Pipeline pipeline{"blur", inputs(blur.src), outputs(blur.out)};
  Func<uint16_t, 2> pattern;
  pattern(x, y) = cast<uint16_t>(x * y % 1000);
  const Buffer<uint16_t, 2> picture = realize<Cpu>(pattern, {2002, 2002}), result(2000, 2000);

  const auto call = jit<Cpu>(pipeline);
  std::chrono::duration<double, std::milli> best(1e9);
  for (int i = 0; i < 5; ++i) {
    const auto start = std::chrono::steady_clock::now();
    call(picture, result);
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  std::cout << title << ": " << best.count() << " ms\n";

  // verify compares with Interp, which ignores schedules. It is slow, so give it a small output of an awkward size.
  const Verdict verdict = verify<Cpu>(pipeline, picture, Buffer<uint16_t, 2>(67, 45));
  std::cout << verdict.message;
  return static_cast<bool>(verdict);
}

}  // namespace

int main() {
  // With no directive, Weft writes the schedule. You can read it, and paste it to start from.
  const Blur automatic;
  bool agree = try_out("Automatic", automatic);
  std::cout << schedule_source(autoschedule<Cpu>(Pipeline{"blur", inputs(automatic.src), outputs(automatic.out)}));

  // After one directive, the schedule is all yours: loops are scalar and serial until you say otherwise.
  // This computes `across` inside `out`, so each of its values three times.
  const Blur inlined;
  inlined.across.compute_inline();
  agree &= try_out("Inlined", inlined);

  // This computes all of `across` first. No work is repeated, but its values have left the cache when they are read.
  const Blur stored;
  stored.across.compute_root();
  agree &= try_out("Stored", stored);

  // Each stage has its own loops. These take a vector's worth of x at a time, at any width of picture.
  const int lanes = natural_lanes<uint16_t>();
  const Blur vectors;
  vectors.out.vectorize(x, lanes);
  vectors.across.compute_root().vectorize(x, lanes);
  agree &= try_out("Stored, in vectors", vectors);

  // A sliding window: `across` is computed as each row of `out` needs it, and stored outside that loop.
  // So each row is computed once, and a ring of a few rows is all the memory it takes.
  const Blur sliding;
  sliding.out.vectorize(x, lanes);
  sliding.across.store_root().compute_at(sliding.out, y).vectorize(x, lanes);
  agree &= try_out("Sliding", sliding);

  // A window slides on one thread. Cut the rows into strips, and give each its own.
  const Blur strips;
  strips.out.split(y, strip, y, 32).parallel(strip).vectorize(x, lanes);
  strips.across.store_at(strips.out, strip).compute_at(strips.out, y).vectorize(x, lanes);
  agree &= try_out("Sliding in parallel strips", strips);

  // To see what a schedule does, print its loops, or ask for a report on each stage.
  const Pipeline last{"blur", inputs(strips.src), outputs(strips.out)};
  std::cout << '\n' << loop_nest(last) << '\n' << explain(last).text;
  return agree ? 0 : 1;
}
