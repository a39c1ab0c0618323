// Control flow, storage, tasks and failures, in scalar and in vector code.
#include "backends/mlir/program.hpp"

#include <doctest/doctest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace weft::test {
namespace {

Expr i32(const Expr& e) { return cast(Type::i32, e); }
Expr i32(int value) { return integer(Type::i32, value); }

StoragePtr scratch(const char* name, int rank) { return make_storage(name, Storage::Kind::scratch, Type::i32, rank); }

Stmt allocate(const StoragePtr& storage, const std::vector<Expr>& extents, Memory memory = Memory::automatic) {
  Allocate allocation{.storage = storage, .memory = memory};
  for (const Expr& extent : extents) allocation.dimensions.push_back({index(0), extent});
  return {std::move(allocation)};
}

Expr require(const Expr& condition, const Expr& value) {
  const auto message = std::make_shared<const Message>(Message{Errc::requirement_failed, "{} is refused"});
  return make({.op = Op::require, .type = value->type, .operands = {condition, value, value}, .message = message});
}

template <class Function>
Expr call(const char* symbol, Function* function, Type result, std::vector<Expr> arguments) {
  ir::ForeignFunction foreign{.symbol = symbol, .address = reinterpret_cast<void*>(function), .result = result};
  for (const Expr& argument : arguments) foreign.parameters.push_back(argument->type);
  return make({.op = Op::call_extern,
               .type = result,
               .operands = std::move(arguments),
               .foreign = std::make_shared<const ir::ForeignFunction>(std::move(foreign))});
}

TEST_CASE("serial code in the lanes of a vector") {
  for (const int lanes : {8, 5}) {
    Program program;
    const StoragePtr in = program.input(Type::i32, {{0, 50}});
    const StoragePtr out = program.output(Type::i32, {{0, 43}});
    const StoragePtr bytes = program.output(Type::u8, {{0, 43}});
    program.body().push_back(guarded_vectors(index(0), end_of(out), lanes, [&](const Expr& x) {
      const StoragePtr total = scratch("total", 0);
      const StoragePtr window = scratch("window", 1);
      const Expr before = fresh_variable("before", Type::i32);
      const Expr sum = load(total, {});
      const Stmt nested{If{lt(x, index(20)), {store(bytes, {x}, cast(Type::u8, sum))}}};
      return Block{
          allocate(total, {}),
          allocate(window, {index(3)}),
          store(total, {}, i32(1)),
          loop(x, x + 3, [&](const Expr& i) { return Block{store(window, {i - x}, load(in, {i}))}; }),
          {Let{before, sum}},
          loop(index(0), x % 4, [&](const Expr& i) { return Block{store(total, {}, sum * 3 + load(window, {i}))}; }),
          {If{lt(load(window, {x % 3}), i32(0)), {store(out, {x}, sum - before), nested}, {store(out, {x}, i32(x))}}}};
    }));
    program.expect_right();
  }
}

TEST_CASE("what vectors cannot do runs one lane at a time") {
  Program program;
  const StoragePtr out = program.output(Type::i32, {{0, 16}, {0, 2}});
  const StoragePtr steps = scratch("steps", 1);
  program.body() = {whole_vectors(index(0), 16, 8,
                                  [&](const Expr& x) {
                                    return Block{allocate(steps, {x + 1}), store(steps, {x}, i32(x * 7)),
                                                 store(out, {x, index(0)}, load(steps, {x}))};
                                  }),
                    whole_vectors(index(0), 16, 8, [&](const Expr& x) {
                      const Expr value = load(out, {x, index(1)});
                      return Block{store(out, {x, index(1)}, i32(x + 1)),
                                   {While{lt(value, i32(100)), {store(out, {x, index(1)}, value * 3)}}}};
                    })};
  program.expect_right();
}

TEST_CASE("scans, whose last value may or may not stay in a register") {
  Program program;
  const StoragePtr in = program.input(Type::i32, {{0, 13}, {0, 9}});
  for (const int length : {9, 1}) {
    const StoragePtr out = program.output(Type::i32, {{0, 13}, {0, 9}});
    const Expr end = program.parameter(length);
    const auto at = [&](const Expr& x, const Expr& y) { return load(out, {x, y}); };
    const auto columns = [&](const LoopBody& body) { return guarded_vectors(index(0), index(13), 8, body); };
    const auto rows = [&](const LoopBody& body) { return Block{loop(index(1), end, body)}; };
    program.body().push_back(columns([&](const Expr& x) {
      return Block{
          loop(index(0), index(9), [&](const Expr& y) { return Block{store(out, {x, y}, load(in, {x, y}))}; })};
    }));
    program.body().push_back(columns([&](const Expr& x) {
      return rows([&](const Expr& y) { return Block{store(out, {x, y}, at(x, y - 1) * 3 + at(x, y))}; });
    }));
    program.body().push_back(columns([&](const Expr& x) {
      return rows([&](const Expr& y) {
        return Block{store(out, {x, end - y - 1}, at(x, end - y) - at(x, end - y - 1)),
                     store(out, {x, end - y}, at(x, end - y) + 1)};
      });
    }));
    program.body().push_back(rows([&](const Expr& y) {
      const Expr previous = at(index(2), y - 1);
      return Block{store(out, {index(2), y}, previous + 5), store(out, {index(3), y}, previous * at(index(2), y))};
    })[0]);
  }
  program.expect_right();
}

TEST_CASE("vectors of a thousand lanes") {
  Program program;
  const StoragePtr in = program.input(Type::u8, {{0, 1500}});
  const StoragePtr out = program.output(Type::u8, {{0, 1500}});
  program.body().push_back(guarded_vectors(index(0), end_of(out), 1000, [&](const Expr& x) {
    return Block{store(out, {x}, load(in, {x}) + load(in, {clamped(x + 1, in)}))};
  }));
  program.expect_right();
}

TEST_CASE("accumulations") {
  for (const bool atomic : {false, true}) {
    Program program;
    const StoragePtr in = program.input(Type::u8, {{0, 45}});
    for (const Op op : {Op::add, Op::mul, Op::min, Op::bit_xor, Op::saturating_add}) {
      const Type type = op == Op::min ? Type::f32 : Type::u16;
      const StoragePtr out = program.output(type, {{0, 45}, {0, 4}});
      for (int row = 0; row < 4; ++row) {
        program.body().push_back(loop(index(0), index(45), [&](const Expr& i) {
          return Block{store(out, {i, index(row)}, cast(type, i + 99))};
        }));
      }
      program.body().push_back(guarded_vectors(index(0), end_of(in), 8, [&](const Expr& x) {
        const Expr value = cast(type, load(in, {x}));
        return Block{{Accumulate{out, {index(3), index(0)}, op, value, atomic}},
                     {Accumulate{out, {x, index(1)}, op, value, atomic}},
                     {Accumulate{out, {cast(Type::index, load(in, {x})) % 5, index(2)}, op, value, atomic}},
                     {Accumulate{out, {index(0), index(3)}, op, cast(type, index(3)), atomic}}};
      }));
    }
    program.expect_right();
  }
}

TEST_CASE("storage in nested, parallel and shifted loops") {
  Program program;
  const StoragePtr out = program.output(Type::i32, {{-3, 100}, {5, 21}});
  const Expr width = program.parameter(100);
  const auto strip = [&](const Expr& s) {
    const Expr top = min(s * 8 + 5, end_of(out, 1) - 8);
    return Block{loop(top, top + 8, [&](const Expr& y) {
      const StoragePtr kept = scratch("same name", 2);
      const StoragePtr growing = scratch("same name", 1);
      const StoragePtr large = scratch("large", 1);
      const auto fill = [&](const Expr& x) {
        return Block{store(kept, {x, index(1)}, i32(x * y)), store(growing, {x + y}, i32(x)),
                     store(large, {x * 20}, i32(y))};
      };
      const auto drain = [&](const Expr& x) {
        return Block{
            store(out, {x - 3, y}, load(kept, {x, index(1)}) + load(growing, {x + y}) * load(large, {x * 20}))};
      };
      return Block{allocate(kept, {width, index(2)}),
                   allocate(growing, {width + y}),
                   allocate(large, {index(2000)}),
                   guarded_vectors(index(0), width, 8, fill),
                   guarded_vectors(index(0), width, 8, drain),
                   {Free{growing}}};
    })};
  };
  program.body().push_back(loop(index(0), index(3), strip, LoopKind::parallel));
  program.expect_right();
  program.expect_right({.checked = true});
}

void add_pipeline_of_tasks(Program& program) {
  const StoragePtr out = program.output(Type::i32, {{0, 50}});
  const StoragePtr ring = scratch("ring", 1);
  const auto writes = std::make_shared<const Chain>(Chain{"writes", 1});
  const auto reads = std::make_shared<const Chain>(Chain{"reads", 2});
  const auto step = [&](const Expr& y) {
    const Stmt write{Task{writes, {{writes}, {reads}}, {store(ring, {y % 2}, i32(y * y))}}};
    const Stmt read{Task{reads, {{reads}, {writes}}, {store(out, {y}, load(ring, {y % 2}))}}};
    return Block{write, {If{ne(y % 3, index(0)), {read}}}};
  };
  program.body() = {allocate(ring, {index(2)}, Memory::heap),
                    {DeclareChain{writes}},
                    {DeclareChain{reads}},
                    loop(index(0), end_of(out), step),
                    {Await{{{writes}, {reads}}}}};
}

TEST_CASE("tokens travel through affine loops and branches") {
  Program program;
  add_pipeline_of_tasks(program);
  program.expect_right();
  const std::string text = program.mlir();
  for (const char* word : {"affine.for", "iter_args", "async.execute [", "async.await", "affine.store"}) {
    CHECK_MESSAGE(occurrences(text, word) > 0, word);
  }
  CHECK(occurrences(text, "scf.for") == 0);
}

TEST_CASE("mlir-opt reads what is emitted" * doctest::skip(std::string_view(WEFT_MLIR_OPT).empty())) {
  Program program;
  add_pipeline_of_tasks(program);
  const StoragePtr in = program.input(Type::u8, {{0, 50}});
  const StoragePtr out = program.output(Type::u8, {{0, 50}, {0, 9}});
  const auto row = [&](const Expr& y) {
    return Block{guarded_vectors(index(0), end_of(out), 16, [&](const Expr& x) {
      return Block{store(out, {x, y}, require(lt(x, index(99)), load(in, {clamped(x + y, in)})))};
    })};
  };
  program.body().push_back(loop(index(0), end_of(out, 1), row, LoopKind::parallel));
  const auto path = std::filesystem::temp_directory_path() / ("weft-emitted-" + std::to_string(getpid()) + ".mlir");
  std::ofstream(path) << program.mlir();
  CHECK(std::system((WEFT_MLIR_OPT " -o /dev/null '" + path.string() + "'").c_str()) == 0);
  std::filesystem::remove(path);
}

std::atomic<int> calls;
bool is_odd(int8_t low, uint16_t high, double weight) {
  ++calls;
  return (low + high + static_cast<int>(weight)) % 2 != 0;
}

TEST_CASE("inactive lanes call nothing and require nothing") {
  Program program;
  const StoragePtr out = program.output(Type::boolean, {{0, 13}});
  program.body().push_back(guarded_vectors(index(0), end_of(out), 8, [&](const Expr& x) {
    const Expr allowed = require(both(lt(x, index(13)), ne(x, index(4))), i32(x));
    const Expr odd = call("is_odd", is_odd, Type::boolean,
                          {cast(Type::i8, allowed * -9), cast(Type::u16, x * 5000), real(Type::f64, 3)});
    return Block{{If{ne(x, index(4)), {store(out, {x}, odd)}}}};
  }));
  program.expect_right();
  for (const char* target : {"host", "sse4.2"}) {
    if (std::ranges::count(targets(), target) == 0) continue;
    calls = 0;
    REQUIRE(program.run({.target = target}).ok());
    CHECK(calls == 12);
  }
}

TEST_CASE("a require reports its first failing lane, even if its value is not used") {
  Program program;
  const StoragePtr out = program.output(Type::i32, {{0, 16}});
  program.body().push_back(whole_vectors(index(0), 16, 8, [&](const Expr& x) {
    return Block{store(out, {x}, require(lt(x, index(11)), i32(x * -1)) * 0)};
  }));
  const Status status = program.run({});
  CHECK(status.code() == Errc::requirement_failed);
  CHECK(occurrences(status.message(), "-11 is refused") == 1);
}

TEST_CASE("checked code names the storage and the index") {
  const auto failure = [](int lanes, const std::function<Expr(Program&, const Expr&)>& read) {
    Program program;
    const StoragePtr out = program.output(Type::i32, {{0, 16}});
    program.body().push_back(
        whole_vectors(index(0), 16, lanes, [&](const Expr& x) { return Block{store(out, {x}, read(program, x))}; }));
    const Status status = program.run({.checked = true});
    CHECK(status.code() == Errc::out_of_bounds);
    return status.message();
  };
  for (const int lanes : {1, 8}) {
    const std::string dense =
        failure(lanes, [](Program& p, const Expr& x) { return load(p.input(Type::i32, {{0, 16}}), {x + 1}); });
    CHECK(occurrences(dense, "buffer2[16] is read, but buffer2 covers only [0, 15]") == 1);
    const std::string table = failure(
        lanes, [](Program& p, const Expr& x) { return load(p.constant(Type::i32, {{-1, 9}}), {x * p.parameter(-1)}); });
    CHECK(occurrences(table, "constant0[-2] is read") == 1);
    const std::string wrapped = failure(lanes, [](Program& p, const Expr& x) {
      const StoragePtr in = p.input(Type::i32, {{0, 16}});
      return load(in, {x + p.parameter(1) * (int64_t{1} << 62)});
    });
    CHECK(occurrences(wrapped, "buffer2[46116860184273879") == 1);
  }
}

TEST_CASE("checked code poisons fresh storage") {
  Program program;
  const StoragePtr out = program.output(Type::i32, {{0, 2}});
  for (const Memory memory : {Memory::stack, Memory::heap}) {
    const StoragePtr fresh = scratch("fresh", 1);
    program.body().push_back(allocate(fresh, {index(9)}, memory));
    program.body().push_back(store(out, {index(memory == Memory::heap ? 1 : 0)}, load(fresh, {index(8)})));
  }
  REQUIRE(program.run({.checked = true}).ok());
  for (const int element : {0, 1}) CHECK(static_cast<uint32_t>(program.result(out, element)) == 0xA5A5A5A5);
}

}  // namespace
}  // namespace weft::test
