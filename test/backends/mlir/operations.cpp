// Every operation on every type, as scalars and as vectors.
#include <weft/ir/scalar.hpp>

#include "backends/mlir/program.hpp"

#include <doctest/doctest.h>

#include <map>

namespace weft::test {
namespace {

constexpr std::array integer_types{Type::i8,  Type::u8,  Type::i16, Type::u16,
                                   Type::i32, Type::u32, Type::i64, Type::u64};
constexpr std::array float_types{Type::f16, Type::bf16, Type::f32, Type::f64};

using Formulas = std::function<std::vector<Expr>(const Expr& a, const Expr& b, const Expr& c)>;

Expr unary(Op op, const Expr& a) { return make(op, a->type, {a}); }
Expr binary(Op op, const Expr& a, const Expr& b) { return make(op, a->type, {a, b}); }

Type unsigned_of(Type type) { return is_signed(type) ? static_cast<Type>(static_cast<int>(type) + 4) : type; }

/// Stores each formula in a row of an output of its type.
Block store_each(Program& program, const std::vector<Expr>& formulas, const Expr& x, int count) {
  std::map<Type, std::vector<Expr>> by_type;
  for (const Expr& formula : formulas) by_type[formula->type].push_back(formula);
  Block block;
  for (const auto& [type, rows] : by_type) {
    const StoragePtr out = program.output(type, {{0, count}, {0, static_cast<int32_t>(rows.size())}});
    for (int64_t row = 0; row < std::ssize(rows); ++row) block.push_back(store(out, {x, index(row)}, rows[row]));
  }
  return block;
}

/// On every pair of awkward values.
void expect_right_on_pairs(Type type, const Formulas& formulas) {
  INFO(std::string(name_of(type)));
  const std::vector<uint64_t> values = awkward_values(type);
  std::array<std::vector<uint64_t>, 3> columns;
  for (size_t i = 0; i < values.size() * values.size(); ++i) {
    columns[0].push_back(values[i / values.size()]);
    columns[1].push_back(values[i % values.size()]);
    columns[2].push_back(values[(i / values.size() + i * 3) % values.size()]);
  }
  Program program;
  const auto count = static_cast<int>(columns[0].size());
  const std::array inputs{program.input_of(type, columns[0]), program.input_of(type, columns[1]),
                          program.input_of(type, columns[2])};
  for (const int lanes : {1, size_of(type) == 8 ? 2 : 8}) {
    program.body().push_back(whole_vectors(index(0), count, lanes, [&](const Expr& x) {
      return store_each(program, formulas(load(inputs[0], {x}), load(inputs[1], {x}), load(inputs[2], {x})), x, count);
    }));
  }
  program.expect_right();
}

std::vector<Expr> comparisons(const Expr& a, const Expr& b) { return {eq(a, b), ne(a, b), lt(a, b), le(a, b)}; }

TEST_CASE("integer operations") {
  for (const Type type : integer_types) {
    expect_right_on_pairs(type, [&](const Expr& a, const Expr& b, const Expr& c) {
      std::vector<Expr> all = comparisons(a, b);
      for (const Op op : {Op::add, Op::sub, Op::mul, Op::div, Op::mod, Op::min, Op::max, Op::bit_and, Op::bit_or,
                          Op::bit_xor, Op::shift_left, Op::shift_right, Op::saturating_add, Op::saturating_sub,
                          Op::halving_add, Op::rounding_halving_add, Op::rounding_shift_right}) {
        all.push_back(binary(op, a, b));
      }
      for (const Op op :
           {Op::neg, Op::abs, Op::bit_not, Op::popcount, Op::count_leading_zeros, Op::count_trailing_zeros})
        all.push_back(unary(op, a));
      for (const int divisor : {0, -1, 4, 7, -8}) all.insert(all.end(), {a / divisor, a % divisor});
      for (const int by : {-3, 1, bits_of(type) - 1, 200}) {
        all.push_back(binary(Op::shift_right, a, integer(Type::i32, by)));
        all.push_back(binary(Op::rounding_shift_right, a, integer(Type::i32, by)));
      }
      all.push_back(binary(Op::shift_left, a, cast(Type::i8, c)));
      all.push_back(make(Op::absd, unsigned_of(type), {a, b}));
      all.push_back(make(Op::rounding_mul_shift_right, type, {a, b, c}));
      all.push_back(make(Op::rounding_mul_shift_right, type, {a, b, integer(Type::i32, bits_of(type) - 1)}));
      return all;
    });
  }
}

TEST_CASE("float operations") {
  for (const Type type : {Type::f32, Type::f64}) {
    expect_right_on_pairs(type, [&](const Expr& a, const Expr& b, const Expr& c) {
      std::vector<Expr> all = comparisons(a, b);
      for (const Op op : {Op::add, Op::sub, Op::mul, Op::div, Op::mod, Op::min, Op::max, Op::absd}) {
        all.push_back(binary(op, a, b));
      }
      for (const Op op : {Op::neg, Op::abs, Op::sqrt, Op::floor, Op::ceil, Op::trunc, Op::round, Op::fract}) {
        all.push_back(unary(op, a));
      }
      all.insert(all.end(), {make(Op::fma, type, {a, b, c}), a * b + c, make(Op::is_nan, Type::boolean, {a})});
      return all;
    });
  }
}

TEST_CASE("boolean operations") {
  expect_right_on_pairs(Type::boolean, [](const Expr& a, const Expr& b, const Expr& c) {
    return std::vector{both(a, b),      either(a, b), negate(a),         binary(Op::bit_xor, a, b), eq(a, b),
                       select(a, b, c), ne(a, b),     cast(Type::i8, a), cast(Type::f32, a)};
  });
}

TEST_CASE("conversions") {
  std::vector<Type> types(integer_types.begin(), integer_types.end());
  types.insert(types.end(), float_types.begin(), float_types.end());
  for (const Type from : types) {
    expect_right_on_pairs(from, [&](const Expr& a, const Expr&, const Expr&) {
      const auto is_half = [](Type type) { return is_float(type) && size_of(type) == 2; };
      std::vector<Expr> all;
      if (!is_half(from)) all.push_back(cast(Type::boolean, a));
      for (const Type to : types) {
        if (to == from) continue;
        if (size_of(to) == size_of(from)) all.push_back(make(Op::reinterpret, to, {a}));
        // The 16-bit floats convert only to and from the wider ones.
        if ((is_half(from) || is_half(to)) && (is_integer(from) || is_integer(to) || size_of(from) == size_of(to)))
          continue;
        if (is_integer(to)) all.push_back(make(Op::saturating_cast, to, {a}));
        if (is_integer(from) || is_float(to)) all.push_back(cast(to, a));
      }
      return all;
    });
  }
}

TEST_CASE("every f16 and bf16 survives f32") {
  for (const Type type : {Type::f16, Type::bf16}) {
    Program program;
    program.body().push_back(whole_vectors(index(0), 65536, 16, [&](const Expr& x) {
      const Expr single = cast(Type::f32, make(Op::reinterpret, type, {cast(Type::u16, x)}));
      return store_each(program, {single, cast(type, single), cast(type, single * real(Type::f32, 1.37))}, x, 65536);
    }));
    program.expect_right();
  }
}

TEST_CASE("a float that does not fit an integer gives one value") {
  Program program;
  const StoragePtr in = program.input_of(Type::f32, awkward_values(Type::f32));
  program.body().push_back(whole_vectors(index(0), 20, 4, [&](const Expr& x) {
    const Expr some = cast(Type::i32, load(in, {x}));
    const Expr small = min(max(load(in, {x}), real(Type::f32, -100)), real(Type::f32, 100));
    return store_each(program, {some * 2 - some - some, cast(Type::i8, small), cast(Type::i64, small)}, x, 20);
  }));
  program.expect_right();
}

TEST_CASE("the float mode decides what may fuse, and leaves the math functions alone") {
  Program program;
  const StoragePtr in = program.input(Type::f32, {{0, 16}});
  const StoragePtr out = program.output(Type::f32, {{0, 16}, {0, 2}});
  program.body().push_back(whole_vectors(index(0), 16, 8, [&](const Expr& x) {
    const Expr near_one = real(Type::f32, 1 + 0x1p-12) + load(in, {x}) * real(Type::f32, 0);
    return Block{store(out, {x, index(0)}, near_one * near_one - real(Type::f32, 1 + 0x1p-11)),
                 store(out, {x, index(1)}, unary(Op::exp, near_one * real(Type::f32, 10)))};
  }));
  const auto result = [&](int element) { return ir::scalar::to_double(Type::f32, program.result(out, element)); };
  for (const FloatMode mode : {FloatMode::strict, FloatMode::contract, FloatMode::fast}) {
    REQUIRE(program.run({.float_mode = mode}).ok());
    CHECK((result(0) == 0 || (mode != FloatMode::strict && result(0) == 0x1p-24)));
    CHECK(result(16) == doctest::Approx(std::exp(10 + 10 * 0x1p-12)).epsilon(1e-6));
  }
  CHECK(occurrences(program.assembly("avx2"), "vfm") > 0);
}

TEST_CASE("sums of products, and narrowing") {
  Program program;
  program.body().push_back(whole_vectors(index(0), 256, 64, [&](const Expr& x) {
    const auto read = [&](Type type, Type wide) { return cast(wide, load(program.input(type, {{0, 256}}), {x})); };
    const Expr bytes = read(Type::u8, Type::i16) * 64 + read(Type::u8, Type::i16) * 64 - read(Type::u8, Type::i16) * 3 -
                       read(Type::u8, Type::i16) + read(Type::u8, Type::i16) + read(Type::u8, Type::i16) * 65;
    const Expr words = read(Type::i16, Type::i32) * read(Type::i16, Type::i32) - read(Type::i16, Type::i32) * -32767 +
                       read(Type::i8, Type::i32) * -32768 + read(Type::u16, Type::i32) * 3;
    std::vector formulas{bytes, words};
    for (const Type type : {Type::u8, Type::i8}) formulas.push_back(make(Op::saturating_cast, type, {bytes / 64}));
    for (const Type type : {Type::u16, Type::i16}) formulas.push_back(make(Op::saturating_cast, type, {words / 9999}));
    formulas.push_back(make(Op::saturating_cast, Type::u8, {cast(Type::u16, bytes)}));
    return store_each(program, formulas, x, 256);
  }));
  program.expect_right();
}

/// Random integer arithmetic on narrow data, which exercises the ranges and the choice of lanes.
class RandomArithmetic {
 public:
  RandomArithmetic(std::vector<Expr> leaves, uint64_t seed) : leaves_(std::move(leaves)), random_(seed) {}

