// Two chained GPU calls, on host Buffers and on device Buffers. It fails if the second kind copies anything.
#include <weft/device.h>
#include <weft/vulkan.hpp>

#include "../timing.hpp"

#include <cstdio>
#include <numeric>

using namespace weft;

namespace {

using Picture = Buffer<int32_t, 2>;
constexpr int size = 2048;

auto compile_step() {
  const Var x{"x"}, y{"y"}, xi{"xi"}, yi{"yi"};
  const Input<int32_t, 2> in{"in"};
  Func<int32_t, 2> out{"out"};
  out(x, y) = in(x, y) * 2 + 1;
  out.gpu_tile(x, y, xi, yi, 32, 8);
  return jit<Vulkan>(Pipeline{"step", inputs(in), outputs(out)});
}

/// Prints a row of the table, and returns the bytes that one chain copies.
template <class Step>
uint64_t measure(const char* where, const Step& step, const Picture& in, const Picture& between, const Picture& out) {
  const auto chain = [&] {
    step(in, between);
    step(between, out);
    if (weft_device_sync(weft_vulkan()) != WEFT_OK) throw std::runtime_error(weft_last_error());
  };
  const auto count = [](weft_device_counter counter) { return weft_device_count(weft_vulkan(), counter); };
  const uint64_t up_before = count(WEFT_BYTES_TO_DEVICE), down_before = count(WEFT_BYTES_TO_HOST);
  chain();
  const uint64_t up = count(WEFT_BYTES_TO_DEVICE) - up_before, down = count(WEFT_BYTES_TO_HOST) - down_before;
  std::printf("%-8s %16" PRIu64 " %16" PRIu64 " %10.2f\n", where, up, down, 1e3 * bench::best_seconds(5, 1, chain));
  return up + down;
}

}  // namespace

int main() try {
  const auto step = compile_step();
  const Picture in(size, size), between(size, size), out(size, size);
  std::iota(in.data(), in.data() + in.size(), 0);
  const Picture device_out = out.to<Vulkan>();

  std::printf("Two calls over %d x %d integers, on %s\n", size, size, weft_device_name(weft_vulkan()));
  std::printf("%-8s %16s %16s %10s\n", "Buffers", "bytes to device", "bytes to host", "ms");
  const uint64_t copied = measure("device", step, in.to<Vulkan>(), between.to<Vulkan>(), device_out);
  measure("host", step, in, between, out);

  const auto is_right = [&](const Picture& result) {
    return std::equal(in.data(), in.data() + in.size(), result.data(),
                      [](int32_t a, int32_t b) { return 4 * a + 3 == b; });
  };
  if (!is_right(out) || !is_right(device_out.to<Cpu>())) throw std::runtime_error("the result is wrong");
  if (copied != 0) throw std::runtime_error("calls on device Buffers made a copy");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
