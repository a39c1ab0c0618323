// Lesson 9: gradients. It recovers a filter from a signal and its filtered copy.
#include <weft/cpu.hpp>
#include <weft/gradient.hpp>

#include <cmath>
#include <iostream>

using namespace weft;

int main() {
  constexpr int length = 1000;
  Var x{"x"};
  Func<float, 1> noise{"noise"}, heard{"heard"};
  noise(x) = random_float() - 0.5f;
  heard(x) = 0.2f * noise(x) + 0.5f * noise(x + 1) - 0.3f * noise(x + 2);

  // Write only the forward pass: a model with unknown taps, and one number that says how wrong it is.
  Input<float, 1> taps{"taps"};
  RDom k(0, 3), all(0, length);
  Func<float, 1> model{"model"};
  model(x) = sum(taps(k) * noise(x + k));
  Func<float, 0> loss{"loss"};
  loss() = sum(pow(model(all) - heard(all), 2)) / length;

  // `d(taps)` says how fast the loss changes with each tap. It is an ordinary Func, so the step of descent can be part
  // of the pipeline, which is scheduled like any other. `d` takes a Func or a Param too.
  const Gradient d = gradient(loss);
  Func<float, 1> better{"better"};
  better(x) = taps(x) - 3 * d(taps)(x);
  const auto step = jit<Cpu>(Pipeline{"step", inputs(taps), outputs(loss, better)});

  Buffer<float, 1> guess = Buffer<float, 1>(3).fill(0), next(3);
  const auto wrongness = Buffer<float, 0>::scalar();
  for (int i = 0; i < 20; ++i) {
    step(guess, wrongness, next);
    std::swap(guess, next);
    if (i % 5 == 0) std::cout << "loss " << wrongness() << '\n';
  }
  std::cout << "taps " << guess(0) << ' ' << guess(1) << ' ' << guess(2) << '\n';

  // Reverse mode gave one result's slope for every input. Forward mode gives every result's slope in one direction.
  // As the middle tap grows, the model gains that tap's copy of the noise.
  Buffer<float, 1> middle = Buffer<float, 1>(3).fill(0), gained(1);
  middle(1) = 1;
  jit<Cpu>(Pipeline{"gained", inputs(taps), outputs(derivative(model, taps, middle))})(guess, gained);

  // pictures/deblur.cpp fits a whole picture in the same way.
  return std::abs(guess(1) - 0.5f) < 1e-3f && gained(0) == realize<Cpu>(noise, {2})(1) ? 0 : 1;
}
