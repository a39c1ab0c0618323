// Measures the compiled f32 functions against libm in double. The bounds are those of docs/math.md.
// WEFT_MATH_SAMPLES sets how many arguments each function gets, and prints the worst errors.
// WEFT_MATH_FUNCTIONS lists the functions to measure, with commas between them.
#include <weft/cpu.hpp>

#include <doctest/doctest.h>

#include "backends/loop/math/ulps.hpp"
#include "random/dice.hpp"

#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdlib>

namespace {

using namespace weft;
using Value = Expr<float>;
using Kernel = Callable<void(Buffer<const float, 1>, Buffer<const float, 1>, Buffer<float, 1>)>;

struct Function {
  const char* name;
  double most_ulps;
  Value (*staged)(const Value&, const Value&);
  double (*exact)(double, double);
};

const Function functions[] = {
    {"exp", 2, [](const Value& a, const Value&) { return exp(a); }, [](double a, double) { return std::exp(a); }},
    {"log", 1, [](const Value& a, const Value&) { return log(a); }, [](double a, double) { return std::log(a); }},
    {"sin", 2, [](const Value& a, const Value&) { return sin(a); }, [](double a, double) { return std::sin(a); }},
    {"cos", 2, [](const Value& a, const Value&) { return cos(a); }, [](double a, double) { return std::cos(a); }},
    {"tan", 4, [](const Value& a, const Value&) { return tan(a); }, [](double a, double) { return std::tan(a); }},
    {"tanh", 1.5, [](const Value& a, const Value&) { return tanh(a); }, [](double a, double) { return std::tanh(a); }},
    {"erf", 1.5, [](const Value& a, const Value&) { return erf(a); }, [](double a, double) { return std::erf(a); }},
    {"exp2", 1.5, [](const Value& a, const Value&) { return exp2(a); }, [](double a, double) { return std::exp2(a); }},
    {"expm1", 2, [](const Value& a, const Value&) { return expm1(a); }, [](double a, double) { return std::expm1(a); }},
    {"log2", 1.5, [](const Value& a, const Value&) { return log2(a); }, [](double a, double) { return std::log2(a); }},
    {"log1p", 1.5, [](const Value& a, const Value&) { return log1p(a); },
     [](double a, double) { return std::log1p(a); }},
    {"cbrt", 1, [](const Value& a, const Value&) { return cbrt(a); }, [](double a, double) { return std::cbrt(a); }},
    {"asin", 2.5, [](const Value& a, const Value&) { return asin(a); }, [](double a, double) { return std::asin(a); }},
    {"acos", 1.5, [](const Value& a, const Value&) { return acos(a); }, [](double a, double) { return std::acos(a); }},
    {"sinh", 2, [](const Value& a, const Value&) { return sinh(a); }, [](double a, double) { return std::sinh(a); }},
    {"cosh", 1.5, [](const Value& a, const Value&) { return cosh(a); }, [](double a, double) { return std::cosh(a); }},
    {"asinh", 2, [](const Value& a, const Value&) { return asinh(a); }, [](double a, double) { return std::asinh(a); }},
    {"acosh", 2.5, [](const Value& a, const Value&) { return acosh(a); },
     [](double a, double) { return std::acosh(a); }},
    {"atanh", 2, [](const Value& a, const Value&) { return atanh(a); }, [](double a, double) { return std::atanh(a); }},
    {"erfc", 4.5, [](const Value& a, const Value&) { return erfc(a); }, [](double a, double) { return std::erfc(a); }},
    {"atan2", 2.5, [](const Value& a, const Value& b) { return atan2(a, b); },
     [](double a, double b) { return std::atan2(a, b); }},
    {"pow", 1, [](const Value& a, const Value& b) { return pow(a, b); },
     [](double a, double b) { return std::pow(a, b); }},
};

Kernel compile(const Function& function, const Options& options, int lanes) {
  Var x{"x"};
  Input<float, 1> a{"a"}, b{"b"};
  Func<float, 1> f{function.name};
  f(x) = function.staged(a(x), b(x));
  if (lanes > 1) f.vectorize(x, lanes);
  return jit<Cpu>(Pipeline{"math", inputs(a, b), outputs(f)}, options);
}

struct Samples {
  std::vector<float> a, b;

