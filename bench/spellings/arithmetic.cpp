// Ways to write a formula.
#include "spelling.hpp"

namespace bench {
namespace {

using namespace weft;

const Sources<float> floats;
const Sources<uint8_t> bytes;

Expr<float> e() { return floats.a(x, y); }
Expr<float> f() { return floats.b(x, y); }
template <class T = uint8_t>
Expr<T> p() {
  return cast<T>(bytes.a(x, y));
}
template <class T = uint8_t>
Expr<T> q() {
  return cast<T>(bytes.b(x, y));
}

Group square() {
  return {"square", {floats("e * e", e() * e()), floats("pow 2", pow(e(), 2)), floats("pow 2.0", pow(e(), 2.0F))}};
}

Group cube() { return {"cube", {floats("e * e * e", e() * e() * e()), floats("pow 3", pow(e(), 3))}}; }

Group root() { return {"root", {floats("sqrt", sqrt(e() + 1)), floats("pow 0.5", pow(e() + 1, 0.5F))}}; }

Group inverse_square() {
  return {"inverse_square", {floats("quotient", 1.0F / ((e() + 2) * (e() + 2))), floats("pow -2", pow(e() + 2, -2))}};
}

Group polynomial() {
  return {"polynomial",
          {floats("Horner", ((e() * 0.3F + 0.2F) * e() + 0.5F) * e() + 1),
           floats("powers", 0.3F * pow(e(), 3) + 0.2F * pow(e(), 2) + 0.5F * e() + 1)}};
}

Group length() {
  return {"length",
          {floats("sqrt", sqrt(e() * e() + f() * f())), floats("pow", sqrt(pow(e(), 2) + pow(f(), 2))),
           floats("hypot", hypot(e(), f()))}};
}

Group relu() {
  return {"relu",
          {floats("max", max(e(), 0.0F)), floats("select", select(e() > 0, e(), 0.0F)),
           floats("abs", (e() + abs(e())) / 2), floats("mask", e() * cast<float>(e() > 0))}};
}

Group blend() {
  return {"blend",
          {floats("lerp", lerp(e(), f(), 0.3F)), floats("difference", e() + (f() - e()) * 0.3F),
           floats("weights", e() * 0.7F + f() * 0.3F)}};
}

Group halve() { return {"halve", {floats("* 0.5", e() * 0.5F), floats("/ 2", e() / 2)}}; }

Group to_byte() {
  const Expr<float> scaled = e() * 300;
  return {"to_byte",
          {floats("saturating_cast", saturating_cast<uint8_t>(scaled)),
           floats("clamp a float", cast<uint8_t>(clamp(scaled, 0.0F, 255.0F))),
           floats("clamp an int", cast<uint8_t>(clamp(cast<int32_t>(scaled), 0, 255)))}};
}

Group average() {
  return {
      "average",
      {bytes("by name", rounding_halving_add(p(), q())), bytes("in u16", cast<uint8_t>((p<uint16_t>() + q() + 1) / 2)),
       bytes("in int", cast<uint8_t>((p<int32_t>() + q() + 1) >> 1))}};
}

Group saturated_sum() {
  return {"saturated_sum",
          {bytes("by name", saturating_add(p(), q())), bytes("min", cast<uint8_t>(min(p<uint16_t>() + q(), 255))),
           bytes("clamp", cast<uint8_t>(clamp(p<int32_t>() + q(), 0, 255))),
           bytes("select", cast<uint8_t>(select(p<int32_t>() + q() > 255, 255, p<int32_t>() + q())))}};
}

Group distance() {
  return {
      "distance",
      {bytes("absd", absd(p(), q())), bytes("abs", cast<uint8_t>(abs(p<int32_t>() - q()))),
       bytes("max - min", max(p(), q()) - min(p(), q())), bytes("select", select(p() > q(), p() - q(), q() - p()))}};
}

Group byte_product() {
  return {"byte_product",
          {bytes("in u16", cast<uint8_t>(p<uint16_t>() * q() / 255)),
           bytes("in int", cast<uint8_t>(p<int32_t>() * q() / 255)),
           bytes("in u32", cast<uint8_t>(p<uint32_t>() * q() / 255))}};
}

Group threshold() {
  return {"threshold",
          {bytes("select", select<uint8_t>(p() > q(), 255, 0)),
           bytes("in int", cast<uint8_t>(select(p<int32_t>() - q() > 0, 255, 0))),
           bytes("product", cast<uint8_t>(p() > q()) * 255)}};
}

}  // namespace

std::vector<Group> arithmetic_groups() {
  return {square(), cube(),    root(),    inverse_square(), polynomial(), length(),       relu(),     blend(),
          halve(),  to_byte(), average(), saturated_sum(),  distance(),   byte_product(), threshold()};
}

}  // namespace bench
