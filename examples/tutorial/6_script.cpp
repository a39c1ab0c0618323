// Lesson 6: print a pipeline's loops as Weft Script, a subset of Python; edit one; and compile the result.
#include <weft/script.hpp>

#include <iostream>

using namespace weft;

namespace {

using Smooth = void(Buffer<const float, 2>, Buffer<float, 2>);

Pipeline<Smooth> smoothing() {
  const Var x{"x"}, y{"y"};
  const Input<float, 2> src{"src"};
  const Func<float, 2> out{"out"};
  out(x, y) = (src(x, y) + src(x + 1, y)) * 0.5F;
  return Pipeline{"smooth", inputs(src), outputs(out)};
}

}  // namespace

int main() try {
  // The loops can be printed after any pass that script::passes() lists. "loops" is the first.
  std::string text = script::emit(script::lower<Cpu>(smoothing(), "loops"));
  std::cout << "The pipeline after its first pass:\n\n" << text;

  // An editor would do as well: see script::emit(module, path) and script::load(path).
  const std::string rows = "for y in range(";
  text.replace(text.find(rows), rows.size(), "for y in parallel(");
  std::cout << "\nWith its rows in parallel:\n\n" << text;

  const Buffer<float, 2> ramp(9, 4);
  for (int y = 0; y < 4; ++y) {
    for (int x = 0; x < 9; ++x) ramp(x, y) = static_cast<float>(x * y);
  }
  const Buffer<float, 2> result(8, 4);
  // This runs the remaining passes. Since text may hold any slip, each access is checked unless Options::trusted is
  // set.
  script::jit<Cpu, Smooth>(script::parse(text))(ramp, result);
  std::cout << "\nHalfway between 6 and 9 it gives " << result(2, 3) << ".\n";
  return result(2, 3) == 7.5F ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
