// Reductions over a whole Array.
#include "support.hpp"

#include <cmath>

namespace weft::test {
namespace {

const Input<int32_t, 2> src{"src"};
const Input<float, 2> real{"real"};
const RDom all(src), all_real(real);

template <class T>
Buffer<T, 0> scalar() {
  return Buffer<T, 0>::scalar();
}

/// Compares each output with that of one process, and tells whether any rank sent an element.
template <class T, class... Outputs>
bool moves_elements(const AnyPipeline& pipeline, const Buffer<T, 2>& in, const Outputs&... right) {
  jit<Cpu>(pipeline)(in, right...);
  const mpi::AnyCallable call = mpi::jit<Cpu>(pipeline);
  take_bytes_sent();
  for (const mpi::Array<T, 2>& array : {spread(in), in_rows(in)}) {
    const auto check_outputs = [&](const Outputs&... found) {
      call(array, found...);
      CHECK((agrees(found, right) && ...));
    };
    check_outputs(right.copy().fill(99)...);
  }
  return sum_over_ranks(take_bytes_sent()) != 0;
}

TEST_CASE("a histogram starts from its own values once, and later updates go on from it") {
  const Func<int32_t, 1> below{"below"};
  const RDom bin(1, 100);
  below(x) = x;
  below(src(all.x, all.y)) += 1;
  below(bin) += below(bin - 1);
  const Pipeline pipeline{"cumulate", inputs(src), outputs(below)};
  CHECK(!moves_elements(pipeline, noise<int32_t>(90, 70), Buffer<int32_t, 1>(101)));
  CHECK(!moves_elements(pipeline, noise<int32_t>(1, 4), Buffer<int32_t, 1>(101)));
  const Buffer<int32_t, 2> in = noise<int32_t>(90, 70);
  in(89, 69) = 101;
  check_error(Errc::out_of_bounds, "101", [&] { mpi::jit<Cpu>(pipeline)(spread(in), Buffer<int32_t, 1>(101)); });
}

TEST_CASE("an element of an Array may give the size of a domain, and change between calls") {
  const RDom r(0, src.width(), 0, src(0, src.height() - 1));
  const Func<int32_t, 0> total{"total"};
  total() = sum(src(r.x, r.y));
  const auto call = mpi::jit<Cpu>(Pipeline{"total", inputs(src), outputs(total)});
  const auto ones = Buffer<int32_t, 2>(10, 40).fill(1);
  const auto found = scalar<int32_t>();
  for (const int rows : {30, 7}) {
    ones(0, 39) = rows;
    call(spread(ones), found);
    CHECK(found() == 10 * rows);
  }
}

TEST_CASE("each kind of accumulation is combined") {
  const Func<std::tuple<uint8_t, int32_t, int32_t, bool, uint8_t>, 0> totals{"totals"};
  const Expr v = src(all.x, all.y);
  totals() = {uint8_t{3}, 1000, 7, true, uint8_t{0}};
  totals() = {get<0>(totals()) - cast<uint8_t>(v), select(v > 20, min(get<1>(totals()), v), get<1>(totals())),
              (v | 1) * get<2>(totals()), get<3>(totals()) && v < 101,
              saturating_add(get<4>(totals()), cast<uint8_t>(v / 100))};
  CHECK(!moves_elements(Pipeline{"totals", inputs(src), outputs(totals)}, noise<int32_t>(60, 50), scalar<uint8_t>(),
                        scalar<int32_t>(), scalar<int32_t>(), scalar<bool>(), scalar<uint8_t>()));
}

TEST_CASE("a selection keeps its rule for ties, and skips NaN, under any blocks") {
  const Func<std::tuple<int32_t, int32_t, float>, 0> first{"first"};
  const Func<std::tuple<float, int32_t>, 0> last{"last"};
  const Func<float, 0> least{"least"};
  const Expr v = real(all_real.x, all_real.y);
  first() = argmax(v);
  last() = {-1.0F, 0};
  last() = select(v >= get<0>(last()), Tuple(v, all_real.x + 100 * all_real.y), last());
  least() = minimum(v);
  const Buffer<float, 2> in = Buffer<float, 2>(60, 60).fill(5);
  in(50, 3) = in(4, 20) = in(55, 40) = in(2, 58) = 9;
  in(59, 1) = -0.0F;
  in(0, 2) = 0;
  in(59, 59) = in(0, 0) = NAN;
  CHECK(!moves_elements(Pipeline{"extremes", inputs(real), outputs(first, last, least)}, in, scalar<int32_t>(),
                        scalar<int32_t>(), scalar<float>(), scalar<float>(), scalar<int32_t>(), scalar<float>()));
}

TEST_CASE("reductions in the middle of a pipeline follow each other, with or without a schedule") {
  for (const bool is_scheduled : {false, true}) {
    const Func<int32_t, 0> mean{"mean"};
    const Func<int32_t, 1> counts{"counts"};
    const Func<int32_t, 2> level{"level"}, out{"out"};
    mean() = sum(src(all.x, all.y)) / (src.width() * src.height());
    level(x, y) = clamp(src(x, y) - mean(), -8, 8);
    counts(x) = 0;
    counts(level(all.x, all.y)) += 1;
    out(x, y) = counts(level(x, y));
    if (is_scheduled) {
      mean.compute_root();
      counts.compute_root().update().rfactor(all.y, z).compute_root().update().parallel(z);
      out.vectorize(x, 8);
    }
    const Pipeline pipeline{"equalize", inputs(src), outputs(out)};
    const Buffer<int32_t, 2> in = noise<int32_t>(80, 60), right(80, 60);
    jit<Cpu>(pipeline)(in, right);
    const auto result = spread(Buffer<int32_t, 2>(80, 60));
    take_bytes_sent();
    mpi::jit<Cpu>(pipeline)(spread(in), result);
    CHECK(take_bytes_sent() == 0);
    CHECK(agrees(result.local(), right));
    CHECK(!holds(explain(pipeline, spread(in), result).text, "without your schedule"));
  }
}

TEST_CASE("a sum of floats is regrouped only when that is asked for") {
  const Func<float, 0> total{"total"};
  total() = 0.0F;
  total() += 1 / (1 + real(all_real.x, all_real.y));
  const Pipeline pipeline{"total", inputs(real), outputs(total)};
  const Buffer<float, 2> in = noise<float>(90, 70);
  const auto right = scalar<float>(), found = scalar<float>();
  CHECK(moves_elements(pipeline, in, right) == (ranks() > 1));
  CHECK(holds(explain(pipeline, spread(in), found).text, "would regroup floats") == (ranks() > 1));
  const auto fast = mpi::jit<Cpu>(pipeline, {.float_mode = FloatMode::fast});
  total.update().atomic();
  for (const auto& call : {fast, mpi::jit<Cpu>(pipeline)}) {
    call(spread(in), found.fill(0));
    CHECK(take_bytes_sent() == 0);
    CHECK(found() == doctest::Approx(right()).epsilon(1e-4));
  }
}

TEST_CASE("sums of rows and of columns are exact, and no rank holds the whole") {
  const RDom across(0, real.width()), down(0, real.height());
  const Func<float, 1> rows{"rows"}, columns{"columns"};
  rows(y) = sum(1 / (1 + real(across, y)));
  columns(x) = sum(1 / (1 + real(x, down)));
  const Buffer<float, 2> in = noise<float>(60, 60);
  for (const Func<float, 1>& each : {rows, columns}) {
    const Pipeline pipeline{"sums", inputs(real), outputs(each)};
    moves_elements(pipeline, in, Buffer<float, 1>(60));
    CHECK(!holds(explain(pipeline, spread(in), Buffer<float, 1>(60)).text, "whole"));
  }
}

}  // namespace
}  // namespace weft::test
