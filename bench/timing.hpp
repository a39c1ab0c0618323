#pragma once

#include <algorithm>
#include <chrono>

namespace bench {

inline double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The shortest of at least `count` runs, and of as many more as `seconds` allow. Interference only ever adds time.
template <class Work>
double best_seconds(int count, double seconds, const Work& work) {
  const double end = seconds_now() + seconds;
  double best = 1e30;
  for (int done = 0; done < count || seconds_now() < end; ++done) {
    const double start = seconds_now();
    work();
    best = std::min(best, seconds_now() - start);
  }
  return best;
}

}  // namespace bench
