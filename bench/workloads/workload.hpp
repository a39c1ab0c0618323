// The pipelines that are measured. Each has one algorithm, one schedule and one set of data, whatever compiles it.
#pragma once

#include <weft/interface.hpp>

#include <cstdlib>

namespace bench {

struct Workload {
  weft::AnyPipeline pipeline;
  std::vector<weft::AnyArgument> arguments;  // all dense; the last is the only output
  double tolerance = 0;  // of a float output, as a fraction of its largest value; 0: every byte must agree
  double flops = 0;      // 0 unless arithmetic, and not memory, sets the limit
};

struct Entry {
  const char* name;
  Workload (*make)();
};

/// Those that Weft was tuned on.
std::vector<Entry> picture_workloads();
std::vector<Entry> array_workloads();
std::vector<Entry> matrix_workloads();

/// Those whose schedules were tuned on Halide alone.
std::vector<Entry> signal_workloads();
std::vector<Entry> vision_workloads();
std::vector<Entry> science_workloads();
std::vector<Entry> media_workloads();
std::vector<Entry> model_workloads();

/// A chain of image operations with a schedule such as people write, both chosen by the seed.
Workload generated(uint64_t seed);

/// What every side compiles for: the one that BENCH_TARGET names, or the host.
inline weft::Target target() {
  const char* const name = std::getenv("BENCH_TARGET");
  return name != nullptr ? name : "host";
}

template <class T>
int lanes() {
  return weft::natural_lanes<T>(target());
}

inline const weft::Var x{"x"};
inline const weft::Var y{"y"};
inline const weft::Var c{"c"};
inline const weft::Var xo{"xo"};
inline const weft::Var yo{"yo"};
inline const weft::Var strip{"strip"};

/// A register tile has this many vectors in each row. With its operands it takes 29 of 32 registers, or 15 of 16.
inline int tile_vectors() { return target().vector_registers() / 8; }
inline constexpr int tile_rows = 6;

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

inline std::span<const char> bytes_of(const weft::AnyArgument& argument) {
  if (argument.type().role == weft::detail::Role::scalar) return {};
  const auto& buffer = *static_cast<const weft_buffer*>(argument.view());
  size_t size = weft::ir::size_of(argument.type().type);
  for (const weft::Dim& dim : std::span(buffer.dims, buffer.rank)) size *= dim.extent;
  return {static_cast<const char*>(buffer.data), size};
}

/// The same elements, with the first dimension last.
template <class T>
weft::Buffer<T, 3> interleaved(const weft::Buffer<T, 3>& channels_first) {
  const int channels = channels_first.extent(0);
  const int width = channels_first.extent(1);
  return {channels_first.data(),
          {weft::Dim{0, width, channels}, weft::Dim{0, channels_first.extent(2), channels * width},
           weft::Dim{0, channels, 1}},
          std::make_shared<weft::Buffer<T, 3>>(channels_first)};
}

}  // namespace bench
