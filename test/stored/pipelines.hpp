// The pipelines behind the stored files. Their algorithms must not change: Interp's results for them are the reference.
#pragma once

#include <weft/cpu.hpp>

namespace weft::test::stored {

/// A sliding window in a ring, computed by a task, on threads and in vectors.
inline auto blur() {
  const Var x{"x"}, y{"y"}, strip{"strip"};
  const Input<uint8_t, 2> src{"src"};
  const Param<float> gain{"gain"};
  const Func<uint8_t, 2> edge = repeat_edge(src);
  Func<uint16_t, 2> across{"across"};
  Func<uint8_t, 2> out{"out"};
  across(x, y) = cast<uint16_t>(edge(x - 1, y)) + edge(x, y) + edge(x + 1, y);
  out(x, y) = saturating_cast<uint8_t>((across(x, y - 1) + across(x, y) + across(x, y + 1)) * gain);
  out.split(y, strip, y, 16).parallel(strip).vectorize(x, 16);
  across.store_at(out, strip).compute_at(out, y).vectorize(x, 16).async();
  return Pipeline{"blur", inputs(src, gain), outputs(out)};
}

/// A scatter, a scan, a constant, a requirement and a call of C.
inline auto ranks() {
  const Var x{"x"}, y{"y"};
  const Input<uint8_t, 2> src{"src"};
  const Param<float> gain{"gain"};
  Buffer<int32_t, 1> weights(4);
  for (int i = 0; i < 4; ++i) weights(i) = 1 + (i * i);
  Func<int32_t, 1> below{"below"};
  Func<uint8_t, 2> out{"out"};
  const RDom pixel(src), level(1, 255);
  below(x) = 0;
  below(src(pixel.x, pixel.y)) += weights(pixel.x % 4);
  below(level) += below(level - 1);
  out(x, y) = cast<uint8_t>(Extern<int32_t(int32_t)>{"abs"}(below(src(x, y)) - cast<int32_t>(gain * 1000)));
  below.compute_root();
  out.unroll(x, 2);
  Pipeline pipeline{"ranks", inputs(src, gain), outputs(out)};
  pipeline.require(gain > 0, "the gain is positive");
  return pipeline;
}

/// A kernel with shared memory.
inline auto on_gpu(const std::string& name) {
  const Var x{"x"}, y{"y"}, xi{"xi"}, yi{"yi"};
  const Input<uint8_t, 2> src{"src"};
  const Param<float> gain{"gain"};
  const Func<uint8_t, 2> edge = repeat_edge(src);
  Func<int32_t, 2> across{"across"};
  Func<uint8_t, 2> out{"out"};
  across(x, y) = cast<int32_t>(edge(x - 1, y)) + edge(x + 1, y);
  out(x, y) = saturating_cast<uint8_t>(sum(across(x, y + RDom(-1, 3))) * gain);
  out.gpu_tile(x, y, xi, yi, 8, 4, Tail::guard);
  across.compute_at(out, x).gpu_threads(x, y);
  return Pipeline{name, inputs(src, gain), outputs(out)};
}

}  // namespace weft::test::stored
