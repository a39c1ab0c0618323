// Ways to write a sum or a search.
#include "spelling.hpp"

namespace bench {
namespace {

using namespace weft;

const Sources<float> floats;
const Sources<uint8_t> bytes;

/// A Func with one update, which is computed for each vector of the output.
template <class Schedule>
Spelling by_update(const char* name, const Expr<float>& term, const Schedule& schedule) {
  Func<float, 2> total{"total"};
  total(x, y) = 0.0F;
  total(x, y) += term;
  const Func<float, 2> out = floats.vectorized(Expr<float>(total(x, y)));
  schedule(total.compute_at(out, x).vectorize(x).update().vectorize(x));
  return floats.finish(name, out);
}

Group box() {
  const auto& a = floats.a;
  const RDom r(0, 3, 0, 3);
  Expr<float> written = a(x, y);
  for (int i = 1; i < 9; ++i) written = written + a(x + i % 3, y + i / 3);
  return {"box",
          {floats("written out", written), floats("sum", sum(a(x + r.x, y + r.y))),
           by_update("update", a(x + r.x, y + r.y), [](const Stage&) {}),
           by_update("unrolled", a(x + r.x, y + r.y), [&](const Stage& update) { update.unroll(r.x).unroll(r.y); })}};
}

Group box_with_edge() {
  const Sources<float> exact{.source_width = columns, .source_height = rows};
  const Func<float, 2> a = repeat_edge(exact.a);
  const RDom r(-2, 5);
  return {"box_with_edge",
          {exact("written out", a(x - 2, y) + a(x - 1, y) + a(x, y) + a(x + 1, y) + a(x + 2, y)),
           exact("sum", sum(a(x + r, y)))}};
}

Group long_filter() {
  const auto& a = floats.a;
  const auto& b = floats.b;
  const RDom fixed(0, 33);
  const RDom given(0, 11 * floats.three);
  Func<float, 2> wide{"out"};
  wide(x, y) = sum(a(x + fixed, y) * b(fixed, 0));
  return {"long_filter",
          {floats("constant", sum(a(x + fixed, y) * b(fixed, 0))), floats("Param", sum(a(x + given, y) * b(given, 0))),
           by_update("update", a(x + fixed, y) * b(fixed, 0), [](const Stage&) {}),
           floats.finish("four vectors", wide.vectorize(x, 4 * lanes<float>()))}};
}

Group weights() {
  const auto& a = floats.a;
  const RDom r(0, 3);
  Buffer<float, 1> taps(3);
  taps(0) = taps(2) = 0.25F;
  taps(1) = 0.5F;
  Func<float, 1> defined{"defined"};
  defined(c) = select(c == 1, 0.5F, 0.25F);
  return {"weights",
          {floats("numbers", a(x, y) * 0.25F + a(x + 1, y) * 0.5F + a(x + 2, y) * 0.25F),
           floats("Buffer", sum(a(x + r, y) * taps(r))), floats("Func", sum(a(x + r, y) * defined(r)))}};
}

Group dilate() {
  const auto& a = bytes.a;
  const RDom r(0, 3, 0, 3);
  Expr<uint8_t> chain = a(x, y);
  Expr<uint8_t> choices = a(x, y);
  for (int i = 1; i < 9; ++i) {
    const Expr<uint8_t> next = a(x + i % 3, y + i / 3);
    chain = max(chain, next);
    choices = select(next > choices, next, choices);
  }
  return {"dilate", {bytes("max", chain), bytes("select", choices), bytes("maximum", maximum(a(x + r.x, y + r.y)))}};
}

Group disc() {
  const auto& a = floats.a;
  const auto is_inside = [](const auto& i, const auto& j) { return (i - 2) * (i - 2) + (j - 2) * (j - 2) <= 4; };
  const RDom square(0, 5, 0, 5);
  RDom round(0, 5, 0, 5);
  round.where(is_inside(round.x, round.y));
  Expr<float> written = 0.0F;
  for (int i = 0; i < 25; ++i) written = is_inside(i % 5, i / 5) ? written + a(x + i % 5, y + i / 5) : written;
  return {"disc",
          {floats("written out", written), floats("where", sum(a(x + round.x, y + round.y))),
           floats("select", sum(select(is_inside(square.x, square.y), a(x + square.x, y + square.y), 0.0F)))}};
}

/// One total for each row, with the lanes along the row.
template <class Total, class T, class Term>
Spelling across_lanes(const char* name, const Sources<T>& sources, const Term& term, bool is_factored) {
  const RDom r(0, 2 * columns);
  Func<Total, 2> total{"total"};
  Func<Total, 2> out{"out"};
  total(x, y) = 0;
  total(x, y) += term(r);
  out(x, y) = total(x, y);
  total.compute_at(out, x);
  const RVar group{"group"};
  const RVar member{"member"};
  const auto update = total.update().split(r, group, member, 2 * lanes<T>());
  if (is_factored) {
    update.rfactor(member, c).compute_at(out, x).reorder_storage(c, x, y).vectorize(c).update().vectorize(c);
    total.update().atomic().vectorize(member);
  } else {
    update.atomic().vectorize(member);
  }
  return sources.finish(name, out, 1);
}

Group row_total() {
  const auto term = [](const RDom& r) { return floats.a(r, y) * floats.b(r, y); };
  return {"row_total",
          {across_lanes<float>("atomic", floats, term, false), across_lanes<float>("rfactor", floats, term, true)}};
}

Group byte_dot() {
  const auto in_int = [](const RDom& r) { return cast<int32_t>(bytes.a(r, y)) * cast<int32_t>(bytes.b(r, y)); };
  const auto widening = [](const RDom& r) { return cast<int32_t>(widening_mul(bytes.a(r, y), bytes.b(r, y))); };
  return {"byte_dot",
          {across_lanes<int32_t>("in int", bytes, in_int, false),
           across_lanes<int32_t>("widening_mul", bytes, widening, false)}};
}

Group byte_distances() {
  const auto by_name = [](const RDom& r) { return cast<int32_t>(absd(bytes.a(r, y), bytes.b(r, y))); };
  const auto in_int = [](const RDom& r) { return abs(cast<int32_t>(bytes.a(r, y)) - cast<int32_t>(bytes.b(r, y))); };
  return {"byte_distances",
          {across_lanes<int32_t>("absd", bytes, by_name, false), across_lanes<int32_t>("abs", bytes, in_int, false)}};
}

Group running_sum() {
  const auto scan = [](const char* name, bool starts_as_copy) {
    const RDom r(1, rows - 1);
    Func<float, 2> out{"out"};
    out(x, y) = floats.a(x, y);
    out(x, r) = out(x, r - 1) + (starts_as_copy ? Expr<float>(out(x, r)) : floats.a(x, r));
    out.vectorize(x, lanes<float>()).update().reorder(x, r).vectorize(x, lanes<float>());
    return floats.finish(name, out);
  };
  return {"running_sum", {scan("in place", true), scan("from the source", false)}};
}

}  // namespace

std::vector<Group> reduction_groups() {
  return {box(),  box_with_edge(), long_filter(), weights(),        dilate(),
          disc(), row_total(),     byte_dot(),    byte_distances(), running_sum()};
}

}  // namespace bench
