// The math functions of one operand, staged and from the C library, for tests that go through all of them.
#pragma once

#include <weft/interface.hpp>

#include <cmath>
#include <limits>
#include <vector>

namespace weft::test {

template <class T>
struct UnaryFunction {
  const char* name;
  Expr<T> (*staged)(const Expr<T>&);
  long double (*exact)(long double);
};

template <class T>
std::vector<UnaryFunction<T>> unary_functions() {
#define FUNCTION(name)                                                                          \
  {                                                                                             \
    #name, [](const Expr<T>& a) { return name(a); }, [](long double a) { return std::name(a); } \
  }
  return {FUNCTION(exp),   FUNCTION(exp2),  FUNCTION(expm1), FUNCTION(log),  FUNCTION(log2),
          FUNCTION(log1p), FUNCTION(cbrt),  FUNCTION(sin),   FUNCTION(cos),  FUNCTION(tan),
          FUNCTION(asin),  FUNCTION(acos),  FUNCTION(sinh),  FUNCTION(cosh), FUNCTION(tanh),
          FUNCTION(asinh), FUNCTION(acosh), FUNCTION(atanh), FUNCTION(erf),  FUNCTION(erfc)};
#undef FUNCTION
}

/// Zeros, infinities, NaN, both sides of each domain's edges, and some ordinary numbers. None is subnormal.
template <class T>
std::vector<T> landmarks() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::quiet_NaN()};
  for (const T size : {T(0), T(1e-20), T(0.3), T(0.5), T(0.8), 1 - Limits::epsilon() / 2, T(1), 1 + Limits::epsilon(),
                       T(2.7), T(8), T(1e25), Limits::infinity()}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

/// The same, for an integer type.
template <class T>
std::vector<T> integer_landmarks() {
  using Limits = std::numeric_limits<T>;
  return {0,
          1,
          2,
          3,
          7,
          8,
          96,
          T(-1),
          T(-2),
          T(-7),
          T(-8),
          Limits::max(),
          T(Limits::max() / 2 + 1),
          Limits::min(),
          T(Limits::min() + 1)};
}

template <class T>
Buffer<const T, 1> view_of(const std::vector<T>& values) {
  return Buffer<const T, 1>(values.data(), {Dim{0, static_cast<int32_t>(values.size()), 1}});
}

}  // namespace weft::test
