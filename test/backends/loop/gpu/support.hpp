// What the tests of kernels share. They run on the backend that WEFT_TEST_GPU names.
#pragma once

#include <weft/aot.hpp>
#include <weft/cuda.hpp>
#include <weft/vulkan.hpp>

#include "backends/cpu/support.hpp"

namespace weft::test::gpu {

inline const bool on_cuda = std::getenv("WEFT_TEST_GPU") == std::string("cuda");

struct Gpu {
  static constexpr auto compile = [](const ir::Pipeline& pipeline, const Options& options) {
    return on_cuda ? Cuda::compile(pipeline, options) : Vulkan::compile(pipeline, options);
  };
  static constexpr auto to_mlir = [](const ir::Pipeline& pipeline, const Options& options) {
    return on_cuda ? Cuda::to_mlir(pipeline, options) : Vulkan::to_mlir(pipeline, options);
  };
  static constexpr auto to_library = [](std::span<const detail::TargetedPipeline> variants, const Options& options) {
    return on_cuda ? Cuda::to_library(variants, options) : Vulkan::to_library(variants, options);
  };
};

inline uint64_t counted(weft_device_counter counter) {
  return weft_device_count(on_cuda ? weft_cuda() : weft_vulkan(), counter);
}

template <class T, int N>
Buffer<T, N> on_device(const Buffer<T, N>& buffer) {
  return on_cuda ? buffer.template to<Cuda>() : buffer.template to<Vulkan>();
}

using Grid = Func<int32_t, 2>;
using Plane = Buffer<int32_t, 2>;
inline const Var x{"x"}, y{"y"}, xi{"xi"}, yi{"yi"}, bx{"bx"}, by{"by"};
inline const Input<int32_t, 2> src{"src"};

inline Plane noise(int width, int height) {
  Plane plane(width, height);
  for (int i = 0; i < width * height; ++i) plane.data()[i] = static_cast<int32_t>((i * 2654435761U) >> 24) - 100;
  return plane;
}

inline bool same(const Plane& a, const Plane& b) { return std::equal(a.data(), a.data() + a.size(), b.data()); }

inline auto pipeline_of(const Grid& out) { return Pipeline{"p", inputs(src), outputs(out)}; }

inline void check_against_interp(const Grid& out, const Options& options = {}) {
  const auto on_gpu = jit<Gpu>(pipeline_of(out), options);
  const auto oracle = jit<Interp>(pipeline_of(out), options);
  for (const auto& [width, height] : {std::pair{0, 3}, {1, 1}, {37, 21}}) {
    CAPTURE(width);
    const Plane input = noise(40, 24), got(width, height), wanted(width, height);
    on_gpu(input, got);
    oracle(input, wanted);
    CHECK(same(got, wanted));
  }
}

inline int occurrences(const std::string& text, std::string_view part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace weft::test::gpu
