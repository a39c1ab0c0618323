// The instructions that each target gets for the patterns that matter most.
#include <weft/target.hpp>

#include "backends/mlir/program.hpp"

#include <doctest/doctest.h>

namespace weft::test {
namespace {

struct Expected {
  const char* target;
  std::vector<const char*> present;
  std::vector<const char*> absent = {};
};

/// `value` is stored for each x, in vectors of as many lanes as one register holds of `narrowest`.
void expect_instructions(Type narrowest, const std::function<Expr(Program&, const Expr& x)>& value,
                         const std::vector<Expected>& all) {
  for (const auto& [target, present, absent] : all) {
    Program program;
    const int lanes = Target(target).vector_bytes() / size_of(narrowest);
    program.body().push_back(whole_vectors(program.parameter(0), 64 * lanes, lanes, [&](const Expr& x) {
      const Expr result = value(program, x);
      return Block{store(program.output(result->type, {{0, 1}}), {x}, result)};
    }));
    const std::string text = program.assembly(target);
    INFO(std::string(target), "\n", text);
    for (const std::string word : present) CHECK_MESSAGE(occurrences(text, word) > 0, word);
    for (const std::string word : absent) CHECK_MESSAGE(occurrences(text, word) == 0, word);
  }
}

Expr widened(Program& program, Type type, const Expr& x) {
  return cast(Type::i32, load(program.input(type, {{0, 1}}), {x}));
}

TEST_CASE("a sum of bytes takes 16-bit lanes, and divides by multiplying") {
  const auto mean = [](Program& p, const Expr& x) {
    return cast(Type::u8, (widened(p, Type::u8, x) + widened(p, Type::u8, x) + widened(p, Type::u8, x)) / 3);
  };
  expect_instructions(Type::u8, mean,
                      {{"sse4.2", {"paddw", "pmulhuw"}, {"paddd"}},
                       {"avx512", {"vpaddw\t%zmm", "vpmulhuw"}, {"vpaddd"}},
                       {"neon", {"uaddl", "umull"}, {"udiv"}}});
}

TEST_CASE("averages and saturation, however they are written") {
  const auto average = [](Program& p, const Expr& x) {
    return cast(Type::u8, (widened(p, Type::u8, x) + widened(p, Type::u8, x) + 1) / 2);
  };
  expect_instructions(Type::u8, average, {{"avx2", {"vpavgb"}}, {"neon", {"urhadd"}}});
  const auto named = [](Program& p, const Expr& x) {
    return make(Op::rounding_halving_add, Type::u16,
                {cast(Type::u16, widened(p, Type::u16, x)), cast(Type::u16, widened(p, Type::u16, x))});
  };
  expect_instructions(Type::u16, named, {{"sse4.2", {"pavgw"}}, {"neon", {"urhadd"}}});
  const auto sum = [](Program& p, const Expr& x) {
    return cast(Type::u8, min(widened(p, Type::u8, x) + widened(p, Type::u8, x), integer(Type::i32, 255)));
  };
  expect_instructions(Type::u8, sum, {{"avx2", {"vpaddusb"}}, {"neon", {"uqadd"}}});
  const auto narrow = [](Program& p, const Expr& x) {
    return make(Op::saturating_cast, Type::u8, {widened(p, Type::i16, x)});
  };
  expect_instructions(Type::u8, narrow, {{"avx2", {"vpackuswb"}, {"vpminsw"}}, {"neon", {"sqxtun"}}});
}

TEST_CASE("fixed-point multiplies") {
  const auto mix = [](Program& p, const Expr& x) {
    return widened(p, Type::i16, x) * 410 - widened(p, Type::i16, x) * 120;
  };
  expect_instructions(
      Type::i16, mix,
      {{"sse4.2", {"pmaddwd"}, {"pmulld"}}, {"avx512", {"vpmaddwd"}, {"vpmulld"}}, {"neon", {"smull", "sml"}}});
  const auto fraction = [](Program& p, const Expr& x) {
    const Expr a = cast(Type::i16, widened(p, Type::i16, x));
    return make(Op::rounding_mul_shift_right, Type::i16, {a, integer(Type::i16, 12345), integer(Type::i32, 15)});
  };
  expect_instructions(Type::i16, fraction, {{"avx2", {"vpmulhrsw"}}, {"neon", {"sqrdmulh"}}});
}

TEST_CASE("strided, upsampled and clamped loads are not gathers") {
  const auto planes = [](Program& p, const Expr& x) {
    const StoragePtr in = p.input(Type::f32, {{0, 1}});
    return load(in, {x * 3}) + load(in, {x * 3 + 1}) * load(in, {x * 3 + 2});
  };
  expect_instructions(Type::f32, planes, {{"avx512", {"vperm"}, {"gather", "vinsertps"}}, {"neon", {"ld3"}}});
  const auto doubled = [](Program& p, const Expr& x) { return load(p.input(Type::f32, {{0, 1}}), {x / 2}); };
  expect_instructions(Type::f32, doubled, {{"avx2", {"vperm"}, {"gather", "vinsertps"}}, {"neon", {"tbl"}}});
  const auto column = [](Program& p, const Expr& x) { return load(p.input(Type::f32, {{0, 1}}), {x * 64}); };
  expect_instructions(Type::f32, column, {{"avx512", {"vinsertps"}, {"gather"}}});
  const auto edge = [](Program& p, const Expr& x) {
    const StoragePtr in = p.input(Type::u16, {{0, 1}});
    return load(in, {clamped(x - 1, in)});
  };
  expect_instructions(Type::u16, edge,
                      {{"avx512", {"vpermw"}, {"gather", "vpinsr"}}, {"sse4.2", {"pshufb"}, {"pinsr"}}});
}

TEST_CASE("a small table stays in registers, and a large one is gathered with 32-bit offsets") {
  const auto table = [](int entries) {
    return [=](Program& p, const Expr& x) {
      return load(p.constant(Type::f32, {{0, entries}}), {cast(Type::index, widened(p, Type::u16, x) % entries)});
    };
  };
  expect_instructions(Type::f32, table(8), {{"avx2", {"vperm"}, {"vinsertps"}}, {"neon", {"tbl"}}});
  expect_instructions(Type::f32, table(4096), {{"avx512", {"vgatherdps"}}});
}

TEST_CASE("strided stores merge") {
  Program program;
  const StoragePtr in = program.input(Type::u8, {{0, 1}, {0, 3}});
  const StoragePtr out = program.output(Type::u8, {{0, 1}, {0, 3}}, {.interleaved = 3});
  program.body().push_back(whole_vectors(index(0), 1024, 16, [&](const Expr& x) {
    Block block;
    for (int c = 0; c < 3; ++c) block.push_back(store(out, {x, index(c)}, load(in, {x, index(c)})));
    return block;
  }));
  CHECK(occurrences(program.assembly("neon"), "st3") == 1);
  CHECK(occurrences(program.assembly("avx2"), "vpextrb") == 0);
}

TEST_CASE("a scan does not reload what it has just stored") {
  Program program;
  const StoragePtr out = program.output(Type::f32, {{0, 1}});
  program.body().push_back(loop(index(1), end_of(out), [&](const Expr& x) {
    return Block{store(out, {x}, load(out, {x - 1}) / load(out, {x}))};
  }));
  const std::string text = program.assembly("avx2");
  const std::string body = text.substr(text.rfind(".LBB", text.find("vdivss")));
  CHECK(body.find("vdivss") < body.find("vmovss"));
}

TEST_CASE("accumulators live in registers") {
  Program program;
  const StoragePtr in = program.input(Type::f32, {{0, 16}, {0, 1}});
  const StoragePtr out = program.output(Type::f32, {{0, 16}});
  const StoragePtr total = make_storage("total", Storage::Kind::scratch, Type::f32, 1);
  const auto in_lanes = [](const LoopBody& body) { return lanes_of(index(0), index(16), 16, body); };
  const auto add_row = [&](const Expr& y) {
    return Block{
        in_lanes([&](const Expr& x) { return Block{store(total, {x}, load(total, {x}) + load(in, {x, y}))}; })};
  };
  program.body() = {{Allocate{total, {{index(0), index(16)}}}},
                    in_lanes([&](const Expr& x) { return Block{store(total, {x}, real(Type::f32, 0))}; }),
                    loop(index(0), end_of(in, 1), add_row),
                    in_lanes([&](const Expr& x) { return Block{store(out, {x}, load(total, {x}))}; })};
  const std::string text = program.assembly("avx2");
  INFO(text);
  CHECK(occurrences(text, "vaddps") == 2);
  CHECK(occurrences(text, "vmovaps") + occurrences(text, "vmovups") == 2);  // the two stores of the result
}

}  // namespace
}  // namespace weft::test