  void add(float first, float second) {
    a.push_back(first);
    b.push_back(second);
  }

  std::vector<float> through(const Kernel& kernel) const {
    const Dim all{0, static_cast<int32_t>(a.size()), 1};
    std::vector<float> results(a.size());
    kernel(Buffer<const float, 1>(a.data(), {all}), Buffer<const float, 1>(b.data(), {all}),
           Buffer<float, 1>(results.data(), {all}));
    return results;
  }
};

/// Every pair of special and hard values, then arguments from the whole range and from where the results are finite.
Samples make_samples(int count) {
  // 16367173 * 2^72 is the float nearest to a multiple of pi/2.
  const float edges[] = {0,
                         FLT_TRUE_MIN,
                         1e-40f,
                         FLT_MIN,
                         1e-20f,
                         0.5f,
                         0.625f,
                         0.99999994f,
                         1,
                         1.0000001f,
                         1.5707964f,
                         2,
                         3,
                         3.1415927f,
                         4,
                         87.33655f,
                         88.72283f,
                         88.72284f,
                         103.97f,
                         105,
                         8388607.5f,
                         16777215,
                         16777216,
                         16367173 * 0x1p72f,
                         FLT_MAX,
                         INFINITY,
                         NAN,
                         0.50000006f,
                         9.2f,
                         10.05f,
                         89.41598f,
                         89.41599f,
                         127.99999f,
                         128,
                         149.5f,
                         0x1p60f,
                         0x1.000002p60f};
  Samples samples;
  for (const float a : edges) {
    for (const float b : edges) {
      for (int signs = 0; signs < 4; ++signs) samples.add(signs % 2 == 0 ? a : -a, signs < 2 ? b : -b);
    }
  }
  random::Dice dice(1);
  const auto uniform = [&](float low, float high) {
    return low + (high - low) * 0x1p-64f * static_cast<float>(dice.bits());
  };
  const auto any = [&] {
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(dice.bits()));
    return std::isnan(value) ? NAN : value;
  };
  for (int i = 0; i < count; ++i) {
    const float a = dice.pick({any(), any(), uniform(-104, 89), uniform(-4, 4), uniform(0.6f, 1.6f)});
    const float finite_power = uniform(-150, 128) / std::log2(std::abs(a));
    samples.add(a, dice.pick({any(), finite_power, std::round(finite_power), a * uniform(-4, 4)}));
  }
  return samples;
}

