// A generator that finds nothing is worth something only if it would notice a fault.
#include <doctest/doctest.h>

#include "arguments.hpp"
#include "case.hpp"

#include <algorithm>
#include <set>

namespace weft::random {
namespace {

bool uses(const Case& c, Verb verb) {
  const Usage usage(c);
  for (size_t i = 0; i < c.steps.size(); ++i) {
    if (usage.steps[i] && c.steps[i].verb == verb) return true;
  }
  return false;
}

TEST_CASE("the first seeds use every directive, tail, type, operation and boundary condition") {
  std::set<Verb> verbs;
  std::set<Tail> tails;
  std::set<Type> types;
  std::set<Op> ops;
  std::set<Boundary> boundaries;
  std::set<int> expansions;
  for (uint64_t seed = 1; seed <= 1500; ++seed) {
    const Case c = generate(seed, {.gpu = seed % 10 == 0, .inexact = seed % 2 == 0});
    for (const Step& step : c.steps) {
      verbs.insert(step.verb);
      tails.insert(step.tail);
    }
    for (const Image& image : c.images) {
      types.insert(image.types.begin(), image.types.end());
      if (image.kind == Image::Kind::boundary) boundaries.insert(image.boundary);
      for (const Definition& each : image.definitions)
        for_each_term(c, each, [&](const Term& term) {
          ops.insert(term.op);
          if (term.kind == Term::Kind::expansion) expansions.insert(term.ref);
        });
    }
  }
  CHECK(verbs.size() == static_cast<size_t>(Verb::clone_in) + 1);
  CHECK(tails.size() == 4);
  CHECK(types.size() == static_cast<size_t>(Type::pointer));
  CHECK(boundaries.size() == 5);
  CHECK(expansions.size() == 6);
  for (int op = static_cast<int>(Op::cast); op <= static_cast<int>(Op::require); ++op) {
    CHECK_MESSAGE(ops.contains(static_cast<Op>(op)), "operation ", op);
  }
}

TEST_CASE("a changed element is named, and so is a write between elements") {
  const Shape shape{{{-2, 3}, {5, 2}}, Spacing::padded_rows};
  const GuardedBuffer expected("f", Type::i16, shape, 7);
  GuardedBuffer actual("f", Type::i16, shape, 7);
  CHECK(!actual.difference(expected, true));
  auto* const elements = static_cast<int16_t*>(actual.native()->data);
  elements[actual.native()->dims[1].stride + 1] ^= 1;
  CHECK(actual.difference(expected, true).value_or("").starts_with("f(-1, 6) is "));
  elements[3] ^= 1;
  CHECK(actual.difference(expected, true).value_or("").starts_with("a gap between the elements of f"));
}

TEST_CASE("shrinking keeps the cause of a failure and little else") {
  const auto fails = [](const Case& c) { return uses(c, Verb::fold_storage); };
  uint64_t seed = 1;
  while (!fails(generate(seed, {}))) ++seed;
  const Case small = shrink(generate(seed, {}), fails);
  CHECK(fails(small));
  CHECK(small.calls == 1);
  CHECK(std::ranges::count(Usage(small).steps, true) <= 2);
  CHECK(print(small, Mode::cpu).size() < print(generate(seed, {}), Mode::cpu).size() / 2);
}

}  // namespace
}  // namespace weft::random
