// This file is always optimized, and for the machine that builds it.
#include "machine.hpp"

#include "../timing.hpp"

#include <sched.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

namespace bench {
namespace {

#if defined(__AVX512F__)
constexpr int vector_bytes = 64;
#elif defined(__AVX__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif
using Floats [[gnu::vector_size(vector_bytes)]] = float;

/// Enough to hide the latency of every multiply-add unit, and few enough to stay in registers.
#if defined(__aarch64__)
constexpr int chains = 24;
#else
constexpr int chains = 12;
#endif

void multiply_add(int steps) {
  volatile float opaque = 0.5F;  // so that nothing is computed ahead of time, or dropped
  const Floats factor = Floats{} + opaque;
  std::array<Floats, chains> values{};
  for (Floats& value : values) value += opaque;
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (int i = 0; i < chains; ++i) values[i] = values[i] * factor + factor;
  }
  Floats total{};
  for (const Floats& value : values) total += value;
  for (size_t lane = 0; lane < vector_bytes / sizeof(float); ++lane) opaque = total[lane];
}

/// The best time for every thread to do `work(its index)`.
template <class Work>
double seconds_on_threads(int threads, const Work& work) {
  return best_seconds(5, 0.1, [&] {
    std::vector<std::jthread> others;
    for (int i = 1; i < threads; ++i) others.emplace_back(work, i);
    work(0);
  });
}

}  // namespace

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "an unnamed processor";
}

int thread_count() {
  if (const char* given = std::getenv("WEFT_NUM_THREADS")) {
    char* end = nullptr;
    const long count = std::strtol(given, &end, 10);
    if (*end == '\0' && count > 0) return static_cast<int>(std::min(count, 1024L));
  }
  cpu_set_t usable;
  return sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
}

double peak_flops(int threads) {
  constexpr int steps = 2'000'000;
  const double operations = 2.0 * steps * chains * vector_bytes / sizeof(float);
  return threads * operations / seconds_on_threads(threads, [](int /*thread*/) { multiply_add(steps); });
}

double copy_bandwidth(int threads, size_t footprint) {
  const size_t share = footprint / 2 / threads;
  const std::vector<char> from(share * threads, 1);
  std::vector<char> to(from.size());
  // Enough that starting the threads does not count.
  const size_t repeats = 1 + (size_t{256} << 20) / footprint;
  void* (*volatile const copy)(void*, const void*, size_t) = std::memcpy;
  const double seconds = seconds_on_threads(threads, [&](int thread) {
    for (size_t i = 0; i < repeats; ++i) copy(&to[thread * share], &from[thread * share], share);
  });
  return 2.0 * static_cast<double>(from.size() * repeats) / seconds;
}

std::vector<std::string> openblas_kernels() {
#if defined(__AVX512BW__)
  return {"SkylakeX", "Haswell"};
#elif defined(__AVX2__)
  return {"Zen", "Haswell"};
#else
  return {};
#endif
}

}  // namespace bench
