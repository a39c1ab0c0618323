// What scripts mean, on the evaluator and compiled.
#include <weft/script.hpp>

#include "backends/script/helpers.hpp"

#include <cmath>

using namespace weft;
using script::Evaluator;

namespace {

using Values = std::vector<int32_t>;
using Signature = void(Buffer<const int32_t, 1>, Buffer<const uint8_t, 2>, int32_t, float, Buffer<int32_t, 1>);

/// Runs a module made by `with_body`, where a is 5 3 8 1, b is 2 x 2 zeros, n is 4 and g is 1.5.
template <class Backend>
Values run(const script::Module& module, int outputs, const Options& options = {}) {
  const Values a{5, 3, 8, 1};
  const Buffer<int32_t, 1> out(outputs);
  script::jit<Backend, Signature>(module, options)(Buffer<const int32_t, 1>(a.data(), {Dim{0, 4, 1}}),
                                                   Buffer<uint8_t, 2>(2, 2), 4, 1.5F, out);
  return {out.data(), out.data() + outputs};
}

template <class Backend>
void check_gives(const std::string& body, const Values& expected) {
  INFO(body);
  CHECK(run<Backend>(script::parse(with_body(body)), static_cast<int>(expected.size())) == expected);
}

template <class Backend>
void check_fails(const std::string& body, Errc code, const std::string& part) {
  INFO(body);
  check_error(code, part, [&] { run<Backend>(script::parse(with_body(body), "mine.py"), 4); });
}

int32_t scale(int32_t value, float by) { return static_cast<int32_t>(static_cast<float>(value) * by); }

}  // namespace

TEST_CASE_TEMPLATE("a name that is assigned again is a variable", B, Evaluator, Cpu) {
  check_gives<B>("best = 0\nfor x in range(n):\n  best = max(best, a[x])\n  out[x] = best", {5, 5, 8, 8});
  check_gives<B>(
      "v = 27\nsteps = 0\nwhile v != 1:\n  v = v // 2 if v % 2 == 0 else 3 * v + 1\n  steps += 1\nout[0] = steps",
      {111});
  check_gives<B>("t = 1\nbefore = t\nt = 2\nout[0] = before\nout[1] = t", {1, 2});
  check_gives<B>("t = 1\nif n < 0: t = 2\nelif n < 9: t = 3\nelse: t = 4\nout[0] = t", {3});
  check_gives<B>("h = 1\nfor i in range(40): h = h * 3\nout[0] = h", {689956897});
  check_gives<B>("for x in vectorize(4):\n  t = 0\n  while t * t < a[x]: t += 1\n  out[x] = t", {3, 2, 3, 1});
}

TEST_CASE_TEMPLATE("and, or and if-else skip what Python skips", B, Evaluator, Cpu) {
  check_gives<B>("for x in range(6): out[x] = a[x] if x < n else -1", {5, 3, 8, 1, -1, -1});
  check_gives<B>("for x in range(6): out[x] = 7 if x >= n else 1 if a[x] > 3 else 2", {1, 2, 1, 2, 7, 7});
  check_gives<B>("for x in range(6): out[x] = 10 + (1 if a[x] > 3 else 2) if x < n else 7", {11, 12, 11, 12, 7, 7});
  check_gives<B>("for x in vectorize(6): out[x] = i32(x < n and a[x] > 3)", {1, 0, 1, 0, 0, 0});
  check_gives<B>("for x in range(6): out[x] = i32(x >= n or a[x] > 3)", {1, 0, 1, 0, 1, 1});
  check_gives<B>("for x in range(6): out[x] = i32(0 < x < n > a[x])", {0, 1, 0, 1, 0, 0});
  check_gives<B>("i = 0\nwhile i < n and a[i] > 0: i += 1\nout[0] = i", {4});
  check_gives<B>("if n > 0: out[0] = 1\nelif n < 0 or a[9] > 0: out[0] = 2", {1});
  check_fails<B>("out[0] = select(n > 9, a[n], out[0]) + a[n]", Errc::out_of_bounds, "a");
}

