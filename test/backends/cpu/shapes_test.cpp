// Shapes of program that lowering treats specially, to make them fast. Each must still give Interp's values, bit for
// bit, on every instruction set that this machine runs and at sizes that leave whole and partial vectors.
#include <weft/cpu.hpp>
#include <weft/script.hpp>

#include "include/lang/support.hpp"
#include "random/dice.hpp"

namespace weft::test {
namespace {

const Var xo{"xo"}, yo{"yo"};

std::vector<std::string> runnable_targets() {
  if (Target{}.has(Target::Feature::avx2)) return {"host", "avx2", "sse4.2"};
  return {"host"};
}

template <class T>
Buffer<T, 2> noise(uint64_t seed, int width, int height) {
  random::Dice dice(seed);
  Buffer<T, 2> picture(width, height);
  for (int j = 0; j < height; ++j) {
    for (int i = 0; i < width; ++i) {
      picture(i, j) = std::is_integral_v<T> ? static_cast<T>(dice.bits()) : static_cast<T>(dice.bits() % 9973) / 77;
    }
  }
  return picture;
}

template <class In, class Out = In>
struct Shape {
  Input<In, 2> a{"a"}, b{"b"};
  Param<int32_t> n{"n"};
  Func<Out, 2> out{"out"};

  auto pipeline() const { return Pipeline{"shape", inputs(a, b, n), outputs(out)}; }

  std::string loops() const { return script::emit(script::lower<Cpu>(pipeline())); }
  std::string assembly(const char* target) const { return to_assembly<Cpu>(pipeline(), {.target = target}); }

