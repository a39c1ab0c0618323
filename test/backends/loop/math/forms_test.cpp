// What each function gives in a scalar, in a vector, for a constant, in a script and under Interp.
#include <weft/cpu.hpp>
#include <weft/ir/op.hpp>
#include <weft/script.hpp>

#include "backends/loop/math/functions.hpp"
#include "backends/loop/math/ulps.hpp"
#include "checks.hpp"

#include <bit>

using namespace weft;
using namespace weft::test;

namespace {

const Var x{"x"};

template <class T>
bool same_bits(T a, T b) {
  return (a != a && b != b) ||
         std::bit_cast<std::array<char, sizeof(T)>>(a) == std::bit_cast<std::array<char, sizeof(T)>>(b);
}

template <class T>
struct Results {
  Buffer<T, 1> compiled, interpreted;
};

/// Also checks that every compiled form gives the same bits.
template <class T, class Formula>
Results<T> in_every_form(const std::vector<T>& values, const Formula& formula) {
  const auto count = static_cast<int32_t>(values.size());
  const Input<T, 1> a{"a"};
  Func<T, 1> scalars{"scalars"}, vectors{"vectors"}, folded{"folded"};
  scalars(x) = formula(a(x));
  vectors(x) = formula(a(x));
  vectors.vectorize(x, 8);
  folded(x) = formula(mux<T>(x, values));
  folded.bound(x, 0, count).unroll(x);
  const Pipeline pipeline{"forms", inputs(a), outputs(scalars, vectors, folded)};
  const Buffer<T, 1> one(count), many(count), known(count), interpreted(count);
  jit<Interp>(pipeline)(view_of(values), interpreted, many, known);
  jit<Cpu>(pipeline)(view_of(values), one, many, known);
  for (int i = 0; i < count; ++i) {
    CHECK_MESSAGE(same_bits(many(i), one(i)), "in a vector, at ", values[i]);
    CHECK_MESSAGE(same_bits(known(i), one(i)), "folded, at ", values[i]);
  }
  return {one, interpreted};
}

template <class T, class Formula, class Plain>
void check_exact(const std::vector<T>& values, const Formula& formula, const Plain& plain) {
  const auto [compiled, interpreted] = in_every_form(values, formula);
  for (int i = 0; i < compiled.extent(0); ++i) {
    CHECK_MESSAGE(same_bits(compiled(i), static_cast<T>(plain(values[i]))), +compiled(i), " at ", +values[i]);
    CHECK_MESSAGE(same_bits(interpreted(i), compiled(i)), "Interp, at ", +values[i]);
  }
}

template <class T>
std::vector<T> with_extremes(std::vector<T> values) {
  using Limits = std::numeric_limits<T>;
  values.insert(values.end(), {Limits::denorm_min(), -Limits::min() / 3, Limits::max(), Limits::lowest()});
  return values;
}

TEST_CASE_TEMPLATE("a math function has C's special values, and the same bits in every form", T, float, double) {
  const std::vector<T> values = with_extremes(landmarks<T>());
  for (const UnaryFunction<T>& function : unary_functions<T>()) {
    INFO(std::string(function.name));
    const auto [compiled, interpreted] = in_every_form(values, function.staged);
    for (int i = 0; i < compiled.extent(0); ++i) {
      CHECK_MESSAGE(ulps(compiled(i), function.exact(values[i])) <= 5, "at ", values[i]);
      CHECK_MESSAGE(ulps(interpreted(i), function.exact(values[i])) <= 5, "Interp, at ", values[i]);
    }
  }
}

template <class T, class Formula>
int count_wrong(const std::vector<T>& values, const Formula& formula, const std::vector<T>& wanted) {
  Func<T, 1> f{"f"};
  f(x) = formula(view_of(values)(x));
  const Buffer<T, 1> got = realize<Cpu>(f, {static_cast<int32_t>(values.size())});
  int wrong = 0;
  for (int i = 0; i < got.extent(0); ++i) wrong += got(i) == wanted[i] ? 0 : 1;
  return wrong;
}

TEST_CASE_TEMPLATE("whole powers of two, their logarithms and the roots of cubes are exact", T, float, double) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> exponents, powers, roots, cubes;
  for (int n = Limits::min_exponent - Limits::digits; n < Limits::max_exponent; ++n) {
    exponents.push_back(static_cast<T>(n));
    powers.push_back(std::ldexp(T(1), n));
  }
  for (int n = -255; n <= 255; ++n) {
    roots.push_back(std::ldexp(static_cast<T>(n), n % 30));
    cubes.push_back(roots.back() * roots.back() * roots.back());
  }
  CHECK(count_wrong(exponents, [](const auto& a) { return exp2(a); }, powers) == 0);
  CHECK(count_wrong(powers, [](const auto& a) { return log2(a); }, exponents) == 0);
  CHECK(count_wrong(cubes, [](const auto& a) { return cbrt(a); }, roots) == 0);
}