TEST_CASE_TEMPLATE("loops and arithmetic", B, Evaluator, Cpu) {
  check_gives<B>("for x in range(1, n + 2, 2): out[x] = x", {0, 1, 0, 3, 0, 5});
  check_gives<B>("i = 0\nfor x in range(n - 1, -1, -1):\n  out[i] = a[x]\n  i += 1", {1, 8, 3, 5});
  check_gives<B>(
      "for x in unroll(0, 5, 2): out[x] = 1\nfor x in range(3, 3, 2): out[x] = 9\nfor x in range(0, 3, -1): out[x] = 9",
      {1, 0, 1, 0, 1});
  check_gives<B>("out[0] = 3\nfor x in range(out[0], 0, -1): out[x - 1] = x + 10", {11, 12, 13});
  check_gives<B>("out[0] = -7 // 2\nout[1] = -7 % 2\nout[2] = n // 0\nout[3] = i32(u8((1 << 8) // 2))",
                 {-4, 1, 0, 128});
  check_gives<B>(
      "out[0] = i32(u8(200) + 100)\nout[1] = i32(n * g)\nout[2] = i32(f16(2049) + 0.5)\nout[3] = i32(sqrt(n))",
      {44, 6, 2048, 2});
  check_gives<B>("for x in vectorize(4): accumulate(out[a[x] % 2], add, a[x])", {8, 9});
  check_gives<B>("s = allocate(i32, [(-5, n), ring(2)], order=[1, 0])\ns[-2, 7] = 6\nout[0] = s[-2, 9]", {6});
}

TEST_CASE_TEMPLATE("a parsed script cannot leave its buffers", B, Evaluator, Cpu) {
  check_fails<B>("pass\nout[n] = 1", Errc::out_of_bounds, "mine.py:4");
  check_fails<B>("out[0] = a[-1]", Errc::out_of_bounds, "a");
  check_fails<B>("out[0] = i32(b[2, 0])", Errc::out_of_bounds, "b");
  check_fails<B>("for x in vectorize(8): out[x] = x", Errc::out_of_bounds, "out");
  check_fails<B>("out[index(n) << 32] = 1", Errc::out_of_bounds, "out");
  check_fails<B>("s = allocate(i32, [(2, n)])\ns[1] = 1\nout[0] = s[n]", Errc::out_of_bounds, "s");
  check_fails<B>("for x in vectorize(n, max_extent=2): out[x] = x", Errc::out_of_bounds, "exceeds its max_extent of 2");
  check_fails<B>("s = allocate(i64, [index(n) << 30, index(n) << 30])\ns[n, n] = 1\nout[0] = i32(s[a[0], n])",
                 Errc::out_of_memory, "s");
  check_fails<B>("needs(region(a, [n + 1], 'the test'))", Errc::out_of_bounds, "the test");
}

TEST_CASE_TEMPLATE("assert and require report their values", B, Evaluator, Cpu) {
  check_fails<B>("assert n < 0, 'n {is} large'", Errc::requirement_failed, "mine.py:3: n {is} large");
  check_fails<B>("assert n < 0, bad_argument('n is {} and g {}', n, g)", Errc::bad_argument, "n is 4 and g 1.5");
  check_fails<B>("for x in range(n): out[x] = require(a[x] > 1, a[x], 'too small')", Errc::requirement_failed,
                 "too small");
}

TEST_CASE_TEMPLATE("required reports a script's needs and runs nothing", B, Evaluator, Cpu) {
  const Buffer<int32_t, 1> out(1);
  const auto required = [&](const std::string& body) {
    return script::jit<B, Signature>(script::parse(with_body(body)))
        .required(Buffer<int32_t, 1>(), Buffer<uint8_t, 2>(), 7, 0, out);
  };
  CHECK(required("needs(region(a, [(2, n)]))\nout[0] = 1")[0].extent(0) == 7);
  CHECK(required("out[0] = 1")[0].extent(0) == 0);
  CHECK(out(0) == 0);
}

