// Fixed cases, in the form that weft-random prints. Each fault that it finds is kept here, named for its cause.
#include <weft/weft.hpp>

#include <doctest/doctest.h>

#include "externs.hpp"
#include "table.hpp"

namespace {

using namespace weft;
using weft::random::Mode;
using weft::random::Spacing;
using weft::random::table;  // NOLINT(misc-unused-using-decls): a printed case may need it

void expect_agreement(const AnyPipeline& pipeline, Mode mode, const std::vector<random::Call>& calls) {
  const random::Outcome outcome = random::check(detail::validated(pipeline), mode, calls);
  CHECK_MESSAGE(outcome.kind == random::Outcome::Kind::agreed, outcome.detail);
}

TEST_CASE("a domain's bounds and its steps compute the same inlined reduction") {
  Func<int32_t, 0> f1{"f1"};
  Func<int32_t, 1> f3{"f3"};
  Var x{"x"};
  RDom r0(1, 2);
  f1() = sum(r0.x);
  RDom r2(0, f1());
  f3(x) = 1;
  f3(x) += f1() * r2;
  f3.compute_root();
  expect_agreement(Pipeline{"random_case", inputs(), outputs(f3)}, Mode::evaluator,
                   {{1, {}, {{{{0, 1}}, Spacing::dense}}}});
}

TEST_CASE("a ring holds the run-ahead that another dimension would allow") {
  Func<int32_t, 2> f2{"f2"};
  Func<int32_t, 1> f4{"f4"};
  Var x{"x"}, y{"y"};
  f2(x, y) = 1;
  f4(x) = f2(x, x);
  f2.compute_at(f4, x).store_root().async();
  expect_agreement(Pipeline{"random_case", inputs(), outputs(f4)}, Mode::passes,
                   {{1, {}, {{{{0, 9}}, Spacing::dense}}}});
}

TEST_CASE("hoisted storage is no larger than the region, whatever bound its extent has") {
  Func<int32_t, 2> f1{"f1"};
  Func<int32_t, 1> f2{"f2"};
  Var x{"x"}, y{"y"};
  f1(x, y) = x + y;
  f2(x) = f1(0, 0) + f1(x / 8, 40);
  f1.compute_at(f2, x).hoist_storage_root();
  expect_agreement(Pipeline{"random_case", inputs(), outputs(f2)}, Mode::evaluator,
                   {{1, {}, {{{{0, 9}}, Spacing::dense}}}});
}

TEST_CASE("rfactor keeps the outer part of a ragged axis") {
  Func<int32_t, 1> f0{"f0"};
  Var x{"x"}, u{"u"};
  RVar inner{"inner"};
  RDom r(0, x + 2);
  f0(x) = 1;
  f0(x) += r;
  f0.update(0).split(r.x, r.x, inner, 2).rfactor(r.x, u).compute_root();
  expect_agreement(Pipeline{"random_case", inputs(), outputs(f0)}, Mode::evaluator,
                   {{1, {}, {{{{0, 9}}, Spacing::dense}}}});
}

TEST_CASE("an update at an index from floats touches more than its readers need") {
  Func<float, 1> f2{"f2"}, f4{"f4"};
  Var x{"x"};
  RDom r2(1, 2);
  f2(x) = 1.0F;
  f2(cast<int32_t>(cast<double>(r2.x))) = f2(1);
  f4(x) = f2(2);
  expect_agreement(Pipeline{"random_case", inputs(), outputs(f4)}, Mode::passes,
                   {{1, {}, {{{{0, 1}}, Spacing::dense}}}});
}

TEST_CASE("an index from a float of an axis that rfactor has split keeps its bounds") {
  Input<int32_t, 1> in0{"in0"};
  Func<int32_t, 1> f3{"f3"};
  Var x{"x"}, u{"u"}, v{"v"};
  RDom r(1, 6);
  RVar inner{"inner"};
  f3(x) = 1;
  f3(x) += in0(cast<int32_t>(cast<float>(r.x)));
  f3.update(0).split(r.x, r.x, inner, 2).rfactor({{r.x, u}, {inner, v}});
  expect_agreement(Pipeline{"random_case", inputs(in0), outputs(f3)}, Mode::cpu,
                   {{1, {}, {{{}, Spacing::dense}, {{{0, 1}}, Spacing::dense}}}});
}

TEST_CASE("a window that slides at two rates") {
  Input<int16_t, 1> in0{"in0"};
  Var x{"x"};
  Func<int16_t, 1> f1{"f1"}, f2{"f2"};
  f1(x) = in0(x - 3) + in0(x);
  f2(x) = f1(x / 2) - f1(x * 2) * 5;
  f1.store_root().compute_at(f2, x);
  expect_agreement(Pipeline{"random_case", inputs(in0), outputs(f2)}, Mode::cpu,
                   {{1, {}, {{{}, Spacing::dense}, {{{-7, 19}}, Spacing::every_third}}}});
}

TEST_CASE("each specialization has its own run-ahead") {
  Param<int32_t> p1{"p1"};
  Func<int32_t, 2> f5{"f5"};
  Var x{"x"};
  Var y{"y"};
  f5(x, y) = cast<int32_t>(1);
  Func<int32_t, 2> f6{"f6"};
  f6(x, y) = f5(x, 1);
  Var v4{"v4"};
  Var v5{"v5"};
  f6.split(x, v4, v5, 4, Tail::guard);
  Var v6{"v6"};
  f6.fuse(v4, y, v6);
  f6.specialize((p1 < 1)).vectorize(v5, 3, Tail::guard);
  f5.compute_at(LoopLevel(f6, v5, 0));
  f5.store_at(LoopLevel(f6, v6, 0));
  f5.async();
  expect_agreement(Pipeline{"random_case", inputs(p1), outputs(f6)}, Mode::async,
                   {{4932, {3}, {{{{0, 1}, {0, 1}}, Spacing::dense}}}});
}

TEST_CASE("a vector of indices is a narrowing cast of data") {
  Func<std::tuple<uint64_t, uint32_t>, 2> f1{"f1"};
  Var x{"x"};
  Var y{"y"};
  f1(x, y) = {cast<uint64_t>(1), cast<uint32_t>(1)};
  Func<std::tuple<uint64_t, uint32_t>, 2> f2{"f2"};
  f2(x, y) = {cast<uint64_t>(1), cast<uint32_t>(1)};
  Func<float, 2> f3{"f3"};
  f3(x, y) = cast<float>(f1(1, cast<int32_t>(f2(1, y).get<0>())).get<0>());
  f3.vectorize(y, 2);
  f2.compute_root();
  f1.compute_root();
  expect_agreement(Pipeline{"random_case", inputs(), outputs(f3)}, Mode::portable,
                   {{2558, {}, {{{{0, 1}, {0, 1}}, Spacing::dense}}}});
}

}  // namespace
