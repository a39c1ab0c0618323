// What the front end's tests share. Those that use `Backend` are built once for each backend.
#pragma once

#include <weft/cpu.hpp>

#include "checks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#ifndef TEST_BACKEND
#define TEST_BACKEND Interp
#endif

namespace weft::test {

using Backend = TEST_BACKEND;
using Ints = std::vector<int32_t>;
using Line = Func<int32_t, 1>;
using Grid = Func<int32_t, 2>;

inline const Var x{"x"};
inline const Var y{"y"};
inline const Options strict{.float_mode = FloatMode::strict};

template <class T>
constexpr T lowest = std::numeric_limits<T>::lowest();
template <class T>
constexpr T highest = std::numeric_limits<T>::max();

template <class T>
Buffer<T, 1> buffer_of(const std::vector<T>& values) {
  Buffer<T, 1> buffer(values.size());
  for (size_t i = 0; i < values.size(); ++i) buffer(i) = values[i];
  return buffer;
}

/// Dimension 0 fastest.
template <class T, int N>
std::vector<std::remove_const_t<T>> values_of(const Buffer<T, N>& buffer) {
  std::vector<std::remove_const_t<T>> values;
  const weft_buffer view = buffer.native();
  detail::for_each_point(detail::dims_of(view), [&](const detail::Point& point) {
    values.push_back(*reinterpret_cast<T*>(detail::address_of(view, point)));
  });
  return values;
}

/// An expression in `x`, at x = 0, 1, ...
template <class E>
auto first(int count, const E& expression) {
  Func<typename E::staged_type, 1> f{"f"};
  f(x) = expression;
  return values_of(realize<Backend>(f, {count}, strict));
}

/// A staged function of columns of values. They come through Inputs, so nothing can be folded away.
template <class F, class... T>
auto mapped(const F& function, const std::vector<T>&... columns) {
  const auto run = [&](const Input<T, 1>&... given) {
    const Expr value = function(given(x)...);
    Func<typename decltype(value)::staged_type, 1> f{"f"};
    f(x) = value;
    Buffer<typename decltype(value)::staged_type, 1> out(std::max({columns.size()...}));
    jit<Backend>(Pipeline{"mapped", inputs(given...), outputs(f)}, strict)(buffer_of(columns)..., out);
    return values_of(out);
  };
  return run(Input<T, 1>{}...);
}

/// "file:line" of the call.
inline std::string here(ir::Location where = ir::Location::current()) { return where.text(); }

}  // namespace weft::test

template <class T>
struct doctest::StringMaker<std::vector<T>> {
  static String convert(const std::vector<T>& values) {
    String text = "{";
    for (const T value : values) text += (std::to_string(+value) + " ").c_str();
    return text + "}";
  }
};
