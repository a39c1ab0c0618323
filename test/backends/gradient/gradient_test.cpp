// What the random pipelines do not reach: exact values at ties and kinks, rules of one's own, refusals, and the Funcs
// as such.
#include <weft/gradient.hpp>

#include "include/lang/support.hpp"

namespace weft::test {
namespace {

using Reals = std::vector<double>;
using Signal = Func<double, 1>;
using Loss = Func<double, 0>;

const Input<double, 1> in{"in"};

/// On Interp, and the same bits on Cpu.
Reals values(const Signal& f, const Reals& given) {
  const Pipeline pipeline{"values", inputs(in), outputs(f)};
  const Buffer<double, 1> compiled(given.size()), reference(given.size());
  jit<Interp>(pipeline)(buffer_of(given), reference);
  jit<Cpu>(pipeline)(buffer_of(given), compiled);
  CHECK(values_of(compiled) == values_of(reference));
  return values_of(reference);
}

Loss loss_of(const Expr<double>& value) {
  const Loss loss{"loss"};
  loss() = value;
  return loss;
}

Reals slopes(const Expr<double>& loss, const Reals& given, const Adjoints& own = {}) {
  return values(gradient(loss_of(loss), own)(in), given);
}

double twice(double value) { return 2 * value; }

int negate(const weft_buffer* from, weft_buffer* to) {
  for (int32_t i = 0; i < to->dims[0].extent; ++i) {
    const int64_t place = (to->dims[0].min + i - from->dims[0].min) * from->dims[0].stride;
    static_cast<double*>(to->data)[i * to->dims[0].stride] = -static_cast<const double*>(from->data)[place];
  }
  return 0;
}

TEST_CASE("a tie goes wholly to the operand that was chosen") {
  const RDom r(in);
  const auto total = [](const Reals& all) {
    return std::pair(std::ranges::count(all, 1.0), std::ranges::count(all, 0.0));
  };
  CHECK(total(slopes(maximum(in(r)), {3, 3, 3})) == std::pair<ptrdiff_t, ptrdiff_t>(1, 2));
  CHECK(total(slopes(min(in(0), in(1)), {2, 2})) == std::pair<ptrdiff_t, ptrdiff_t>(1, 1));
  CHECK(slopes(get<1>(argmin(r, in(r))), {5, 1, 1}) == Reals{0, 1, 0});
}

TEST_CASE("a product with zeros is not divided") {
  const RDom r(0, 3);
  CHECK(slopes(product(in(r)), {2, 0, 5}) == Reals{0, 10, 0});
  CHECK(slopes(product(in(r)), {0, 0, 5}) == Reals{0, 0, 0});
}

TEST_CASE("a side that is not chosen adds 0, even from another Func where its slope is not finite") {
  const Signal root{"root"};
  root(x) = sqrt(in(x));
  const RDom r(in);
  CHECK(slopes(sum(select(in(r) > 0, root(r), 0.0)), {4, 0, -1}) == Reals{0.25, 0, 0});
}

TEST_CASE("what is not chosen, loses a max, or is never read adds 0, whatever it is multiplied by") {
  const Signal scaled{"scaled"}, logs{"logs"}, products{"products"};
  scaled(x) = in(x) * (1 / cast<double>(x));
  logs(x) = in(0) * log(in(x));
  products(x) = in(0) * in(x + 1);
  const RDom all(in), rest(1, 2);
  CHECK(slopes(sum(select(in(all) > 1, scaled(all), 0.0)), {1, 2, 3}) == Reals{0, 1, 0.5});
  CHECK(slopes(max(logs(1), -1.0), {1, 0}) == Reals{0, 0});
  CHECK(slopes(maximum(logs(rest)), {2, 0, 1}) == Reals{0, 0, 2});
  CHECK(slopes(clamp(in(0) * in(1), 0.0, 1.0), {1, INFINITY}) == Reals{0, 0});
  CHECK(slopes(products(0) + products(2), {1, 1, NAN, 3}) == Reals{4, 1, 0, 1});
}

TEST_CASE("a product over a window that starts at a Var needs no more of its Input") {
  const Signal pairs{"pairs"}, uneven{"uneven"};
  const RDom two(x, 2), some(x, x % 2 + 1), r(0, 2);
  pairs(x) = product(in(two));
  uneven(x) = product(in(some));
  CHECK(slopes(sum(pairs(r)), {1, 2, 3}) == Reals{2, 4, 2});
  CHECK(slopes(sum(uneven(r)), {1, 2, 3}) == Reals{1, 3, 2});
}

TEST_CASE("a Func that has been differentiated takes no more updates") {
  const Signal f{"f"};
  f(x) = in(x);
  gradient(loss_of(f(0) * f(0)));
  check_error(Errc::bad_definition, "f has been differentiated", [&] { f(x) *= 3; });
}

TEST_CASE("only the last of colliding overwrites counts") {
  const Signal last{"last"};
  const RDom r(0, 4);
  last(x) = 0.0;
  last(r / 2) = in(r);
  CHECK(slopes(last(0) + 2 * last(1), {1, 1, 1, 1}) == Reals{0, 1, 0, 2});
}

TEST_CASE("every value of a prefix sum passes its adjoint back") {
  const Signal running{"running"};
  const RDom r(1, in.width() - 1), all(in);
  running(x) = in(x);
  running(r) += running(r - 1);
  CHECK(slopes(sum(running(all)), {1, 1, 1, 1}) == Reals{4, 3, 2, 1});
}

TEST_CASE("a sparse product, whose rows and columns come from data") {
  const Buffer<int32_t, 1> start = buffer_of(Ints{0, 2, 2, 5}), column = buffer_of(Ints{0, 3, 1, 3, 0});
  const Signal row{"row"};
  const RDom k(start(x), start(x + 1) - start(x)), rows(0, 3);
  row(x) = sum((k + 1.0) * in(column(k)));
  CHECK(slopes(sum(row(rows) * (rows + 1.0)), {1, 1, 1, 1}) == Reals{1 + 15, 9, 0, 2 + 12});
}

TEST_CASE("steps that until cuts off add nothing") {
  const RDom r(in);
  r.until(in(r) < 0);
  CHECK(slopes(sum(in(r)*in(r)), {1, 2, -1, 4}) == Reals{2, 4, 0, 0});
}

TEST_CASE("stop_gradient keeps the value and passes nothing, in both modes") {
  CHECK(slopes(in(0) * stop_gradient(in(0) + in(1)), {3, 4}) == Reals{7, 0});
  const Signal f{"f"};
  f(x) = in(x)*stop_gradient(in(x));
  CHECK(values(derivative(f, in, buffer_of(Reals{1, 10})), {3, 4}) == Reals{3, 40});
}

TEST_CASE("gradients can be differentiated again, in either mode") {
  const RDom r(0, 2);
  const Signal slope = gradient(loss_of(sum(in(r)*in(r)*in(r + 1))))(in);  // 2 a b, a a + 2 b c, b b
  CHECK(values(slope, {1, 2, 3}) == Reals{4, 13, 4});
  CHECK(slopes(slope(1), {1, 2, 3}) == Reals{2, 6, 4});
  CHECK(values(derivative(slope, in, buffer_of(Reals{0, 1, 0})), {1, 2, 3}) == Reals{2, 6, 4});
}

TEST_CASE("an Extern is refused with its line, unless it has a slope") {
  const Extern doubled{"twice", &twice};
  const int line = __LINE__ + 1;
  const Expr<double> loss = doubled(in(0)) * in(1);
  check_error(Errc::bad_definition, {"gradient_test.cpp:" + std::to_string(line), "twice"},
              [&] { slopes(loss, {1, 3}); });
  CHECK(slopes(loss, {1, 3}, Adjoints().define(doubled, [](const Expr<double>&) { return 2.0; })) == Reals{6, 2});
  CHECK(slopes(stop_gradient(doubled(in(0))) * in(1), {1, 3}) == Reals{0, 2});
}

TEST_CASE("an extern stage is refused, unless it has an adjoint") {
  const Signal negated{"negated"};
  negated.define_extern(Extern{"negate", &negate}, {x}, reads(in, {x}, {x}));
  const Expr<double> loss = negated(0) + 3 * negated(1);
  check_error(Errc::bad_definition, {"gradient_test.cpp", "negated"}, [&] { slopes(loss, {1, 1}); });
  const auto back = [](const Signal& adjoint) {
    const Signal own{"own"};
    own(x) = -adjoint(x);
    return own;
  };
  CHECK(slopes(loss, {1, 1}, Adjoints().define(negated, in, back)) == Reals{-1, -3});
}

TEST_CASE("a Func's own adjoint replaces the one that would be derived") {
  const Signal rounded{"rounded"};
  rounded(x) = round(in(x));
  CHECK(slopes(2 * rounded(1), {0.2, 0.7}) == Reals{0, 0});
  const Adjoints straight_through = Adjoints().define(rounded, in, [](const Signal& adjoint) { return adjoint; });
  CHECK(slopes(2 * rounded(1), {0.2, 0.7}, straight_through) == Reals{0, 2});
  const Adjoints replaced =
      Adjoints(straight_through).define(rounded, in, [](const Signal& adjoint) { return adjoint; });
  CHECK(slopes(2 * rounded(1), {0.2, 0.7}, replaced) == Reals{0, 2});
}

TEST_CASE("a float that is made from the bits of another is refused") {
  const Expr<double> halved = reinterpret<double>(reinterpret<uint64_t>(in(0)) - (uint64_t{1} << 52));
  check_error(Errc::bad_definition, {"gradient_test.cpp", "bits of a float"}, [&] { slopes(halved, {1}); });
}

TEST_CASE("a box of the wrong rank is refused") {
  const Signal f{"f"};
  f(x) = in(x);
  check_error(Errc::bad_definition, "the box of its gradient has 2", [&] { gradient(f, in, {{0, 1}, {0, 1}}); });
}

TEST_CASE("16-bit floats sum their adjoints in 32 bits") {
  const Param<f16> gain{"gain"};
  const Func<float, 0> loss{"loss"};
  const RDom r(0, 4096);
  loss() = sum(cast<float>(gain * cast<f16>(r % 2 + 1)));
  const auto slope = Buffer<f16, 0>::scalar();
  jit<Cpu>(Pipeline{"half", inputs(gain), outputs(gradient(loss)(gain))})(f16(1.0F), slope);
  CHECK(static_cast<float>(slope()) == 6144);
}

TEST_CASE("the forward schedule does not bind the gradient, whose Funcs take a schedule of their own") {
  const Signal squared{"squared"}, smooth{"smooth"};
  squared(x) = in(x)*in(x);
  smooth(x) = squared(x) + squared(x + 1);
  smooth.vectorize(x, 4);
  squared.compute_at(smooth, x);
  const Gradient d = gradient(smooth, buffer_of(Reals{1, 10}), {{0, 2}});
  d.adjoint(squared).compute_root().parallel(x);
  check_contains(loop_nest(Pipeline{"back", inputs(in), outputs(d(in))}), "squared_adjoint");
  check_contains(explain(Pipeline{"back", inputs(in), outputs(d(in))}).text, "gradient_test.cpp");
  CHECK(values(d(in), {1, 2, 3}) == Reals{2, 44, 60});
}

TEST_CASE("sums and scatters give the same bits on any number of threads") {
  const Input<float, 2> picture{"picture"};
  const Input<float, 1> curve{"curve"};
  const Param<float> gain{"gain"};
  const RDom r(picture);
  const Expr<float> level = picture(r.x, r.y) * 15;
  const Expr<int32_t> below = clamp(cast<int32_t>(level), 0, 14);
  const Func<float, 0> loss{"loss"};
  loss() = sum(sin(gain * lerp(curve(below), curve(below + 1), level - below)));
  const Gradient d = gradient(loss);
  const auto back = jit<Cpu>(Pipeline{"back", inputs(picture, curve, gain), outputs(d(curve), d(gain))});
  const Buffer<float, 2> noise(700, 300);
  for (int64_t i = 0; i < noise.size(); ++i) noise.data()[i] = static_cast<float>(i * 7919 % 1009) / 1009;
  const auto on_threads = [&](int threads) {
    const Buffer<float, 1> d_curve(16);
    const auto d_gain = Buffer<float, 0>::scalar();
    Context context;
    back(context.set_max_threads(threads), noise, Buffer<float, 1>(16).fill(0.3F), 0.7F, d_curve, d_gain);
    return std::pair(values_of(d_curve), d_gain());
  };
  CHECK(on_threads(1) == on_threads(2));
  CHECK(on_threads(1).second == doctest::Approx(700 * 300 * 0.3 * std::cos(0.21)).epsilon(1e-4));
}

TEST_CASE("the corners of an interpolation are scattered in one pass") {
  const Signal read{"read"};
  const Func<double, 2> cells{"cells"};
  cells(x, y) = 0.5 * in(x + 3 * y);
  const Expr<int32_t> level = clamp(cast<int32_t>(stop_gradient(in(x))), 0, 1);
  read(x) = cells(x / 2, level) + 10 * cells(x / 2 + 1, level) + 100 * cells(x / 2 + 1, level + 1);
  const Signal slope = gradient(read, buffer_of(Reals{2, 2, 2, 2}), {{0, 4}})(in);
  CHECK(values(slope, {0, 1, 0, 0, 0, 0, 0, 0, 0}) == Reals{1, 12, 20, 1, 110, 200, 0, 100, 0});
  check_contains(loop_nest(Pipeline{"back", inputs(in), outputs(slope)}), "corners");
}

TEST_CASE("the products of a backward pass each get a register tile") {
  const Input<float, 2> a{"a"}, b{"b"}, weights{"weights"};
  const Func<float, 2> product{"product"};
  const RDom k(0, a.width());
  product(x, y) = tanh(sum(a(k, y) * b(x, k)));
  const Gradient d = gradient(product, weights, {{0, weights.width()}, {0, weights.height()}});
  const std::string text = explain(Pipeline{"back", inputs(a, b, weights), outputs(d(a), d(b))}).text;
  int tiles = 0;
  for (size_t at = 0; (at = text.find("accumulates in registers", at + 1)) != std::string::npos;) ++tiles;
  CHECK(tiles == 3);
}

}  // namespace
}  // namespace weft::test
