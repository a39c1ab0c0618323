// The pipelines that are measured. Each has one algorithm, one schedule and one set of data, whatever compiles it.
#pragma once

#include <weft/interface.hpp>

namespace bench {

struct Workload {
  weft::AnyPipeline pipeline;
  std::vector<weft::AnyArgument> arguments;  // all dense; the last is the only output
  double tolerance = 0;  // of a float output, as a fraction of its largest value; 0: every byte must agree
  double flops = 0;      // 0 unless arithmetic, and not memory, sets the limit
};

// Pictures.
Workload gaussian();
Workload unsharp();
Workload edges();
Workload shrink();
Workload enlarge();
Workload ycbcr();
Workload histogram();

// Arrays.
Workload log_softmax();
Workload two_pole();
Workload convolution();
Workload scans_async();
Workload scans_serial();
Workload sgemm();

/// `(Buffer<const int32_t, 1> in, int32_t offset, Buffer<int32_t, 1> out)`: adds the offset.
weft::AnyPipeline tiny_pipeline();

/// A dense Buffer of the same noise in every process: integers take every value, and floats are in [-1, 1).
template <class T, class... Extents>
weft::Buffer<T, sizeof...(Extents)> noise(uint64_t seed, Extents... extents) {
  weft::Buffer<T, sizeof...(Extents)> buffer(extents...);
  for (T *next = buffer.data(), *end = next + buffer.size(); next != end; ++next) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    const auto bits = static_cast<int32_t>(seed >> 32);
    *next = std::is_floating_point_v<T> ? static_cast<T>(bits * 0x1p-31) : static_cast<T>(bits);
  }
  return buffer;
}

}  // namespace bench
