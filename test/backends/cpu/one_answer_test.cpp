// A value depends on the algorithm, the options and the target, and never on the schedule.
#include <weft/cpu.hpp>
#include <weft/script.hpp>

#include "backends/cpu/threads.hpp"
#include "include/lang/support.hpp"

#include <cfenv>
#include <cmath>

namespace weft::test {
namespace {

const bool has_fma = Target{}.has_fma();

/// What `formula` gives for each of `values`: in scalars, in vectors, and folded at compile time.
template <class T, class Formula>
auto in_every_form(const std::vector<T>& values, const Formula& formula) {
  using Result = detail::ValueType<decltype(formula(Expr<T>(values[0])))>;
  const int count = static_cast<int>(values.size());
  std::vector<Expr<Result>> folded;
  for (const T value : values) folded.push_back(formula(Expr<T>(value)));
  std::vector<std::vector<Result>> results;
  for (int form = 0; form < 3; ++form) {
    Func<Result, 1> f;
    f(x) = form == 2 ? mux(x, folded) : Expr<Result>(formula(buffer_of(values)(clamp(x, 0, count - 1))));
    form == 1 ? f.vectorize(x, 16, Tail::guard) : f.unroll(x, 1);
    results.push_back(values_of(realize<Cpu>(f, {count})));
  }
  return results;
}

// With these, a * a - b is 2^-24 if it is fused, and otherwise 0.
constexpr float a_value = 1 + 0x1p-12F, b_value = 1 + 0x1p-11F, residue = 0x1p-24F;

struct Residue {
  Param<float> a{"a"}, b{"b"};
  Func<float, 1> inner{"inner"}, out{"out"};

  auto pipeline() const { return Pipeline{"residue", inputs(a, b), outputs(out)}; }

