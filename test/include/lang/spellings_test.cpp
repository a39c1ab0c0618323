// Halide's usual spellings, and names that must not clash with a user's.
#include "include/lang/support.hpp"

namespace user {
namespace {

// `weft::detail` has functions with these names and parameters.
template <class A>
int term(const A& /*value*/) {
  return 1;
}
template <class I>
int image_of(const I& /*image*/, const weft::ir::Location& /*where*/) {
  return 2;
}

TEST_CASE("a user's function is not confused with an internal one") {
  const weft::Func<float, 1> f;
  CHECK(term(weft::Var()) + term(weft::Param<float>()) + term(weft::f16(1)) == 3);
  CHECK(image_of(f, {}) + image_of(weft::Input<float, 1>(), {}) + image_of(weft::Stage(f), {}) == 6);
}

}  // namespace
}  // namespace user

namespace weft::test {
namespace {

using U8 = std::vector<uint8_t>;
using Floats = std::vector<float>;
using Bools = std::vector<bool>;

static_assert(IsImage<const Line&> && IsImage<Buffer<float, 2>&> && !IsImage<const Var&>);

TEST_CASE("a Var seeds random_float, also in a reduction") {
  const RDom r(0, 4);
  const Floats sums = first(2, sum(r, random_float(x)));
  CHECK(sums[0] != sums[1]);
  const Floats unseeded = first(2, sum(r, random_float()));
  CHECK(unseeded[0] == unseeded[1]);
}

TEST_CASE("mux takes a list of different kinds") {
  Func<uint8_t, 1> f;
  f(x) = cast<uint8_t>(x + 5);
  CHECK(first(2, mux(x, {x, x + 1})) == Ints{0, 2});
  CHECK(first(2, mux(x, {x + 1, x + 2})) == Ints{1, 3});
  CHECK(first(2, mux(x, {4, 7})) == Ints{4, 7});
  CHECK(first(3, mux(x, {f(x), f(x) + 1, 0})) == U8{5, 7, 0});
  CHECK(first(2, mux<uint8_t>(x, {9, f(x)})) == U8{9, 6});
}

TEST_CASE("min and max take any number of operands, and win over std's") {
  using std::max, weft::max;
  CHECK(first(4, min(3, 2, x, 4 - x)) == Ints{0, 1, 2, 1});
  CHECK(first(4, max(x + 0, 2 - x, x * x - 4)) == Ints{2, 1, 2, 5});
  CHECK(first(2, max(x, 0.5F, 0)) == Floats{0.5F, 1});
  CHECK(max(1, 2, [](int a, int b) { return a > b; }) == 1);
}

TEST_CASE("functions that expand to others") {
  const Floats edges{0, highest<float>, -std::numeric_limits<float>::infinity(), std::nanf("")};
  CHECK(mapped([](const auto& a) { return is_inf(a); }, edges) == Bools{false, false, true, false});
  CHECK(mapped([](const auto& a) { return is_finite(a); }, edges) == Bools{true, true, false, false});
  CHECK(first(2, atan(x))[1] == doctest::Approx(0.785398));
  CHECK(first(2, hypot(x * 3, 4)) == Floats{4, 5});
  CHECK(first(2, likely(x)) == Ints{0, 1});
  const U8 left{255, 0}, right{255, 255};
  CHECK(mapped([](const auto& a, const auto& b) { return widening_add(a, b); }, left, right) ==
        std::vector<uint16_t>{510, 255});
  CHECK(mapped([](const auto& a, const auto& b) { return widening_sub(a, b); }, left, right) ==
        std::vector<int16_t>{0, -255});
}

TEST_CASE("an axis and an Input give their bounds") {
  const RDom r(1, 2, 3, 4);
  CHECK(first(4, mux(x, r.x.min(), r.x.extent(), r.y.min(), r.y.extent())) == Ints{1, 2, 3, 4});
  check_error(Errc::bad_definition, {"r.z is not an axis"}, [&] { r.z.min(); });

  const Input<float, 3> in;
  Line f;
  f(x) = mux(x, in.width(), in.height(), in.channels());
  const Buffer<int32_t, 1> out(3);
  jit<Backend>(Pipeline{"shape", inputs(in), outputs(f)})(Buffer<float, 3>(4, 5, 6), out);
  CHECK(values_of(out) == Ints{4, 5, 6});
}

TEST_CASE("boundary conditions take bounds without braces") {
  Line f;
  f(x) = x;
  CHECK(first(5, repeat_edge(f, 1, 3)(x)) == Ints{1, 1, 2, 3, 3});
  CHECK(first(5, repeat_image(f, 1, 2)(x)) == Ints{2, 1, 2, 1, 2});
  CHECK(first(5, mirror_image(f, 0, 3)(x)) == Ints{0, 1, 2, 2, 1});
  CHECK(first(5, mirror_interior(f, 0, 3)(x)) == Ints{0, 1, 2, 1, 0});
  Grid g;
  g(x, y) = y;
  CHECK(first(4, constant_exterior(g, 9, 0, 4, 1, 2)(x, x)) == Ints{9, 1, 2, 9});
}

TEST_CASE("realize takes a vector of extents") {
  Grid g{"g"};
  g(x, y) = x + 10 * y;
  CHECK(values_of(realize<Backend>(g, Ints{2, 2})) == Ints{0, 1, 10, 11});
  check_error(Errc::bad_argument, {"g has 2 dimensions, but 1"}, [&] { realize<Backend>(g, Ints{2}); });
}

TEST_CASE("a Buffer is sliced, transposed, filled and copied") {
  Ints data{0, 1, 2, 3, 4, 5};
  const Buffer<int32_t, 2> grid(data.data(), {Dim{-1, 3, 1}, Dim{5, 2, 3}});
  CHECK(grid.width() == 3);
  CHECK(grid.height() == 2);
  CHECK(values_of(grid.transposed(0, 1)) == Ints{0, 3, 1, 4, 2, 5});
  CHECK(values_of(grid.sliced(1)) == Ints{0, 1, 2});
  CHECK(grid.sliced(1, 6).sliced(0, 0)() == 4);
  check_error(Errc::out_of_bounds, {"not inside dimension 1"}, [&] { grid.sliced(1, 7); });

  const Buffer<int32_t, 2> turned = Buffer<const int32_t, 2>(grid).transposed(0, 1).copy();
  const Buffer<int32_t, 2> kept = grid.to<Backend>();
  grid.sliced(0, 0).fill(9);
  CHECK(data == Ints{0, 9, 2, 3, 9, 5});
  CHECK(values_of(grid.fill(7)) == Ints(6, 7));
  CHECK(turned(6, 0) == 4);
  CHECK(turned.stride(0) == 1);
  CHECK(kept(0, 5) == 1);
  CHECK(Buffer<float, 0>::scalar().fill(2).to<Cpu>()() == 2);
  CHECK(Buffer<float, 2>(0, 3).fill(2).copy().height() == 3);
  check_error(Errc::bad_argument, {"default Buffer"}, [] { Buffer<float, 1>().copy(); });
}

TEST_CASE("a number that does not fit does not claim to be where its operand was declared") {
  const Param<uint8_t> p;
  check_error(Errc::bad_definition, {"300 does not fit in u8", "may be on another line"}, [&] { return p + 300; });
}

}  // namespace
}  // namespace weft::test