TEST_CASE_TEMPLATE("externs are found by symbol, or bound", B, Evaluator, Cpu) {
  const script::Module library = script::parse("c_abs = extern('abs', i32, [i32])\n" + with_body("out[0] = c_abs(-n)"));
  CHECK(run<B>(library, 1) == Values{4});

  const script::Module own =
      script::parse("scale = extern('scale', i32, [i32, f32])\n" + with_body("out[0] = scale(n, g)"));
  check_error(Errc::bad_definition, "scale", [&] { run<B>(own, 1); });
  const script::Module bound = own.bind(Extern{"scale", &scale});
  CHECK(run<B>(bound, 1) == Values{6});
  CHECK(bound == own);
  check_error(Errc::bad_argument, "is i32(i32), but f declares i32(i32, f32)",
              [&] { (void)own.bind(Extern<int(int)>{"scale"}); });
  check_error(Errc::bad_argument, "calls no function other", [&] { (void)own.bind(Extern{"other", &scale}); });
}

TEST_CASE_TEMPLATE("an extern that throws fails a script's call", B, Evaluator, Cpu) {
  const auto refuse = +[](int32_t) -> int32_t { throw std::runtime_error("not now"); };
  const script::Module module = script::parse("ask = extern('ask', i32, [i32])\n" + with_body("out[0] = ask(n)"));
  check_error(Errc::extern_failed, "not now", [&] { run<B>(module.bind(Extern{"ask", refuse}), 1); });
}

TEST_CASE_TEMPLATE("tasks written by hand", B, Evaluator, Cpu) {
  check_gives<B>(R"(s = allocate(i32, [2], run_ahead=1)
p = chain()
c = chain(depth=2)
for i in range(200):
  with task(p, after=[p[0], c[1]]): s[i % 2] = i
  with task(c, after=[c[0], p[0]]): out[0] += s[i % 2]
wait(c[0]))",
                 {19900});
}

TEST_CASE_TEMPLATE("each copy of an unrolled body has its own chain", B, Evaluator, Cpu) {
  check_gives<B>("for i in unroll(2):\n  c = chain()\n  with task(c): out[i] = a[i]\n  wait(c[0])", {5, 3});
}

TEST_CASE("the evaluator shows a false promise about tasks") {
  const std::string body = R"(s = allocate(i32, [1], run_ahead=1)
p = chain()
c = chain(depth=2)
for i in range(4):
  with task(p, after=[p[0], c[1]]): s[0] = i
  with task(c, after=[c[0], p[0]]): out[i] = s[0]
wait(c[0]))";
  CHECK(run<Evaluator>(script::parse(with_body(body)), 4) == Values{1, 2, 3, 3});
}

TEST_CASE("the evaluator reports an uninitialized value where it matters") {
  const std::string storage = "s = allocate(i32, [2])\ns[0] = 7\n";
  check_fails<Evaluator>(storage + "t = s[1] + 1\nout[0] = t", Errc::out_of_bounds,
                         "mine.py:6: a value stored in an output depends on an uninitialized element of 's'");
  check_fails<Evaluator>(storage + "if s[1] > 0: pass", Errc::out_of_bounds, "a condition depends on an uninitialized");
  check_gives<Evaluator>(storage + "s[1] += 1\nout[0] = select(n > 0, s[0], s[1])", {7});
}

TEST_CASE("GPU loops do not compile for Cpu") {
  check_fails<Cpu>("for y in gpu_blocks(2):\n  for x in gpu_threads(2): out[2 * y + x] = 1", Errc::unsupported,
                   "cannot run a loop over gpu_blocks");
}

TEST_CASE("trust removes the checks") {
  const script::Module module = script::parse(with_body("out[0] = a[n]"));
  check_contains(to_llvm<Cpu>(module), "@weft_rt_fail");
  CHECK(to_llvm<Cpu>(module, {.trusted = true}).find("@weft_rt_fail") == std::string::npos);
  CHECK(run<Cpu>(script::parse(with_body("out[0] = a[n - 1]")), 1, {.trusted = true}) == Values{1});
}

TEST_CASE("an edit of a late dump may use what an earlier pass removes") {
  const std::string body = R"(s = allocate(i32, [(3, 4), ring(2)])
with produce(s, asynchronous=True):
  for x in unroll(3, 7): s[x, 5] = a[x - 3]
for y in vectorize(2):
  for x in vectorize(2): out[2 * y + x] = s[2 * y + x + 3, 1])";
  for (const std::string& pass : script::passes()) {
    INFO(pass);
    CHECK(run<Cpu>(script::parse(replaced(with_body(body), "version=1", "after='" + pass + "'")), 4) ==
          Values{5, 3, 8, 1});
  }
}

