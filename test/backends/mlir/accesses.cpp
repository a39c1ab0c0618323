// Each pattern of lanes in a load or a store, on buffers that end exactly where the pattern does.
#include "backends/mlir/program.hpp"

#include <doctest/doctest.h>

#include <algorithm>

namespace weft::test {
namespace {

using Pattern = std::function<Expr(const Expr& x)>;

constexpr std::array element_types{Type::u8, Type::i16, Type::f32, Type::u64};

/// The value of an index in which every variable has been replaced.
int64_t value_of(const Expr& e) {
  if (const auto value = constant_of(e)) return *value;
  const int64_t a = value_of(e[0]);
  const int64_t b = value_of(e->operands.back());
  switch (e->op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return (a - (a % b + b) % b) / b;
    case Op::mod: return (a % b + b) % b;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    default: return a;
  }
}

Program::Dimension covering(const std::vector<Pattern>& patterns, int begin, int end) {
  std::vector<int64_t> all;
  for (const Pattern& pattern : patterns) {
    for (int x = begin; x < end; ++x) all.push_back(value_of(pattern(index(x))));
  }
  const auto [low, high] = std::ranges::minmax(all);
  return {static_cast<int32_t>(low), static_cast<int32_t>(high - low + 1)};
}

/// Appends statements that copy a buffer to scratch storage, whose indices are lower by the buffer's min.
StoragePtr scratch_copy(Block& block, const StoragePtr& from, const Expr& extent, Memory memory) {
  StoragePtr copy = make_storage("copy", Storage::Kind::scratch, from->type, 1);
  block.push_back({Allocate{.storage = copy, .dimensions = {{index(0), extent}}, .memory = memory}});
  block.push_back(
      loop(index(0), extent, [&](const Expr& i) { return Block{store(copy, {i}, load(from, {i + first_of(from)}))}; }));
  return copy;
}

enum class Source : uint8_t { input, stack, heap, constant };

struct Sweep {
  Type type = Type::f32;
  int lanes = 8;
  Source source = Source::input;
  int begin = 0;
  bool known_begin = true;
  bool guarded = false;

