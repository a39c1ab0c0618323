// What schedule_source wrote of each algorithm is pasted after a fresh copy of it.
#include "algorithms.hpp"
#include "checks.hpp"

#include <sstream>

namespace weft::test {
namespace {

/// Without the checks, whose messages hold the lines of directives.
std::string loops_of(const AnyPipeline& pipeline) {
  std::istringstream lines(loop_nest(pipeline));
  std::string loops;
  for (std::string line; std::getline(lines, line);)
    loops += holds(line, ".inc:") || holds(line, ".hpp:") ? "\n" : line + "\n";
  return loops;
}

template <class Algorithm>
void check_same_as_planned(const Algorithm& pasted, std::string_view word) {
  CHECK(loops_of(pasted.pipeline()) == loops_of(autoschedule<Cpu>(Algorithm().pipeline(), for_avx2)));
  check_contains(loops_of(pasted.pipeline()), word);
}

TEST_CASE("the source of a plan gives its loops, whatever the labels are") {
  const Filters filters;
  const auto& out = filters.out;
#include "filters.inc"
  check_same_as_planned(filters, "ring(");
}

TEST_CASE("the source of a plan has its register tiles and its packing") {
  const Product product;
  const auto& out = product.out;
#include "product.inc"
  check_same_as_planned(product, "b_in_sum");
}

TEST_CASE("the source of a plan has its rfactor") {
  const Histogram histogram;
  const auto& counts = histogram.counts;
  const auto& total = histogram.total;
#include "histogram.inc"
  check_same_as_planned(histogram, "counts_partial");
}

TEST_CASE("the source of a user's schedule gives its loops") {
  const ByHand pasted, scheduled;
  const auto& out = pasted.out;
  const auto& rows = pasted.rows;
#include "by_hand.inc"
  scheduled.schedule();
  CHECK(loops_of(pasted.pipeline()) == loops_of(scheduled.pipeline()));
  CHECK(loops_of(pasted.pipeline()) != loops_of(ByHand().pipeline()));
}

TEST_CASE("Handles names what it cannot find") {
  const Filters filters;
  const Handles handles(filters.out);
  CHECK(handles.func<float, 2>("step", 0).image() != handles.func<float, 2>("step", 1).image());
  check_error(Errc::bad_schedule, {"only 2", "step"}, [&] { handles.func<float, 2>("step", 2); });
  check_error(Errc::bad_schedule, {"no Var", "z"}, [&] { handles.var("z"); });
  check_error(Errc::bad_schedule, "another type", [&] { handles.input<uint8_t, 2>("src"); });
}

}  // namespace
}  // namespace weft::test