  /// For each value of `n`, and for outputs that start at 0 and at an odd place.
  void check_values(const Ints& values = {3}, int source_width = 330, int source_height = 40) const {
    const Buffer<In, 2> first = noise<In>(1, source_width, source_height);
    const Buffer<In, 2> second = noise<In>(2, source_width, source_height);
    for (const std::string& target : runnable_targets()) {
      const auto compiled = jit<Cpu>(pipeline(), {.target = target});
      const auto interpreted = jit<Interp>(pipeline(), {.target = target});
      for (const int32_t value : values) {
        for (const auto& [min, width] : {std::pair{0, 64}, {3, 77}, {1, 5}}) {
          INFO(target, ", n = ", value, ", width ", width);
          const Buffer<Out, 2> got = Buffer<Out, 2>(min + width, 9).cropped(0, min, width);
          const Buffer<Out, 2> expected = Buffer<Out, 2>(min + width, 9).cropped(0, min, width);
          compiled(first, second, value, got);
          interpreted(first, second, value, expected);
          CHECK(values_of(got) == values_of(expected));
        }
      }
    }
  }
};

using Floats = Shape<float>;
using Bytes = Shape<uint8_t>;
using ByteSums = Shape<uint8_t, int32_t>;

TEST_CASE_FIXTURE(Floats, "a square is one product") {
  out(x, y) = pow(a(x, y), 2) + pow(b(x, y), 2.0F);
  out.vectorize(x, 8);
  CHECK(!holds(loops(), "pow("));
}

TEST_CASE_FIXTURE(Floats, "an exponent that only inlining makes constant keeps the general power's bits") {
  Func<float, 0> three{"three"};
  three() = 3.0F;
  out(x, y) = pow(a(x, y), three());
  const Buffer<float, 2> source = noise<float>(1, 500, 4), inlined(500, 4), stored(500, 4);
  jit<Cpu>(pipeline())(source, source, 0, inlined);
  three.compute_root();
  jit<Cpu>(pipeline())(source, source, 0, stored);
  CHECK(values_of(inlined) == values_of(stored));
}

TEST_CASE_FIXTURE(Floats, "a stored Func behind a flag that is off is not computed") {
  Func<float, 2> near{"near"}, costly{"costly"};
  near(x, y) = a(x, y) + a(x + 1, y);
  costly(x, y) = near(x, y) * near(x, y + 1);
  out(x, y) = select(n > 0, costly(x, y), b(x, y));
  near.compute_root();
  costly.compute_root();
  out.vectorize(x, 8);
  check_values({0, 1});
  const Buffer<float, 2> source(40, 9), result(32, 8);
  const auto work_of = [&](int32_t flag) { return explain(pipeline(), source, source, flag, result).text; };
  CHECK(holds(work_of(1), "288 points"));
  CHECK(!holds(work_of(0), "288 points"));
}

TEST_CASE_FIXTURE(Floats, "each of many flags skips its own Func") {
  const RDom r(0, 3);
  Expr<float> value = b(x, y);
  for (int bit = 0; bit < 6; ++bit) {
    Func<float, 2> extra{"extra" + std::to_string(bit)};
    extra(x, y) = require((n & (1 << bit)) != 0, a(x + bit, y), "it was computed");
    extra.compute_root();
    const Expr<float> part = bit % 2 == 0 ? extra(x, y) : sum(extra(x + r, y));
    value = select((n & (1 << bit)) != 0, value * 0.5F + part, value);
  }
  out(x, y) = value;
  out.vectorize(x, 8);
  const auto call = jit<Cpu>(pipeline(), {.checked = true});
  const Buffer<float, 2> source(40, 2), result(32, 2);
  source.fill(1);
  for (const auto& [flags, right] : {std::pair{0, 1.0F}, {1, 1.5F}, {2, 3.5F}, {33, 3.75F}, {63, 4.609375F}}) {
    call(source, source, flags, result);
    CHECK(result(31, 1) == right);
  }
}

TEST_CASE_FIXTURE(Floats, "a Func that is also read outside the flag is computed either way") {
  Func<float, 2> near{"near"};
  near(x, y) = a(x, y) + a(x + 1, y);
  out(x, y) = select(n == 1, near(x, y + 1), n == 2, b(x, y), near(x, y) * 2) + select(n > 2, 1.0F, near(x + 1, y));
  near.compute_at(out, y).vectorize(x, 8);
  out.vectorize(x, 8);
  check_values({0, 1, 2, 3});
}

TEST_CASE_FIXTURE(Floats, "a sum across lanes keeps a negative zero") {
  const RDom r(0, 64);
  out(x, y) = -0.0F;
  out(x, y) += a(r, y) * -0.0F;
  out.update().atomic().vectorize(r, 8);
  const Buffer<float, 2> source(64, 1), result(1, 1);
  jit<Cpu>(pipeline())(source.fill(1), source, 0, result);
  CHECK(std::signbit(result(0, 0)));
}

TEST_CASE_FIXTURE(Floats, "a select on the parity of a row is a branch") {
  Func<float, 2> odd{"odd"};
  odd(x, y) = sqrt(a(x, y)) / (a(x + 1, y) + 1) + sqrt(b(x, y + 1));
  out(x, y) = select(y % 2 == 0, a(x, y), (y + 1) % 4 == 0 && n > 0, odd(x, y) * 2, sqrt(odd(x + 1, y)) / b(x, y));
  SUBCASE("inlined") {}
  SUBCASE("stored") { odd.compute_root(); }
  out.vectorize(x, 8);
  CHECK(holds(loop_nest(pipeline()), "if y % 2 == 0"));
  check_values({0, 1});
}

TEST_CASE_FIXTURE(Floats, "an index in blocks is the plain one, once they are inlined") {
  Func<float, 3> blocks{"blocks"};
  blocks(xo, x, y) = a(x * 16 + xo, y);
  out(x, y) = blocks(x % 16, x / 16, y);
  out.vectorize(x, 8);
  CHECK(!holds(loops(), "% 16"));
  check_values();
}

TEST_CASE_FIXTURE(Floats, "a scan as wide as a guarded tile runs in whole vectors") {
  Func<float, 2> scan{"scan"};
  const RDom r(1, n);
  const Var xi{"xi"};
  scan(x, y) = a(x, y);
  scan(x, r) += scan(x, r - 1);
  out(x, y) = scan(x, y);
  out.split(x, x, xi, 8).vectorize(xi).split(x, xo, x, 4, Tail::guard).reorder(xi, x, y, xo);
  scan.compute_at(out, xo).update().split(x, x, xi, 32).vectorize(xi).reorder(xi, r, x);
  check_contains(script::emit(script::lower<Cpu>(pipeline(), "tidy")), "vectorize(32):");
  check_values({0, 8});
}

TEST_CASE("a required stride reaches the addressing, and one that breaks it is refused") {
  const Input<float, 2> src{"src"};
  Func<float, 1> out{"out"};
  out(x) = src(0, x);
  out.vectorize(x, 8);
  Pipeline pipeline{"column", inputs(src), outputs(out)};
  CHECK(holds(explain(pipeline).text, "gather"));
  pipeline.require(src.stride(1) == 1, "one column");
  CHECK(!holds(explain(pipeline).text, "gather"));

  const auto run = jit<Cpu>(pipeline);
  const Buffer<float, 2> column = noise<float>(1, 1, 21);
  const Buffer<float, 1> result(21);
  run(column, result);
  CHECK(values_of(result) == values_of(column));
  CHECK_THROWS_WITH_AS(run(noise<float>(1, 2, 21), result), doctest::Contains("one column"), Error);
}

TEST_CASE_FIXTURE(Floats, "a vector loop over one point leaves its reader in vectors") {
  Func<float, 2> half{"half"};
  half(x, y) = a(x, y) * 0.5F;
  out(x, y) = half(x, y) + b(x, y);
  out.vectorize(x, 8);
  half.compute_at(out, x).vectorize(x, 8);
  check_values();
  CHECK(holds(assembly("avx2"), "vaddps"));
}

TEST_CASE_FIXTURE(Floats, "a select on a remainder gives each phase its own vectors") {
  SUBCASE("of two") { out(x, y) = select(x % 2 == 0, a(x / 2, y), b(x / 2, y) * a(x / 2 + 1, y)); }
  SUBCASE("of four") { out(x, y) = mux(x % 4, a(x / 4, y), b(x / 4, y), a(x, y), b(x / 2, y + 1)); }
  SUBCASE("shifted") { out(x, y) = select((x + n + y) % 2 == 1, a((x + 1) / 2, y), b(x / 2, y)); }
  out.vectorize(x, 16);
  check_values({0, 1});
}

TEST_CASE_FIXTURE(Floats, "reductions that run side by side keep their order") {
  const RDom r(0, n);
  out(x, y) = sum(a(x + r, y) * b(r, y));
  out.vectorize(x, 8);
  check_values({0, 1, 29});
}

TEST_CASE_FIXTURE(Floats, "a short reduction is unrolled unasked, and keeps its order") {
  const RDom r(0, 3, 0, 2);
  out(x, y) = sum(a(x + r.x, y + r.y) * b(r.x, r.y));
  out.vectorize(x, 8);
  check_values();
}

TEST_CASE_FIXTURE(Floats, "a walk along rows, with a row in each lane, keeps its order") {
  const RDom r(0, n);
  out(x, y) = sum(a(r, x));
  out.vectorize(x, 8);
  check_values({0, 3, 4, 31}, 31, 90);
}

TEST_CASE_FIXTURE(Floats, "each way to write an edge is right in the middle and at both ends") {
  const auto window = [&](const Func<float, 2>& edge) {
    const RDom r(-n, 2 * n + 1);
    return sum(edge(x + r, y - 1));
  };
  Func<float, 2> own{"own"};
  SUBCASE("repeat_image") { own = repeat_image(a); }
  SUBCASE("mirror_image") { own = mirror_image(a); }
  SUBCASE("mirror_interior") { own = mirror_interior(a); }
  SUBCASE("remainder") { own(x, y) = a(x % a.width(), y % a.height()); }
  SUBCASE("abs") { own(x, y) = a(clamp(min(abs(x), 2 * a.width() - 2 - x), 0, a.width() - 1), max(y, 0)); }
  SUBCASE("select") { own(x, y) = a(clamp(select(x < 0, 0, x), 0, a.width() - 1), max(y, 0)); }
  out(x, y) = window(own) + own(x - 1, y);
  out.tile(x, y, xo, yo, x, y, 32, 4).vectorize(x, 8);
  check_values({0, 2, 50}, 45, 12);
}

TEST_CASE_FIXTURE(Floats, "a resampled row is right whether or not its lanes lie close together") {
  const Func<float, 2> edge = repeat_edge(a);
  const Expr<int32_t> i = cast<int32_t>(floor(cast<float>(x - 9) * (cast<float>(n) / 8)));
  out(x, y) = edge(i, y) - edge(i + 1, y);
  out.vectorize(x, 16);
  check_values({-5, 0, 3, 13, 100});
  check_values({3}, 7);
}

TEST_CASE_FIXTURE(ByteSums, "a sum across lanes stays in a register, and uses the instructions made for it") {
  const RDom r(0, n);
  const auto left = cast<int32_t>(a(r, y)), right = cast<int32_t>(b(r + x, y));
  out(x, y) = 1;
  const auto check = [&](const Expr<int32_t>& term, const char* instruction) {
    out(x, y) += term;
    out.update().atomic().vectorize(r, 64);
    check_values({0, 1, 64, 250});
    CHECK(holds(assembly("avx2"), instruction));
  };
  SUBCASE("of bytes") { check(left, "vpsadbw"); }
  SUBCASE("of distances") { check(cast<int32_t>(absd(a(r, y), b(r + x, y))), "vpsadbw"); }
  SUBCASE("of products") { check(left * right, "vpmaddwd"); }
  SUBCASE("of mixed products") { check(left * cast<int32_t>(cast<int8_t>(b(r + x, y))), "vpmaddwd"); }
  SUBCASE("of signed products") {
    check(cast<int32_t>(cast<int8_t>(a(r, y))) * cast<int32_t>(cast<int8_t>(b(r + x, y))), "vpmaddwd");
  }
}

TEST_CASE_FIXTURE(Bytes, "a select between the values that it compares is a min or a max") {
  const Expr<int32_t> total = cast<int32_t>(a(x, y)) + b(x, y), gap = cast<int32_t>(a(x, y)) - b(x, y);
  out(x, y) = cast<uint8_t>(select(total > 255, 255, total)) ^ cast<uint8_t>(select(gap <= 0, 0, gap));
  out.vectorize(x, 32);
  check_values();
  CHECK(holds(assembly("avx2"), "vpaddusb"));
}

TEST_CASE_FIXTURE(ByteSums, "groups of five bytes are taken apart") {
  const auto byte = [&](int i) { return cast<int32_t>(a(5 * x + i, y)); };
  out(x, y) = byte(0) + 3 * byte(1) + 5 * byte(2) + 7 * byte(3) + 11 * byte(4);
  out.vectorize(x, 32);
  check_values({0}, 400);
}

TEST_CASE_FIXTURE(Floats, "a pipeline that is compiled in pieces is whole") {
  Func<float, 2> last = repeat_edge(a);
  for (int i = 0; i < 6; ++i) {
    Func<float, 2> next;
    next(x, y) = last(x - 1, y) * 0.25F + last(x + 1, y + 1) * b(i, 0);
    next.compute_root().parallel(y).vectorize(x, 8);
    last = next;
  }
  out(x, y) = last(x, y);
  check_values();
}

}  // namespace
}  // namespace weft::test
