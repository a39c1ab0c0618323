// Updates, reductions, tuples, boundary conditions and extern stages, on any backend.
#include "include/lang/support.hpp"

namespace weft::test {
namespace {

TEST_CASE("updates apply in order, and a reader sees them all") {
  const Line f{"f"};
  const Line g{"g"};
  f(x) = x;
  g(x) = f(x);
  f(2) = 100;
  f(x) *= 2;
  f(0) -= f(3);
  CHECK(values_of(realize<Backend>(g, {4})) == Ints{-6, 2, 200, 6});
}

TEST_CASE("scans run along different dimensions") {
  const RDom r(1, 2);
  const Grid table{"table"};
  table(x, y) = 1;
  table(r, y) += table(r - 1, y);
  table(x, r) += table(x, r - 1);
  CHECK(values_of(realize<Backend>(table, {3, 3})) == Ints{1, 2, 3, 2, 4, 6, 3, 6, 9});
}

TEST_CASE("axis 0 of an RDom is the fastest") {
  const RDom r(1, 2, 3, 2, "r");
  const Func<int32_t, 0> digits;
  digits() = 0;
  digits() = digits() * 100 + r.x * 10 + r[1];
  CHECK(realize<Backend>(digits)() == 13231424);
}

TEST_CASE("a histogram over a Buffer's own box") {
  const auto data = buffer_of<uint8_t>({2, 0, 2, 2, 1}).translated(0, -3);
  const RDom r(data);
  const Line count{"count"};
  count(x) = 0;
  count(data(r)) += 1;
  CHECK(first(4, count(x)) == Ints{1, 1, 3, 0});
}

TEST_CASE("where affects only later definitions") {
  const RDom r(0, 4);
  const Line f{"f"};
  f(x) = 0;
  f(r) += 1;
  r.where(r % 2 == 1);
  f(r) += 10;
  r.where(f(r - 1) + r > 2);
  f(r) += 100;
  CHECK(first(4, f(x)) == Ints{1, 11, 1, 111});
}

TEST_CASE("a where that reads a Func, and that no update of it takes, is refused") {
  const RDom r(0, 4);
  const Line f{"f"};
  f(x) = 0;
  SUBCASE("the update has no axis of it") {
    r.where(f(x) < 2);
    f(x) += 1;
    check_error(Errc::bad_definition, {"reads f", "uses no axis"}, [&] { first(1, f(x)); });
  }
  SUBCASE("it reads the Func through another") {
    const Line g{"g"};
    g(x) = f(x);
    r.where(g(x) < 2);
    f(x) += 1;
    check_error(Errc::bad_definition, {"reads f", "uses no axis"}, [&] { first(1, f(x)); });
  }
  SUBCASE("it comes too late") {
    f(x) += r;
    r.where(f(x) < 2);
    check_error(Errc::bad_definition, {"reads f", "call `where` before"}, [&] { first(1, f(x)); });
  }
}

TEST_CASE("a predicate outlives its RDom's handle, and may use a pure Var") {
  const auto below = [] {
    const RDom r(0, 10);
    r.where(r < x);
    return Expr(r);
  };
  CHECK(first(5, sum(below())) == Ints{0, 0, 1, 3, 6});
}

TEST_CASE("inline reductions") {
  const RDom r(1, 3);
  CHECK(first(2, product(r + x)) == Ints{6, 24});
  CHECK(first(2, minimum(x - r) * 10 + maximum(x * r)) == Ints{-30, -17});
  CHECK(first(1, sum<int32_t>(cast<uint8_t>(r + 200))) == Ints{606});
  CHECK(first(3, sum<int32_t>(r > x)) == Ints{3, 2, 1});
  CHECK(first(2, sum(r, x)) == Ints{0, 3});
}

TEST_CASE("an empty reduction gives the identity") {
  const RDom r(5, -1);
  CHECK(first(1, sum(r) + product(r) * 10) == Ints{10});
  CHECK(first(1, minimum(cast<uint8_t>(r)))[0] == 255);
  CHECK(first(1, maximum(cast<int16_t>(r)))[0] == -32768);
  CHECK(first(1, maximum(cast<float>(r)))[0] == -std::numeric_limits<float>::infinity());
}

TEST_CASE("a reduction may use the axes of an outer RDom") {
  const RDom outer(0, 3);
  const RDom inner(0, 4);
  outer.where(outer != 1);
  inner.where(inner <= outer);
  CHECK(first(2, sum(sum(inner, inner * 10 + outer + x))) == Ints{36, 40});
}

TEST_CASE("argmin and argmax give the first extreme") {
  const auto data = buffer_of<float>({3, 1, 7, 1, 7});
  const RDom r(0, 5);
  const auto [at, value] = argmin(data(r));
  CHECK(first(1, at) == Ints{1});
  CHECK(first(1, value) == std::vector{1.0F});
  CHECK(first(1, get<0>(argmax(data(r)))) == Ints{2});

  const RDom box(-1, 3, 4, 3);
  const Func<std::tuple<int32_t, int32_t, float>, 0> best;
  best() = argmax(cast<float>(box.x * box.x - absd(box.y, 5) * 1.0F));
  const auto [column, row, peak] = realize<Backend>(best);
  CHECK((Ints{column(), row()}) == Ints{-1, 5});
  CHECK(peak() == 1);
  CHECK(first(1, argmin<2>(cast<float>(-box.y)).get<1>()) == Ints{6});
}

TEST_CASE("argmin names a point of the domain when every value is the identity") {
  const RDom r(5, 4);
  CHECK(first(1, argmin(r, cast<uint8_t>(x + 255)).get<0>()) == Ints{5});
  r.where(r > 6);
  CHECK(first(1, argmin(r, cast<uint8_t>(x + 255)).get<0>()) == Ints{7});
}

TEST_CASE("tuples") {
  const Func<std::tuple<int32_t, float>, 1> pair{"pair"};
  const Func<std::tuple<int32_t, float>, 1> copy{"copy"};
  pair(x) = {x, 0.5};
  pair(x) = {cast<int32_t>(pair(x).get<1>() * 4), cast<float>(get<0>(pair(x)))};
  pair(x) += {x, 1};
  copy(x) = pair(x);
  copy(x) = select(x == 1, Tuple(-1, -1.0F), copy(x));
  const auto [whole, real] = realize<Backend>(copy, {3});
  CHECK(values_of(whole) == Ints{2, -1, 4});
  CHECK(values_of(real) == std::vector{1.0F, -1.0F, 3.0F});
}

TEST_CASE("boundary conditions follow the bounds of their source") {
  const Input<int32_t, 1> in{"in"};
  const auto around = [&](const Line& edge, const Ints& data) {
    const Buffer<int32_t, 1> out = Buffer<int32_t, 1>(9).translated(0, 7);
    jit<Backend>(Pipeline{"p", inputs(in), outputs(edge)})(buffer_of(data).translated(0, 10), out);
    return values_of(out);
  };
  CHECK(around(repeat_edge(in), {1, 2, 3}) == Ints{1, 1, 1, 1, 2, 3, 3, 3, 3});
  CHECK(around(constant_exterior(in, -1), {1, 2, 3}) == Ints{-1, -1, -1, 1, 2, 3, -1, -1, -1});
  CHECK(around(repeat_image(in), {1, 2}) == Ints{2, 1, 2, 1, 2, 1, 2, 1, 2});
  CHECK(around(mirror_image(in), {1, 2}) == Ints{2, 2, 1, 1, 2, 2, 1, 1, 2});
  CHECK(around(mirror_interior(in), {1, 2, 3}) == Ints{2, 3, 2, 1, 2, 3, 2, 1, 2});
  CHECK(around(mirror_interior(in), {5}) == Ints(9, 5));
}

TEST_CASE("a boundary condition takes a Func and bounds, or a Buffer") {
  const Grid f{"f"};
  f(x, y) = x + 10 * y;
  CHECK(values_of(realize<Backend>(repeat_edge(f, {{1, 2}}), {4, 2})) == Ints{1, 1, 2, 2, 11, 11, 12, 12});
  CHECK(values_of(realize<Backend>(constant_exterior(f, 7, {{}, {1, 1}}), {2, 3})) == Ints{7, 7, 10, 11, 7, 7});
  CHECK(first(4, mirror_image(buffer_of<int32_t>({4, 5}))(x)) == Ints{4, 5, 5, 4});
  const Func<std::tuple<int32_t, bool>, 1> pair;
  pair(x) = {x, true};
  CHECK(first(3, constant_exterior(pair, {0, false}, {{1, 1}})(x).get<1>()) == std::vector{false, true, false});
}

template <IsImage I>
Func<typename I::value_type, I::rank> doubled(const I& image) {
  const std::array<Var, I::rank> point;
  Func<typename I::value_type, I::rank> result;
  result(point) = image(point) * 2;
  return result;
}

TEST_CASE("a helper can be generic over images") {
  const Input<int32_t, 1> in{"in"};
  const Line converted = in;
  const Line f{"f"};
  f(x) = doubled(in)(x) + doubled(converted)(x) + doubled(buffer_of<int32_t>({100, 200}))(x);
  const Buffer<int32_t, 1> out(2);
  jit<Backend>(Pipeline{"p", inputs(in), outputs(f)})(buffer_of<int32_t>({1, 2}), out);
  CHECK(values_of(out) == Ints{204, 408});
}

TEST_CASE("shapes are values") {
  const Input<uint8_t, 2> in{"in"};
  const Func<int64_t, 1> f{"f"};
  f(x) = mux(x - f.min(0), in.min(1), in.extent(0), in.stride(1), f.extent(0));
  const auto out = Buffer<int64_t, 1>(4).translated(0, 5);
  jit<Backend>(Pipeline{"p", inputs(in), outputs(f)})(Buffer<uint8_t, 2>(9, 4).cropped(0, 1, 6).translated(1, -2), out);
  CHECK(values_of(out) == std::vector<int64_t>{-2, 6, 9, 4});
}

int32_t& element(const weft_buffer* buffer, int32_t at) {
  return static_cast<int32_t*>(buffer->data)[(at - buffer->dims[0].min) * buffer->dims[0].stride];
}

int difference(const weft_buffer* in, int32_t gain, weft_buffer* out) {
  for (int32_t i = out->dims[0].min; i < out->dims[0].min + out->dims[0].extent; ++i) {
    element(out, i) = (element(in, i + 1) - element(in, i - 1)) * gain;
  }
  return gain < 0 ? 42 : 0;
}

TEST_CASE("an extern stage reads what it declares, and may fail") {
  const Param<int32_t> gain{"gain"};
  const Line square{"square"};
  const Line slope{"slope"};
  const Line f{"f"};
  square(x) = x * x;
  slope.define_extern(Extern{"difference", &difference}, {x}, reads(square, {x - 1}, {x + 1}), gain);
  f(x) = slope(x) + 1;
  square.compute_root();
  slope.compute_root();
  const auto call = jit<Backend>(Pipeline{"p", inputs(gain), outputs(f)});
  const Buffer<int32_t, 1> out(3);
  call(10, out);
  CHECK(values_of(out) == Ints{1, 41, 81});
  check_error(Errc::extern_failed, {"slope", "42"}, [&] { call(-1, out); });
}

}  // namespace
}  // namespace weft::test