TEST_CASE_TEMPLATE("a statement on vectors runs in all its lanes at once", B, Evaluator, Cpu) {
  const std::string copied = "out[lane_id(4)] = a[lane_id(4)]\n";
  check_gives<B>(copied + "out[lane_id(4)] = out[3 - lane_id(4)]", {1, 8, 3, 5});
  check_gives<B>(copied + "if a[lane_id(4)] > 4:\n  out[lane_id(4)] = 0\nelse:\n  out[0] += 7", {7, 3, 0, 1});
  check_gives<B>(copied + "for i in range(lane_id(4)): out[lane_id(4)] += 10", {5, 13, 28, 31});
  check_gives<B>("out[0] = 0\naccumulate(out[0], add, n, lanes=8)", {32});
  check_gives<B>(copied + "accumulate(out[lane_id(4) // 4], add, 1)", {9, 3, 8, 1});
  check_gives<B>("out[0] = 0\n" + repeated("if lane_id(4) < 2: out[0] += 1\nelse: out[0] *= 2\n", 2), {6});
  check_gives<B>("if lane_id(8) < n: out[lane_id(8)] = a[lane_id(8)]", {5, 3, 8, 1});
  check_gives<B>("v = a[lane_id(4)]\nfor i in unroll(2): out[lane_id(4) + 4 * i] = v + i32(i)",
                 {5, 3, 8, 1, 6, 4, 9, 2});
  check_error(Errc::out_of_bounds, "4",
              [] { run<B>(script::parse(with_body("if lane_id(8) <= n: out[0] = a[lane_id(8)]")), 1); });
}

TEST_CASE("the evaluator keeps a kernel's threads and the two copies of an array in step") {
  const std::string reversed = R"(with launch("k", threads=4):
  tile = allocate(i32, [4], memory=gpu_shared)
  tile[thread_id(4)] = a[thread_id(4)]
  barrier()
  out[thread_id(4)] = tile[3 - thread_id(4)]
to_host(out)
out[0] += 1)";
  const auto without = [&](const std::string& line) {
    run<Evaluator>(script::parse(with_body(replaced(reversed, line, "pass"))), 4);
  };
  check_gives<Evaluator>(reversed, {2, 8, 3, 5});
  check_error(Errc::out_of_bounds, "uninitialized element of 'tile'", [&] { without("barrier()"); });
  check_error(Errc::bad_schedule, "needs to_host()", [&] { without("to_host(out)"); });
  check_error(Errc::unsupported, "or a launch", [&] { run<Cpu>(script::parse(with_body(reversed)), 4); });
}

TEST_CASE("vectors and kernels are refused where they mean nothing") {
  for (const auto& [body, words] : std::vector<std::pair<std::string, std::string>>{
           {"out[lane_id(4)] = a[lane_id(8)]", "do not mix"},
           {"while a[lane_id(4)] > 0: pass", "cannot hold a vector"},
           {"if lane_id(4) < n:\n  for i in parallel(4): pass", "parallel loop cannot be inside"},
           {"if lane_id(4) < n and a[lane_id(4)] > 2: pass", "skip a load"},
           {"out[0] = a[0] if lane_id(4) > 2 else 0", "skip a load"},
           {"v = a[lane_id(4)]\nv = v + 1", "cannot hold a vector"},
           {"v = 0\nif lane_id(4) < n: v = 1", "run at once"},
           {"barrier()", "belongs in a launch"},
           {"out[thread_id(4)] = 0", "belongs in a launch"},
           {"v = flat_view(a)", "belongs in a launch"},
           {"with launch('k', threads=2): out[thread_id(4)] = 0", "does not fit a launch of 2"},
           {"with launch('k'): out[0] = 0", "holds one loop"},
       }) {
    check_error(Errc::syntax, words, [text = with_body(body)] { script::parse(text); });
  }
}

TEST_CASE("a script of version 1 may have externs with the names that later became built in") {
  const std::string externs = "barrier = extern('abs', i32, [i32])\nlane_id = extern('toupper', i32, [i32])\n";
  CHECK(run<Cpu>(script::parse(externs + with_body("barrier(n)\nout[0] = lane_id(97)")), 1) == Values{65});
}
