// Lesson 3: updates and reductions, which together equalize a histogram.
#include <weft/cpu.hpp>

#include <iostream>

using namespace weft;

int main() {
  Var x{"x"}, y{"y"}, level{"level"};
  Input<uint8_t, 2> src{"src"};

  // An RDom is a box of points to loop over: here, the whole input. A Func's first definition gives every point a
  // value, and each later one is an update, which runs once for each point of its RDom.
  RDom pixel(src);
  Func<int32_t, 1> count{"count"};
  count(level) = 0;
  count(src(pixel.x, pixel.y)) += 1;

  // An update may read what it has just written. This one is a running sum, over 255 levels from 1.
  RDom step(1, 255);
  Func<int32_t, 1> up_to{"up_to"};
  up_to(level) = count(level);
  up_to(step) += up_to(step - 1);

  // sum, minimum, argmax and their kin write the updates for you. argmax gives the place and the value.
  RDom any(0, 256);
  Func<std::tuple<int32_t, int32_t>, 0> commonest{"commonest"};
  commonest() = argmax(count(any));

  Func<uint8_t, 2> out{"out"};
  out(x, y) = cast<uint8_t>(cast<int64_t>(up_to(src(x, y))) * 255 / up_to(255));

  // Unless it is placed, a Func with updates is computed again for each point that reads it.
  count.compute_root();
  up_to.compute_root();
  out.parallel(y).vectorize(x, 16);

  // Two rows may add to one bin, so count.update().parallel(pixel.y) would be refused. rfactor gives each band of rows
  // a histogram of its own, and leaves `count` to add those up.
  RVar rows{"rows"}, row{"row"};
  Var band{"band"};
  auto partial = count.update().split(pixel.y, rows, row, 16).rfactor(rows, band);
  partial.compute_root().update().parallel(band);

  // A dull picture: half of it has level 100, and a quarter each has 101 and 102.
  Buffer<uint8_t, 2> picture(100, 40), result(100, 40);
  picture.fill(100);
  picture.cropped(1, 20, 10).fill(101);
  picture.cropped(1, 30, 10).fill(102);

  // A tuple takes one Buffer for each element.
  const auto mode = Buffer<int32_t, 0>::scalar(), times = Buffer<int32_t, 0>::scalar();
  jit<Cpu>(Pipeline{"equalize", inputs(src), outputs(out, commonest)})(picture, result, mode, times);

  const std::array<int, 3> levels{result(0, 0), result(0, 20), result(0, 30)};
  std::cout << "Level " << mode() << " occurs " << times() << " times.\n";
  std::cout << "100, 101 and 102 became " << levels[0] << ", " << levels[1] << " and " << levels[2] << ".\n";
  return mode() == 100 && times() == 2000 && levels == std::array{127, 191, 255} ? 0 : 1;
}
