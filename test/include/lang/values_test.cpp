// What each operation means, on any backend.
#include "include/lang/support.hpp"

namespace weft::test {
namespace {

using I8 = std::vector<int8_t>;
using U8 = std::vector<uint8_t>;
using I16 = std::vector<int16_t>;
using U16 = std::vector<uint16_t>;
using I64 = std::vector<int64_t>;
using U64 = std::vector<uint64_t>;
using Floats = std::vector<float>;
using Bools = std::vector<bool>;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

TEST_CASE("integers wrap at their own width") {
  CHECK(mapped([](const auto& a, const auto& b) { return a + b; }, U8{200, 255}, U8{100, 1}) == U8{44, 0});
  CHECK(mapped([](const auto& a, const auto& b) { return a * b; }, I8{-128, 100}, I8{-1, 3}) == I8{-128, 44});
  CHECK(mapped([](const auto& a) { return a + 1 > a; }, I64{highest<int64_t>, 0}) == Bools{false, true});
  CHECK(mapped([](const auto& a) { return -a; }, U8{0, 1}) == U8{0, 255});
  CHECK(mapped([](const auto& a) { return abs(a); }, I8{-128, -5, 5}) == I8{-128, 5, 5});
  CHECK(mapped([](const auto& a, const auto& b) { return absd(a, b); }, I8{-128, 127}, I8{127, -128}) == U8{255, 255});
}

TEST_CASE("division is Euclidean and total") {
  const I64 a{-7, -7, 7, 7, 5, lowest<int64_t>};
  const I64 b{2, -2, 2, -2, 0, -1};
  CHECK(mapped([](const auto& p, const auto& q) { return p / q; }, a, b) == I64{-4, 4, 3, -3, 0, lowest<int64_t>});
  CHECK(mapped([](const auto& p, const auto& q) { return p % q; }, a, b) == I64{1, 1, 1, 1, 0, 0});
  CHECK(mapped([](const auto& p, const auto& q) { return p / q; }, U64{highest<uint64_t>, 9}, U64{2, 0}) ==
        U64{highest<int64_t>, 0});
  CHECK(mapped([](const auto& p) { return p % 2.0F; }, Floats{-0.5F, 5.5F}) == Floats{1.5F, 1.5F});
}

TEST_CASE("a shift takes any amount") {
  const Ints by{0, 3, 8, 1000, -1, lowest<int32_t>};
  CHECK(mapped([](const auto& a, const auto& n) { return a << n; }, I8(6, -7), by) == I8{-7, -56, 0, 0, -4, -1});
  CHECK(mapped([](const auto& a, const auto& n) { return a >> n; }, I8(6, -7), by) == I8{-7, -1, -1, -1, -14, 0});
  CHECK(mapped([](const auto& a, const auto& n) { return a >> n; }, U8{255, 255}, U64{1, highest<uint64_t>}) ==
        U8{127, 0});
  CHECK(mapped([](const auto& n) { return uint64_t{1} << n; }, U8{40, 64}) == U64{uint64_t{1} << 40, 0});
}

TEST_CASE("bits and logic") {
  CHECK(mapped([](const auto& a, const auto& b) { return (a & b) | (~a ^ 1); }, U8{0x0F}, U8{0x3C}) == U8{0xFD});
  CHECK(mapped([](const auto& a) { return popcount(a); }, I16{-1, 0, 0x0105}) == I16{16, 0, 3});
  CHECK(first(4, (x > 0 && x != 2) || !(x <= 2)) == Bools{false, true, false, true});
  CHECK(first(3, (x >= 1) ^ (x == 2)) == Bools{false, true, false});
}

TEST_CASE("casts") {
  CHECK(mapped([](const auto& a) { return cast<uint8_t>(a); }, Ints{300, -1}) == U8{44, 255});
  CHECK(mapped([](const auto& a) { return cast<int32_t>(a); }, Floats{-2.9F, 2.9F}) == Ints{-2, 2});
  CHECK(mapped([](const auto& a) { return cast<bool>(a); }, Floats{0.0F, -0.0F, 0.25F, nan}) ==
        Bools{false, false, true, true});
  CHECK(mapped([](const auto& a) { return cast<int32_t>(a); }, Bools{true, false}) == Ints{1, 0});
  CHECK(mapped([](const auto& a) { return reinterpret<int32_t>(a); }, Floats{-0.0F, 1.0F}) ==
        Ints{lowest<int32_t>, 0x3F800000});
  CHECK(first(1, cast<uint8_t>(300) + cast<uint8_t>(x)) == U8{44});
  // Rounding first to double would land on the tie, and then go down.
  constexpr int64_t above_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  CHECK(mapped([](const auto& a) { return cast<float>(a); }, I64{above_tie}) == Floats{0x1.000002p60F});
}

TEST_CASE("saturating_cast clamps, and takes NaN to 0") {
  const Floats wild{nan, -infinity, infinity, 1e30F, -1.5F};
  CHECK(mapped([](const auto& a) { return saturating_cast<int8_t>(a); }, wild) == I8{0, -128, 127, 127, -1});
  CHECK(mapped([](const auto& a) { return saturating_cast<uint64_t>(a); }, wild) ==
        U64{0, 0, highest<uint64_t>, highest<uint64_t>, 0});
  CHECK(mapped([](const auto& a) { return saturating_cast<int8_t>(a); }, U64{highest<uint64_t>, 7}) == I8{127, 7});
  CHECK(mapped([](const auto& a) { return saturating_cast<float>(a); }, std::vector{1e300, -1e300, double{nan}, 0.5}) ==
        Floats{highest<float>, lowest<float>, 0, 0.5F});
}

TEST_CASE("min, max and clamp are comparisons") {
  CHECK(mapped([](const auto& a) { return min(a, 1.0F); }, Floats{nan, 0, 2}) == Floats{1, 0, 1});
  CHECK(mapped([](const auto& a) { return is_nan(max(1.0F, a)); }, Floats{nan, 0}) == Bools{true, false});
  CHECK(mapped([](const auto& a) { return clamp(a, -1, 1); }, Floats{nan, -5, 0.5F, infinity}) ==
        Floats{-1, -1, 0.5F, 1});
  CHECK(mapped([](const auto& a, const auto& b) { return a != b; }, Floats{nan, 0}, Floats{nan, -0.0F}) ==
        Bools{true, false});
}

TEST_CASE("the fixed-point family does not overflow inside") {
  const I8 a{127, -128, -3};
  const I8 b{127, -128, 2};
  CHECK(mapped([](const auto& p, const auto& q) { return saturating_add(p, q); }, a, b) == I8{127, -128, -1});
  CHECK(mapped([](const auto& p, const auto& q) { return saturating_sub(p, q); }, U8{3, 9}, U8{9, 3}) == U8{0, 6});
  CHECK(mapped([](const auto& p, const auto& q) { return halving_add(p, q); }, a, b) == I8{127, -128, -1});
  CHECK(mapped([](const auto& p, const auto& q) { return rounding_halving_add(p, q); }, a, b) == I8{127, -128, 0});
  CHECK(mapped([](const auto& p, const auto& q) { return widening_mul(p, q); }, a, b) == I16{16129, 16384, -6});
  CHECK(mapped([](const auto& p, const auto& q) { return widening_mul(p, q); }, U8{255}, I8{-128}) == I16{-32640});
  CHECK(mapped([](const auto& p, const auto& n) { return rounding_shift_right(p, n); }, U8(5, 255),
               I8{1, 8, 9, 0, -1}) == U8{128, 1, 0, 255, 254});
  CHECK(mapped([](const auto& p) { return rounding_shift_right(p, 1); }, I8{-3, -1, 1}) == I8{-1, 0, 1});
}

TEST_CASE("rounding_mul_shift_right rounds ties up, and saturates") {
  const auto scaled = [](const auto& p, const auto& q, const auto& n) { return rounding_mul_shift_right(p, q, n); };
  CHECK(mapped(scaled, I16{-32768, -1, 1, -3}, I16{-32768, 16384, 16384, 16384}, U8(4, 15)) == I16{32767, 0, 1, -1});
  constexpr uint64_t top = highest<uint64_t>;
  CHECK(mapped(scaled, U64(4, top), U64(4, top), U8{63, 64, 128, 129}) == U64{top, top - 1, 1, 0});
  CHECK(mapped(scaled, I8{3, 3, -3}, I8{5, 5, 5}, I8{-2, -100, -4}) == I8{60, 127, -128});
}

TEST_CASE("lerp of bytes is the nearest value to the exact one") {
  Func<uint8_t, 2> f;
  f(x, y) = lerp(cast<uint8_t>(y * 51), cast<uint8_t>(255 - y * 7), cast<uint8_t>(x));
  U8 exact;
  for (int j = 0; j < 6; ++j) {
    for (int w = 0; w < 256; ++w)
      exact.push_back(static_cast<uint8_t>(std::lround((j * 51 * (255 - w) + (255 - j * 7) * w) / 255.0)));
  }
  CHECK(values_of(realize<Backend>(f, {256, 6})) == exact);
}

TEST_CASE("lerp takes each kind of end and weight") {
  const auto mix = [](const auto& a, const auto& b, const auto& w) { return lerp(a, b, w); };
  CHECK(mapped(mix, I8(3, -128), I8(3, 127), U8{0, 128, 255}) == I8{-128, 0, 127});
  CHECK(mapped(mix, U16(2, 0), U16(2, 65535), U8{1, 255}) == U16{257, 65535});
  CHECK(mapped(mix, U8(2, 0), U8(2, 255), U16{0x8000, 65535}) == U8{128, 255});
  CHECK(mapped(mix, Ints(2, lowest<int32_t>), Ints(2, highest<int32_t>), Floats{0, 1}) ==
        Ints{lowest<int32_t>, highest<int32_t>});
  CHECK(mapped(mix, Floats(2, 2), Floats(2, 10), Floats{0.25F, 1}) == Floats{4, 10});
  CHECK(mapped(mix, Floats(2, 2), Floats(2, 10), U8{0, 255}) == Floats{2, 10});
  CHECK(mapped([](const auto& w) { return lerp(2, 10, w); }, Floats{0.5F}) == Floats{6});
}

TEST_CASE("strict floats round after every step, and fma only once") {
  const Floats a{1 + 0x1p-12F};
  const Floats c{-1 - 0x1p-11F};
  CHECK(mapped([](const auto& p, const auto& r) { return p * p + r; }, a, c) == Floats{0});
  CHECK(mapped([](const auto& p, const auto& r) { return fma(p, p, r); }, a, c) == Floats{0x1p-24F});
  const Floats halves{-1.5F, 0.5F, 1.5F, 2.5F};
  CHECK(mapped([](const auto& p) { return round(p); }, halves) == Floats{-2, 0, 2, 2});
  CHECK(mapped([](const auto& p) { return floor(p) * 100 + ceil(p) * 10 + trunc(p); }, halves) ==
        Floats{-211, 10, 121, 232});
  CHECK(first(3, sqrt(x * x)) == Floats{0, 1, 2});
}

TEST_CASE("each math function is the one that it names") {
  const std::vector<float> got = mapped(
      [](const auto& v) {
        return mux(x, {exp(v), log(v), sin(v), cos(v), tan(v), tanh(v), erf(v), pow(v, 3), atan2(v, -2)});
      },
      Floats(9, 0.5F));
  const std::vector<double> right{1.6487213, -0.6931472, 0.4794255, 0.8775826, 0.5463025,
                                  0.4621172, 0.5204999,  0.125,     2.8966140};
  for (size_t i = 0; i < right.size(); ++i) CHECK(got[i] == doctest::Approx(right[i]).epsilon(1e-6));
}

TEST_CASE("16-bit floats round to the nearest, ties to even") {
  const Floats given{1 + 0x1p-11F, 1 + 0x3p-11F, 65519, 65520, 0x1p-25F, 0x3p-25F, -infinity};
  CHECK(mapped([](const auto& a) { return reinterpret<uint16_t>(cast<f16>(a)); }, given) ==
        U16{0x3C00, 0x3C02, 0x7BFF, 0x7C00, 0, 2, 0xFC00});
  CHECK(mapped([](const auto& a) { return reinterpret<uint16_t>(cast<bf16>(a)); }, Floats{1 + 0x1p-8F, 1 + 0x3p-8F}) ==
        U16{0x3F80, 0x3F82});
  CHECK(mapped([](const auto& a) { return reinterpret<uint16_t>(cast<f16>(a)); }, std::vector{1 + 0x1p-11 + 0x1p-40}) ==
        U16{0x3C01});
  CHECK(mapped([](const auto& a) { return cast<float>(a + 1); }, std::vector<f16>{2048, 0x1p-24, -0.5}) ==
        Floats{2048, 1, 0.5F});
  CHECK(mapped([](const auto& a) { return cast<int32_t>(cast<bf16>(a)); }, Ints{257, -259}) == Ints{256, -260});
}

TEST_CASE("select and mux") {
  CHECK(first(3, select<uint8_t>(x == 1, 255, 0)) == U8{0, 255, 0});
  CHECK(first(4, select(x < 1, 7, x < 3, cast<uint8_t>(x), 9)) == U8{7, 1, 2, 9});
  CHECK(first(5, mux(x - 1, 10, x, 30)) == Ints{30, 10, 2, 30, 30});
  CHECK(first(2, mux<int32_t>(x, {5, x + 6})) == Ints{5, 7});
  CHECK(first(2, mux(x, std::vector<Expr<float>>{1.5F, 2.5F})) == Floats{1.5F, 2.5F});
}

TEST_CASE("compound assignment rebinds an Expr") {
  Expr<int32_t> e = x;
  const Expr<int32_t> before = e;
  e += 3;
  e *= cast<uint8_t>(x);
  e <<= 1;
  CHECK(first(3, e - before) == Ints{0, 7, 18});
}

TEST_CASE("random_float is uniform, repeatable, and new for each call") {
  const Expr<float> noise = random_float();
  const Floats values = first(4000, noise);
  CHECK(values == first(4000, noise));
  CHECK(values != first(4000, random_float()));
  std::array<int, 4> quarters{};
  for (const float value : values) ++quarters.at(static_cast<size_t>(std::floor(value * 4)));
  for (const int count : quarters) CHECK(std::abs(count - 1000) < 150);
}

TEST_CASE("a DAG stays shared") {
  Expr<uint32_t> e = cast<uint32_t>(x);
  uint32_t right = 1;
  for (int i = 0; i < 500; ++i) {
    e = e * e + 7;
    right = right * right + 7;
  }
  CHECK(first(2, e)[1] == right);
}

struct Scale {
  int32_t by;
};
int32_t scaled(const Scale* scale, int8_t value) { return scale->by * value; }

TEST_CASE("an Extern takes typed pointers and narrow integers") {
  const Extern call{"scaled", &scaled};
  const Param<Scale*> scale{"scale"};
  const Line f{"f"};
  f(x) = select(scale == nullptr, 0, call(scale, cast<int8_t>(x * 100)));
  Scale triple{3};
  const Buffer<int32_t, 1> out(3);
  jit<Backend>(Pipeline{"p", inputs(scale), outputs(f)})(&triple, out);
  CHECK(values_of(out) == Ints{0, 300, -168});
  CHECK(first(2, call(&triple, cast<int8_t>(x))) == Ints{0, 3});
}

TEST_CASE("an Extern without an address is found in the process") {
  CHECK(first(3, Extern<int(int)>{"toupper"}(x + 'a')) == Ints{'A', 'B', 'C'});
}

}  // namespace
}  // namespace weft::test
