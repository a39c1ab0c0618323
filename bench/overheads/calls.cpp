// What Weft costs apart from the work itself: a task, a parallel loop, a compilation and a hit in the cache.
#include "../timing.hpp"
#include "blur.hpp"

#include <unistd.h>

#include <cstdio>
#include <filesystem>

using namespace weft;

namespace {

const Var x{"x"};
const Var y{"y"};

/// The best of several rounds, in nanoseconds. Rounds are short, so that some escape a busy machine's interruptions.
template <class Work>
double best_time(int rounds, const Work& work) {
  return 1e9 * bench::best_seconds(rounds, 0, work);
}

/// The time for each row of a pipeline with two stages and next to no work.
template <class Schedule>
double row_time(const Schedule& schedule) {
  Func<int32_t, 2> first{"first"};
  Func<int32_t, 2> second{"second"};
  first(x, y) = x + y;
  second(x, y) = first(x, y) + first(x, y + 1);
  first.store_root().compute_at(second, y).fold_storage(y, 16);
  schedule(first, second);
  const auto call = jit<Cpu>(Pipeline{"rows", inputs(), outputs(second)});
  constexpr int rows = 2000;
  const Buffer<int32_t, 2> out(4, rows);
  return best_time(200, [&] { call(out); }) / rows;
}

}  // namespace

int main() {
  unsetenv("WEFT_CACHE_DIR");

  using Stage = Func<int32_t, 2>;
  const double serial = row_time([](Stage&, Stage&) {});
  std::printf("an async producer's iteration: %7.1f ns\n",
              row_time([](Stage& first, Stage&) { first.async(); }) - serial);
  std::printf("a parallel loop:              %8.1f ns\n",
              row_time([](Stage&, Stage& second) { second.parallel(x); }) - serial);

  const AnyPipeline blur = box_blur("blur", 2);
  std::printf("compiling a blur:             %8.2f ms\n", best_time(5, [&] { jit<Cpu>(blur); }) / 1e6);
  const auto cache = std::filesystem::temp_directory_path() / ("weft-bench-" + std::to_string(getpid()));
  setenv("WEFT_CACHE_DIR", cache.c_str(), 1);
  std::printf("finding it in the disk cache: %8.2f ms\n", best_time(5, [&] { jit<Cpu>(blur); }) / 1e6);
  std::filesystem::remove_all(cache);
}
