// Lesson 1: define a pipeline, compile it, and call it.
#include <weft/cpu.hpp>

#include <iostream>

using namespace weft;

int main() {
  // These are names for values that come later. A Var is a coordinate; an Input and a Param are arguments.
  Var x{"x"}, y{"y"};
  Input<uint8_t, 2> src{"src"};
  Param<float> gain{"gain"};

  // A Func has a value at every point. This line computes nothing: it records a definition.
  // C++ checks the types. Without the cast the right side is a float, and the line does not compile.
  Func<uint8_t, 2> brighter{"brighter"};
  brighter(x, y) = saturating_cast<uint8_t>(src(x, y) * gain);

  // Funcs can read each other, at any offset.
  Func<int16_t, 2> slope{"slope"};
  slope(x, y) = cast<int16_t>(brighter(x + 1, y)) - brighter(x, y);

  // A Pipeline fixes the order of the arguments, and jit makes a function of it. Nothing here says how to run it, so
  // Weft chooses: which Funcs to store, the vectors and the threads.
  auto call = jit<Cpu>(Pipeline{"slope", inputs(src, gain), outputs(slope)});

  // Buffers hold the data. The output's shape says which points to compute.
  Buffer<uint8_t, 2> picture(5, 2);
  Buffer<int16_t, 2> result(4, 2);
  for (int i = 0; i < 5; ++i) picture(i, 1) = static_cast<uint8_t>(50 * i);
  call(picture, 1.5F, result);
  std::cout << "The slope is " << result(0, 1) << ", and " << result(3, 1) << " where the picture saturates.\n";

  // Five results would need six pixels. Each call checks that before it writes, and throws an Error; try_call returns
  // it.
  const Status too_wide = call.try_call(picture, 1.5F, Buffer<int16_t, 2>(5, 2));
  std::cout << too_wide.message() << '\n';

  // A boundary condition extends an Input to every point. It is a Func like any other.
  Func<uint8_t, 2> edge = repeat_edge(src), shifted{"shifted"};
  shifted(x, y) = edge(x + 2, y);
  Buffer<uint8_t, 2> moved(5, 2);
  jit<Cpu>(Pipeline{"shift", inputs(src), outputs(shifted)})(picture, moved);
  std::cout << "Past the edge, the last pixel repeats: " << int{moved(4, 1)} << ".\n";

  const bool is_right =
      result(0, 1) == 75 && result(3, 1) == 30 && too_wide.code() == Errc::out_of_bounds && moved(4, 1) == 200;
  return is_right ? 0 : 1;
}
