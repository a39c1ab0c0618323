// Hand-made GPU pipelines, on the driver that WEFT_TEST_DRIVER names. WEFT_TEST_KERNELS is the folder of its kernels.
#pragma once

#include <weft/buffer.hpp>

#include "backends/cpu/support.hpp"
#include "runtime/device_abi.h"
#include "test/runtime/kernels.hpp"

#include <fstream>
#include <iterator>
#include <random>

namespace weft::test {

using Cube = Buffer<int32_t, 3>;

inline std::string setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw std::runtime_error(std::string("set ") + name + ", as meson.build does");
  return value;
}

inline bool is_vulkan() { return setting("WEFT_TEST_DRIVER") == "vulkan"; }
inline const weft_device* device() { return is_vulkan() ? weft_vulkan() : weft_cuda(); }

template <class T, int N>
Buffer<T, N> to_device(const Buffer<T, N>& buffer) {
  return is_vulkan() ? buffer.template to<Vulkan>() : buffer.template to<Cuda>();
}

/// What has been counted since it was made.
class Counters {
 public:
  Counters() {
    for (int i = 0; i <= WEFT_BYTES_POOLED; ++i) start_.push_back(now(static_cast<weft_device_counter>(i)));
  }
  int64_t operator[](weft_device_counter counter) const { return now(counter) - start_[counter]; }

 private:
  static int64_t now(weft_device_counter counter) { return static_cast<int64_t>(weft_device_count(device(), counter)); }
  std::vector<int64_t> start_;
};

template <class Visit>
void for_each(const Cube& cube, const Visit& visit) {
  const weft_buffer view = cube.native();
  detail::for_each_point(detail::dims_of(view), [&](const detail::Point& p) { visit(p[0], p[1], p[2]); });
}

inline Cube numbered(int width, int height, int depth, int32_t first = 1) {
  const Cube cube(width, height, depth);
  for (int64_t i = 0; i < cube.size(); ++i) cube.data()[i] = first + static_cast<int32_t>(i);
  return cube;
}

inline std::vector<int32_t> values_of(const Cube& cube, int32_t addend = 0) {
  const Cube dense = cube.to<Cpu>();
  std::vector<int32_t> values(dense.data(), dense.data() + dense.size());
  for (int32_t& value : values) value += addend;
  return values;
}

/// A way to see part of a dense array: with steps, reversed or transposed.
struct View {
  static constexpr int room = 4000;  // elements that any view fits in

  /// It repeats elements only if `may_repeat`.
  View(std::mt19937& random, const std::array<int, 3>& extents, bool may_repeat) {
    std::array<int, 3> order{0, 1, 2};
    if (random() % 2 == 0) std::shuffle(order.begin(), order.end(), random);
    int64_t stride = random() % 4 == 0 ? 2 : 1;
    offset = static_cast<int64_t>(random() % 40);
    for (const int d : order) {
      dims[d] = {-d, extents[d], may_repeat && random() % 8 == 0 ? 0 : stride};
      if (random() % 5 == 0) {
        offset += dims[d].stride * (extents[d] - 1);
        dims[d].stride = -dims[d].stride;
      }
      stride *= extents[d] + static_cast<int>(random() % 2);
    }
  }

  Cube of(const Cube& whole) const {
    std::array<Dim, 3> own = dims;
    weft_buffer view = whole.cropped(0, static_cast<int32_t>(offset), 1).native();
    view.dims = own.data();
    return detail::BufferAccess::adopt<int32_t, 3>(view, detail::BufferAccess::owner(whole));
  }

  std::array<Dim, 3> dims{};
  int64_t offset = 0;
};

inline std::array<int, 3> random_extents(std::mt19937& random) {
  return {static_cast<int>(random() % 12 + 1), static_cast<int>(random() % 9 + 1), static_cast<int>(random() % 5 + 1)};
}

/// Elements of a mirror, as a kernel indexes them.
struct Operand {
  weft_mirror* mirror;
  std::array<int64_t, 4> offset_and_strides;
};

inline Operand argument(weft_frame* frame, int32_t index) {
  weft_mirror* mirror = weft_rt_argument_mirror(frame, index);
  return {mirror,
          {weft_rt_mirror_offset(mirror), weft_rt_mirror_stride(mirror, 0), weft_rt_mirror_stride(mirror, 1),
           weft_rt_mirror_stride(mirror, 2)}};
}