  Expr operator()(Type type, int depth) {
    if (depth == 0) return random_() % 4 == 0 ? number(type) : cast(type, pick(leaves_));
    const Expr a = (*this)(type, depth - 1);
    switch (random_() % 8) {
      case 0: return cast(type, (*this)(pick(integer_types), depth - 1));
      case 1: return make(Op::saturating_cast, type, {(*this)(pick(integer_types), depth - 1)});
      case 2: {
        const Type compared = random_() % 2 == 0 ? Type::index : pick(std::array{Type::u8, Type::i16, Type::u32});
        const Op op = pick(std::array{Op::lt, Op::le, Op::eq, Op::ne});
        const Expr left = compared == Type::index ? leaves_.back() : (*this)(compared, depth - 1);
        return select(make(op, Type::boolean, {left, cast(compared, (*this)(Type::i16, 0))}), a, (*this)(type, 0));
      }
      case 3: {
        const Op op = pick(std::array{Op::shift_left, Op::shift_right, Op::rounding_shift_right});
        return binary(op, a, integer(Type::i32, static_cast<int64_t>(random_() % 10)));
      }
      case 4:
        return binary(pick(std::array{Op::mul, Op::div, Op::mod, Op::min, Op::max, Op::bit_and}), a, number(type));
      case 5:
        return random_() % 2 == 0 ? unary(Op::abs, a)
                                  : cast(type, make(Op::absd, unsigned_of(type), {a, (*this)(type, 0)}));
      case 6: return (*this)(type, 0) * number(type) + a - (*this)(type, 0) * number(type);
      default: {
        constexpr std::array ops{Op::add, Op::add,     Op::sub, Op::mul,        Op::min,
                                 Op::max, Op::bit_xor, Op::div, Op::halving_add};
        return binary(pick(ops), a, (*this)(type, depth - 1));
      }
    }
  }

