// One computation, written in the ways that people write it. All run on one thread, on data that fit in the caches.
#pragma once

#include "../workloads/workload.hpp"

namespace bench {

struct Spelling {
  std::string name;
  Workload workload;
};

struct Group {
  std::string name;
  std::vector<Spelling> spellings;
  /// If not, they differ a little in size or at their edges, and times are for each element of the output.
  bool must_agree = true;
};

std::vector<Group> arithmetic_groups();
std::vector<Group> index_groups();
std::vector<Group> reduction_groups();
std::vector<Group> schedule_groups();

inline constexpr int columns = 1024;
inline constexpr int rows = 64;

/// The sources of most spellings: two pictures, which are a little over twice as wide and tall as the output.
template <class T>
struct Sources {
  weft::Input<T, 2> a{"a"};
  weft::Input<T, 2> b{"b"};
  weft::Param<int32_t> three{"three"};

  template <class Out>
  Spelling finish(std::string name, const weft::Func<Out, 2>& out, int width = columns) const {
    using namespace weft;
    const auto picture = [&](uint64_t seed) { return noise<T>(seed, source_width, source_height); };
    return {std::move(name),
            {.pipeline = Pipeline{"spelling", inputs(a, b, three), outputs(out)},
             .arguments = {picture(1), picture(2), 3, Buffer<Out, 2>(width, rows)},
             .tolerance = std::is_floating_point_v<Out> ? 1e-5 : 0}};
  }

  /// In vectors of the sources' type.
  template <class Value>
  Spelling operator()(std::string name, const Value& value) const {
    return finish(std::move(name), vectorized(weft::Expr(value)));
  }

  template <class Out>
  static weft::Func<Out, 2> vectorized(const weft::Expr<Out>& value) {
    weft::Func<Out, 2> out{"out"};
    out(x, y) = value;
    out.vectorize(x, lanes<T>());
    return out;
  }

  int source_width = 2 * columns + 64;
  int source_height = 2 * rows + 16;
};

}  // namespace bench