TEST_CASE_TEMPLATE("fract and the inverses are plain arithmetic", T, float, double) {
  const std::vector<T> values = with_extremes(landmarks<T>());
  check_exact(values, [](const auto& a) { return fract(a); }, [](T a) { return a - std::trunc(a); });
  check_exact(values, [](const auto& a) { return fast_inverse(a); }, [](T a) { return 1 / a; });
  check_exact(values, [](const auto& a) { return fast_inverse_sqrt(a); }, [](T a) { return 1 / std::sqrt(a); });
}

TEST_CASE("no product is fused into a fract, which could make it negative") {
  check_exact<float>({10, 20, 30}, [](const auto& a) { return fract(a * 0.7F); }, [](float) { return 0; });
}

TEST_CASE_TEMPLATE("zeros are counted in the operand's own width", T, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                   uint32_t, int64_t, uint64_t) {
  using Bits = std::make_unsigned_t<T>;
  const std::vector<T> values = integer_landmarks<T>();
  check_exact(
      values, [](const auto& a) { return count_leading_zeros(a); }, [](T a) { return std::countl_zero(Bits(a)); });
  check_exact(
      values, [](const auto& a) { return count_trailing_zeros(a); }, [](T a) { return std::countr_zero(Bits(a)); });
}

template <class Backend, class T>
void check_divisions(const std::vector<T>& values) {
  const Var y{"y"};
  const Input<T, 1> a{"a"};
  Func<T, 2> quotient{"quotient"}, remainder{"remainder"};
  quotient(x, y) = div_round_to_zero(a(x), a(y));
  remainder(x, y) = mod_round_to_zero(a(x), a(y));
  quotient.vectorize(x, 8);
  const auto count = static_cast<int32_t>(values.size());
  const Buffer<T, 2> q(count, count), r(count, count);
  jit<Backend>(Pipeline{"divisions", inputs(a), outputs(quotient, remainder)})(view_of(values), q, r);
  int wrong = 0;
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < count; ++j) {
      const __int128_t n = values[i], d = values[j];
      wrong += q(i, j) == static_cast<T>(d == 0 ? 0 : n / d) && r(i, j) == static_cast<T>(d == 0 ? 0 : n % d) ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE_TEMPLATE("a division that rounds to zero is C++'s, and is defined for every divisor", T, int8_t, int16_t,
                   uint16_t, int32_t, int64_t) {
  std::vector<T> values = integer_landmarks<T>();
  for (int i = -128; sizeof(T) == 1 && i < 128; ++i) values.push_back(static_cast<T>(i));
  check_divisions<Interp>(values);
  check_divisions<Cpu>(values);
  if constexpr (std::is_signed_v<T>) {
    check_exact(
        integer_landmarks<T>(), [](const auto& a) { return div_round_to_zero(a, -7); }, [](T a) { return a / -7; });
    check_exact(
        integer_landmarks<T>(), [](const auto& a) { return mod_round_to_zero(a, 8); }, [](T a) { return a % 8; });
  }
}

/// The first and the last element that `table(index)` needs, for x from `first` to `last`.
template <class Backend>
std::pair<int, int> needed(const Expr<int32_t>& index, int first, int last) {
  const Input<int32_t, 1> table{"table"};
  Func<int32_t, 1> f{"f"};
  f(x) = table(index);
  const Buffer<int32_t, 1> given(1), out = Buffer<int32_t, 1>(last - first + 1).translated(0, first);
  const auto box = jit<Backend>(Pipeline{"lookup", inputs(table), outputs(f)}).required(given, out)[0].dims;
  return {box[0].min, box[0].min + box[0].extent - 1};
}

TEST_CASE_TEMPLATE("an index needs only the elements that it can name", Backend, Interp, Cpu) {
  const auto whole = [](const auto& value) { return cast<int32_t>(value); };
  CHECK(needed<Backend>(div_round_to_zero(x, 2), -5, 5) == std::pair(-2, 2));
  CHECK(needed<Backend>(div_round_to_zero(x, -3), 0, 8) == std::pair(-2, 0));
  CHECK(needed<Backend>(mod_round_to_zero(x, 4), 0, 20) == std::pair(0, 3));
  CHECK(needed<Backend>(mod_round_to_zero(x, 4), -20, -1) == std::pair(-3, 0));
  CHECK(needed<Backend>(count_trailing_zeros(x), -9, 9) == std::pair(0, 32));
  CHECK(needed<Backend>(31 - count_leading_zeros(clamp(x, 1, 255)), 0, 999) == std::pair(0, 7));
  CHECK(needed<Backend>(whole(fract(x * 0.37F) * 256), 0, 99) == std::pair(0, 255));
  CHECK(needed<Backend>(whole(log2(x)), 3, 100) == std::pair(1, 6));
  CHECK(needed<Backend>(whole(acos(x * 0.1F) * 10), -5, 5) == std::pair(10, 20));
  CHECK(needed<Backend>(whole(cosh(x)), -3, 2).second == 10);
  CHECK(needed<Backend>(whole(erfc(x) * 10), -1, 1) == std::pair(1, 18));
}

TEST_CASE("random integers use every bit, repeat for a point, and are new for each call") {
  constexpr int count = 4096;
  const Expr<uint32_t> noise = random_uint();
  Func<std::tuple<uint32_t, int32_t>, 1> pair{"pair"};
  pair(x) = {noise, random_int()};
  pair.vectorize(x, 8);
  const Pipeline pipeline{"noise", inputs(), outputs(pair)};
  const Buffer<uint32_t, 1> plain(count), plain_again(count);
  const Buffer<int32_t, 1> with_sign(count), with_sign_again(count);
  jit<Cpu>(pipeline)(plain, with_sign);
  jit<Interp>(pipeline)(plain_again, with_sign_again);
  CHECK(std::equal(plain.data(), plain.data() + count, plain_again.data()));
  CHECK(std::equal(with_sign.data(), with_sign.data() + count, with_sign_again.data()));
  for (int bit = 0; bit < 32; ++bit) {
    std::array<int, 4> pairs{};  // of that bit in the two streams
    for (int i = 0; i < count; ++i) ++pairs.at((plain(i) >> bit & 1) * 2 + (with_sign(i) >> bit & 1));
    for (const int seen : pairs) CHECK(std::abs(seen - count / 4) < 150);
  }
}

TEST_CASE("Weft's functions leave plain numbers to the C library") {
  const double half = 0.5;
  CHECK(log2(8.0) + exp2(2) + cbrt(8.0) == 9);
  CHECK(asin(half) + acos(half) == doctest::Approx(std::atan2(1, 0)));
  CHECK(cosh(half) - sinh(half) == doctest::Approx(1 + expm1(-half)));
}

/// out[0], after `declarations` and a pipeline with this body.
template <class Backend>
double run_script(const std::string& body, const std::string& declarations = {}) {
  const script::Module module = script::parse(
      declarations + "\n@pipeline(version=1)\ndef f(n: i32, g: f32, out: Output[f64, 1]):\n    " + body + "\n");
  const Buffer<double, 1> out(1);
  script::jit<Backend, void(int32_t, float, Buffer<double, 1>)>(script::parse(script::emit(module)))(-7, 0.25F, out);
  return out(0);
}

TEST_CASE_TEMPLATE("a script has the same functions", Backend, script::Evaluator, Cpu) {
  const auto value_of = [](const std::string& call) { return run_script<Backend>("out[0] = f64(" + call + ")"); };
  for (const UnaryFunction<float>& function : unary_functions<float>()) {
    const std::string name = function.name;
    const float wanted = function.exact(name == "acosh" ? 1.25 : 0.25);
    CHECK_MESSAGE(value_of(name + (name == "acosh" ? "(g + 1)" : "(g)")) == doctest::Approx(wanted), name);
  }
  CHECK(value_of("div_round_to_zero(n, 2) * 10 + mod_round_to_zero(n, 4)") == -33);
  CHECK(value_of("count_leading_zeros(u8(-n)) * 10 + count_trailing_zeros(n - 1)") == 53);
  CHECK(value_of("fast_inverse(g) + fast_inverse_sqrt(g) + fract(g - 2) + fast_inverse(2)") == 5.75);
  check_error(Errc::syntax, "'div_round_to_zero' takes integers, not f32",
              [&] { value_of("div_round_to_zero(g, 2)"); });
  check_error(Errc::syntax, "'fast_inverse' takes a number", [&] { value_of("fast_inverse(n < 0)"); });
}

TEST_CASE("a script that is older than a function may use its name") {
  CHECK(run_script<Cpu>("log2 = n + 1\n    fract = log2 * 2\n    out[0] = f64(fract)") == -12);
  CHECK(run_script<Cpu>("out[0] = cbrt(f64(n))", "cbrt = extern(\"fabs\", f64, [f64])") == 7);
  for (const ir::Operation& row : ir::rows::all) {
    const bool is_later = (row.op >= ir::Op::exp2 && row.op <= ir::Op::erfc) || row.op == ir::Op::fract ||
                          (ir::is_bit_count(row.op) && row.op != ir::Op::popcount);
    const std::string name(row.name);
    if (is_later)
      CHECK(run_script<script::Evaluator>("out[0] = " + name + "(-2.0)", name + " = extern(\"fabs\", f64, [f64])") ==
            2);
  }
}

}  // namespace