  /// Interp and Cpu must agree on it.
  float value(const Options& options = {}) const {
    const Buffer<float, 1> compiled(9), interpreted(9);
    jit<Cpu>(pipeline(), options)(a_value, b_value, compiled);
    jit<Interp>(pipeline(), options)(a_value, b_value, interpreted);
    CHECK(values_of(compiled) == values_of(interpreted));
    return compiled(8);
  }
};

TEST_CASE_FIXTURE(Residue, "a product is fused where one definition adds it, if the target has FMA") {
  out(x) = a * a - b;
  CHECK(value() == (has_fma ? residue : 0));
  CHECK(value(strict) == 0);
  if (Target{}.is_x86()) CHECK(value({.target = "sse4.2"}) == 0);
  CHECK(holds(script::emit(script::lower<Cpu>(pipeline())), "fma(") == has_fma);
}

TEST_CASE_FIXTURE(Residue, "inlining fuses nothing") {
  inner(x) = a * a;
  out(x) = inner(x) - b;
  CHECK(value() == 0);
  out.vectorize(x, 8);
  CHECK(value() == 0);
  inner.compute_root();
  CHECK(value() == 0);
}

TEST_CASE_FIXTURE(Residue, "a Func's own float mode goes with it when it is inlined") {
  inner(x) = a * a - b;
  out(x) = inner(x) * 2 + (a * a - b);
  const float unit = has_fma ? residue : 0;
  CHECK(value() == 3 * unit);
  inner.float_mode(FloatMode::strict);
  CHECK(value() == unit);
  inner.float_mode(FloatMode::contract);
  CHECK(value(strict) == 2 * unit);
}

TEST_CASE_FIXTURE(Residue, "an inline reduction has the mode of the Func that holds it") {
  const RDom r(0, 2);
  const Expr<float> total = sum(select(r == 0, -b, a) * select(r == 0, 1.0F, a));
  inner(x) = total;
  out(x) = inner(x) * 2 + total;
  inner.float_mode(FloatMode::strict);
  CHECK(value() == (has_fma ? residue : 0));
}

TEST_CASE_FIXTURE(Residue, "a fast Func leaves its neighbours exact") {
  const Param<float> large{"large"};
  inner(x) = a * 2;
  out(x) = ((inner(x) + large) - large) + b;
  inner.float_mode(FloatMode::fast);
  const Buffer<float, 1> result(1);
  jit<Cpu>(Pipeline{"p", inputs(a, b, large), outputs(out)})(1.0F, 3.0F, 1e30F, result);
  CHECK(result(0) == 3);
}

TEST_CASE("a script fuses only what it writes out") {
  const auto value_of = [](const std::string& formula) {
    const std::string text = "@pipeline\ndef f(a: f32, b: f32, out: Output[f32, 1]):\n    out[0] = " + formula + "\n";
    const Buffer<float, 1> out(1);
    script::jit<Cpu, void(float, float, Buffer<float, 1>)>(script::parse(text))(a_value, b_value, out);
    return out(0);
  };
  CHECK(value_of("a * a - b") == 0);
  CHECK(value_of("fma(a, a, -b)") == residue);
}

TEST_CASE_FIXTURE(Residue, "verify checks the code that jit gives, to the last bit") {
  out(x) = a * a - b;
  const Buffer<float, 1> result(3);
  CHECK(verify<Cpu>(pipeline(), a_value, b_value, result));
  CHECK(result(0) == value());
}

TEST_CASE("explain names each directive that regroups floats") {
  const Input<float, 2> in{"in"};
  const auto report_after = [&](const std::function<void(const Func<float, 1>&, const RDom&)>& schedule) {
    const RDom r(0, 8, 0, 8);
    Func<float, 1> total{"total"};
    total(x) = 0.0F;
    total(x) += in(r.x, r.y) * 3;
    schedule(total, r);
    return explain(Pipeline{"p", inputs(in), outputs(total)}, Buffer<float, 2>(8, 8), Buffer<float, 1>(2)).text;
  };
  const std::string words = "in another order";
  CHECK(!holds(report_after([](const auto& f, const auto& r) { f.update().reorder(x, r.x, r.y).unroll(r.x); }), words));
  CHECK(holds(report_after([](const auto& f, const auto& r) { f.update().reorder(r.y, r.x); }), words));
  check_error(Errc::bad_schedule, {"fuse", "reorder its RVars first"},
              [&] { report_after([](const auto& f, const auto& r) { f.update().fuse(r.y, r.x, RVar{}); }); });
  CHECK(holds(report_after([](const auto& f, const auto& r) { f.update().reorder(r.y, r.x).fuse(r.y, r.x, RVar{}); }),
              words));
  CHECK(holds(report_after([](const auto& f, const auto& r) { f.update().atomic().parallel(r.y); }), words));
  CHECK(
      holds(report_after([](const auto& f, const auto& r) { f.update().rfactor(r.y, Var{}).compute_root(); }), words));
}

TEST_CASE_TEMPLATE("a cast of a float saturates, and gives 0 for NaN", T, int8_t, uint8_t, uint16_t, int32_t, uint32_t,
                   int64_t, uint64_t) {
  constexpr T least = std::numeric_limits<T>::lowest(), most = std::numeric_limits<T>::max();
  const std::vector<T> wanted{0, 0, most, least, most, least, most, std::is_signed_v<T> ? T(-1) : T(0), 100};
  const auto check_from = [&]<class F>(F past_most) {
    const std::vector<F> values{NAN, -NAN, INFINITY, -INFINITY, 1e30F, -1e30F, past_most, -1.5F, 100.75F};
    for (const auto& got : in_every_form(values, [](const auto& v) { return cast<T>(v); })) CHECK(got == wanted);
  };
  check_from(std::ldexp(1.0F, std::numeric_limits<T>::digits));
  check_from(std::ldexp(1.0, std::numeric_limits<T>::digits));
}

TEST_CASE_TEMPLATE("a math function has the same bits in a scalar, in a vector and folded", T, float, double) {
  std::vector<T> values;
  for (int i = 1; i <= 24; ++i) values.push_back(static_cast<T>(i * i * 0.0371));
  using Formula = Expr<T> (*)(const Expr<T>&);
  for (const Formula formula : std::initializer_list<Formula>{
           [](const Expr<T>& v) { return exp(v) + log(v) * erf(v); },
           [](const Expr<T>& v) { return sin(v) * tan(v) - cos(v) / tanh(v); },
           [](const Expr<T>& v) { return pow(v, T(0.5)) + pow(T(10), v / 9) + pow(v, T(-1)) + atan2(v, T(3)); }}) {
    const auto results = in_every_form(values, formula);
    CHECK(results[1] == results[0]);
    CHECK(results[2] == results[0]);
  }
}

TEST_CASE_TEMPLATE("hypot overflows and underflows only where its result does", T, float, double) {
  const T huge = std::ldexp(T(1), std::numeric_limits<T>::max_exponent - 3);
  const T tiny = std::numeric_limits<T>::denorm_min();
  const std::vector<T> scales{huge, tiny, 1, 0, huge * 2, INFINITY};
  const std::vector<T> wanted{5 * huge, 5 * tiny, 5, 0, INFINITY, INFINITY};
  for (const auto& got : in_every_form(scales, [](const auto& v) { return hypot(v * -3, v * 4); }))
    CHECK(got == wanted);
}

TEST_CASE_TEMPLATE("an integer lerp stops at its ends", T, uint8_t, int16_t, uint32_t) {
  const std::vector<float> weights{-0.01F, 1.01F, -1e9F, INFINITY, NAN};
  for (const auto& got : in_every_form(weights, [](const auto& w) { return lerp(Expr<T>(10), Expr<T>(100), w); }))
    CHECK(got == std::vector<T>{10, 100, 10, 100, 10});
}

TEST_CASE("a NaN pixel reads the element that its index names") {
  const Input<float, 1> in{"in"};
  const Expr<float> pixel = in(x);
  for (const auto& [index, wanted] : std::vector<std::pair<Expr<int32_t>, int32_t>>{
           {cast<int32_t>(sin(pixel) * 4 + 9), 0},
           {saturating_cast<int32_t>(tanh(pixel) * 4 + 9), 0},
           {cast<int32_t>(clamp(sqrt(cast<float>(x - 3)) + 9, 2.0F, 20.0F)), 2},
           {cast<int32_t>(min(7.0F, max(5.0F, pixel))), 0}}) {
    Func<int32_t, 1> table{"table"}, out{"out"};
    table(x) = 50 + x;
    out(x) = table(clamp(index, -99, 99));
    table.compute_root();
    const Buffer<int32_t, 1> result(1);
    jit<Cpu>(Pipeline{"p", inputs(in), outputs(out)})(buffer_of<float>({NAN}), result);
    CHECK(result(0) == 50 + wanted);
  }
}

TEST_CASE_TEMPLATE("the caller's rounding mode changes nothing, and is kept", Backend, Cpu, Interp) {
  const Param<float> small{"small"};
  Func<float, 1> out{"out"};
  out(x) = (cast<float>(x % 2 + 1) + small) + (Expr<float>(4.0F) + 1e-10F);
  out.parallel(x, 64);
  const Buffer<float, 1> result(1 << 14);
  std::fesetround(FE_UPWARD);
  const auto call = jit<Backend>(Pipeline{"p", inputs(small), outputs(out)});
  call(1e-10F, result);
  const int kept = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(kept == FE_UPWARD);
  CHECK(std::ranges::count(values_of(result), 5.0F) == result.size() / 2);
  CHECK(std::ranges::count(values_of(result), 6.0F) == result.size() / 2);
}

TEST_CASE_TEMPLATE("an extern's rounding mode ends with it", Backend, Cpu, Interp) {
  const auto round_up = +[](float value) { return std::fesetround(FE_UPWARD) == 0 ? value : 0; };
  Func<float, 1> out{"out"};
  out(x) = Extern{"round_up", round_up}(cast<float>(x + 1)) + 1e-10F;
  CHECK(values_of(realize<Backend>(out, {3})) == std::vector<float>{1, 2, 3});
}

#ifdef __x86_64__
TEST_CASE("flush-to-zero in the caller, or in an executor's threads, changes nothing") {
  static constexpr unsigned flushing = 0x8040;
  const Param<float> tiny{"tiny"};
  Func<float, 1> out{"out"};
  out(x) = tiny * cast<float>(x % 2 + 2);
  out.parallel(x, 64);
  const auto call = jit<Cpu>(Pipeline{"p", inputs(tiny), outputs(out)});
  const unsigned usual = __builtin_ia32_stmxcsr();
  const Buffer<float, 1> result(1 << 20);
  Context context;
  ThreadPerJob threads;  // a new thread starts with the state of the one that makes it
  context.set_executor(threads.executor(3));
  __builtin_ia32_ldmxcsr(usual | flushing);
  call(context, 1e-42F, result);
  const unsigned kept = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(usual);
  CHECK((kept & flushing) == flushing);
  CHECK(std::ranges::count(values_of(result), 0.0F) == 0);
}
#endif

}  // namespace
}  // namespace weft::test