TEST_CASE("each function keeps its error bound, in every float mode, with and without FMA, in scalars and vectors") {
  const char* const asked = std::getenv("WEFT_MATH_SAMPLES");
  const Samples samples = make_samples(asked != nullptr ? std::stoi(asked) : 100'000);
  const std::string without_fma = Target{}.is_x86() ? "sse4.2" : "host";
  const std::pair<Options, int> variants[] = {{{.float_mode = FloatMode::strict}, 1},
                                              {{.float_mode = FloatMode::contract}, 16},
                                              {{.float_mode = FloatMode::fast}, 8},
                                              {{.float_mode = FloatMode::contract, .target = without_fma}, 4}};
  for (const Function& function : functions) {
    if (!is_chosen(function.name)) continue;
    std::vector<double> exact(samples.a.size());
    for (size_t i = 0; i < exact.size(); ++i) exact[i] = function.exact(samples.a[i], samples.b[i]);
    for (const auto& [options, lanes] : variants) {
      const std::vector<float> results = samples.through(compile(function, options, lanes));
      size_t worst = 0;
      double error = 0;
      for (size_t i = 0; i < exact.size(); ++i) {
        if (ulps(results[i], exact[i]) > error) error = ulps(results[worst = i], exact[i]);
      }
      const std::string report = std::string(function.name) + " in " + std::to_string(lanes) + " lanes on " +
                                 options.target + ": " + std::to_string(error) + " ulps";
      CHECK_MESSAGE(error <= function.most_ulps, report, " at ", samples.a[worst], ", ", samples.b[worst]);
      if (asked != nullptr) MESSAGE(report);
    }
  }
}

TEST_CASE("a power whose exponent is written as a number keeps its bound") {
  const Samples samples = make_samples(20'000);
  const Var x{"x"};
  const Input<float, 1> a{"a"}, b{"b"};
  for (const float exponent : {-64.0f, -7.0f, -2.0f, -1.0f, 0.0f, 0.5f, 1.0f, 2.0f, 3.0f, 4.0f, 5.0f, 31.0f, 2.2f}) {
    Func<float, 1> f{"f"};
    f(x) = pow(a(x), exponent);
    f.vectorize(x, 8);
    const std::vector<float> results = samples.through(jit<Cpu>(Pipeline{"power", inputs(a, b), outputs(f)}));
    double error = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      error = std::max(error, ulps(results[i], std::pow(double{samples.a[i]}, double{exponent})));
    }
    CHECK_MESSAGE(error <= 2.5, "to the power ", exponent);
  }
}

TEST_CASE("compiled f64 functions call no library, and give the same bits in scalars and in vectors") {
  const Samples samples = make_samples(2'000);
  const Var x{"x"};
  const Input<float, 1> a{"a"};
  const Buffer<const float, 1> given(samples.a.data(), {Dim{0, static_cast<int32_t>(samples.a.size()), 1}});
  const auto check = [&](const char* name, const Expr<double>& value, long double (*exact)(long double), double bound) {
    Func<double, 1> f{"f"};
    f(x) = value;
    const Pipeline pipeline{"f64", inputs(a), outputs(f)};
    const Buffer<double, 1> scalars(given.extent(0)), vectors(given.extent(0));
    jit<Cpu>(pipeline)(given, scalars);
    f.vectorize(x, 8);
    jit<Cpu>(pipeline)(given, vectors);
    CHECK(explain(pipeline).text.find("for each lane") == std::string::npos);
    double error = 0;
    int differences = 0;
    for (int i = 0; i < given.extent(0); ++i) {
      error = std::max(error, ulps(vectors(i), exact(given(i))));
      differences += scalars(i) == vectors(i) || (std::isnan(scalars(i)) && std::isnan(vectors(i))) ? 0 : 1;
    }
    CHECK_MESSAGE(error <= bound, std::string(name));
    CHECK_MESSAGE(differences == 0, std::string(name));
  };
  const Expr<double> argument = cast<double>(a(x));
  check("exp", exp(argument), expl, 1);
  check("log", log(argument), logl, 1.5);
  check("sin", sin(argument), sinl, 2);
  check("tan", tan(argument), tanl, 4);
  check("erf", erf(argument), erfl, 2);
}

TEST_CASE("a power that a float can hold is exact") {
  Samples samples;
  for (int base = -300; base <= 300; ++base) {
    for (int power = 1; power <= 24 && std::pow(std::abs(base), power) <= 0x1p24; ++power) {
      samples.add(static_cast<float>(base), static_cast<float>(power));
    }
    samples.add(static_cast<float>(base * base), 0.5f);
  }
  for (int power = -149; power <= 127; ++power) samples.add(2, static_cast<float>(power));
  const std::vector<float> results = samples.through(compile(*std::rbegin(functions), {}, 8));
  for (size_t i = 0; i < results.size(); ++i) {
    CHECK(results[i] == std::pow(double{samples.a[i]}, double{samples.b[i]}));
  }
}

}  // namespace
