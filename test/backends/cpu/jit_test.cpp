#include <weft/cpu.hpp>

#include "backends/cpu/support.hpp"

#include <unistd.h>

#include <atomic>
#include <thread>

extern "C" [[gnu::visibility("default")]] int32_t weft_test_triple(int32_t value) { return 3 * value; }

namespace weft::test {
namespace {

const Var x{"x"};
const Var y{"y"};

auto scaling(float factor, int lanes = 16, const std::string& name = "scale") {
  const Input<float, 2> in{"in"};
  Func<float, 2> out{"out"};
  out(x, y) = in(x, y) * factor + 1.0F;
  out.parallel(y).vectorize(x, lanes);
  return Pipeline{name, inputs(in), outputs(out)};
}

template <class Call>
bool scales_by(const Call& call, float factor) {
  const Buffer<float, 2> in(37, 5);
  const Buffer<float, 2> out(37, 5);
  in(36, 4) = 2;
  call(in, out);
  return out(0, 0) == 1 && out(36, 4) == 2 * factor + 1;
}

TEST_CASE("a Target knows its names and its vector width") {
  CHECK(natural_lanes<uint8_t>("sse4.2") == 16);
  CHECK(natural_lanes<float>("avx2") == 8);
  CHECK(natural_lanes<int16_t>("x86-64-v4") == 32);
  CHECK(natural_lanes<double>(Target::Isa::neon) == 2);
  CHECK(Target("aarch64").name() == "neon");
  CHECK(natural_lanes<float>() == natural_lanes<float>(Target::host().isa()));
  check_error(Errc::bad_argument, "unknown target \"avx3\"", [] { jit<Cpu>(scaling(2), {.target = "avx3"}); });
}

TEST_CASE("a Target knows its features, registers and caches") {
  using Feature = Target::Feature;
  CHECK(Target("avx512").has(Feature::masks));
  CHECK(Target("avx512").has(Feature::avx2));
  CHECK(!Target("avx512").has(Feature::avx512_vbmi));
  CHECK(!Target("sse4.2").has(Feature::fma));
  CHECK(!Target("neon").has(Feature::ssse3));
  CHECK(Target("avx2").vector_registers() == 16);
  CHECK(Target("neon").vector_registers() == 32);
  CHECK(Target("avx2").cache_bytes(1) == 32 << 10);
  CHECK(Target().cache_bytes(1) < Target().cache_bytes(2));
  check_error(Errc::bad_argument, "1, 2 or 3", [] { Target().cache_bytes(4); });
}

TEST_CASE("each target gets its own widest registers") {
  const auto assembly = [](const char* target) { return to_assembly<Cpu>(scaling(3), {.target = target}); };
  CHECK(holds(assembly("avx512"), "%zmm"));
  CHECK(holds(assembly("avx2"), "%ymm"));
  CHECK(!holds(assembly("avx2"), "%zmm"));
  CHECK(holds(assembly("sse4.2"), "mulps"));
  CHECK(!holds(assembly("sse4.2"), "vmulps"));
  CHECK(holds(assembly("neon"), ".4s"));
  CHECK(holds(assembly("host"), "%zmm") == (Target::host().isa() == Target::Isa::avx512));
}

TEST_CASE("a multiply and an add are fused only where the float mode allows") {
  CHECK(holds(to_assembly<Cpu>(scaling(3), {.target = "avx2"}), "vfmadd"));
  CHECK(!holds(to_assembly<Cpu>(scaling(3), {.float_mode = FloatMode::strict, .target = "avx2"}), "vfmadd"));
  CHECK(!holds(to_assembly<Cpu>(scaling(3), {.float_mode = FloatMode::strict, .target = "neon"}), "fmla"));
}

TEST_CASE("the JIT runs each target that this machine can, and refuses the others") {
  const Target host;
  for (const Target target : {Target::Isa::sse42, Target::Isa::avx2, Target::Isa::avx512, Target::Isa::neon}) {
    const auto compile = [&] { return jit<Cpu>(scaling(3), {.target = target.name()}); };
    if (target.is_x86() == host.is_x86() && target.isa() <= host.isa()) {
      CHECK(scales_by(compile(), 3));
    } else {
      check_error(Errc::unsupported, "cannot run code for the target \"" + target.name(), compile);
    }
  }
}

TEST_CASE("LLVM is told, inside a closure, that storages do not alias") {
  const std::string text = to_llvm<Cpu>(scaling(3));
  const std::string closure = text.substr(text.find("define internal i32 @scale.host.parallel"));
  const auto tag_of = [&](const char* access) {
    const size_t tag = closure.find("!tbaa", closure.find(access));
    return closure.substr(tag, closure.find('\n', tag) - tag);
  };
  CHECK(tag_of("load <16 x float>") != tag_of("store <16 x float>"));
}

TEST_CASE("a task gets the whole of a closure whose fields need padding") {
  const Param<int8_t> a{"a"};
  const Param<int64_t> b{"b"};
  const Param<int16_t> c{"c"};
  const Param<int64_t> d{"d"};
  const Param<int32_t> e{"e"};
  Func<int64_t, 1> mixed{"mixed"};
  Func<int64_t, 1> out{"out"};
  mixed(x) = (((cast<int8_t>(x) ^ a) + b) * (cast<int16_t>(x) ^ c) + d) * (x ^ e);
  out(x) = mixed(x);
  mixed.compute_root().async();
  const auto call = jit<Cpu>(Pipeline{"padded", inputs(a, b, c, d, e), outputs(out)});
  Context context;
  context.set_executor({[](void*, void (*work)(void*), void* argument) { work(argument); }, nullptr, 2});
  const Buffer<int64_t, 1> result(1);
  call(context, 1, 2, 3, 4, 5, result);
  CHECK(result(0) == ((1 + 2) * 3 + 4) * 5);
}

/// The most lines that any one function has.
size_t longest_function(const std::string& llvm_text) {
  size_t longest = 0;
  for (size_t start = 0; (start = llvm_text.find("\ndefine ", start + 1)) != std::string::npos;) {
    const std::string function = llvm_text.substr(start, llvm_text.find("\n}", start) - start);
    longest = std::max<size_t>(longest, std::ranges::count(function, '\n'));
  }
  return longest;
}

TEST_CASE("a long pipeline is cut into small functions, through which values, failures and queries pass") {
  using Stage = Func<int32_t, 2>;
  using Schedule = std::function<void(Stage&)>;
  constexpr int stages = 45;
  const std::vector<Schedule> schedules{
      [](Stage& stage) { stage.compute_root(); },
      [](Stage& stage) { stage.compute_root().async().parallel(y); },
  };
  for (const Schedule& schedule : schedules) {
    const Input<int32_t, 2> in{"in"};
    const Param<int32_t> bad_stage{"bad_stage"};
    Stage out{"out"};
    Stage last = in;
    for (int i = 0; i < stages; ++i) {
      const RDom r(0, 2);
      Stage next{"next"};
      next(x, y) = require(bad_stage != i + x * 1000, sum(last(x + r, y) * r) + i, "a bad stage");
      schedule(next);
      last = next;
    }
    out(x, y) = last(x, y);
    const Pipeline pipeline{"long", inputs(in, bad_stage), outputs(out)};
    const std::string text = to_llvm<Cpu>(pipeline);
    CHECK(holds(text, ".piece"));
    CHECK(longest_function(text) < 3000);

    const auto call = jit<Cpu>(pipeline);
    const Buffer<int32_t, 2> source(stages + 5, 3);
    const Buffer<int32_t, 2> result(5, 3);
    source(stages + 4, 2) = 1'000'000;
    CHECK(call.required(source, 0, result).front().extent(0) == stages + 5);
    check_error(Errc::requirement_failed, "a bad stage", [&] { call(source, stages / 2, result); });
    CHECK(result(0, 0) == 0);
    call(source, -1, result);
    CHECK(result(0, 0) == stages * (stages - 1) / 2);
    CHECK(result(4, 2) == result(0, 0) + 1'000'000);
  }
}

TEST_CASE("a long expression is cut too, even when its shared values outgrow the stack") {
  const auto stir = [](const Expr<uint32_t>& a, const Expr<uint32_t>& b) { return (a ^ (a >> 5) ^ (a << 9)) * 5U + b; };
  const auto stir_all = [&](std::vector<Expr<uint32_t>> values) {
    for (size_t i = 0; i + 1 < values.size(); i += 2) values.push_back(stir(values[i], values[i + 1]));
    return values.back();
  };
  // Each step is needed again once all of them have been combined.
  std::vector<Expr<uint32_t>> steps;
  for (uint32_t i = 1; i <= 700; ++i) steps.push_back(stir(cast<uint32_t>(x) * i, i));
  const Expr<uint32_t> total = stir_all(steps);
  for (Expr<uint32_t>& step : steps) step = step ^ total;
  Func<uint32_t, 1> f{"f"};
  f(x) = stir_all(steps);
  f.vectorize(x, 16, Tail::round_up);
  const Pipeline pipeline{"long", inputs(), outputs(f)};
  CHECK(holds(to_llvm<Cpu>(pipeline), "weft_rt_allocate"));
  const Buffer<uint32_t, 1> compiled(32);
  const Buffer<uint32_t, 1> interpreted(32);
  jit<Cpu>(pipeline)(compiled);
  jit<Interp>(pipeline)(interpreted);
  CHECK(std::ranges::equal(std::span(compiled.data(), 32), std::span(interpreted.data(), 32)));
}

TEST_CASE("several threads compile at once") {
  std::atomic<int> wrong{0};
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < 3; ++round) {
        const auto factor = static_cast<float>(thread * 10 + round);
        wrong += !scales_by(jit<Cpu>(scaling(factor)), factor);
        wrong += to_assembly<Cpu>(scaling(factor), {.target = "neon"}).empty();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == 0);
}

int count_anonymous_code_mappings() {
  std::istringstream maps(contents_of("/proc/self/maps"));
  int count = 0;
  for (std::string line; std::getline(maps, line);) count += holds(line, " r-xp ") && !holds(line, "/");
  return count;
}

TEST_CASE("code is freed with the last copy of its Callable") {
  const int before = count_anonymous_code_mappings();
  auto call = jit<Cpu>(scaling(5));
  auto copy = call;
  call = {};
  CHECK(count_anonymous_code_mappings() > before);
  CHECK(scales_by(copy, 5));
  copy = {};
  CHECK(count_anonymous_code_mappings() == before);
}

int32_t call_on_four(const Extern<int32_t(int32_t)>& function) {
  Func<int32_t, 1> f{"f"};
  f(x) = function(cast<int32_t>(4)) + x;
  return realize<Cpu>(f, {1})(0);
}

TEST_CASE("an extern is found by its address, or else by its name") {
  CHECK(call_on_four(Extern<int32_t(int32_t)>{"weft_test_triple"}) == 12);
  CHECK(call_on_four(Extern<int32_t(int32_t)>{"abs", [](int32_t value) { return value + 100; }}) == 104);
  const Extern<int32_t(int32_t)> missing{"no_such_function"};
  const std::string place = "jit_test.cpp:" + std::to_string(__LINE__ - 1);
  check_error(Errc::bad_definition, place + ": the extern function \"no_such_function\"",
              [&] { call_on_four(missing); });
}

TEST_CASE("a name is only a label") {
  for (const char* name : {"", "a b/../c", "weft_rt_run", "llvm.trap", "\"\n"})
    CHECK(scales_by(jit<Cpu>(scaling(2, 8, name)), 2));
}

TEST_CASE("a Context cancels calls until it is reset") {
  const auto call = jit<Cpu>(scaling(2));
  const Buffer<float, 2> picture(20, 20);
  Context context;
  context.set_max_threads(1).cancel();
  check_error(Errc::cancelled, "pipeline \"scale\"", [&] { call(context, picture, picture); });
  CHECK(picture(3, 3) == 0);
  context.reset();
  call(context, picture, picture);
  context.sync();
  CHECK(picture(3, 3) == 1);
  check_error(Errc::bad_argument, "negative", [&] { context.set_max_threads(-1); });
  check_error(Errc::bad_argument, "submit", [&] { context.set_executor({}); });
  check_error(Errc::bad_argument, "release", [&] { context.set_allocator({}); });
}

TEST_CASE("WEFT_DUMP_DIR gets a numbered file for each pass, and keeps those of earlier compilations") {
  const TemporaryDirectory directory;
  const ScopedVariable dump("WEFT_DUMP_DIR", directory.path());
  jit<Cpu>(scaling(2, 8, "../dumped"));
  const std::vector<std::string> names = directory.names();
  REQUIRE(names.size() > 10);
  CHECK(names.front() == "___dumped.01-loops.py");
  CHECK(contents_of(directory / names.front()) == loop_nest(scaling(2, 8, "../dumped")));
  CHECK(std::ranges::any_of(names, [](const std::string& name) { return name.ends_with("-emit.mlir"); }));
  CHECK(names[names.size() - 2].ends_with("-optimize.ll"));
  CHECK(names.back() == "___dumped." + std::to_string(names.size()) + "-codegen.s");
  jit<Cpu>(scaling(2, 8, "../dumped"));
  CHECK(fs::exists(directory / "___dumped-2.01-loops.py"));

  const ScopedVariable into_a_file("WEFT_DUMP_DIR", directory / names.front());
  check_error(Errc::bad_argument, "cannot write", [] { jit<Cpu>(scaling(2)); });
}

TEST_CASE("WEFT_JIT_SYMBOLS names the code for perf") {
  const fs::path map = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  fs::remove(map);
  jit<Cpu>(scaling(2));
  CHECK(!fs::exists(map));
  const ScopedVariable named("WEFT_JIT_SYMBOLS", "1");
  CHECK(scales_by(jit<Cpu>(scaling(2)), 2));
  CHECK(holds(contents_of(map), " scale.host.parallel1\n"));
  fs::remove(map);
}

}  // namespace
}  // namespace weft::test
