// The functions in kernels, on the backend that WEFT_TEST_GPU names.
#include <weft/cuda.hpp>
#include <weft/vulkan.hpp>

#include <doctest/doctest.h>

#include "backends/loop/math/functions.hpp"
#include "backends/loop/math/ulps.hpp"

#include <cstdlib>

using namespace weft;
using namespace weft::test;

namespace {

const Var x{"x"}, y{"y"}, xi{"xi"};

template <class T>
Buffer<T, 2> on_gpu(const Func<T, 2>& f, int width, int height) {
  f.gpu_tile(x, xi, 8, Tail::guard);
  const char* const name = std::getenv("WEFT_TEST_GPU");
  return name != nullptr && name == std::string("cuda") ? realize<Cuda>(f, {width, height})
                                                        : realize<Vulkan>(f, {width, height});
}

TEST_CASE_TEMPLATE("a math function is near the C library's, and has its special values", T, float, double) {
  std::vector<T> values = landmarks<T>();
  for (int i = -40; i <= 40; ++i) values.push_back(static_cast<T>(i * std::abs(i) * 0.0037));
  const std::vector<UnaryFunction<T>> functions = unary_functions<T>();
  std::vector<Expr<T>> calls;
  for (const UnaryFunction<T>& function : functions) calls.push_back(function.staged(view_of(values)(x)));
  Func<T, 2> f{"f"};
  f(x, y) = mux(y, calls);
  const Buffer<T, 2> got = on_gpu(f, std::ssize(values), std::ssize(calls));
  for (int j = 0; j < got.height(); ++j) {
    for (int i = 0; i < got.width(); ++i) {
      CHECK_MESSAGE(ulps(got(i, j), functions[j].exact(values[i])) <= 5, std::string(functions[j].name), " at ",
                    values[i], " is ", got(i, j));
    }
  }
}

template <class T>
void check_against_interp(const std::vector<Expr<T>>& rows, int width) {
  Func<T, 2> f{"f"};
  f(x, y) = mux(y, rows);
  const int height = std::ssize(rows);
  const Buffer<T, 2> wanted = realize<Interp>(f, {width, height}), got = on_gpu(f, width, height);
  for (int i = 0; i < got.size(); ++i)
    CHECK_MESSAGE(got.data()[i] == wanted.data()[i], "row ", i / width, ", at ", i % width);
}

TEST_CASE_TEMPLATE("counts of zeros, and divisions that round to zero", T, int8_t, uint16_t, int32_t, int64_t) {
  const std::vector<T> values = integer_landmarks<T>();
  const int count = std::ssize(values);
  const Expr<T> a = view_of(values)(x % count), b = view_of(values)(x / count);
  check_against_interp<T>({count_leading_zeros(a), count_trailing_zeros(a), div_round_to_zero(a, b),
                           mod_round_to_zero(a, b), cast<T>(random_int())},
                          count * count);
}

TEST_CASE_TEMPLATE("fract, and the inverses of powers of four", T, float, double) {
  const Expr<T> power = cast<T>(1 << (2 * x));
  check_against_interp<T>({fract(cast<T>(x - 8) * 0.37F), fast_inverse(power), fast_inverse_sqrt(power)}, 15);
}

}  // namespace
