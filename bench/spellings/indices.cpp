// Ways to say which elements are read.
#include "spelling.hpp"

namespace bench {
namespace {

using namespace weft;

const Sources<float> floats;
const Sources<float> exact{.source_width = columns, .source_height = rows};
const Sources<uint8_t> bytes;

template <class At>
Expr<float> cross(const At& at) {
  return at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1);
}

using Coordinate = const Expr<int32_t>&;

Group repeated_edge() {
  const auto& a = exact.a;
  const auto by_select = [](Coordinate i, Coordinate n) { return select(i < 0, 0, i >= n, n - 1, i); };
  return {"repeated_edge",
          {exact("repeat_edge", cross(repeat_edge(a))), exact("clamp", cross([&](Coordinate i, Coordinate j) {
                                                                return a(clamp(i, 0, a.width() - 1),
                                                                         clamp(j, 0, a.height() - 1));
                                                              })),
           exact("constants", cross([&](Coordinate i, Coordinate j) {
                   return a(max(min(i, columns - 1), 0), max(min(j, rows - 1), 0));
                 })),
           exact("select", cross([&](Coordinate i, Coordinate j) {
                   return a(clamp(by_select(i, a.width()), 0, a.width() - 1),
                            clamp(by_select(j, a.height()), 0, a.height() - 1));
                 }))}};
}

Group zero_edge() {
  const auto& a = exact.a;
  const Func<float, 2> edge = repeat_edge(a);
  const auto inside = [&](Coordinate i, Coordinate j) { return i >= 0 && i < a.width() && j >= 0 && j < a.height(); };
  return {
      "zero_edge",
      {exact("constant_exterior", cross(constant_exterior(a, 0.0F))),
       exact("select", cross([&](Coordinate i, Coordinate j) { return select(inside(i, j), edge(i, j), 0.0F); })),
       exact("product", cross([&](Coordinate i, Coordinate j) { return edge(i, j) * cast<float>(inside(i, j)); }))}};
}

Group wrapped_edge() {
  const auto& a = exact.a;
  return {"wrapped_edge",
          {exact("repeat_image", cross(repeat_image(a))),
           exact("%", cross([&](Coordinate i, Coordinate j) { return a(i % a.width(), j % a.height()); })),
           exact("(i + n) % n",
                 cross([&](Coordinate i, Coordinate j) { return a((i + columns) % columns, (j + rows) % rows); })),
           exact("&", cross([&](Coordinate i, Coordinate j) { return a(i & (columns - 1), j & (rows - 1)); }))}};
}

Group mirrored_edge() {
  const auto& a = exact.a;
  const auto folded = [](Coordinate i, Coordinate n) { return clamp(n - 1 - abs(n - 1 - abs(i)), 0, n - 1); };
  return {"mirrored_edge",
          {exact("mirror_interior", cross(mirror_interior(a))),
           exact("abs",
                 cross([&](Coordinate i, Coordinate j) { return a(folded(i, a.width()), folded(j, a.height())); }))}};
}

Group any_edge() {
  const auto& a = exact.a;
  return {"any_edge",
          {exact("repeat_edge", cross(repeat_edge(a))), exact("constant_exterior", cross(constant_exterior(a, 0.0F))),
           exact("repeat_image", cross(repeat_image(a))), exact("mirror_image", cross(mirror_image(a)))},
          false};
}

Group parity() {
  const auto& a = floats.a;
  const Expr<float> even = a(x / 2, y);
  const Expr<float> odd = (a(x / 2, y) + a(x / 2 + 1, y)) / 2;
  Func<float, 2> unrolled{"out"};
  unrolled(x, y) = select(x % 2 == 0, even, odd);
  unrolled.bound(x, 0, columns).split(x, x, c, 2).unroll(c).vectorize(x, lanes<float>());
  const auto wide = [&](const char* name, const Expr<float>& value) {
    Func<float, 2> out{"out"};
    out(x, y) = value;
    return floats.finish(name, out.vectorize(x, 2 * lanes<float>()));
  };
  return {"parity",
          {floats.finish("unrolled", unrolled), wide("x % 2", select(x % 2 == 0, even, odd)),
           wide("x & 1", select((x & 1) != 0, odd, even)), wide("mux", mux(x % 2, even, odd)),
           wide("one formula", (a(x / 2, y) + a((x + 1) / 2, y)) / 2)}};
}

Group doubled() {
  const auto& a = floats.a;
  Func<float, 2> bounded = floats.vectorized(Expr<float>(a(x / 2, y)));
  return {"doubled",
          {floats.finish("bounded", bounded.bound(x, 0, columns)), floats("x / 2", a(x / 2, y)),
           floats("x >> 1", a(x >> 1, y)), floats("in floats", a(cast<int32_t>(floor(cast<float>(x) * 0.5F)), y))}};
}

Group halved() {
  const auto& a = floats.a;
  const RDom r(0, 2);
  return {"halved",
          {floats("2 * x", a(2 * x, y) + a(2 * x + 1, y)), floats("x + x", a(x + x, y) + a(x + x + 1, y)),
           floats("x << 1", a(x << 1, y) + a((x << 1) + 1, y)), floats("sum", sum(a(2 * x + r, y)))}};
}

Group flipped() {
  const auto& a = exact.a;
  return {"flipped",
          {exact("constant", a(columns - 1 - x, y)), exact("width()", a(a.width() - 1 - x, y)),
           exact("-x", a(-x + a.width() - 1, y))}};
}

Group table() {
  const auto& a = bytes.a;
  Buffer<uint8_t, 1> constant(256);
  for (int i = 0; i < 256; ++i) constant(i) = static_cast<uint8_t>(i * i / 256);
  Func<uint8_t, 1> computed{"computed"};
  computed(c) = cast<uint8_t>(c * c / 256);
  computed.compute_root().vectorize(c, lanes<int16_t>());
  return {"table",
          {bytes("Buffer", constant(a(x, y))), bytes("clamped", constant(clamp(cast<int32_t>(a(x, y)), 0, 255))),
           bytes("Func", computed(a(x, y)))}};
}

/// Three ways to say that a picture's channels lie side by side.
Group packed_pixels() {
  const auto gray = [](const char* name, bool is_interleaved, const auto& declare) -> Spelling {
    const Input<uint8_t, 3> rgb{"rgb"};
    const auto channel = [&](int i) { return cast<uint16_t>(is_interleaved ? rgb(x, y, i) : rgb(i, x, y)); };
    Func<uint8_t, 2> out = bytes.vectorized(cast<uint8_t>((channel(0) * 77 + channel(1) * 150 + channel(2) * 29) >> 8));
    Pipeline pipeline{"spelling", inputs(rgb), outputs(out)};
    declare(rgb, out, pipeline);
    const Buffer<uint8_t, 3> pixels = noise<uint8_t>(3, 3, columns, rows);
    return {name, {pipeline, {is_interleaved ? interleaved(pixels) : pixels, Buffer<uint8_t, 2>(columns, rows)}}};
  };
  return {
      "packed_pixels",
      {gray("interleaved", true, [](auto& rgb, auto&, auto&) { rgb.interleaved(3); }),
       gray("require", false, [](auto& rgb, auto&, auto& pipeline) { pipeline.require(rgb.stride(1) == 3, "packed"); }),
       gray("specialize", false, [](auto& rgb, auto& out, auto&) { out.specialize(rgb.stride(1) == 3); })},
      false};
}

}  // namespace

std::vector<Group> index_groups() {
  return {repeated_edge(), zero_edge(), wrapped_edge(), mirrored_edge(), any_edge(),     parity(),
          doubled(),       halved(),    flipped(),      table(),         packed_pixels()};
}

}  // namespace bench