 private:
  template <class Choices>
  typename Choices::value_type pick(const Choices& choices) {
    return choices[random_() % choices.size()];
  }
  Expr number(Type type) {
    return integer(type, pick(std::array{0, 1, 2, 3, 8, 100, 127, 255, 256, -1, -128, 410, 32767, 65535}));
  }

  std::vector<Expr> leaves_;
  std::mt19937_64 random_;
};

TEST_CASE("random arithmetic in narrowed lanes") {
  for (uint64_t seed = 0; seed < random_cases(4); ++seed) {
    INFO("seed ", seed);
    Program program;
    const int lanes = std::array{16, 4, 12, 32}[seed % 4];
    program.body().push_back(whole_vectors(index(0), 96, lanes, [&](const Expr& x) {
      std::vector<Expr> leaves;
      for (const Type type : {Type::u8, Type::u8, Type::i8, Type::i16, Type::u16}) {
        leaves.push_back(load(program.input(type, {{0, 96}}), {x}));
      }
      leaves.insert(leaves.end(), {program.parameter(-77), x + program.parameter(-40)});
      RandomArithmetic random(leaves, seed);
      std::vector<Expr> formulas;
      for (int i = 0; i < 14; ++i) formulas.push_back(random(integer_types[i % 7], 1 + i % 3));
      return store_each(program, formulas, x, 96);
    }));
    program.expect_right();
  }
}

}  // namespace
}  // namespace weft::test
