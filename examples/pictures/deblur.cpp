// Undoes a Gaussian blur, by gradient descent on a guess at the sharp picture.
#include <weft/gradient.hpp>

#include "program.hpp"

using namespace weft;

namespace {

constexpr int reach = 12;  // of the blur's kernel
constexpr float usual_sigma = 3;

const Var x{"x"}, y{"y"}, c{"c"};

/// What the camera is taken to have done to the scene.
Func<float, 3> blurred(const Func<float, 3>& scene, const Expr<float>& sigma) {
  const RDom r(-reach, 2 * reach + 1);
  const Func<float, 1> bell{"bell"}, weight{"weight"};
  bell(x) = exp(-(x * x) / (2 * sigma * sigma));
  weight(x) = bell(x) / sum(bell(r));
  const Func<float, 3> across{"across"}, seen{"seen"};
  across(x, y, c) = sum(weight(r) * scene(x + r, y, c));
  seen(x, y, c) = sum(weight(r) * across(x, y + r, c));
  return seen;
}

/// One step of descent with momentum. It also gives the loss before the step.
auto descent_pipeline() {
  const Input<uint8_t, 3> photo{"photo"};
  const Input<float, 3> guess{"guess"}, earlier{"earlier"};
  const Param<float> sigma{"sigma"};

  // The guess, once blurred, should look like the photo. A small price on differences holds the noise down.
  const Func<float, 3> scene = repeat_edge(guess), cost{"cost"};
  const Expr miss = blurred(scene, sigma)(x, y, c) - photo(x, y, c);
  const Expr right = scene(x + 1, y, c) - scene(x, y, c), down = scene(x, y + 1, c) - scene(x, y, c);
  cost(x, y, c) = miss * miss + 0.002F * (right * right + down * down);
  const RDom r(photo);
  const Func<double, 0> loss{"loss"};
  loss() = sum(cast<double>(cost(r.x, r.y, r.z)));

  const Func<float, 3> slope = gradient(loss)(guess), next{"next"};
  next(x, y, c) = guess(x, y, c) - 0.2F * slope(x, y, c) + 0.85F * (guess(x, y, c) - earlier(x, y, c));
  return Pipeline{"descend", inputs(photo, sigma, guess, earlier), outputs(loss, next)};
}

template <class To, class From>
Buffer<To, 3> converted(const Buffer<From, 3>& picture) {
  const Input<From, 3> given{"given"};
  const Func<To, 3> result{"result"};
  result(x, y, c) = saturating_cast<To>(round(cast<float>(given(x, y, c))));
  const Buffer<To, 3> buffer(picture.width(), picture.height(), picture.channels());
  jit<Backend>(Pipeline{"convert", inputs(given), outputs(result)})(picture, buffer);
  return buffer;
}

Picture deblur(const Picture& photo, float sigma) {
  const auto descend = jit<Backend>(descent_pipeline());
  const Picture colours = photo.cropped(2, 0, colours_of(photo));
  Buffer<float, 3> guess = converted<float>(colours), earlier = guess.copy(), next = guess.copy();
  const auto loss = Buffer<double, 0>::scalar();
  for (int step = 0; step <= 60; ++step) {
    descend(colours, sigma, guess, earlier, loss, next);
    if (step % 10 == 0)
      std::printf("Step %2d: loss %.3f a pixel\n", step, loss() / static_cast<double>(colours.size()));
    std::swap(earlier, guess);
    std::swap(guess, next);
  }
  const Picture result = photo.copy();
  result.cropped(2, 0, colours_of(photo)).copy_from(converted<uint8_t>(guess));
  return result;
}

/// Only the middle, since no method brings back rings that a blur has wiped out.
Picture sharp_chart() {
  return chart().cropped(0, 480, 960).cropped(1, 270, 540).translated(0, -480).translated(1, -270);
}

Picture blurred_chart() {
  const Picture sharp = sharp_chart();
  const Func<float, 3> seen = blurred(repeat_edge(converted<float>(sharp)), usual_sigma);
  return converted<uint8_t>(realize<Backend>(seen, {sharp.width(), sharp.height(), 3}));
}

/// It must come much nearer to the chart that was blurred.
bool is_right(const Picture& photo, const Picture& result) {
  return distance(result, sharp_chart()) < 0.5 * distance(photo, sharp_chart());
}

}  // namespace

int main(int argc, char** argv) {
  return Program{"deblurred.png", "the blur's sigma", usual_sigma, 0.3F, 4, deblur, blurred_chart, is_right}.main(argc,
                                                                                                                  argv);
}