  int end() const { return begin + 3 * lanes - (guarded ? lanes / 2 : 0); }
  Stmt over(Program& program, const LoopBody& body) const {
    const Expr first = known_begin ? index(begin) : program.parameter(begin);
    return guarded ? guarded_vectors(first, program.parameter(end()), lanes, body)
                   : whole_vectors(first, 3 * lanes, lanes, body);
  }
};

void add_loads(Program& program, const Sweep& sweep, const std::vector<Pattern>& patterns) {
  const Program::Dimension read = covering(patterns, sweep.begin, sweep.end());
  StoragePtr from =
      sweep.source == Source::constant ? program.constant(sweep.type, {read}) : program.input(sweep.type, {read});
  const bool copied = sweep.source == Source::stack || sweep.source == Source::heap;
  if (copied)
    from = scratch_copy(program.body(), from, index(read.extent),
                        sweep.source == Source::heap ? Memory::heap : Memory::stack);
  const StoragePtr out = program.output(
      sweep.type, {{sweep.begin, sweep.end() - sweep.begin}, {0, static_cast<int32_t>(patterns.size())}});
  program.body().push_back(sweep.over(program, [&](const Expr& x) {
    Block block;
    for (int64_t i = 0; i < std::ssize(patterns); ++i) {
      block.push_back(store(out, {x, index(i)}, load(from, {patterns[i](x) - (copied ? read.min : 0)})));
    }
    return block;
  }));
}

void add_stores(Program& program, const Sweep& sweep, const std::vector<Pattern>& patterns) {
  const StoragePtr in =
      program.input(sweep.type, {{sweep.begin, sweep.end() - sweep.begin}, {0, static_cast<int32_t>(patterns.size())}});
  const StoragePtr out = program.output(sweep.type, {covering(patterns, sweep.begin, sweep.end())});
  program.body().push_back(sweep.over(program, [&](const Expr& x) {
    Block block;
    for (int64_t i = 0; i < std::ssize(patterns); ++i)
      block.push_back(store(out, {patterns[i](x)}, load(in, {x, index(i)})));
    return block;
  }));
}

std::vector<Pattern> strided(int step, const std::vector<int>& offsets) {
  std::vector<Pattern> patterns;
  for (const int offset : offsets) patterns.emplace_back([=](const Expr& x) { return x * step + offset; });
  return patterns;
}

Sweep random_sweep(std::mt19937_64& random) {
  constexpr std::array widths{2, 3, 4, 7, 8, 8, 16, 16, 24, 32, 64};
  return {element_types[random() % 4],
          widths[random() % widths.size()],
          static_cast<Source>(random() % 6 % 4),
          static_cast<int>(random() % 40) - 20,
          random() % 2 == 0,
          random() % 3 == 0};
}

Pattern random_pattern(std::mt19937_64& random, int depth) {
  if (depth == 0) return [](const Expr& x) { return x; };
  const Pattern inner = random_pattern(random, depth - 1);
  const auto small = static_cast<int64_t>(random() % 4) + 1;
  const auto edge = static_cast<int64_t>(random() % 60) - 20;
  switch (random() % 9) {
    case 0: return [=](const Expr& x) { return inner(x) * small + edge; };
    case 1: return [=](const Expr& x) { return index(edge) - inner(x); };
    case 2: return [=](const Expr& x) { return (inner(x) + edge) / (small * small / 2 + 2); };
    case 3: return [=](const Expr& x) { return inner(x) % (edge + 22); };
    case 4: return [=](const Expr& x) { return min(inner(x), index(edge)); };
    case 5: return [=](const Expr& x) { return max(index(edge), inner(x)); };
    case 6: return [=](const Expr& x) { return inner(x) / 2 + (inner(x) % 2) * 2 - 1; };
    case 7: return [=](const Expr& x) { return cast(Type::index, cast(Type::i32, inner(x)) + small); };
    default: return [=](const Expr& x) { return min(inner(x), index(edge) - x); };
  }
}

TEST_CASE("strided and reversed loads") {
  Program program;
  for (const Source source : {Source::input, Source::heap}) {
    add_loads(program, {Type::f32, 16, source}, strided(2, {-1, 0, 1, 2}));
    add_loads(program, {Type::u8, 32, source, -5, false}, strided(3, {0, 1, 2}));
    add_loads(program, {Type::i16, 8, source, 3}, strided(4, {1}));
    add_loads(program, {Type::u8, 16, source, 0, true, true}, strided(2, {0, 5}));
    add_loads(program, {Type::u64, 3, source}, strided(-1, {0}));
    add_loads(program, {Type::f32, 8, source}, strided(40, {0, 1, 2, 3, 4, 9}));
  }
  program.expect_right();
}

TEST_CASE("the taps of a stencil") {
  Program program;
  for (const Source source : {Source::input, Source::stack}) {
    add_loads(program, {Type::f32, 16, source}, strided(1, {-1, 0, 1, 3}));
    add_loads(program, {Type::u64, 16, source, 5, false}, strided(1, {0, 4, 7, 8}));
  }
  program.expect_right();
}

TEST_CASE("upsampling loads, aligned or not") {
  const std::vector<Pattern> patterns{[](const Expr& x) { return x / 2; },
                                      [](const Expr& x) { return x / 2 + (x % 2) * 2 - 1; },
                                      [](const Expr& x) { return x / 8; }, [](const Expr& x) { return (x + 1) / 3; }};
  Program program;
  add_loads(program, {Type::f32, 16, Source::input, 0, true}, patterns);
  add_loads(program, {Type::f32, 16, Source::input, -7, false}, patterns);
  add_loads(program, {Type::u8, 32, Source::heap, 5, false}, patterns);
  add_loads(program, {Type::i16, 8, Source::constant, 2, false, true}, patterns);
  program.expect_right();
}

TEST_CASE("clamped loads from rows of any length") {
  Program program;
  for (const Type type : element_types) {
    for (const int extent : {1, 41}) {
      const StoragePtr in = program.input(type, {{-3, extent}});
      const StoragePtr out = program.output(type, {{-32, 96}});
      program.body().push_back(whole_vectors(first_of(out), 96, 32 / size_of(type), [&](const Expr& x) {
        return Block{store(out, {x}, load(in, {clamped(x + 1, in)}))};
      }));
    }
  }
  program.expect_right();
}

TEST_CASE("tables, small and large") {
  Program program;
  const StoragePtr keys = program.input(Type::u16, {{0, 64}});
  for (const Type type : element_types) {
    for (const int entries : {5, 64, 300, 5000}) {
      const StoragePtr table =
          entries == 64 ? program.input(type, {{-2, entries}}) : program.constant(type, {{-2, entries}});
      const StoragePtr out = program.output(type, {{0, 64}});
      program.body().push_back(whole_vectors(index(0), 64, size_of(type) < 4 ? 32 : 8, [&](const Expr& x) {
        return Block{store(out, {x}, load(table, {cast(Type::index, load(keys, {x}) % entries) - 2}))};
      }));
    }
  }
  program.expect_right();
}

TEST_CASE("gathers of neighbours") {
  Program program;
  const StoragePtr keys = program.input(Type::u8, {{0, 32}});
  for (const int run : {2, 5}) {
    const StoragePtr table = program.input(Type::f32, {{0, 255 + run}, {0, 4}});
    const StoragePtr out = program.output(Type::f32, {{0, 32}, {0, run}});
    program.body().push_back(whole_vectors(index(0), 32, 8, [&](const Expr& x) {
      Block block;
      for (int i = 0; i < run; ++i) {
        block.push_back(store(out, {x, index(i)}, load(table, {cast(Type::index, load(keys, {x})) + i, x / 9})));
      }
      return block;
    }));
  }
  program.expect_right();
}

TEST_CASE("strided stores, merged or not") {
  Program program;
  add_stores(program, {Type::u8, 32}, strided(3, {0, 1, 2}));
  add_stores(program, {Type::i16, 16, Source::input, -9, false, true}, strided(2, {1, 0}));
  add_stores(program, {Type::f32, 8}, strided(4, {3, 0, 1}));
  add_stores(program, {Type::f32, 4}, strided(2, {0, 1, 0}));
  add_stores(program, {Type::u8, 8, Source::input, 0, true, true}, strided(-1, {0}));
  add_stores(program, {Type::f32, 8}, strided(11, {0, 1, 2, 3, 4, 5, 7}));
  add_stores(program, {Type::i16, 8, Source::input, 3, false}, {[](const Expr& x) { return x % 29; }});
  program.expect_right();
}

TEST_CASE("a load sees the strided store before it") {
  Program program;
  const StoragePtr in = program.input(Type::i32, {{0, 32}});
  const StoragePtr out = program.output(Type::i32, {{0, 64}});
  program.body().push_back(whole_vectors(index(0), 32, 8, [&](const Expr& x) {
    const Expr even = load(out, {x * 2});
    return Block{store(out, {x * 2}, load(in, {x})), store(out, {x * 2 + 1}, even + 1), store(out, {x * 2}, even * 3),
                 store(out, {x * 2 + 1}, load(out, {x * 2 + 1}) - even)};
  }));
  program.expect_right();
}

TEST_CASE("transposes") {
  Program program;
  for (const auto& [type, side] : {std::pair{Type::f32, 16}, {Type::u8, 16}, {Type::u64, 4}, {Type::i16, 12}}) {
    const StoragePtr in = program.input(type, {{1, side}, {0, side}});
    for (const bool by_loads : {true, false}) {
      const StoragePtr out = program.output(type, {{0, side}, {1, side}});
      for (int i = 0; i < side; ++i) {
        program.body().push_back(lanes_of(index(0), index(side), side, [&](const Expr& x) {
          const Expr a = by_loads ? x : index(i);
          const Expr b = (by_loads ? index(i) : x) + 1;
          return Block{store(out, {a, b}, load(in, {b, a}))};
        }));
      }
    }
  }
  program.expect_right();
}

TEST_CASE("declared and specialized layouts") {
  Program program;
  const StoragePtr in = program.input(Type::u8, {{-4, 40}, {2, 3}}, {.interleaved = 3});
  const StoragePtr spaced = program.input(Type::u8, {{-4, 40}}, {.any_stride = 1});
  const StoragePtr out = program.output(Type::u8, {{-4, 40}, {0, 3}}, {.interleaved = 3});
  const StoragePtr spread = program.output(Type::u8, {{-4, 40}, {0, 2}}, {.any_stride = 1});
  const auto copy = [&](int row) {
    return guarded_vectors(first_of(out), end_of(out), 16,
                           [&](const Expr& x) { return Block{store(spread, {x, index(row)}, load(spaced, {x}))}; });
  };
  program.body() = {
      guarded_vectors(first_of(out), end_of(out), 16,
                      [&](const Expr& x) {
                        Block block;
                        for (int c = 0; c < 3; ++c)
                          block.push_back(store(out, {x, index(c)}, load(in, {clamped(x - 1, in), index(4 - c)})));
                        return block;
                      }),
      copy(0),
      {If{eq(buffer_field(Op::buffer_stride, spaced, 0), integer(Type::i64, 2)), {copy(1)}}}};
  program.expect_right();
}

TEST_CASE("random patterns") {
  for (uint64_t seed = 0; seed < random_cases(6); ++seed) {
    INFO("seed ", seed);
    std::mt19937_64 random(seed);
    Program program;
    for (int i = 0; i < 4; ++i) {
      const Pattern pattern = random_pattern(random, 1 + static_cast<int>(random() % 3));
      std::vector<Pattern> neighbours;
      for (int64_t offset = 0; offset < 6; offset += 1 + static_cast<int64_t>(random() % 3 == 0 ? random() % 8 : 0)) {
        neighbours.emplace_back([=](const Expr& x) { return pattern(x) + offset; });
      }
      add_loads(program, random_sweep(random), neighbours);
    }
    const int step = 2 + static_cast<int>(random() % 9);
    std::vector<int> offsets(1 + random() % step);
    for (int& offset : offsets) offset = static_cast<int>(random() % step);
    add_stores(program, random_sweep(random), strided(step, offsets));
    program.expect_right({.checked = seed % 6 == 5});
  }
}

}  // namespace
}  // namespace weft::test
