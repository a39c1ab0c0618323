// Lesson 7: the same algorithm on a GPU. Only the schedule and the backend change.
//
// It needs a Vulkan driver. Without a GPU, Mesa's lavapipe (Debian's mesa-vulkan-drivers) runs it on the CPU.
#include <weft/vulkan.hpp>

#include <iostream>

using namespace weft;

// For CUDA, include weft/cuda.hpp, link weft-cuda, and name Cuda here.
using Gpu = Vulkan;

int main() try {
  Var x{"x"}, y{"y"}, xi{"xi"}, yi{"yi"};
  Input<int32_t, 2> src{"src"};
  Func<int32_t, 2> edge = repeat_edge(src), across{"across"}, spread{"spread"};
  across(x, y) = edge(x - 1, y) + edge(x, y) + edge(x + 1, y);
  spread(x, y) = across(x, y - 1) + across(x, y) + across(x, y + 1);

  // Each tile of 16 x 8 points is a block, with a thread for each point. x and y now count blocks.
  spread.gpu_tile(x, y, xi, yi, 16, 8);
  // The threads of a block first compute its part of `across` together, in memory that they share.
  across.compute_at(spread, x).gpu_threads(x, y);

  const Pipeline pipeline{"spread", inputs(src), outputs(spread)};
  const auto call = jit<Gpu>(pipeline);

  // With Buffers on the host, a call copies in, runs, copies back, and waits. So verify works as it does for Cpu.
  const Buffer<int32_t, 2> dot(101, 75), result(101, 75);
  dot(50, 30) = 1;
  const Verdict verdict = verify<Gpu>(pipeline, dot, result);
  std::cout << (verdict ? "The GPU agrees with Interp." : verdict.message) << '\n';

  // To chain calls, keep the data on the device. These calls copy nothing, and may return before the GPU has finished.
  Buffer<int32_t, 2> here = dot.to<Gpu>(), there = result.to<Gpu>();
  for (int step = 0; step < 4; ++step) {
    call(here, there);
    std::swap(here, there);
  }

  // This waits for them. 19 walks of four steps, each of -1, 0 or 1, end where they began.
  const int32_t centre = here.to<Cpu>()(50, 30);
  std::cout << "After four steps the centre is " << centre << ".\n";
  return verdict && centre == 19 * 19 ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