/// A buffer as host code sees it.
inline Cube on_host(void* argument) {
  const auto& buffer = *static_cast<const weft_buffer*>(argument);
  return {static_cast<int32_t*>(buffer.data), {buffer.dims[0], buffer.dims[1], buffer.dims[2]}};
}

inline std::array<int64_t, 3> extents_of(void* argument) {
  const weft_dim* dims = static_cast<const weft_buffer*>(argument)->dims;
  return {dims[0].extent, dims[1].extent, dims[2].extent};
}

inline int32_t launch_add(weft_frame* frame, const std::array<int64_t, 3>& grid, const Operand& in, const Operand& out,
                          int32_t addend) {
  std::vector<uint32_t> words(in.offset_and_strides.begin(), in.offset_and_strides.end());
  words.insert(words.end(), out.offset_and_strides.begin(), out.offset_and_strides.end());
  words.push_back(static_cast<uint32_t>(addend));
  const std::array buffers{in.mirror, out.mirror};
  const std::array<uint8_t, 2> written{0, 1};
  return weft_rt_launch(frame, 0, grid.data(), buffers.data(), written.data(), words.data());
}

/// out = in + 1, on the device.
inline int32_t increment(weft_frame* frame, void* const* arguments) {
  return launch_add(frame, extents_of(arguments[1]), argument(frame, 0), argument(frame, 1), 1);
}

/// A pipeline from one Cube to another, which has the kernels "add" and "last_word".
class GpuPipeline {
 public:
  explicit GpuPipeline(uint8_t input_uses = WEFT_USED_BY_DEVICE,
                       uint8_t output_uses = WEFT_USED_BY_DEVICE | WEFT_OVERWRITTEN)
      : uses_{input_uses, output_uses, 0} {
    kernels[0] = {"user.cpp:8: add", "add", code_[0].c_str(), std::ssize(code_[0]), 1, 0, 0, 2, 12};
    kernels[1] = {"user.cpp:9: last", "last_word", code_[1].c_str(), std::ssize(code_[1]), 1, 0, 0, 1, 40, 2,
                  checks.data()};
    pipeline.declared = {{"in", WEFT_INPUT_ARGUMENT, WEFT_I32, 3}, {"out", WEFT_OUTPUT_ARGUMENT, WEFT_I32, 3}};
    pipeline.gpu = &program_;
  }
  GpuPipeline(const GpuPipeline&) = delete;
  GpuPipeline& operator=(const GpuPipeline&) = delete;
  ~GpuPipeline() {
    const weft_pipeline_info info{.gpu = &program_};
    weft_rt_unload(&info);
  }

  int32_t run(const Cube& in, const Cube& out, const Kernel& kernel = increment,
              weft_context* context = nullptr) const {
    weft_buffer source = in.native();
    weft_buffer target = out.native();
    return pipeline.run(kernel, {&source, &target}, context);
  }

  static constexpr std::array<int32_t, 3> table{10, 20, 30};
  TestPipeline pipeline;
  std::array<weft_gpu_kernel, 2> kernels{};

 private:
  static std::string read_kernel(const std::string& name) {
    std::ifstream file(setting("WEFT_TEST_KERNELS") + "/" + name + (is_vulkan() ? ".spv" : ".ptx"), std::ios::binary);
    if (!file) throw std::runtime_error("cannot read the kernel " + name);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  static constexpr std::array<weft_gpu_check, 2> checks{
      {{WEFT_OUT_OF_BOUNDS, "the first check", ""}, {WEFT_REQUIREMENT_FAILED, "{} is negative", "i"}}};
  static constexpr weft_gpu_constant constant{table.data(), table.size(), sizeof(int32_t)};
  std::array<std::string, 2> code_{read_kernel("add"), read_kernel("last_word")};
  std::array<uint8_t, 3> uses_;
  void* loaded_ = nullptr;
  weft_gpu_program program_{
      is_vulkan() ? weft_vulkan : weft_cuda, uses_.data(), kernels.data(), 2, &constant, 1, &loaded_};
};

}  // namespace weft::test
