#pragma once

#include <weft/cpu.hpp>

/// A separable box blur, on vectors and threads.
inline weft::AnyPipeline box_blur(const std::string& name, int radius) {
  using namespace weft;
  const Var x{"x"};
  const Var y{"y"};
  const Var strip{"strip"};
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> edge = repeat_edge(src);
  Func<uint16_t, 2> across{"across"};
  Func<uint8_t, 2> out{"out"};
  const int taps = 2 * radius + 1;
  const RDom r(-radius, taps);
  across(x, y) = sum<uint16_t>(edge(x + r, y));
  out(x, y) = cast<uint8_t>(sum<uint32_t>(across(x, y + r)) / (taps * taps));
  out.split(y, strip, y, 32).parallel(strip).vectorize(x, 32);
  across.store_at(out, strip).compute_at(out, y).vectorize(x, 32);
  return Pipeline{name, inputs(src), outputs(out)};
}
