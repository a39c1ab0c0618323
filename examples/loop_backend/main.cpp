// Runs a tiled blur, whose first stage slides down each tile, on a backend that knows nothing of schedules.
#include <weft/loop.hpp>
#include <weft/weft.hpp>

#include "walker.hpp"

#include <iostream>

using namespace weft;

int main() try {
  const Var x{"x"}, y{"y"}, xo{"xo"}, yo{"yo"};
  const Input<int32_t, 2> src{"src"};
  const Func<int32_t, 2> edge = repeat_edge(src), across{"across"}, out{"out"};
  across(x, y) = edge(x - 1, y) + edge(x, y) + edge(x + 1, y);
  out(x, y) = (across(x, y - 1) + across(x, y) + across(x, y + 1)) / 9;

  out.tile(x, y, xo, yo, x, y, 16, 12).vectorize(x, 8).parallel(yo);
  across.store_at(out, xo).compute_at(out, y);
  const Pipeline blur{"blur", inputs(src), outputs(out)};

  const Buffer<int32_t, 2> picture(50, 31), result(50, 31);
  for (int i = 0; i < picture.size(); ++i) picture.data()[i] = i * i % 256;
  const Verdict verdict = verify<Walker>(blur, picture, result);
  if (!verdict) throw std::runtime_error(verdict.message);

  for_each_stmt(loop::lower(blur.ir(), {}).body, [](const loop::Stmt& stmt) {
    const auto* allocation = stmt.as<loop::Allocate>();
    if (allocation == nullptr) return;
    std::cout << allocation->storage->name << " keeps " << constant_of(allocation->dimensions[1].extent).value_or(0)
              << " rows, and Walker agrees with Interp\n";
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
